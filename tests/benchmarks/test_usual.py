"""The rivals borrow Wearline's state and model, so they must keep up with it."""

import json

from tests.benchmarks.usual import Usual
from tests.support.models import wearing
from tests.support.rig import T0
from wearline.formats.wearline import encode


def test_the_usual_way_scores_a_wearing_part_and_alerts_once(wear_bundle, redis_server):
    usual = Usual(wear_bundle, redis_server.url)
    assert sum(usual.handle(encode([reading])) for reading in wearing("m", 100, time=T0)) == 100
    assert [json.loads(alert)["action"] for alert in usual.redis.lrange("usual-outbox", 0, -1)] == ["replace"]
    usual.redis.close()
