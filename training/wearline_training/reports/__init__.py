"""Self-contained HTML reports: no script, no request, and users' text stays text."""
