"""What a worker serves over HTTP: probes, metrics, the API and the fleet page."""
