"""What acting on the alerts would have cost on a recorded history, against other policies."""
