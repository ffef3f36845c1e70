"""`train` makes the most of a history. Each step needs more of it than the one before.

    readings alone                       normal behaviour, for `changed` alerts
    and a level that counts as failure   remaining life from the path towards it
    failures                             remaining life by age, or from the sensors if they foretell them

Whatever signals the model of remaining life does not use, `changed` watches. Only the last step imports torch.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from wearline.core.events import MAIN
from wearline.core.words import counted, listed
from wearline.files.history import History
from wearline.models.bundle import Bundle
from wearline_training.normal import limits
from wearline_training.normal import train as normal
from wearline_training.reports.page import Block, Note
from wearline_training.sensor.study import FEWEST_FAILURES, Options, TooFewFailures

Progress = Callable[[str, float], None]
Result = tuple[Bundle, list[Block]]


def make_the_most_of(
    history: History, options: Options, limit: limits.Limit | None, progress: Progress
) -> Result:
    """The bundle, and what to tell the user."""
    if limit is not None:
        return _to_a_limit(history, options, limit, progress)
    failures = Counter(e.component or MAIN for _, e in history.batch.events if e.kind == "failed")
    others = [name for name in failures if name.casefold() != options.component.casefold()]
    remarks = []
    if failures.total() - sum(failures[name] for name in others) >= FEWEST_FAILURES:
        try:
            return _from_failures(history, options, progress)
        except TooFewFailures as shortage:
            remarks.append(f"For remaining life, {shortage}.")
    elif others:
        remarks.append(
            f"The events have failures of other components than {options.component}. For the remaining life of "
            f"one, pass `component=` with one of {listed(others, 10)}."
            + (f" A failure that names no component is {MAIN}'s." if MAIN in others else "")
        )
    return _normal_alone(history, options, progress, remarks)


def _normal_alone(history: History, options: Options, progress: Progress, remarks: list[str]) -> Result:
    progress("Learning what is normal", 0.0)
    try:
        bundle, blocks = normal.train(history, options)
    except normal.NothingToWatch as error:
        advice = remarks or ["`wearline assume` makes a model from a known or estimated life."]
        raise normal.NothingToWatch(" ".join([str(error), *advice])) from None
    return bundle, [*blocks, *map(Note, remarks)]


def _from_failures(history: History, options: Options, progress: Progress) -> Result:
    from wearline_training.sensor.summary import summary
    from wearline_training.sensor.train import train

    trained = train(history, options, progress)
    manifest = trained.final.manifest
    layout = manifest.layout
    learnt = normal.learn(history.batch, trained.study.lives, layout, normal.unused_sensors(layout), options)
    watching = replace(trained, final=replace(trained.final, manifest=learnt.added_to(manifest)))
    return watching.bundle(), [*summary(trained), *normal.summary(learnt)]


def _to_a_limit(history: History, options: Options, limit: limits.Limit, progress: Progress) -> Result:
    progress("Following the paths", 0.0)
    found = limits.approach(history, options, limit)
    if found.crossings >= limits.ENOUGH_CROSSINGS:
        bundle, blocks = _from_failures(
            limits.with_failures(history, found, options.component), options, progress
        )
        if bundle.model.uses_sensors:  # else the path still says more than age does
            return bundle, [
                f"{counted(found.crossings, 'part')} reached {found.limit}, and count as failures.",
                *blocks,
            ]
    try:
        return limits.train(history.batch, found, options)
    except limits.NoWear as error:
        return _normal_alone(history, options, progress, [f"{error}."])
