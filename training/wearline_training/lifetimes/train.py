"""From lives to a bundle, choosing the family if asked to."""

from wearline.core.words import listed
from wearline.models.bundle import Bundle
from wearline_training.export.lifetimes import bundle_of, check_names
from wearline_training.lifetimes.compare import LEAST_FAILURES, Comparison, compare
from wearline_training.lifetimes.families import FAMILIES
from wearline_training.lifetimes.fit import CannotFit, Options
from wearline_training.lifetimes.telling import comparison_blocks, fit_blocks
from wearline_training.reports.page import Block, Note, number
from wearline_training.survival.lives import Lives


def train(
    lives: Lives, family: str, options: Options, unit: str, component: str
) -> tuple[Bundle, list[Block]]:
    """The bundle, and what to tell the user."""
    check_names(unit, component)
    comparison = None
    if family == "auto":
        family, comparison = choose(lives, options)
    fit = FAMILIES[family].fit(lives, options)
    if comparison is None and lives.failures >= LEAST_FAILURES:
        comparison = compare(lives, options, [family])
    metrics, blocks = {}, list[Block]()
    if comparison and family in comparison.results:
        metrics = comparison.results[family].metrics | {"method": comparison.method}
        blocks += comparison_blocks(comparison)
    bundle = bundle_of(family, fit, lives, unit, component, metrics)
    blocks += fit_blocks(fit.notes, unit)
    if lives.has_modes and not FAMILIES[family].modes:
        blocks.append(Note(f"The family {family} pools the failure modes. weibull-modes keeps them apart."))
    elif lives.has_modes and lives.attributes:
        unused = listed(attribute.name for attribute in lives.attributes)
        blocks.append(Note(f"A model of failure modes goes by age alone, so it does not use {unused}."))
    if lives.failures < LEAST_FAILURES and "assumed" not in fit.notes:
        blocks.append(
            Note(
                f"{lives.failures:g} failures are too few to compare or test models, and they leave the shape "
                "uncertain. If you know it from similar parts, give it with `shape=`."
            )
        )
    basis = (
        ", ".join(["age", *(attribute.name for attribute in fit.attributes)])
        if fit.attributes
        else "age alone"
    )
    return bundle, [
        *blocks,
        f"The model is {family} on {basis}, with a mean life of {number(bundle.manifest.mean_life)} {unit}.",
    ]


def choose(lives: Lives, options: Options) -> tuple[str, Comparison | None]:
    """Where failures are too few to tell families apart, the simplest that takes these lives and options."""
    able = [name for name, family in FAMILIES.items() if not family.refusal(lives, options)]
    if not able:
        raise CannotFit(
            "no family can use these options together on this table: name one with `family=` to see why"
        )
    if "weibull-modes" in able:  # the user has said that they differ
        return "weibull-modes", None
    if lives.failures < LEAST_FAILURES:
        return able[0], None
    comparison = compare(lives, options)
    return comparison.chosen if comparison.results else able[0], comparison
