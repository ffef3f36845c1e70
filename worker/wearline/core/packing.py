"""Records as a store holds them.

A record ends in each signal's absence, time and usage. When the latest reading brought every signal these only
repeat the clock, and are left off: a fifth of the record.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import inf

import numpy as np

from wearline.core.age.clock import FIELDS
from wearline.core.arrays import Array, Floats
from wearline.core.errors import WearlineError
from wearline.core.layout import Layout
from wearline.core.state import blank, convert, opaque


def _short(records: Array) -> int:
    fields = records.dtype.fields
    assert fields
    return int(fields["absent"][1])


def _implied(records: Array) -> tuple[Floats, Floats]:
    clock = records["clock"]
    return np.fmax(clock[:, FIELDS["time"], None], -inf), clock[:, FIELDS["usage"], None]


def pack(records: Array) -> list[bytes]:
    time, usage = _implied(records)
    odd = ((records["time"] != time) | (records["usage"] != usage) | (records["absent"] != 0)).any(axis=1)
    start = np.dtype({"names": ["start"], "formats": [f"V{_short(records)}"], "itemsize": records.itemsize})
    blobs: list[bytes] = records.view(start)["start"].tolist()
    for place, blob in zip(np.flatnonzero(odd).tolist(), opaque(records)[odd].tolist(), strict=True):
        blobs[place] = blob
    return blobs


def unpack(blobs: list[bytes], layouts: Mapping[int, Layout], layout: Layout, restart: bool) -> Array:
    """Stored records, each written under one of `layouts`, as records of `layout`."""
    groups = defaultdict(list)
    for place, blob in enumerate(blobs):
        groups[blob[:8], len(blob)].append(place)
    records = np.empty(len(blobs), blank(layout).dtype)
    for (key, size), places in groups.items():
        old = layouts.get(int.from_bytes(key, "little"))
        if old is None or size not in (_short(blank(old)), blank(old).itemsize):
            raise WearlineError("the store holds a damaged record: restore it from a backup")
        rest = bytes(blank(old).itemsize - size)
        stored = np.frombuffer(
            bytearray(rest).join([*(blobs[place] for place in places), b""]), blank(old).dtype
        )
        if rest:
            stored["time"], stored["usage"] = _implied(stored)
        opaque(records)[places] = opaque(convert(stored, old, layout, restart))
    return records
