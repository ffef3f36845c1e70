import logging
from textwrap import dedent

import pytest


@pytest.fixture
def write(tmp_path, caplog):
    """Writes a file and returns its path. What the reader reports is in `caplog.text`."""
    caplog.set_level(logging.INFO, "wearline")

    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(dedent(text).lstrip("\n").encode(encoding))
        return tmp_path / name

    return write
