"""Simulated fleets, publishers and the demo."""
