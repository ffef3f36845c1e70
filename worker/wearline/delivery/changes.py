"""The sentences of a `changed` alert: which signals left their normal, and what was expected of them."""

from math import floor, log10
from typing import Any

from wearline.core.alerts import Alert

ENDINGS = {  # by resolution
    "cleared": "The signals of {part} are back to normal.",
    "inspected": "An inspection found {part} in good order, so its present levels count as normal.",
    "withdrawn": "The new model does not hold {part} to its earlier normal behaviour.",
}
_NAMED = 3


def call_for_inspection(alert: Alert, part: str) -> str:
    found = "; ".join(map(_comparison, alert.reasons[:_NAMED]))
    return f"Inspect {part}, which has left its normal behaviour{': ' + found if found else ''}."


def _comparison(reason: dict[str, Any]) -> str:
    """With enough decimals to show two digits of the difference, since 642.1 and 643.6 may be far apart."""
    difference = abs(reason["drift"]) or abs(reason["value"]) or 1.0
    decimals = max(1 - floor(log10(difference)), 0)
    value, expected = (f"{reason[name]:,.{decimals}f}" for name in ("value", "expected"))
    return f"{reason['signal']} is {value} where {expected} is expected"
