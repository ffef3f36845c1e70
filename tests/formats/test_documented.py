"""The examples in the docs do what they say."""

import re
from pathlib import Path

import pytest

from tests.support.plant import Plant
from wearline.config.settings import load_settings

DOCS = Path(__file__).parents[2] / "docs"
RECIPES = re.findall(
    r"^# (\{.*)\n((?:.+\n)+?)(?=\n|```)", (DOCS / "reference/payloads.md").read_text(), re.MULTILINE
)


@pytest.mark.parametrize("number", range(6))
def test_a_recipe_reads_the_payload_above_it(number, tmp_path):
    payload, text = RECIPES[number]
    (tmp_path / "wearline.toml").write_text(text)
    (topic,) = load_settings(tmp_path / "wearline.toml").mqtt.topics
    plant = Plant(topic).send(topic.topic.replace("#", "telemetry"), payload.encode())
    (item,) = plant.items
    assert (item.machine, plant.rejected) == ("P1", [])
    assert item.kind == "replaced" if plant.events else item.values == {"vibration": 2.1}


def test_the_sample_messages_are_taken():
    lines = re.findall(r'^\{"machine".*', (DOCS / "reference/messages.md").read_text(), re.MULTILINE)
    plant = Plant().batch([("wearline/in/m", line.encode(), False) for line in lines])
    assert (len(plant.readings), len(plant.events), plant.rejected) == (1, 2, [])
