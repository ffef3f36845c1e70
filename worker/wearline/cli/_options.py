"""Options that several commands share. Flags beat WEARLINE_* variables, which beat the file.

A command takes `**options` and hands them to `settings_from`, which removes the ones that are settings.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

if TYPE_CHECKING:
    from wearline.config.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)

# Where each option goes in the settings, if not to the top-level key or policy key of its own name.
_PLACES = {"mqtt": ("mqtt", "url"), "kafka": ("kafka", "brokers"), "kafka_topic": ("kafka", "topic")}
_PLACES["kafka_group"] = ("kafka", "group")
_OF_TRAINING = ("running", "rollover", "max_gap")  # as flags, these go into the model


def setting(flag: str, **details: Any) -> Callable[[F], F]:
    """An option that a WEARLINE_* variable can also give, and that is None if neither does."""
    variable = "WEARLINE_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, default=None, **details)


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def config_option(function: F) -> F:
    return click.option(
        "-c", "--config", type=PATH, envvar="WEARLINE_CONFIG", help="A TOML file of settings."
    )(function)


def model_option(function: F) -> F:
    return setting("--model", type=PATH, metavar="DIR", help="The model bundle's folder.")(function)


def mqtt_option(function: F) -> F:
    return setting("--mqtt", metavar="URL", help="The broker: mqtt://HOST:PORT, or mqtts:// for TLS.")(
        function
    )


def kafka_option(function: F) -> F:
    decorated: F = together(
        setting("--kafka", metavar="HOST:PORT", help="Kafka's brokers, with commas between."),
        setting("--kafka-topic", metavar="NAME", help="Kafka's input topic.  [default: wearline.in]"),
    )(function)
    return decorated


def store_option(function: F) -> F:
    text = "redis://HOST:PORT/DB, or an SQLite file.  [default: wearline.db]"
    return setting("--store", metavar="URL|FILE", help=text)(function)


def policy_options(function: F) -> F:
    texts = {
        "--planned-cost": "Cost of a planned replacement.  [default: 1]",
        "--failure-cost": "Whole cost of a failure, with the replacement.  [default: 5]",
        "--lead-time": "Age between ordering a replacement and having it done.  [default: 0]",
        "--horizon": "How far failure_probability and plan alerts look ahead.  [default: a tenth of the mean life]",
        "--min-remaining": "Also replace when the median remaining life falls to this.",
        "--max-failure-probability": "Also replace when failure within the horizon is this likely (0 to 1).",
        "--max-hazard": "Also replace when the hazard reaches this.",
    }
    decorated: F = together(*(setting(flag, type=float, help=text) for flag, text in texts.items()))(function)
    return decorated


def no_token_option(function: F) -> F:
    text = "Listen beyond this computer without WEARLINE_TOKEN."
    return setting("--no-token", is_flag=True, help=text)(function)


def typed(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is ParameterSource.COMMANDLINE


def choose_broker(options: dict[str, Any]) -> None:
    """A bridge's file or variables name both MQTT and Kafka. Keep only what the strongest source of settings names."""
    both = ("mqtt", "kafka")
    if chosen := [name for name in both if typed(name)] or [name for name in both if options[name]]:
        options |= {name: "" for name in both if name not in chosen}


def settings_from(options: dict[str, Any]) -> "Settings":
    from msgspec.structs import replace

    from wearline.config.settings import PolicySettings, Settings, load_settings

    settings = load_settings(options.pop("config", None))
    places: dict[str, tuple[str, ...]] = {
        name: (name,) for name in Settings.__struct_fields__ if name not in _OF_TRAINING
    }
    places |= {name: ("policy", name) for name in PolicySettings.__struct_fields__}
    for name, (key, *inner) in (places | _PLACES).items():
        if (value := options.pop(name, None)) not in (None, ()):
            if inner:
                value = replace(getattr(settings, key), **{inner[0]: value})
            settings = replace(settings, **{key: value})
    return settings
