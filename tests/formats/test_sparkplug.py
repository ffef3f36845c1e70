import gzip
import json
import time
import zlib
from pathlib import Path

import pytest

from tests.support.models import wear_model
from tests.support.plant import Plant
from tests.support.rig import DAY, HOUR, T0, Rig
from tests.support.servers import data_folder
from wearline.core.events import BAD
from wearline.formats.sparkplug_schema import DOUBLE, INT32, Payload
from wearline.formats.tags import Tag
from wearline.mqtt import router


def metric(name=None, value=None, **fields):
    named = {} if name is None else {"name": name.encode()}
    return named | ({} if value is None else {"datatype": DOUBLE, "double_value": value}) | fields


class Node(Plant):
    def __init__(self, **settings):
        super().__init__(**{"topic": "spBv1.0/#", "format": "sparkplug"} | settings)
        self.seq = 0

    def say(self, kind, *metrics, at=T0, device="P1", node="edge", retained=False):
        self.seq = 0 if kind == "NBIRTH" else (self.seq + (kind != "NDEATH")) % 256
        payload = Payload(timestamp=int(at * 1000), seq=self.seq, metrics=metrics).SerializeToString()
        return self.send(f"spBv1.0/plant/{kind}/{node}" + f"/{device}" * (kind[0] == "D"), payload, retained)

    def born(self, *metrics, bd_seq=1, **how):
        self.say("NBIRTH", metric("bdSeq", long_value=bd_seq, datatype=8), **how)
        return self.say("DBIRTH", *(metrics or [metric("temp", 20, alias=7)]), **how)

    def die(self, bd_seq=1, **how):
        return self.say("NDEATH", metric("bdSeq", long_value=bd_seq, datatype=8), **how)

    @property
    def offline(self):
        return [event.machine for event in self.events if event.kind == "offline"]


DATA = metric(alias=7, double_value=21)


@pytest.mark.parametrize(
    ("datatype", "field", "sent", "value"),
    [
        (2, "int_value", 65531, -5),
        (2, "int_value", 4294967291, -5),
        (1, "int_value", 251, -5),
        (3, "long_value", 2**64 - 5, -5),
        (4, "long_value", 2**64 - 5, -5),
        (6, "int_value", 65531, 65531),
        (7, "long_value", 4294967291, 4294967291),
    ],
)
def test_signed_integers_ride_in_unsigned_fields(datatype, field, sent, value):
    assert Node().born(metric("x", datatype=datatype, **{field: sent})).values == [("P1", {"x": value})]


def test_a_birth_outlasts_a_restart():
    node = Node().born(metric("temp", alias=7, datatype=INT32, int_value=1)).restart()
    assert node.say("DDATA", metric(alias=7, int_value=4294967293)).values == [("P1", {"temp": -3})]


def test_a_new_birth_replaces_the_aliases_and_an_unknown_one_is_never_guessed():
    node = Node()
    assert "rebirth = true" in node.say("DDATA", DATA).reason
    node.born().born(metric("vib", 1, alias=0)).restart()
    node.say("DDATA", DATA, metric(alias=0, double_value=2))
    assert ([r.values for r in node.readings], len(node.rejected)) == ([{"vib": 2}], 1)
    assert "unknown" in node.say("NBIRTH").say("DDATA", metric(alias=0, double_value=2)).reason


def test_named_data_needs_no_birth_unless_its_sign_is_in_doubt():
    assert Node().say("DDATA", metric("x", double_value=2)).values == [("P1", {"x": 2})]
    assert "sign" in Node().say("DDATA", metric("x", int_value=65531)).reason


@pytest.mark.parametrize(("quality", "value"), [(192, 21), (0, BAD), (500, BAD)])
def test_quality(quality, value):
    properties = {"keys": [b"Quality"], "values": [{"type": INT32, "int_value": quality}]}
    assert Node().born().say("DDATA", DATA | {"properties": properties}).values == [("P1", {"temp": value})]


def test_historical_values_keep_their_own_times_in_order():
    past = [
        metric(alias=7, double_value=n, timestamp=int(T0 - n * 60) * 1000, is_historical=True) for n in (1, 2)
    ]
    node = Node().born().say("DDATA", DATA, *past)
    assert [(r.time, r.values["temp"]) for r in node.readings] == [(T0 - 120, 2), (T0 - 60, 1), (T0, 21)]
    assert "timestamp" in node.say("DDATA", DATA | {"is_historical": True}).reason


