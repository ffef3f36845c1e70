"""The sentences of `sensor`, `limit` and `silent` alerts: the cause, in words that a technician can act on."""

import difflib
from typing import Any

from wearline.core.alerts import Alert
from wearline.core.causes import INPUT, METER
from wearline.core.words import SHOWN, duration, listed, rounded


def sensor_trouble(alert: Alert, part: str) -> str:
    faults, sentences = dict(alert.faults), []
    if METER in faults and "running" in alert.evidence[METER]:
        sentences.append(_meter(alert, faults.pop(METER), alert.evidence[METER]))
    clauses = [_signal(listed([name]), fault, alert.evidence.get(name, {})) for name, fault in faults.items()]
    if clauses:
        more = f"; and {len(clauses) - SHOWN} more" if len(clauses) > SHOWN else ""
        # A value that leaps, sticks or leaves its range may be the truth.
        what = (
            f"{part} and its sensors"
            if {"leaping", "frozen", "out of range"} & set(faults.values())
            else f"the sensors of {part}"
        )
        sentences.append(f"Check {what}: {'; '.join(clauses[:SHOWN])}{more}.")
    sent = next((evidence["sent"] for evidence in alert.evidence.values() if evidence.get("sent")), None)
    if sent:
        sentences.append(_other_names(sent, [name for name, fault in faults.items() if fault == "missing"]))
    return " ".join(sentences)


def _meter(alert: Alert, fault: str, evidence: dict[str, Any]) -> str:
    start, unit = f"Check the meter of {listed([alert.machine])}", alert.forecast["unit"]
    if fault == "too fast":
        pace = f"{rounded(evidence['times'], 2)} times as fast as" if evidence["times"] else "faster than"
        return f"{start}: it counts {pace} the clock, so it cannot be in {unit}, as the model expects."
    span = duration(evidence["seconds"])
    if fault == "absent":
        return f"{start}: it has not been sent for {span}, so the age is an estimate."
    stood = f"{start}: it has stood at {rounded(evidence['value'], 7)} for {span}"
    if evidence["running"]:
        return f"{stood} while the machine runs."
    return f"{stood}. If the machine is only idle, set `running`, so that Wearline can tell."


def _signal(name: str, fault: str, evidence: dict[str, Any]) -> str:
    value = rounded(evidence.get("value"), 4)
    if fault == "unlike training":
        seen = f"{rounded(evidence['low'])} to {rounded(evidence['high'])}"
        return f"{name} is {value}, where the model has only seen {seen}, so it may be in another unit"
    if fault == "leaping":
        return f"{name} keeps leaping from its level and is being held back (it was last {value})"
    if fault == "bad quality":
        return f"{name} is bad quality, or not a number"
    return f"{name} is {fault}" + (f" at {value}" if evidence.get("value") is not None else "")


def _other_names(sent: list[str], missing: list[str]) -> str:
    for name in missing:
        for close in difflib.get_close_matches(name, sent, 1, 0.5):
            return f"It sends {listed([close])}, and the model expects {listed([name])}."
    return f"It sends {listed(sent)}, which the model does not know."


def past_limit(alert: Alert) -> str:
    breaches = (
        f"{listed([name])} is {rounded(alert.evidence[name]['value'], 4)}, {side} its limit of "
        f"{rounded(alert.evidence[name]['limit'], 6)}"
        for name, side in alert.faults.items()
    )
    return f"Look at {listed([alert.machine])}: {'; '.join(breaches)}."


def silence(alert: Alert) -> str:
    machine, evidence = listed([alert.machine]), alert.evidence.get(INPUT, {})
    if "reason" in evidence:
        return f"The readings of {machine} are being rejected, so its condition is unknown: {evidence['reason']}."
    if "seconds" in evidence:
        behind = duration(evidence["seconds"])
        return f"The readings of {machine} cannot be used, so its condition is unknown: its clock is {behind} behind."
    return f"{machine} has stopped reporting, so its condition is unknown."
