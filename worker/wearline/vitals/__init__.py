"""What a worker knows about itself: its health, and the counts behind its metrics."""
