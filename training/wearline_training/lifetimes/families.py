"""The families by name, simplest first, and what each can use."""

import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from wearline.core.errors import WearlineError

if TYPE_CHECKING:
    from wearline_training.lifetimes.fit import Fit, Options
    from wearline_training.survival.lives import Lives

_EXTRAS = {"torch": ("PyTorch", "train"), "sksurv": ("scikit-survival", "forest")}


@dataclass(frozen=True)
class Family:
    name: str
    attributes: bool = True  # False for a model of age alone
    intervals: bool = False
    entry: bool = True
    modes: bool = False  # it needs each failure's mode
    options: tuple[str, ...] = ()
    library: str | None = None
    failures: int = 0  # with fewer it is not worth comparing

    def missing(self) -> str | None:
        """The install line, if the family's library is absent."""
        if self.library is None or find_spec(self.library):
            return None
        library, extra = _EXTRAS[self.library]
        return f'it needs {library}. In the Wearline checkout, run: pip install ".[{extra}]"'

    def refusal(self, lives: "Lives", options: "Options") -> str | None:
        """Why this family cannot take these lives or options, if it cannot."""
        for option in ("shape", "strata", "robust"):
            if getattr(options, option) not in (None, False) and option not in self.options:
                return (
                    f"it cannot use `{option}=`; {_those(option in f.options for f in FAMILIES.values())} can"
                )
        if not self.intervals and lives.interval.any():
            those = _those(f.intervals for f in FAMILIES.values())
            return f"it cannot use failures that are only known to lie in an interval; {those} can"
        if self.modes and not lives.has_modes:
            return "it needs the column that says how each part failed, in `mode=`"
        if not self.entry and lives.entry.any():
            return "it cannot use late entry; every other family can"
        if self.attributes and not lives.attributes:
            return "it needs attributes, and the table has none that can serve"
        return self.missing()

    def fit(self, lives: "Lives", options: "Options") -> "Fit":
        from wearline_training.lifetimes.fit import CannotFit

        if why := self.refusal(lives, options):
            raise CannotFit(f"the family {self.name} cannot be fitted: {why}")
        module = importlib.import_module(f"wearline_training.lifetimes.models.{self.name.replace('-', '_')}")
        fit: Fit = module.fit(lives, options)
        return fit


def _those(able: Iterable[bool]) -> str:
    return ", ".join(name for name, can in zip(FAMILIES, able, strict=True) if can)


FAMILIES = {
    family.name: family
    for family in (
        Family("weibull", attributes=False, intervals=True, options=("shape",)),
        Family("weibull-modes", attributes=False, intervals=True, modes=True, options=("shape",)),
        Family("weibull-aft", intervals=True, options=("shape",), failures=10),
        Family("weibull-ph", intervals=True, options=("robust",), failures=10),
        Family("weibull-mixture", attributes=False, intervals=True, failures=20),
        Family("kaplan-meier", attributes=False, options=("strata",), failures=20),
        Family("cox", options=("strata", "robust"), failures=20),
        Family("aalen", failures=50),
        Family("linear-mtlr", library="torch", failures=50),
        Family("forest", entry=False, library="sksurv", failures=50),
        Family("neural-mtlr", library="torch", failures=100),
        Family("survival-dnn", library="torch", failures=100),
    )
}


def family_named(name: str) -> Family:
    if name.casefold() not in FAMILIES:
        raise WearlineError(f"`family=` must be one of {', '.join(FAMILIES)}, not {name!r}")
    return FAMILIES[name.casefold()]
