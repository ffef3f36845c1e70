"""Recorded history through the engine: replay, and the lives that it holds."""
