"""Payloads that their sender has compressed."""

import zlib
from contextlib import suppress

from wearline.formats.items import Malformed

GZIP = b"\x1f\x8b"  # how such a payload begins, as no text can


def inflate(body: bytes, most_bytes: int) -> bytes:
    stream = zlib.decompressobj(32 + zlib.MAX_WBITS)  # with either header: GZIP's or DEFLATE's
    with suppress(zlib.error):
        if len(inner := stream.decompress(body, most_bytes + 1)) > most_bytes:
            raise Malformed(f"uncompressed, the message is larger than {most_bytes:,} bytes")
        if stream.eof:
            return inner
    raise Malformed("its compressed body is damaged")
