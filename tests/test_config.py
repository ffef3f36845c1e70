import re

import click
import pytest
from click.testing import CliRunner

from wearline.cli import main
from wearline.cli._options import config_option, policy_options, settings_from
from wearline.config.settings import load_settings, secret
from wearline.core.errors import WearlineError
from wearline.core.layout import Running
from wearline.models.catalog import load_catalog
from wearline.mqtt.router import Router
from wearline.runtime import worker as app


def written(tmp_path, text):
    (tmp_path / "wearline.toml").write_text(text)
    return tmp_path / "wearline.toml"


def test_flags_beat_variables_which_beat_the_file(tmp_path):
    found = []
    command = click.command()(
        config_option(policy_options(lambda **options: found.append(settings_from(options))))
    )
    path = written(tmp_path, "[policy]\nhorizon = 1\nlead_time = 1\nmax_hazard = 1")
    environment = {"WEARLINE_HORIZON": "2", "WEARLINE_LEAD_TIME": "2"}
    CliRunner().invoke(command, ["-c", str(path), "--lead-time", "0"], env=environment)
    assert (found[0].policy.lead_time, found[0].policy.horizon, found[0].policy.max_hazard) == (0, 2, 1)


def test_paths_count_from_the_files_own_folder(tmp_path):
    settings = load_settings(written(tmp_path, '\ufeffmodel = "pump"\nstore = "state.db"'))
    assert (settings.model, settings.store) == (tmp_path / "pump", str(tmp_path / "state.db"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[policy]\nlead_tme = 3", "unknown field `lead_tme`"),
        ('[policy]\nhorizon = "soon"', "policy.horizon"),
        ("model = ", "wearline.toml: Invalid value"),
        ("[limits]\nmachines = 0", "limits.machines"),
        ("", "no model"),
        ("model = '~no-such-user/pump'", "no-such-user"),
        ("model = '{0}'\n[policy]\nfailure_cost = 9000", "together"),
        ("model = '{0}'\n[signals.vibraton]\nhigh = 9", "'vibraton', which no model reads"),
        ("model = '{0}'\n[[components]]\nmodel = '{0}'", "would serve no machine"),
        ("[[components]]\nmodel = '{0}'\nrunning = 'speed < 3'", "running condition"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, wear_bundle, text, message):
    with pytest.raises(WearlineError, match=message):
        load_catalog(load_settings(written(tmp_path, text.format(wear_bundle))))


def test_a_component_overrides_the_shared_policy_and_its_models_rules(tmp_path, wear_bundle):
    text = f"""
        policy = {{ planned_cost = 2, failure_cost = 30, lead_time = 5 }}
        signals.vibration.high = 9
        components = [
            {{ model = '{wear_bundle}', name = "seal", failure_cost = 8, running = "speed > 100" }},
            {{ model = '{wear_bundle}', name = "bearing" }},
        ]"""
    seal, bearing = (served.component for served in load_catalog(load_settings(written(tmp_path, text))))
    assert (seal.policy.failure_cost, seal.policy.lead_time, bearing.policy.failure_cost) == (8, 5, 30)
    assert (seal.model.layout.running, bearing.model.layout.running) == (Running("speed", 100), None)
    assert seal.model.layout.signals[0].high == 9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lead_time = 3", "belongs under [policy]"),
        ('[mqtt]\nstore = "state.db"', "belongs at the top"),
        ('[mqtt]\npassword = "hush"', "Did you mean `password_file`?"),
        ("[policy]\nlead-time = 3", "Did you mean `lead_time`?"),
        ('[[mqtt.topics]]\ntopic = "a"\nfromat = "json"', "Did you mean `format`?"),
        ('[mqtt.topics]\ntopic = "a"', "as [[mqtt.topics]]"),
        ('[webhook]\nurl = "http://hush"', "as [[webhook]]"),
        ('[mqtt]\nkey_file = "worker.key"', "needs its `cert_file`"),
        ('[mqtt]\nalerts = "plant/alerts/#"', "`alerts` must be a plain prefix"),
        ('[mqtt]\nforecasts = "plant/{machine}"', "`forecasts` must be a plain prefix"),
        ('[mqtt]\nalerts = "wearline"', "nothing on wearline/in/# would be read"),
        (
            '[mqtt]\nforecasts = "plant"\n[[mqtt.topics]]\ntopic = "plant/{machine}/+"\nformat = "value"',
            "nothing on plant/+/+ would be read",
        ),
    ],
)
def test_a_slip_in_the_file_is_told_how_to_mend(tmp_path, text, message):
    with pytest.raises(WearlineError, match=re.escape(message)) as caught:
        Router.of(load_settings(written(tmp_path, text)), None)
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    ("flags", "variables", "chosen"),
    [
        ([], {}, ("file", "file")),
        ([], {"WEARLINE_KAFKA": "variable"}, ("", "variable")),
        (["--mqtt", "flag"], {"WEARLINE_KAFKA": "variable"}, ("flag", "")),
        (["--kafka", "flag"], {"WEARLINE_KAFKA": "variable", "WEARLINE_MQTT": "variable"}, ("", "flag")),
    ],
)
def test_the_strongest_source_of_settings_chooses_the_broker(tmp_path, monkeypatch, flags, variables, chosen):
    found = []
    monkeypatch.setattr(app, "run_worker", lambda settings, *tables: found.append(settings))
    path = written(tmp_path, 'publish_forecasts = true\nmqtt.url = "file"\nkafka.brokers = "file"')
    CliRunner().invoke(main, ["run", "-c", str(path), *flags], env=variables)
    assert (found[0].mqtt.url, found[0].kafka.brokers, found[0].publish_forecasts) == (*chosen, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --silent-after nan", "not a finite number"),
        ("run --dry-run --duration nan", "not a finite number"),
        ("run --dry-run --mqtt mqtt://me:12/hush@127.0.0.1:1", "must be percent-encoded"),
        ("run --dry-run --mqtt mqtt://127.0.0.1:0", "must be mqtt://HOST:PORT"),
        ("run --dry-run --mqtt mqtt://127.0.0.1:1/plant/#", "takes no topic"),
        ("record replaced m --mqtt mqtt://a..b", "not a host name"),
        ("status --url http://127.0.0.1:1/?token=hush", "any token in WEARLINE_TOKEN"),
        ("status --store redis://me:12#hush@127.0.0.1:1", "must be percent-encoded"),
        ("status --store redis://127.0.0.1:1/plant", "must be redis://HOST:PORT/DB"),
        ("status --store rediss://127.0.0.1:1?ssl_cert_reqs=none", "always verified"),
        ("status --store 127.0.0.1:6379", "must be redis://"),
        ("bridge --mqtt 127.0.0.1:1 --kafka 127.0.0.1:1 --no-token --store redis:6379/0", "must be redis://"),
        ("bridge --mqtt 127.0.0.1:1 --kafka 127.0.0.1:1 --store none/state.db", "there is no folder none"),
        ("status --store .", "is a folder"),
    ],
)
def test_a_bad_flag_is_named_and_makes_no_file(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    said = CliRunner().invoke(main, words.split(), catch_exceptions=False).output
    assert message in said and "hush" not in said and not list(tmp_path.iterdir())


def test_settings_in_another_encoding_are_named(tmp_path, monkeypatch):
    (tmp_path / "wearline.toml").write_text('model = "pump"', "utf-16")
    with pytest.raises(WearlineError, match="not UTF-8"):
        load_settings(tmp_path / "wearline.toml")
    monkeypatch.setenv("WEARLINE_MQTT_PASSWORD", "hush\udcff")
    with pytest.raises(WearlineError, match=r"^the secret in WEARLINE_MQTT_PASSWORD is not UTF-8 text$"):
        secret("WEARLINE_MQTT_PASSWORD", None)