def test_a_birth_tells_the_present_however_long_ago_a_value_changed():
    assert Node().born(metric("x", 1, timestamp=int(T0 - 99 * DAY) * 1000)).readings[0].time == T0


def test_only_the_death_of_this_session_counts():
    node = Node().born(bd_seq=2).restart()
    assert node.die(bd_seq=1).offline == []
    assert node.die(bd_seq=2, retained=True).offline == []
    assert node.die(bd_seq=2).offline == ["P1"]
    assert node.born().say("DBIRTH", metric("x", 1), device="P2").say("DDEATH").offline == ["P1"]


def test_a_device_that_does_not_follow_its_nodes_birth_goes_offline(monkeypatch):
    node = Node().born().say("DBIRTH", metric("x", 1), device="P2").born(bd_seq=2)
    assert node.offline == []
    wall, steady = time.time(), time.monotonic()
    monkeypatch.setattr(router.time, "time", lambda: wall + 61)
    monkeypatch.setattr(router.time, "monotonic", lambda: steady + 61)
    node.router.ticking(lambda messages, _: node.batch(messages), lambda since: 1)(0)
    assert node.offline == ["P2"]


def test_a_steady_value_is_neither_stuck_nor_stale_and_only_a_death_is_silence():
    node, rig = Node(), Rig(wear_model())
    rig.send(*node.born(metric("vibration", 2), metric("temperature", 60), metric("load", 1)).items, now=T0)
    for hour in range(1, 20):
        at = T0 + hour * HOUR
        rig.send(*node.say("DDATA", metric("vibration", 2 + hour / 99), at=at).items, now=at)
    rig.tick(at + DAY, silent_after=60)
    assert (rig.story(), rig.age("P1")) == ([], 43)
    assert rig.send(*node.die().items, now=at + DAY).story() == [("silent", "firing")]
    rig.send(*node.born(metric("vibration", 2), at=at + DAY).items, now=at + DAY)
    assert rig.story()[-1] == ("silent", "resolved")


def test_old_retained_births_do_not_replace_newer_ones():
    node = Node().born(at=T0 + HOUR)
    assert node.born(metric("other", 1, alias=7), retained=True).values == []
    assert node.say("DDATA", DATA).values == [("P1", {"temp": 21})]


def test_retained_births_serve_in_either_order():
    node = Node().say("DBIRTH", metric("temp", 1, alias=7), retained=True).say("NBIRTH", retained=True)
    assert node.say("DDATA", DATA).values == [("P1", {"temp": 21})]


def test_a_gap_is_logged_and_its_data_used_but_the_plant_is_not_written_to(caplog):
    node = Node().born()
    for _ in range(300):
        node.say("DDATA", DATA)
    assert not caplog.text
    node.restart().seq += 3
    assert node.say("DDATA", DATA).values == [("P1", {"temp": 21})]
    assert "missed 3 messages" in caplog.text
    assert node.say("DDATA", DATA, device="unborn").requests == []


@pytest.mark.parametrize("cause", ["gap", "no birth", "alias"])
def test_if_allowed_a_rebirth_is_asked_for_once(cause):
    node = Node(rebirth=True).born()
    assert node.say("DDATA", DATA).requests == []
    for _ in range(5):
        node.seq += cause == "gap"
        node.say(
            "DDATA", DATA | {"alias": 7 + (cause == "alias")}, device="P2" if cause == "no birth" else "P1"
        )
    ((topic, payload),) = node.requests
    (asked,) = Payload.FromString(payload).metrics
    assert (topic, asked.name, asked.boolean_value) == (
        "spBv1.0/plant/NCMD/edge",
        b"Node Control/Rebirth",
        True,
    )
    assert node.send(topic, payload).values == []
    assert node.send("spBv1.0/STATE/scada", {"online": True}).values == []


def test_namesakes_on_two_nodes_are_not_mistaken_for_one_machine():
    assert "also has a 'P1'" in Node().born().born(node="other", at=T0 + 1).reason
    assert Node().born().die().born(node="other").values == [("P1", {"temp": 20})]
    assert Node(machine="{node}/{device}").born().born(node="other").values == [("other/P1", {"temp": 20})]


