"""The `[[mqtt.topics]]` entries of wearline.toml."""

from typing import Literal

import msgspec


class Topic(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    topic: str
    format: Literal["wearline"] = "wearline"
