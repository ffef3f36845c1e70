"""Telegraf's JSON: one metric, or a batch of them under `metrics`."""

from functools import partial

from wearline.core.events import BAD
from wearline.formats.fields import each, fill, flatten, is_good
from wearline.formats.items import Malformed, parse_json, to_list, to_name, to_object
from wearline.formats.mapping import Mapper, Piece
from wearline.formats.recent import Recent

_STEP, _MOST = 0.001, 999  # seconds between the metrics of one second, and how many of them are told apart


class Telegraf:
    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper
        # For each series, its latest whole second and the metrics that it has had in it.
        self._seconds = Recent[int, tuple[float, list[int]]]()

    def decode(self, topic: str, captured: dict[str, str], payload: bytes) -> list[Piece]:
        try:
            document = parse_json(payload)
        except Malformed as error:  # Telegraf writes line protocol unless told otherwise
            raise Malformed(f'{error}; Telegraf\'s output needs data_format = "json"') from None
        if isinstance(document, dict):
            document = document.get("metrics", document)
        metrics = [(hash((payload, place)), one) for place, one in enumerate(to_list(document))]
        return each(metrics, partial(self._metric, topic, captured))

    def _metric(self, topic: str, captured: dict[str, str], entry: tuple[int, object]) -> list[Piece]:
        identity, one = entry
        mapper, settings, metric = self._mapper, self._mapper.topic, to_object(one, "a metric")
        measurement = metric.get("name")
        if isinstance(measurement, str) and mapper.ignores(measurement):
            return []
        fields = flatten(to_object(metric.get("fields"), "`fields`"))
        tags = to_object(metric.get("tags") or {}, "`tags`")
        source = mapper.source(topic, captured, tags, metric, fields)
        fields.pop(settings.machine or "machine", None)
        fields.pop("DataType", None)  # like `Quality`, the OPC UA input's note on the value
        quality = settings.quality or "Quality"
        good = is_good(fields.pop(quality, tags.get(quality)), settings.good_quality)
        values = {name: tags[name] for name in settings.attributes if name in tags}
        if (
            not (good or fields)
            and settings.signal
            and (name := fill(settings.signal, captured, tags, metric))
        ):
            values[to_name(name, settings.signal)] = BAD  # a failed OPC UA read has only its `Quality`
        for field, value in fields.items():
            name = measurement if field == "value" else field
            if settings.signal:
                name = fill(settings.signal, {"field": field}, captured, tags, metric)
            values[to_name(name, settings.signal or "name")] = value if good else BAD
        time = mapper.time(metric.get("timestamp"))
        return mapper.read(source, self._within_second(time, hash((source, *values)), identity), values)

    def _within_second(self, time: float, series: int, identity: int) -> float:
        """Telegraf's JSON has whole seconds by default, so a faster series would look like repeats.

        Each further metric in a second comes a millisecond later. A repeated message gets its first times again.
        """
        if not time.is_integer():
            return time
        second, seen = self._seconds.get(series) or self._seconds.put(series, (time, []))
        if time < second:
            return time
        if time > second:
            self._seconds[series] = time, (seen := [])
        if identity not in seen and len(seen) < _MOST:
            seen.append(identity)
        return time + _STEP * seen.index(identity) if identity in seen else time
