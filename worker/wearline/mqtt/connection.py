"""What the simulators need of MQTT."""

from wearline.mqtt.endpoint import KEEPALIVE, address, configure
from wearline.mqtt.publisher import Publisher
from wearline.mqtt.topics import topic_level

__all__ = ["KEEPALIVE", "Publisher", "address", "configure", "topic_level"]
