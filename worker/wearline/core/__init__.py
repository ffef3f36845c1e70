"""The pure engine: numpy only, no I/O and no clock."""
