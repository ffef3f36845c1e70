import json
import re
import time
from itertools import combinations, count
from math import isfinite

import pytest

from tests.support.models import wearing
from tests.support.prometheus import DEPLOYED, Prometheus, promtool
from tests.support.servers import ROOT, Mosquitto, wait_for
from tests.support.site import AWKWARD, Site
from tests.support.worker import Worker, http, publish
from wearline.formats.wearline import encode

DASHBOARDS = {
    path.stem: json.loads(path.read_text("utf-8"))
    for path in (ROOT / "deploy/grafana/dashboards").glob("*.json")
}
# What Grafana puts in their place.
VARIABLES = {
    "$job": "wearline",
    "$instance": ".*",
    "${machine:doublequote}": r'"Pümpe \"7\""',
    "${component:doublequote}": '"main"',
    "$__rate_interval": "1m",
    "$__range": "1h",
}


def dashboard_queries():
    found = []
    for dashboard in DASHBOARDS.values():
        found += [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        for variable in dashboard["templating"]["list"]:
            if variable["type"] == "query":
                series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
                found.append(f"count by ({label}) ({series}) unless count({series})")
    for name, value in VARIABLES.items():
        found = [query.replace(name, value) for query in found]
    return found


def test_the_rules_pass_their_tests_and_each_has_one():
    promtool("test", "rules", DEPLOYED / "rules_test.yml")
    alerts = re.findall(r"alert: (\w+)", (DEPLOYED / "rules.yml").read_text())
    assert set(alerts) == set(re.findall(r"alertname: (\w+)", (DEPLOYED / "rules_test.yml").read_text()))


@pytest.mark.parametrize("name", ["fleet", "machine", "worker"])
def test_a_dashboards_panels_fit_the_grid_and_use_its_variables(name):
    dashboard = DASHBOARDS[name]
    boxes = [panel["gridPos"] for panel in dashboard["panels"]]
    assert all(box["x"] + box["w"] <= 24 for box in boxes)
    for a, b in combinations(boxes, 2):
        assert any(a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in ("xw", "yh"))
    assert len({panel["id"] for panel in dashboard["panels"]}) == len(boxes)
    used = set(re.findall(r"\$\{?([a-z]\w*)", json.dumps(dashboard)))
    assert used == {variable["name"] for variable in dashboard["templating"]["list"]}


def test_prometheus_scrapes_a_worker_and_answers_every_dashboard_query(tmp_path, wear_bundle):
    token = tmp_path / "token"
    token.write_text("a-long-enough-token\n")
    with (
        Mosquitto(tmp_path, "sys_interval 1") as broker,
        Worker(
            tmp_path, "--model", wear_bundle, "--mqtt", broker.url, env={"WEARLINE_TOKEN_FILE": str(token)}
        ) as worker,
        Site(wear_bundle, tmp_path / "other.db", token_file=token) as other,
        Prometheus(tmp_path, [worker.port, other.port], token) as prometheus,
    ):
        other.worker.counts.consumer_lag = {0: 7}  # as the Kafka source would set it
        other.worker.health.warn("dropped", "The broker dropped messages")
        promtool("check", "config", prometheus.config)
        start, hour = time.time() - 1000 * 3600, count()
        publish(broker.url, [encode(wearing(name, 80, time=start)) for name in AWKWARD])
        publish(broker.url, [{"machine": "no-sensors", "meter": 1, "values": {"load": 1}}])

        unanswered = dashboard_queries()
        assert len(unanswered) > 40

        def all_answered():
            publish(broker.url, wearing("steady", 1, start=next(hour), rate=0))  # rates need traffic
            unanswered[:] = [q for q in unanswered if not any(isfinite(v) for _, v in prometheus.query(q))]
            return not unanswered

        wait_for(all_answered, lambda: f"data for {unanswered}", every=1)
        urgency = {labels["machine"]: value for labels, value in prometheus.query("wearline_part_urgency")}
        assert set(AWKWARD) < urgency.keys()
        for name in set(
            re.findall(r"\b(?:wearline|process)_\w+(?=[\s{\[)])", (DEPLOYED / "rules.yml").read_text())
        ):
            assert prometheus.query(name), name
        for url in (worker.url, other.url):
            status, text = http(url + "/metrics", {"Authorization": "Bearer a-long-enough-token"})
            assert status == 200
            promtool("check", "metrics", text=text)
