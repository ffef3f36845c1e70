"""Telling the sender of an event what became of it, once that is stored."""

from dataclasses import replace
from typing import Literal

import msgspec

from wearline.core.events import Event
from wearline.formats.decoded import Decoded
from wearline.runtime.pipeline import Pipeline
from wearline.runtime.standing import Standing

Replies = list[tuple[str, bytes]]  # each with its sender's token


class Reply(msgspec.Struct):
    outcome: Literal["applied", "unchanged", "refused", "forwarded"]
    reason: str = ""
    new: bool = False  # the machine was not known before
    parts: list[Standing] = []


def apply_and_reply(pipeline: Pipeline, decoded: Decoded, received: float) -> Replies:
    """Apply a batch. An event whose sender waits for an answer goes alone, so that the outcome is its own."""
    if not decoded.asked:
        pipeline.apply(decoded, received)
        return encoded({}, decoded)
    tokens = {id(event): token for token, event in decoded.asked.items()}
    replies, waiting = {}, Decoded()
    for item in decoded.items:
        if isinstance(item, Event) and id(item) in tokens:
            if waiting.items:
                pipeline.apply(waiting, received)
            replies[tokens[id(item)]], waiting = _apply(pipeline, item), Decoded()
        else:
            waiting.items.append(item)
    pipeline.apply(replace(decoded, items=waiting.items), received)
    return encoded(replies, decoded)


def encoded(replies: dict[str, Reply], decoded: Decoded) -> Replies:
    """These replies, and those for the events that the decoder refused."""
    replies = replies | {token: Reply("refused", reason) for token, reason in decoded.refused.items()}
    return [(token, msgspec.json.encode(reply)) for token, reply in replies.items()]


def _apply(pipeline: Pipeline, event: Event) -> Reply:
    is_new = pipeline.standing(event.machine) is None
    outcome = pipeline.apply(Decoded([event]))
    parts = [
        part
        for part in pipeline.standing(event.machine) or ()
        if event.component is None or event.component.casefold() == part.component.casefold()
    ]
    if outcome.rejections:
        return Reply("refused", outcome.rejections[0].reason.partition(" event: ")[2], parts=parts)
    if outcome.taken_back and not outcome.events["applied"]:
        return Reply(
            "refused", "it was taken back before; enter the corrected one with another time", parts=parts
        )
    return Reply("applied" if outcome.events["applied"] else "unchanged", "", is_new, parts)
