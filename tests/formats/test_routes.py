import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from tests.support.plant import Plant
from wearline.config.settings import load_settings
from wearline.core.errors import WearlineError
from wearline.formats.patterns import Pattern, disjoint
from wearline.formats.settings import FORMATS, Topic
from wearline.mqtt.router import Router

OWN = {"machine": "m", "meter": 1, "values": {"x": 1}}
LEVELS = st.lists(st.sampled_from(["a", "b", "+"]), min_size=1, max_size=3)
FILTERS = st.builds(
    lambda levels, end: "/".join(levels + end), LEVELS, st.sampled_from([[], ["#"]])
) | st.just("#")
TOPICS = st.lists(st.sampled_from(["a", "b", "c", ""]), min_size=1, max_size=4).map("/".join).filter(bool)


@given(st.lists(FILTERS, max_size=4), st.lists(TOPICS, min_size=10, max_size=10))
def test_subscriptions_bring_each_wanted_message_exactly_once(filters, topics):
    for topic in topics:
        wanted = [topic_matches_sub(text, topic) for text in filters]
        assert [Pattern(text).match(topic) is not None for text in filters] == wanted
        assert any(wanted) <= sum(topic_matches_sub(text, topic) for text in disjoint(filters)) <= 1


@pytest.mark.parametrize("format", ["wearline", "json"])
def test_under_the_widest_filter_our_input_is_read_and_our_output_is_not(format):
    plant = Plant(topic="#", format=format)
    assert plant.router.filters == ["#"]
    assert plant.send("wearline/in/m", OWN).values == [("m", {"x": 1, "meter": 1})]
    assert plant.send("wearline/alerts/m", OWN).values == []
    assert plant.send("wearline/replies/1", OWN).values == []


def test_the_first_pattern_that_fits_reads_a_message():
    plant = Plant(
        Topic(topic="plant/{machine}/all", format="json"),
        Topic(topic="plant/P1/+", format="value", machine_name="P1"),
    )
    assert plant.router.filters == ["wearline/in/#", "plant/+/+"]
    assert plant.send("plant/P1/all", {"x": 1}).values == [("P1", {"x": 1})]
    assert plant.send("plant/P1/y", 2).values == [("P1", {"y": 2})]
    assert plant.send("plant/P2/y", 2).values == []


def test_with_only_wearlines_payload_no_topic_is_looked_at():
    for topics in ([], [Topic(topic="site/in/#")]):
        assert len(Router(topics).decode([(None, b'{"machine": "m", "meter": 1}', False)]).items) == 1


def test_the_subscriptions_of_earlier_settings_are_dropped():
    plant = Plant(topic="plant/#", format="json").batch([])
    assert Router([Topic(topic="plant/+", format="json")], None, plant.memory).dropped == ["plant/#"]
    assert Router(own="site/in").dropped == ["wearline/in/#"]
    assert Router().decode([]).memory == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('topic = "plant/#/x"', "`#` the whole last level"),
        ('topic = "plant/pump+"', "`+` must fill a whole level"),
        ('topic = ""', "printable characters"),
        ('topic = "$share/g/plant/#"', "shared subscription"),
        ('topic = "plant/{machine"', "brace"),
        ('topic = "plant/{machine}/{signal}"', "needs a `format`"),
        ('topic = "p/{machine}/{machine}"; format = "value"', "twice"),
        ('topic = "p/{machine}/{sensor}"; format = "value"', "nothing uses {sensor}"),
        ('topic = "p/+/{signal}"; format = "value"', "nothing names the machine"),
        ('topic = "p/+"; format = "value"; machine = "P1"', "`machine_name`"),
        ('topic = "p"; format = "csv"', "telegraf"),
        ('topic = "p"; format = "json"; machin = "id"', "unknown field `machin`"),
        ('topic = "p"; format = "json"; rebirth = true', "only to sparkplug"),
        ('topic = "p"; format = "json"; timezone = "CET+1"', "not a time zone"),
        ('topic = "p"; format = "json"; names = "{machine}"', "must hold {signal}"),
        ('topic = "p"; format = "json"; machine = "{line"', "brace"),
        ('topic = "p"; format = "json"; signals = {a = "x", b = "x"}', "twice"),
        ('topic = "p"; format = "json"; component = "part"', "need `event`"),
        ('topic = "plant/#"; format = "sparkplug"', "spBv1.0/#"),
        ('topic = "wearline/in/#"; format = "json"', "mqtt.input"),
        ('topic = "p/#"; format = "json"; [[mqtt.topics]]; topic = "p/a"; format = "json"', "narrower first"),
    ],
)
def test_a_bad_topic_is_one_clear_message_at_the_start(tmp_path, text, message):
    path = tmp_path / "wearline.toml"
    path.write_text("[[mqtt.topics]]\n" + text.replace("; ", "\n"))
    with pytest.raises(WearlineError) as error:
        Router.of(load_settings(path), {})
    assert message in str(error.value)


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"sparkplug", "wearline"}))
def test_deleting_a_retained_message_is_no_rejection(format):
    assert Plant(topic="a", format=format, machine_name="m").send("a", b"").values == []
