"""The API's answers. They come from the store, so they cover every worker and only what is committed."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from typing import Any

import msgspec
import numpy as np

from wearline.core.alerts import KINDS_BY_URGENCY
from wearline.core.arrays import Indices
from wearline.core.errors import WearlineError
from wearline.core.events import name_problem
from wearline.core.forecast.figures import FORECAST, describe
from wearline.core.outcome import part_key, split_key
from wearline.stores.contract import ALERTS, FORECASTS, MAX_REJECTED, Pairs, Store
from wearline.web.ranking import Ranked, Ranking, Rankings, by_urgency

Query = Mapping[str, str]
Json = dict[str, Any]

DEFAULT_LIMIT, MAX_LIMIT = 100, 10_000
_BAD_CURSOR = "`cursor` must be the `next` of an earlier answer to the same question"


class BadQuery(WearlineError):
    pass


class NoSuchMachine(WearlineError):
    pass


class Queries:
    def __init__(self, store: Store, renewer: Executor | None = None) -> None:
        self._store, self._rankings = store, Rankings(store, renewer)

    def machines(self, query: Query) -> Json:
        if not _wants_ranking(query, "action"):
            return self._by_name(FORECASTS, query, _forecast)
        ranking = self._rankings.current()
        places, page = _slice(_select(ranking.parts, query, "action"), query)
        return {"items": _described(ranking, places), **page}

    def alerts(self, query: Query) -> Json:
        if not _wants_ranking(query, "kind"):
            return self._by_name(ALERTS, query, lambda key, text: msgspec.json.decode(text))
        alerts = self._rankings.current().alerts
        places, page = _slice(_select(alerts, query, "kind"), query)
        texts = self._store.get(ALERTS, [alerts.keys[place] for place in places])
        return {"items": [msgspec.json.decode(text) for text in texts if text], **page}

    def rejected(self, query: Query) -> Json:
        entries = [msgspec.json.decode(text) for text in self._store.rejected(MAX_REJECTED)]
        search = query.get("search", "").strip().casefold()
        found = np.flatnonzero([search in "\n".join(map(str, one.values())).casefold() for one in entries])
        places, page = _slice(found, query)
        return {"items": [entries[place] for place in places], **page}

    def summary(self, query: Query) -> Json:
        ranking = self._rankings.current()
        return {
            "machines": ranking.machines,
            "parts": ranking.parts.counts(),
            "alerts": ranking.alerts.counts(),
            "rejected": ranking.rejected,
        }

    def machine(self, name: str) -> Json:
        """Its most urgent part's forecast, with all its parts and open alerts."""
        if name_problem(name) or not (stored := self._of_machine(FORECASTS, name)):
            raise NoSuchMachine(f"no machine named {name[:300]!r} is in service")
        order = by_urgency(np.frombuffer(b"".join(blob for _, blob in stored), FORECAST))
        parts = [_forecast(*stored[place]) for place in order]
        alerts = [msgspec.json.decode(text) for _, text in self._of_machine(ALERTS, name)]
        alerts.sort(key=lambda alert: KINDS_BY_URGENCY.index(alert["kind"]))
        return {**parts[0], "components": parts, "alerts": alerts}

    def all_forecasts(self, query: Query) -> Iterator[list[Json]]:
        """In chunks, by urgency. Any error comes before the first chunk is asked for."""
        ranking = self._rankings.current()
        places = _select(ranking.parts, query, "action")
        return (_described(ranking, places[start : start + 500]) for start in range(0, len(places), 500))

    def _of_machine(self, table: str, machine: str) -> Pairs:
        prefix, limit = part_key(machine, ""), 16
        while True:
            found = [pair for pair in self._store.page(table, prefix, limit) if pair[0].startswith(prefix)]
            if len(found) < limit:
                return found
            limit *= 8

    def _by_name(self, table: str, query: Query, decode: Callable[[bytes, bytes], Any]) -> Json:
        limit = _limit(query)
        try:
            after = bytes.fromhex(query.get("cursor", ""))
        except ValueError:
            raise BadQuery(_BAD_CURSOR) from None
        if after and b"\x01" not in after:
            raise BadQuery(_BAD_CURSOR)
        page = self._store.page(table, after, limit + 1)
        return {
            "items": [decode(*pair) for pair in page[:limit]],
            "next": page[limit - 1][0].hex() if len(page) > limit else None,
        }


def _forecast(key: bytes, blob: bytes) -> Json:
    return describe(*split_key(key), np.frombuffer(blob, FORECAST)[0])


def _described(ranking: Ranking, places: Indices) -> list[Json]:
    return [describe(*split_key(ranking.parts.keys[k]), ranking.forecasts[k]) for k in places.tolist()]


def _wants_ranking(query: Query, group: str) -> bool:
    filtered = bool(query.get("search") or query.get(group))
    order = query.get("order") or ("urgency" if filtered else "name")
    if order not in ("name", "urgency"):
        raise BadQuery("`order` must be name or urgency")
    if filtered and order == "name":
        raise BadQuery(f"`search` and `{group}` need order=urgency")
    return order == "urgency"


def _select(ranked: Ranked, query: Query, group: str) -> Indices:
    if (wanted := query.get(group, "")) and wanted not in ranked.names:
        raise BadQuery(f"`{group}` must be one of {', '.join(ranked.names)}")
    return ranked.select(query.get("search", ""), wanted)


def _whole_number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None


def _limit(query: Query) -> int:
    """A larger limit gets the largest page, and `next` leads to the rest."""
    if not (limit := _whole_number(query.get("limit", str(DEFAULT_LIMIT)))):
        raise BadQuery("`limit` must be a whole number, 1 or more")
    return min(limit, MAX_LIMIT)


def _slice(places: Indices, query: Query) -> tuple[Indices, Json]:
    """Paging for an order that shifts, where the cursor is a position."""
    if (start := _whole_number(query.get("cursor") or "0")) is None:
        raise BadQuery(_BAD_CURSOR)
    end = start + _limit(query)
    return places[start:end], {"next": str(end) if end < len(places) else None, "total": len(places)}
