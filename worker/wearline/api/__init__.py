"""The Python API, which `import wearline` gives and the commands call."""
