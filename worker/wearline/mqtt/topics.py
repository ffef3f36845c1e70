"""The topics that Wearline publishes on."""

import re
from urllib.parse import quote

from wearline.config.brokers import MqttSettings
from wearline.formats.settings import REPLIES

# A broker may hang up on a control character or a Unicode noncharacter (MQTT 5, section 1.5.4).
_PLANE_ENDS = "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
_RESERVED = re.compile(f"[%/+#\\x00-\\x1f\\x7f-\\x9f\\ud800-\\udfff\\ufdd0-\\ufdef{_PLANE_ENDS}]")


def topic_level(text: str) -> str:
    """A name as one level of a topic. What cannot stand there is percent-encoded."""
    return _RESERVED.sub(lambda found: quote(found[0], safe="", errors="surrogatepass"), text)


def reply_prefixes(settings: MqttSettings) -> tuple[str, str]:
    """Where an event's answer goes. The second serves a login that has rights to the input topic alone."""
    return f"{REPLIES}/", f"{settings.input}/$replies/"
