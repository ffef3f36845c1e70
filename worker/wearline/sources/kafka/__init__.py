"""Kafka in. `source.py` is the loop; it reads from `group.py`, through `backlog.py` and `decoding.py`."""
