"""What the lifetime families share: the data, its encoding, the curves, scoring and export."""
