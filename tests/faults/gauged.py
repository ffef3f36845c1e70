"""The `wearline` command, which on SIGUSR1 writes to its log how much memory is in use.

A process's size is a high-water mark, which rises in steps of a megabyte or two and so hides a slow leak for minutes
or mimics one. These figures are the allocators' own, and fall when memory is freed. They need glibc 2.33.
"""

import _sqlite3
import ctypes
import gc
import re
import signal
import sys

from wearline.cli import main

_FIELDS = (
    "arena",
    "ordblks",
    "smblks",
    "hblks",
    "hblkhd",
    "usmblks",
    "fsmblks",
    "uordblks",
    "fordblks",
    "keep",
)


class _Mallinfo(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in _FIELDS)


def sqlite_bytes():
    """What SQLite holds in this process, which is mostly its connections' page caches."""
    used = ctypes.CDLL(getattr(_sqlite3, "__file__", None)).sqlite3_memory_used
    used.restype = ctypes.c_int64
    return used()


def _tell(*details):
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _Mallinfo
    heap, sqlite = mallinfo(), sqlite_bytes()
    sys._debugmallocstats()  # Python keeps its small objects outside that heap
    print(f"\ngauged: {heap.uordblks + heap.hblkhd - sqlite} {sqlite}", file=sys.stderr, flush=True)


def gauges(log):
    """For each signal so far: the bytes in use apart from SQLite's, and SQLite's."""
    found = re.findall(r"bytes in allocated blocks += +([\d,]+).*?gauged: (\d+) (\d+)\n", log, re.DOTALL)
    return [(int(small.replace(",", "")) + int(large), int(sqlite)) for small, large, sqlite in found]


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, _tell)
    main()
