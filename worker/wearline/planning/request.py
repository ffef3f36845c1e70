"""What a planner asks for, checked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from math import isfinite

from wearline.core.errors import WearlineError
from wearline.core.forecast.policy import Policy
from wearline.core.model import to_number
from wearline.core.words import listed, quoted

MONTHS, SERVICE_LEVEL = 6, 0.95
MOST_MONTHS, MOST_STOPS = 60, 60
_QUARTER, _FURTHEST = timedelta(91), timedelta(100 * 365)
_EVERY = ""  # in place of a component's name


@dataclass(frozen=True)
class Request:
    months: int = MONTHS
    service_level: float = SERVICE_LEVEL  # the chance that the stock is enough
    stops: tuple[date, ...] = ()  # in order
    stop_costs: Mapping[str, float] = field(default_factory=dict)  # by component
    start: date | None = None

    def __post_init__(self) -> None:
        if not (1 <= self.months <= MOST_MONTHS and self.months == int(self.months)):
            raise WearlineError(f"`months=` must be a whole number from 1 to {MOST_MONTHS}")
        if not 0.5 <= self.service_level <= 0.999:
            raise WearlineError("`service_level=` must be from 0.5 to 0.999: write 95% as 0.95")
        if len(self.stops) > MOST_STOPS:
            raise WearlineError(f"`stop=` is given {len(self.stops):,} times, and the limit is {MOST_STOPS}")
        if self.stops and self.stops[-1] > datetime.now(UTC).date() + _FURTHEST:
            raise WearlineError(f"the stop on {self.stops[-1]} is over a hundred years away: check its year")
        if self.stop_costs and not self.stops:
            raise WearlineError("`stop_cost=` needs the date of a stop, in `stop=`")

    @property
    def gap(self) -> timedelta:
        """From the last stop to the one that is taken to follow. The longest, since a stop may last for days."""
        return max((later - day for day, later in pairwise(self.stops)), default=_QUARTER)

    def given_stop_cost(self, component: str) -> float | None:
        return self.stop_costs.get(component, self.stop_costs.get(_EVERY))

    def stop_cost(self, component: str, policy: Policy) -> float:
        """By default half of a planned replacement, since the machine stands still anyway."""
        given = self.given_stop_cost(component)
        return policy.planned_cost / 2 if given is None else given

    def check_components(self, components: Iterable[str]) -> None:
        known = sorted(set(components))
        if unknown := sorted(self.stop_costs.keys() - {_EVERY, *known}):
            raise WearlineError(
                f"`stop_cost=` names {quoted(unknown[0])}; the components are {listed(known)}"
            )


def midnight(day: date) -> float:
    """In UTC, like every date of a forecast."""
    return datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()


def day_of(value: date | str, keyword: str) -> date:
    if isinstance(value, date):
        return date(value.year, value.month, value.day)
    try:
        return datetime.fromisoformat(str(value).strip()).date()
    except ValueError:
        raise WearlineError(f"`{keyword}=` takes a date such as 2027-03-15, not {quoted(value)}") from None


def stops_of(values: Iterable[date | str]) -> tuple[date, ...]:
    return tuple(sorted({day_of(value, "stop") for value in values}))


def stop_costs_of(values: Iterable[float | str]) -> dict[str, float]:
    """Each is a cost for every component, or COMPONENT=COST."""
    costs: dict[str, float] = {}
    for value in values:
        component, _, text = (part.strip() for part in str(value).rpartition("="))
        if not (isfinite(cost := to_number(text)) and cost > 0):
            raise WearlineError(
                f"`stop_cost=` takes a cost above 0, such as 250 or bearing=250, not {quoted(value)}"
            )
        if costs.setdefault(component, cost) != cost:
            raise WearlineError("`stop_cost=` is given twice: name each one's component, as in bearing=250")
    return costs
