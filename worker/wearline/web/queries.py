"""The API's answers. They come from the store, so they cover every worker and only what is committed."""

import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from wearline.core.alerts import KINDS_BY_URGENCY
from wearline.core.arrays import Indices
from wearline.core.errors import WearlineError
from wearline.core.events import name_problem
from wearline.core.forecast.figures import FORECAST, advise
from wearline.core.forecast.urgency import by_urgency
from wearline.core.outcome import part_key, split_key
from wearline.stores.contract import ALERTS, FORECASTS, MAX_REJECTED, Pairs, Store
from wearline.web.ranking import Pinned, Ranked, Ranking, Rankings

Query = Mapping[str, str]
Json = dict[str, Any]

DEFAULT_LIMIT, MAX_LIMIT = 100, 10_000
_BAD_CURSOR = "`cursor` must be the `next` of an earlier answer to the same question"
_COUNTER = re.compile(r"(?<![\w'-])\d[\d,.]*")  # a number that is no part of a name
_OFFSET = re.compile(r"@\d+$")  # of a Kafka record


class BadQuery(WearlineError):
    pass


class NotFound(WearlineError):
    pass


class Queries:
    def __init__(self, store: Store, renewer: Executor | None = None) -> None:
        self._store, self._rankings = store, Rankings(store, renewer)
        self._pinned_parts, self._pinned_alerts = Pinned(), Pinned()

    def machines(self, query: Query) -> Json:
        if _wants_ranking(query, "action"):
            keys, page = _by_urgency(self._rankings.current().parts, self._pinned_parts, query, "action")
            stored = zip(keys, self._store.get(FORECASTS, keys), strict=True)
            page["items"] = [_forecast(key, blob) for key, blob in stored if blob]
        else:
            page = self._by_name(FORECASTS, query, _forecast)
        return page | {"items": self._with_alerts(page["items"])} if is_set(query, "alerts") else page

    def _with_alerts(self, parts: list[Json]) -> list[Json]:
        suffixes = [b"\x01" + kind.encode() for kind in KINDS_BY_URGENCY]
        keys = [part_key(part["machine"], part["component"]) + one for part in parts for one in suffixes]
        texts = iter(self._store.get(ALERTS, keys))
        return [
            part | {"alerts": [msgspec.json.decode(text) for text in islice(texts, len(suffixes)) if text]}
            for part in parts
        ]

    def alerts(self, query: Query) -> Json:
        if _wants_ranking(query, "kind"):
            keys, page = _by_urgency(self._rankings.current().alerts, self._pinned_alerts, query, "kind")
            page["items"] = [msgspec.json.decode(text) for text in self._store.get(ALERTS, keys) if text]
        else:
            page = self._by_name(ALERTS, query, lambda key, text: msgspec.json.decode(text))
        return page | {"items": self._with_current(page["items"])}

    def open_alert(self, alert_id: str) -> Json:
        wanted = msgspec.json.encode(alert_id.encode(errors="replace").decode())
        for chunk in self._store.scan(ALERTS):
            for _, text in chunk:
                if wanted in text and (alert := msgspec.json.decode(text, type=dict))["id"] == alert_id:
                    return alert
        raise NotFound(f"no open alert has the id {alert_id[:60]!r}")

    def as_it_stands(self, alert: Json) -> Json:
        """An alert as the store has it now, or as it was if it has resolved meanwhile."""
        stored = (msgspec.json.decode(text) for _, text in of_machine(self._store, ALERTS, alert["machine"]))
        return next((one for one in stored if one["id"] == alert["id"]), alert)

    def _with_current(self, alerts: list[Json]) -> list[Json]:
        """An alert's own `forecast` is of the moment that it fired, which may be weeks ago."""
        keys = [part_key(alert["machine"], alert["component"]) for alert in alerts]
        stored = zip(alerts, keys, self._store.get(FORECASTS, keys), strict=True)
        return [alert | {"current": _forecast(key, blob) if blob else None} for alert, key, blob in stored]

    def rejected(self, query: Query) -> Json:
        entries = [msgspec.json.decode(text) for text in self._store.rejected(MAX_REJECTED)]
        search = query.get("search", "").strip().casefold()
        found = [one for one in entries if search in "\n".join(map(str, one.values())).casefold()]
        if is_set(query, "group"):
            found = _grouped(found)
        rows, page = paged(len(found), query)
        return {"items": found[rows], **page}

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
        if name_problem(name) or not (stored := of_machine(self._store, FORECASTS, name)):
            raise NotFound(f"no machine named {name[:300]!r} is in service")
        order = by_urgency(np.frombuffer(b"".join(blob for _, blob in stored), FORECAST))
        parts = [_forecast(*stored[place]) for place in order]
        alerts = [msgspec.json.decode(text) for _, text in of_machine(self._store, ALERTS, name)]
        alerts.sort(key=lambda alert: KINDS_BY_URGENCY.index(alert["kind"]))
        return {**parts[0], "components": parts, "alerts": self._with_current(alerts)}

    def all_forecasts(self, query: Query) -> Iterator[list[Json]]:
        """In chunks, by urgency. Any error comes before the first chunk is asked for."""
        ranking = self._rankings.current()
        places = _select(ranking.parts, query, "action")
        return (_described(ranking, places[start : start + 500]) for start in range(0, len(places), 500))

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


def of_machine(store: Store, table: str, machine: str) -> Pairs:
    prefix, limit = part_key(machine, ""), 16
    while True:
        found = [pair for pair in store.page(table, prefix, limit) if pair[0].startswith(prefix)]
        if len(found) < limit:
            return found
        limit *= 8


def _forecast(key: bytes, blob: bytes) -> Json:
    return advise(*split_key(key), np.frombuffer(blob, FORECAST)[0])


def _described(ranking: Ranking, places: Indices) -> list[Json]:
    return [advise(*split_key(ranking.parts.keys[k]), ranking.forecasts[k]) for k in places.tolist()]


def _grouped(rejected: list[Json]) -> list[Json]:
    """The newest of the messages that one source had rejected for one reason, with their `count`."""
    groups: dict[str, Json] = {}
    for one in rejected:
        cause = _OFFSET.sub("", one["source"]) + "\n" + _COUNTER.sub("", one["reason"])
        groups.setdefault(cause, one | {"count": 0})["count"] += 1
    return list(groups.values())


def is_set(query: Query, name: str) -> bool:
    wanted = query.get(name, "false").lower() or "true"
    if wanted not in ("true", "1", "false", "0"):
        raise BadQuery(f"`{name}` must be true or false")
    return wanted in ("true", "1")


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


def paged(total: int, query: Query, order_id: str = "") -> tuple[slice, Json]:
    """Paging where the cursor is a position, followed by the id of any order that it counts in."""
    if (start := _whole_number((query.get("cursor") or "0").partition(".")[0])) is None:
        raise BadQuery(_BAD_CURSOR)
    end = start + _limit(query)
    cursor = f"{end}.{order_id}" if order_id else str(end)
    return slice(start, end), {"next": cursor if end < total else None, "total": total}


def _by_urgency(current: Ranked, pinned: Pinned, query: Query, group: str) -> tuple[list[bytes], Json]:
    """One page of keys. Later pages keep the order of the first, for as long as that is pinned."""
    ranked = pinned.find(query.get("cursor", "").partition(".")[2]) or current
    places = _select(ranked, query, group)
    rows, page = paged(len(places), query, ranked.id)
    if page["next"] or rows.start:
        pinned.pin(ranked)
    return [ranked.keys[place] for place in places[rows].tolist()], page
