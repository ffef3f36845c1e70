"""One decoder a payload format: bytes in, readings and events out."""
