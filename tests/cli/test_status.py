import json

import pytest
from click.testing import CliRunner

from tests.support.models import wearing
from tests.support.servers import free_port
from tests.support.site import Site
from wearline.cli import main

MARKUP = "[bold]pump[/] :smile:"


def status(*arguments, **env):
    result = CliRunner().invoke(main, ["status", *map(str, arguments)], env=env)
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result


@pytest.fixture(scope="module")
def site(wear_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("status")
    (folder / "token").write_text("the-token")
    with Site(wear_bundle, folder / "state.db", token_file=folder / "token") as site:
        site.send(*wearing("fresh", 20), *wearing(MARKUP, 105))
        site.receive(b"\x1b[2J[red]oops")
        yield site


def ask(site, *arguments):
    return status("--url", site.url, *arguments, WEARLINE_TOKEN="the-token")


def test_it_shows_parts_by_urgency_open_alerts_and_rejections(site):
    text = ask(site).stdout
    assert text.startswith(f"2 machines at {site.url}: 1 replace, 0 plan, 0 unknown, 1 run\n")
    assert text.index(MARKUP) < text.index("fresh") < text.index(f"Replace {MARKUP}: about")
    assert "Rejected messages: 1" in text
    assert names(ask(site, "--json", "--action", "run")) == ["fresh"]


def names(result):
    return [item["machine"] for item in json.loads(result.stdout)["machines"]["items"]]


def test_one_machine_comes_with_its_reasons(site):
    text = ask(site, MARKUP).stdout
    assert text.startswith(f"{MARKUP}: replace\n")
    assert "Reason" in text
    assert "no machine named 'nobody'" in ask(site, "nobody").stderr


def test_a_payloads_escape_codes_are_shown_and_not_obeyed(site):
    text = ask(site, "--rejected").stdout
    assert r"\x1b[2J[red]oops" in text
    assert "\x1b" not in text


def test_a_missing_token_is_explained(site):
    result = status("--url", site.url)
    assert (result.exit_code, "put it in WEARLINE_TOKEN" in result.stderr) == (1, True)
    assert "refuses this token" in status("--url", site.url, WEARLINE_TOKEN="another").stderr


def test_the_store_is_read_on_request_or_when_no_worker_answers(site, caplog):
    store, nowhere = site.settings.store, f"127.0.0.1:{free_port()}"
    assert names(status("--store", store, "--json")) == [MARKUP, "fresh"]
    assert "Life left" in status("--store", store, MARKUP).stdout
    assert "no worker answers" not in caplog.text
    assert names(status("--json", WEARLINE_STORE=store, WEARLINE_LISTEN=nowhere)) == [MARKUP, "fresh"]
    assert "no worker answers" in caplog.text
    assert status("--url", nowhere, WEARLINE_STORE=store).exit_code == 1


def test_with_no_worker_and_no_store_it_says_so_and_makes_nothing(tmp_path):
    result = status(WEARLINE_STORE=str(tmp_path / "none.db"), WEARLINE_LISTEN=f"127.0.0.1:{free_port()}")
    assert result.exit_code == 1
    assert "no worker answers" in result.stderr
    assert "no store" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_part_in_unknown_condition_shows_no_reassuring_figures(wear_bundle, tmp_path):
    with Site(wear_bundle, tmp_path / "state.db") as blind:
        blind.receive({"machine": "blind", "meter": 1, "values": {"load": 1}})
        assert "blind unknown ? ? ?" in " ".join(status("--url", blind.url).stdout.split())


def test_it_warns_of_the_workers_own_trouble_and_gives_an_old_alerts_present_figures(
    wear_bundle, tmp_path, caplog
):
    with Site(wear_bundle, tmp_path / "state.db") as site:
        site.send(*wearing("m", 110))
        site.worker.health.warn("dropped", "the broker dropped 2,001 messages")
        caplog.clear()
        assert "Life left now: " in status("--url", site.url).stdout
    assert "the broker dropped 2,001 messages" in caplog.text


def test_it_gives_flags_and_the_cause_of_an_unknown_in_words(wear_bundle, tmp_path):
    with Site(wear_bundle, tmp_path / "state.db") as site:
        site.receive({"machine": "blind", "meter": 1, "values": {"load": 1}})
        fleet, one = (" ".join(status(*name, "--url", site.url).stdout.split()) for name in ((), ("blind",)))
    assert "Risk in 10 hours" in fleet
    assert "missing_signal A signal that the model uses has no usable value." in fleet
    assert "Cause No usable value has come for vibration, temperature." in one


def test_with_no_model_it_lists_ages_and_no_empty_forecasts(tmp_path):
    with Site(None, tmp_path / "state.db") as site:
        site.receive({"machine": "m", "time": 1.7e9, "meter": 12, "values": {"heat": 1}})
        said = " ".join(status("--url", site.url).stdout.split())
    assert ("m 12 hours 2023-11-14T22:13:20Z" in said, "Life left" in said) == (True, False)
