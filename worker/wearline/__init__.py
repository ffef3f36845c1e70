"""Wearline says when replacing a part is cheaper than running it.

    model = wearline.train(readings, events, conditions=["load"])
    run = wearline.replay(model, readings, events, planned_cost=1, failure_cost=8)

Wherever a table is wanted, a DataFrame or a path will do. Keywords are the commands' flags, with `_` for `-`.
Bad input raises `WearlineError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wearline.core.errors import WearlineError

if TYPE_CHECKING:
    from wearline.api.analyzing import analyze
    from wearline.api.backtesting import backtest
    from wearline.api.lives import lifetimes
    from wearline.api.model import Model, load
    from wearline.api.planning import Plan, plan
    from wearline.api.replaying import Replay, replay
    from wearline.api.report import Report
    from wearline.api.training import assume, train

__all__ = [
    "Model",
    "Plan",
    "Replay",
    "Report",
    "WearlineError",
    "analyze",
    "assume",
    "backtest",
    "lifetimes",
    "load",
    "plan",
    "replay",
    "train",
]

# Each is imported on first use, so that a worker never loads pandas or torch.
_MODULES = {
    "Model": "model",
    "Plan": "planning",
    "Replay": "replaying",
    "Report": "report",
    "analyze": "analyzing",
    "assume": "training",
    "backtest": "backtesting",
    "lifetimes": "lives",
    "load": "model",
    "plan": "planning",
    "replay": "replaying",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'wearline' has no attribute {name!r}")
    return getattr(import_module(f"wearline.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
