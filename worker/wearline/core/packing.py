"""Records as a store holds them.

A record ends in each signal's absence, time and usage. When the latest reading brought every signal these only
repeat the part's own, and are left off: a fifth of the record.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import inf

import numpy as np

from wearline.core.arrays import Array, Floats
from wearline.core.errors import WearlineError
from wearline.core.layout import Layout
from wearline.core.state import blank, convert, opaque

DAMAGED = "the store holds a damaged record: restore it from a backup"


def _short(records: Array) -> int:
    fields = records.dtype.fields
    assert fields
    return int(fields["absent"][1])


def _implied(records: Array) -> tuple[Floats, Floats]:
    return np.fmax(records["time"][:, None], -inf), records["usage"][:, None]


def pack(records: Array) -> list[bytes]:
    time, usage = _implied(records)
    implied = (records["last_time"] == time) & (records["last_usage"] == usage) & (records["absent"] == 0)
    odd = ~implied.all(axis=1)
    start = np.dtype({"names": ["start"], "formats": [f"V{_short(records)}"], "itemsize": records.itemsize})
    blobs: list[bytes] = records.view(start)["start"].tolist()
    for place, blob in zip(np.flatnonzero(odd).tolist(), opaque(records)[odd].tolist(), strict=True):
        blobs[place] = blob
    return blobs


def layout_of(blob: bytes, layouts: Mapping[int, Layout]) -> Layout:
    """The layout that a stored record was written under."""
    if (layout := layouts.get(int.from_bytes(blob[:8], "little"))) is None:
        raise WearlineError(DAMAGED)
    return layout


def unpack(blobs: list[bytes], layouts: Mapping[int, Layout], layout: Layout, restart: bool) -> Array:
    """Stored records, each written under one of `layouts`, as records of `layout`."""
    groups = defaultdict(list)
    for place, blob in enumerate(blobs):
        groups[blob[:8], len(blob)].append(place)
    records = np.empty(len(blobs), blank(layout).dtype)
    for (key, size), places in groups.items():
        old = layout_of(key, layouts)
        if size not in (_short(blank(old)), blank(old).itemsize):
            raise WearlineError(DAMAGED)
        rest = bytes(blank(old).itemsize - size)
        stored = np.frombuffer(
            bytearray(rest).join([*(blobs[place] for place in places), b""]), blank(old).dtype
        )
        if rest:
            stored["last_time"], stored["last_usage"] = _implied(stored)
        opaque(records)[places] = opaque(convert(stored, old, layout, restart))
    return records
