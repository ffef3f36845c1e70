"""MQTT: the connection, the source with its topic routes, and the sink."""
