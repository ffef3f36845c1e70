"""Several files of readings as one stream. They may split it by machine, by time or by signal, and may overlap."""

from collections.abc import Sequence

import numpy as np

from wearline.core.events import Batch
from wearline.core.words import counted
from wearline.files.attributes import one_spelling
from wearline.files.report import log
from wearline.files.stream import Stream, arrange, first_values


def joined(streams: Sequence[Stream]) -> Stream:
    """Each of `streams` is one file's. Of two values for one signal and moment, the earlier file's is kept."""
    if len(streams) == 1:
        return streams[0]
    batches, reports = [stream.batch for stream in streams], [stream.reports[0] for stream in streams]
    spelling = one_spelling(name for batch in batches for name in batch.machines)
    if any(len({spelling[name] for name in batch.machines}) < len(batch.machines) for batch in batches):
        # One file has shown that letter case tells machines apart.
        spelling = {name: name for name in spelling}
    codes = {name: code for code, name in enumerate(dict.fromkeys(spelling.values()))}
    machine = np.concatenate([np.array([codes[spelling[n]] for n in b.machines])[b.machine] for b in batches])
    time, meter = np.concatenate([b.time for b in batches]), np.concatenate([b.meter for b in batches])
    file = np.repeat(np.arange(len(batches)), list(map(len, batches)))
    rows = np.concatenate([stream.rows for stream in streams])

    order, target, firsts = arrange(machine, time, meter)
    signals = tuple(dict.fromkeys(one_spelling(name for b in batches for name in b.signals).values()))
    values = np.empty((len(firsts), len(signals)), np.float32, order="F")
    clashed = np.zeros(len(order), np.bool_)
    for place, name in enumerate(signals):
        column = np.concatenate([batch.columns([name])[:, 0] for batch in batches])
        clashed[order[first_values(name, column[order], target, values[:, place])[1]]] = True

    for number in np.unique(file[clashed]).tolist():
        report, wrong = reports[number], rows[clashed & (file == number)]
        if 2 * len(wrong) > len(batches[number]):
            raise report.error(
                f"{counted(len(wrong), 'row')} give other values for a machine and moment that another file has. "
                "Check that the files do not use one name for different machines or signals",
                wrong.min(),
            )
        what = "with another file's moment but other values; the first is kept"
        report.list_rows(wrong, what)
        report.warn(f"{counted(len(wrong), 'row')} {what} (from row {wrong.min()})")
    log.info(
        "%s together: %s of %s",
        counted(len(streams), "file"),
        counted(len(firsts), "reading"),
        counted(len(codes), "machine"),
    )
    steady = np.concatenate([batch.steady for batch in batches])[firsts]
    batch = Batch(list(codes), machine[firsts], time[firsts], meter[firsts], signals, values, steady)
    return Stream(batch, reports, file[firsts], rows[firsts])
