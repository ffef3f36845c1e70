import pytest

from tests.support.plant import Plant
from wearline.formats.units import without_unit


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("61.5°C", "61.5"),
        ("-4 °F", "-4"),
        ("40.0%RH", "40.0"),
        ("2.16 mm/s", "2.16"),
        ("9.8m/s²", "9.8"),
        ("1e3\u00a0m3/h", "1e3"),
        ("1480rpm", "1480"),
        ("812 hours", "812"),
    ],
)
def test_a_unit_is_left_off(text, number):
    assert without_unit(text) == number


@pytest.mark.parametrize(
    "text", ["12AB", "0xC0", "1 200", "2026-03-14", "3 of 4", "1,200 rpm", "10:30 h", "v2"]
)
def test_codes_dates_and_phrases_are_no_quantities(text):
    assert without_unit(text) == text


def test_a_plants_values_may_carry_their_units():
    plant = Plant(topic="up/{machine}", format="json", values="data")
    payload = {"data": {"vibration": 2.1, "temperature": "61.5°C", "meter": "812 h", "serial": "12AB"}}
    assert plant.send("up/P1", payload).values == [
        ("P1", {"vibration": 2.1, "temperature": 61.5, "meter": 812})
    ]
