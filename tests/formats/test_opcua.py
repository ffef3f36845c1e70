import gzip
import json

import pytest

from tests.support.models import wear_model
from tests.support.plant import Plant
from tests.support.rig import DAY, T0, Rig
from wearline.core.events import BAD
from wearline.formats.tags import Tag

NOW, LATER = "2026-01-01T00:00:00.0000000Z", "2026-01-01T01:00:00Z"


def plant(**settings):
    return Plant(**{"topic": "ua/{machine}", "format": "opcua"} | settings)


def data_set(payload, at=NOW, **header):
    return {"DataSetWriterId": 1, "Timestamp": at, "Payload": payload} | header


def network(*messages):
    return {"MessageId": "1", "MessageType": "ua-data", "PublisherId": "PLC", "Messages": list(messages)}


ONE = data_set({"vib": 2.1})


@pytest.mark.parametrize(
    "payload",
    [
        network(ONE),
        [network(ONE)],
        ONE,
        [ONE],
        {"vib": 2.1},
        network({"vib": 2.1}),
        network() | {"Messages": ONE},
    ],
)
def test_either_header_may_be_off(payload):
    assert plant().send("ua/P1", payload).values == [("P1", {"vib": 2.1})]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ({"Value": 2.1, "SourceTimestamp": NOW}, 2.1),
        ({"UaType": 11, "Value": 2.1}, 2.1),
        ({"Type": 11, "Body": 2.1}, 2.1),
        ({"Value": {"Type": 8, "Body": "-5"}, "StatusCode": {"Symbol": "Good"}}, -5),
        ({"Value": 2.1, "Status": 0x00960000}, 2.1),
        ({"Value": 2.1, "SourceTimestamp": "0001-01-01T00:00:00Z"}, 2.1),
        ({"Value": 2.1, "Status": {"Code": 0x40900000}}, BAD),
        ({"StatusCode": 0x808C0000, "SourceTimestamp": NOW}, BAD),
        ({"Value": 0, "StatusCode": "BadNoCommunication"}, BAD),
        ({"Code": 0x80000000, "Symbol": "Bad"}, BAD),
        ({"Type": 19, "Body": 0x80000000}, BAD),
        ("NaN", BAD),
    ],
)
def test_each_encoding_of_a_field(field, value):
    site = plant().send("ua/P1", data_set({"vib": field}))
    assert (site.values, site.readings[0].time) == ([("P1", {"vib": value})], T0)


def test_a_bad_data_set_has_no_good_values():
    assert plant().send("ua/P1", ONE | {"Status": 0x80000000}).values == [("P1", {"vib": BAD})]


def test_a_value_that_last_changed_long_ago_is_still_of_this_moment():
    fields = {
        "set": {"Value": 5, "SourceTimestamp": "2020-01-01T00:00:00Z"},
        "vib": {"Value": 2, "SourceTimestamp": NOW},
    }
    site = plant().send("ua/P1", data_set(fields, at=LATER))
    assert [(r.time, r.values) for r in site.readings] == [(T0, {"set": 5, "vib": 2})]


@pytest.mark.parametrize("kind", ["ua-metadata", "ua-status", "ua-application"])
def test_other_messages_are_skipped(kind):
    assert plant().send("ua/P1", {"MessageType": kind, "PublisherId": "PLC", "Status": 2}).values == []


def test_the_machine_may_come_from_a_header_or_the_tag_table():
    assert plant(topic="ua", machine="{PublisherId}-{DataSetWriterId}").send("ua", network(ONE)).values == [
        ("PLC-1", {"vib": 2.1})
    ]
    assert plant(topic="ua", tags={"vib": Tag("P9", "v")}).send("ua", ONE).values == [("P9", {"v": 2.1})]


def test_a_keep_alive_or_an_unchanged_key_frame_says_that_the_machine_is_still_there():
    site, frame = plant(), data_set({"vib": {"Value": 2, "SourceTimestamp": NOW}})
    alive = {"DataSetWriterId": 1, "MessageType": "ua-keepalive", "Timestamp": LATER}
    assert site.send("ua/P1", alive).values == []
    site.send("ua/P1", frame)
    for message in (alive, frame | {"Timestamp": LATER}):
        last = site.send("ua/P1", message).readings[-1]
        assert (last.machine, last.time, last.values, last.steady) == ("P1", T0 + 3600, {}, True)


def test_what_delta_frames_leave_out_is_unchanged_but_a_dead_publisher_is_silent():
    site, rig = plant(), Rig(wear_model())
    rig.send(*site.send("ua/m", data_set({"vibration": 2, "temperature": 60, "load": 1}, T0)).items, now=T0)
    for hour in range(1, 20):
        delta = data_set({"vibration": 2 + hour / 99}, at := T0 + 3600 * hour, MessageType="ua-deltaframe")
        rig.send(*site.send("ua/m", delta).items, now=at)
    assert rig.story() == []
    assert ("silent", "firing") in rig.tick(at + DAY).story()


@pytest.mark.parametrize("status", [0x40950000, {"Code": 0x40950000}, "Uncertain_SubNormal"])
def test_a_failed_raw_fields_placeholder_is_bad(status):
    message = data_set({"vib": 0, "temp": 61, "load": {"Value": 0}}, Status=status)
    assert plant().send("ua/P1", message).values == [("P1", {"vib": BAD, "temp": 61, "load": 0})]


def test_an_uncertain_header_makes_raw_fields_bad_and_leaves_those_with_a_status_of_their_own():
    message = data_set({"vib": 2, "temp": {"Value": 61}}, Status=0x40000000)
    assert plant().send("ua/P1", message).values == [("P1", {"vib": BAD, "temp": 61})]


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: {"Type": 22, "Body": {"TypeId": "i=9", "Body": x}}])
@pytest.mark.parametrize("member", ["Status", "Value", "Body"])
def test_a_structure_keeps_members_that_are_named_like_a_wrappers(member, wrap):
    site = plant().send("ua/P1", data_set({"Motor": wrap({"Speed": 1480, member: 2})}))
    assert site.values == [("P1", {"Motor.Speed": 1480, f"Motor.{member}": 2})]


def test_opc_publishers_samples_are_named_after_their_nodes():
    def sample(name, value, **more):
        return {"NodeId": f"ns=2;s={name}", "Value": {"Value": value, "SourceTimestamp": NOW}} | more

    site = plant().send(
        "ua/P1", [sample("v", 2.1, DisplayName="vib", ApplicationUri="urn:plc"), sample("t", 61)]
    )
    assert site.values == [("P1", {"vib": 2.1, "ns=2;s=t": 61})]
    assert (site.readings[0].time, site.readings[0].steady) == (T0, True)


def test_gzipped_json_is_read_within_the_limit_on_a_messages_size():
    assert plant().send("ua/P1", gzip.compress(json.dumps(ONE).encode())).values == [("P1", {"vib": 2.1})]
    assert "larger than" in plant().send("ua/P1", gzip.compress(bytes(5 * 2**20))).reason