def test_a_device_that_is_a_gateway_is_no_machine_itself():
    node = (
        Node(tags={"plant/edge/P1/T": Tag("pump", "temp")}).born(metric("T", 1), metric("scan", 2)).restart()
    )
    assert node.say("DDATA", metric("scan", 3)).values == []
    assert node.die().offline == ["pump"]


def test_folders_can_name_machines_and_properties_can_be_attributes():
    node = Node(names="Pumps/{machine}/{signal}").born(
        metric("Pumps/A/x", 1), metric("Pumps/B/x", 2), metric("y", 3)
    )
    assert node.values == [("A", {"x": 1}), ("B", {"x": 2})]
    node = Node(signals={"maker": "Properties/Make"}, attributes=("maker",))
    node.born(metric("Properties/Make", datatype=12, string_value=b"Acme"), metric("Properties/Port", 502))
    assert ([event.attributes for event in node.events], node.values) == ([{"maker": "Acme"}], [])


def test_a_pattern_for_one_devices_data_still_hears_its_nodes_births():
    node = Node(topic="spBv1.0/plant/DDATA/edge/P1").born()
    assert "spBv1.0/plant/+/edge/#" in node.router.filters
    assert node.say("DBIRTH", metric("x", 1), device="P2").values == []
    assert node.say("DDATA", DATA).values == [("P1", {"temp": 21})]
    assert node.die().offline == ["P1"]


def test_a_session_encoded_by_pysparkplug():
    node = Node()
    for topic, body, means in json.loads(Path(__file__).with_name("pysparkplug.json").read_text()):
        expected = [("P1", {name: BAD if x == "bad" else x for name, x in one.items()}) for one in means]
        assert node.restart().send(topic, bytes.fromhex(body)).values == expected
    assert node.offline == ["P1"]


def test_the_payloads_of_benthos_umh():
    node, folder = Node(), data_folder("sparkplug")

    def send(name):
        return node.send(f"spBv1.0/g/{name.partition('_')[0]}/edge", (folder / f"{name}.bin").read_bytes())

    assert "aliases are unknown" in send("NDATA_BEFORE_BIRTH").reason
    for name, value in {"NBIRTH_V1": 21.5, "NDATA_V1": 22.5, "NDATA_GAP": 27, "NDATA_WRAPAROUND": 30}.items():
        assert send(name).values == [("edge", {"Temperature": value})]
    assert send("NDEATH_V1").items == []
    assert send("NDATA_V1").values == [("edge", {"Temperature": 22.5})]
    assert len(send("NBIRTH_LARGE").values[0][1]) == 100
    by_a_shared_alias = Payload(metrics=[metric(alias=1, double_value=1)]).SerializeToString()
    assert "to several" in node.send("spBv1.0/g/NDATA/edge", by_a_shared_alias).reason


def test_an_ignored_device_leaves_no_gap():
    node = Node(ignore=("plant/edge/camera",), rebirth=True).born()
    assert node.say("DDATA", DATA, device="camera").values == []
    assert node.say("DDATA", DATA).requests == []


def test_a_node_that_a_rebirth_does_not_mend_is_asked_less_and_less_often(monkeypatch):
    node, start = Node(rebirth=True), time.time() + 1
    for second in range(0, 3600, 10):
        monkeypatch.setattr(router.time, "time", lambda second=second: start + second)
        node.say("DDATA", DATA)
    assert len(node.requests) == 6


def compressed(body):
    notice = metric("algorithm", datatype=12, string_value=b"GZIP")
    return Payload(uuid=b"SPBV1.0_COMPRESSED", body=body, metrics=[notice]).SerializeToString()


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_a_compressed_payload_is_read_like_any_other(compress):
    node = Node()
    for kind, one, value in (("NBIRTH", metric("temp", 20, alias=7), 20), ("NDATA", DATA, 21)):
        inner = Payload(timestamp=int(T0 + value) * 1000, metrics=[one]).SerializeToString()
        node.send(f"spBv1.0/plant/{kind}/P1", compressed(compress(inner)))
        assert node.values == [("P1", {"temp": value})]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"plain", "damaged"),
        (zlib.compress(Payload(metrics=[DATA]).SerializeToString())[:-3], "damaged"),
        (zlib.compress(bytes(router.MAX_MESSAGE + 1)), "larger than"),
    ],
    ids=["not compressed", "cut short", "too large"],
)
def test_a_bad_compressed_payload_is_rejected(body, reason):
    assert reason in Node().born().send("spBv1.0/plant/DDATA/edge/P1", compressed(body)).reason


