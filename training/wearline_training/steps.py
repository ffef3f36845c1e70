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
from wearline_training.normal import summary as normal_summary
from wearline_training.normal import train as normal
from wearline_training.normal.learning import learn, unused_sensors
from wearline_training.reports.page import Block, Note
from wearline_training.sensor.holding import held
from wearline_training.sensor.study import FEWEST_FAILURES, Options, TooFewFailures

Progress = Callable[[str, float], None]
Result = tuple[Bundle, list[Block]]


def make_the_most_of(
    history: History, options: Options, limit: limits.Limit | None, progress: Progress
) -> Result:
    """The bundle, and what to tell the user."""
    history = held(history)
    if limit is not None:
        return _to_a_limit(history, options, limit, progress)
    try:
        check_failures(history, options.component)
        return _from_failures(history, options, progress)
    except TooFewFailures as shortage:
        return _normal_alone(history, options, progress, str(shortage))


def check_failures(history: History, component: str) -> None:
    """Count the events alone, so that a history with too few needs no torch to find that out."""
    failures = Counter(e.component or MAIN for _, e in history.batch.events if e.kind == "failed")
    others = [name for name in failures if name.casefold() != component.casefold()]
    count = failures.total() - sum(failures[name] for name in others)
    if count >= FEWEST_FAILURES:
        return
    problem = (
        f"remaining life needs at least {FEWEST_FAILURES} failures, and this history has {count or 'none'}"
    )
    if not others:
        raise TooFewFailures(
            f"{problem}. Until there are more, give `train` a level at which the part is finished (`fails_at=`), "
            "or an estimate to `wearline assume`"
        )
    raise TooFewFailures(
        f"{problem} of {component}. For that of another component, pass `component=` with one of {listed(others, 10)}"
        + (f". A failure that names no component is {MAIN}'s" if MAIN in others else "")
    )


def _normal_alone(history: History, options: Options, progress: Progress, why: str) -> Result:
    """`why` there is no remaining life."""
    progress("Learning what is normal", 0.0)
    try:
        bundle, blocks = normal.train(history, options)
    except normal.NothingToWatch as error:
        raise normal.NothingToWatch(f"{why}. {error}") from None
    return bundle, [*blocks, Note(f"{why[0].upper()}{why[1:]}.")]


def _from_failures(history: History, options: Options, progress: Progress) -> Result:
    from wearline_training.sensor.summary import summary
    from wearline_training.sensor.train import train

    trained = train(history, options, progress)
    manifest = trained.final.manifest
    layout = manifest.layout
    learnt = learn(trained.history.batch, trained.study.lives, layout, unused_sensors(layout), options)
    watching = replace(trained, final=replace(trained.final, manifest=learnt.added_to(manifest)))
    return watching.bundle(), [*summary(trained), *normal_summary.summary(learnt)]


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
        return _normal_alone(history, options, progress, str(error))
