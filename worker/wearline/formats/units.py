"""Numbers that come with their unit, such as `61.5 °C`."""

import re

# After a space any unit will do. With none, `12AB` may be a code, so it must be a sign or one of the usual units.
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ANY = r"[°º%‰℃℉]?(?:[^\W\d_]+[23]?(?:[/·.][^\W\d_]+[23]?){0,2})?"
_USUAL = (
    r"[°º%‰℃℉][A-Za-z]{0,2}|(?:mm|m|in)/s[2²]?|[mk]?(?:V|A|W|Wh|Hz|Pa|bar|g)"
    r"|[hM]Pa|[µum]?m|Nm|dBA?|psi|rpm|RPM|h"
)
_QUANTITY = re.compile(rf"({_NUMBER})(?:\s{_ANY}|{_USUAL})")
_LONGEST = 64


def without_unit(value: object) -> object:
    """The number as text, if this is one with a unit. Anything else stays as it is. No unit is converted."""
    if isinstance(value, str) and len(value) <= _LONGEST and (found := _QUANTITY.fullmatch(value.strip())):
        return found[1]
    return value