def later(node, monkeypatch, seconds):
    """Let the router's timer run, so many seconds from now."""
    wall, steady = time.time(), time.monotonic()
    monkeypatch.setattr(router.time, "time", lambda: wall + seconds)
    monkeypatch.setattr(router.time, "monotonic", lambda: steady + seconds)
    node.items = []
    node.router.ticking(lambda messages, _: node.batch(messages), lambda since: 1)(0)
    return node


def back_from_away(node):
    node.restart().router.reconnected()
    return node


def test_a_node_that_is_not_heard_after_we_reconnect_is_silent_until_it_is(monkeypatch):
    node, rig = Node().born(metric("vibration", 2, alias=7)), Rig(wear_model())
    rig.send(*node.items, now=T0)
    assert later(back_from_away(node), monkeypatch, 590).offline == []
    assert rig.send(*later(node, monkeypatch, 20).items, now=T0 + 610).story() == [("silent", "firing")]
    assert node.requests == []
    rig.send(*node.restart().say("DDATA", DATA, at=T0 + HOUR).items, now=T0 + HOUR)
    assert (rig.story()[-1], node.router.warnings()) == (("silent", "resolved"), [])


@pytest.mark.parametrize(("missed", "offline"), [(0, []), (2, ["P2"])])
def test_a_nodes_next_message_vouches_for_its_other_devices_unless_some_were_missed(
    monkeypatch, missed, offline
):
    node = back_from_away(Node().born().say("DBIRTH", metric("x", 1), device="P2"))
    node.seq += missed
    assert later(node.say("DDATA", DATA), monkeypatch, 601).offline == offline


def test_if_allowed_an_unheard_node_is_asked_for_its_birth_before_it_is_given_up(monkeypatch):
    node = later(back_from_away(Node(rebirth=True).born()), monkeypatch, 550)
    assert ([topic for topic, _ in node.requests], node.offline) == (["spBv1.0/plant/NCMD/edge"], [])
    assert later(node.born(), monkeypatch, 100).offline == []


def test_the_death_of_a_session_that_began_while_we_were_away_counts():
    node = back_from_away(Node().born(bd_seq=1))
    node.seq += 9
    assert node.say("DDATA", DATA).die(bd_seq=2).offline == ["P1"]


def test_a_node_that_reconnected_while_we_were_away_is_read_and_is_not_silent(monkeypatch):
    node = back_from_away(Node().born())
    assert node.die().offline == []  # the broker queued its death, and not its birth
    assert node.say("DDATA", DATA).values == [("P1", {"temp": 21})]
    assert "missed a birth" in node.router.warnings()[0][1]
    assert later(node, monkeypatch, 700).offline == []
    assert node.die(bd_seq=2).offline == ["P1"]


def test_a_death_that_was_queued_counts_if_nothing_follows_it(monkeypatch):
    assert later(back_from_away(Node().born()).die(), monkeypatch, 61).offline == ["P1"]


@pytest.mark.parametrize("odd", [metric(alias=8, double_value=1), metric(alias=7, boolean_value=True)])
def test_the_aliases_of_an_ended_session_are_given_up_once_a_metric_contradicts_them(odd):
    node = Node().born().die().say("DDATA", DATA, odd)
    assert node.readings == [] and "aliases are unknown" in node.rejected[0]
    assert "aliases are unknown" in node.restart().say("DDATA", DATA).reason
    assert node.born().say("DDATA", DATA).values == [("P1", {"temp": 21})]


def test_historical_values_that_follow_a_live_one_are_readings_of_their_own_time():
    node = Node().born().say("DDATA", DATA, at=T0 + HOUR)
    past = metric(alias=7, double_value=5, timestamp=int(T0 + 60) * 1000, is_historical=True)
    assert [(r.time, r.values) for r in node.say("DDATA", past, at=T0 + HOUR).readings] == [
        (T0 + 60, {"temp": 5})
    ]
