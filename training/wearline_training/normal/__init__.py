"""Models that need no failures: normal behaviour, and the time to a limit. Nothing here imports torch."""
