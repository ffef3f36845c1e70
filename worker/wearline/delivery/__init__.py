"""Alerts on their way out: the outbox, their wording, and the sinks that need no broker."""
