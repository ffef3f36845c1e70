import click
import pytest
from click.testing import CliRunner

from wearline.catalog import load_catalog
from wearline.cli._options import config_option, policy_options, settings_from
from wearline.config import load_settings
from wearline.core.errors import WearlineError
from wearline.core.layout import Running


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
