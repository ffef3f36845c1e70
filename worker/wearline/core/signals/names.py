"""A signal's name, apart from the unit that a spreadsheet's heading adds to it."""

import re

# Brackets hold other things too, such as an axis or a bearing's end, so only these count as units.
UNIT = (
    r"%|[°º] ?[CF]?|deg ?[CF]?|[℃℉]|h|hrs?|hours|days|years|cycles|km|mi|[cmµμu]m|kg|[km]?Wh?|hp|[km]?V|[km]A"
    r"|(?-i:A)|k?Hz|rpm|m?bar|psi|[hkM]?Pa|kN|k?Nm|dB|ppm|g|\w{1,3}/(?:s[²2]?|min|h)"
)
_WITH_UNIT = re.compile(rf"(.*\S) *(?:\((?:{UNIT})\)|\[(?:{UNIT})\])", re.IGNORECASE)


def without_unit(name: str) -> str:
    """`temperature` for `temperature (°C)` or `temperature [°C]`."""
    match = _WITH_UNIT.fullmatch(name)
    return match[1] if match else name
