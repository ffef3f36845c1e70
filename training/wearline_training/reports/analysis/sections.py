"""The report, section by section, and the terminal's shorter summary."""

from collections.abc import Iterator

from wearline_training.lifetimes.telling import comparison_blocks, effects_table, mixture_table, modes_table
from wearline_training.reports.analysis import advice, attribute_plots, life_plots, tables
from wearline_training.reports.analysis.findings import findings
from wearline_training.reports.analysis.statistics import Record
from wearline_training.reports.analysis.study import Case, Study
from wearline_training.reports.page import Block, Note, Page, Section, Table, number


def summary(study: Study, record: Record) -> Iterator[Block]:
    yield advice.headline(study, record)
    yield from findings(study, record)
    first, *others = ([what[0].upper() + what[1:], value] for value, what in advice.key_figures(study))
    yield Table(first, others)
    yield from advice.lead(study, record)
    if record["modes"]:
        yield modes_table(record["modes"], study.unit)
    yield tables.weibull(study, record["weibull"])
    if study.two_modes and study.follows_two_modes:
        yield mixture_table(record["mixture"]["modes"], study.unit)
    for by in study.groups:
        yield from _group_tables(study, record, by)
    if study.cases:
        yield tables.cases(study, record)
    yield from _cox_tables(study) if study.cox else _aft_tables(study) if study.lives.attributes else ()
    if study.comparison:
        yield from comparison_blocks(study.comparison)


def page(study: Study, record: Record) -> Page:
    sections = {"Failure modes": _modes(study, record), "Life": _life(study, record)}
    sections |= {f"Groups by {by}": _groups(study, record, by) for by in study.groups}
    sections |= {"What changes life": _effects(study, record), "Risk groups": _risk(study, record)}
    sections |= {"Models compared": _models(study), "The data": _data(study, record)}
    filled = [Section(title, list(blocks)) for title, blocks in sections.items()]
    caption = "The long-run cost of replacing at each age, or at failure if that comes first."
    lead = [
        *findings(study, record),
        *advice.lead(study, record),
        life_plots.costs(study, [study.advice], caption),
    ]
    size = f"{number(record['lives'])} lives, {number(record['failures'])} of them ended by a failure"
    title, figures = f"Life analysis of {study.request.source}", advice.key_figures(study)
    return Page(title, size, advice.headline(study, record), figures, lead, [s for s in filled if s.blocks])


def _modes(study: Study, record: Record) -> Iterator[Block]:
    if study.overall.modes:
        yield (
            "Each mode is fitted with the other failures as censoring, and a part fails by whichever comes first. "
            "That takes the modes to be independent. Replacing by age helps only against a shape above 1."
        )
        yield modes_table(record["modes"], study.unit)
        yield life_plots.mode_shares(study, study.overall.modes)


def _life(study: Study, record: Record) -> Iterator[Block]:
    seen = study.overall.observed
    if seen:
        yield from life_plots.observed(study, [study.overall])
    else:
        yield Note(
            "No curve can be drawn without a model: late entry leaves ages that no life describes exactly."
        )
    yield tables.weibull(study, record["weibull"])
    if seen and (seen.survival[0] < 1 - 1e-5).any():
        yield life_plots.probability(study, seen)
    if study.two_modes:
        says = advice.verdict(study, study.two_modes.case.replacement.age)
        agrees = (
            ""
            if study.follows_two_modes
            else " The single Weibull's advice costs much the same, so it stands."
        )
        yield f"Two modes fit these lives better than one, and they say to {says}.{agrees}"
        yield mixture_table(record["mixture"]["modes"], study.unit)
    yield life_plots.functions(study)


def _group_tables(study: Study, record: Record, by: str) -> Iterator[Block]:
    yield tables.groups(study, record, by)
    if tests := [test for test in record["logrank"] if test["by"] == by]:
        yield tables.log_rank(tests)
    elif "logrank" in study.skipped:
        yield f"There is no log-rank test: {study.skipped['logrank']}."


def _groups(study: Study, record: Record, by: str) -> Iterator[Block]:
    groups, (policies, *tests) = study.groups[by], _group_tables(study, record, by)
    yield policies
    if not study.request.options.shape and any("assumed" in group.weibull.notes for group in groups):
        yield "A group with too few failures for a shape of its own takes the overall shape."
    cases = [Case(group.name, group.new, group.replacement) for group in life_plots.largest(groups)]
    yield life_plots.costs(study, cases, "Each group's cost rate. A dot marks its best age.")
    if any(group.observed for group in life_plots.largest(groups)):
        yield from life_plots.observed(study, groups)
    yield from tests


def _cox_tables(study: Study) -> Iterator[Block]:
    if not study.cox:
        yield f"There is no Cox model: {study.skipped['cox']}."
        return
    notes, effects = study.cox.notes, study.cox.notes["hazard_ratios"]
    caption = "Cox hazard ratios" + (f", within each {notes['strata']}" if notes["strata"] else "")
    yield effects_table(
        effects, "Hazard ratio", caption + (", with robust errors" if notes["robust"] else "")
    )
    yield from map(Note, notes["cautions"])
    if changing := dict.fromkeys(
        e["attribute"] for e in effects if e["proportional_p"] < 0.05 / len(effects)
    ):
        yield Note(
            f"The effect of {', '.join(changing)} changes with age, so its hazard ratio is only an average. "
            "For a category, use `strata=`; `compare=` tries models that do not assume proportional hazards."
        )


def _aft_tables(study: Study) -> Iterator[Block]:
    if not study.aft:
        yield f"There is no Weibull AFT model: {study.skipped['aft']}."
        return
    caption = f"Weibull AFT life ratios, at a shared shape of {number(study.aft.shape)}"
    yield effects_table(study.aft.notes["life_ratios"], "Life ratio", caption)
    if not (study.cox and study.cox.notes["cautions"]):
        yield from map(Note, study.aft.notes["cautions"])


def _effects(study: Study, record: Record) -> Iterator[Block]:
    if not study.lives.attributes:
        return
    yield (
        "Each effect holds the other attributes fixed, and a number changes by one standard deviation. "
        "A life ratio of 0.8 is a life 20% shorter. A hazard ratio "
        "of 2 is twice the rate of failure at every age; a small p for the PH check says that it varies with age."
    )
    if study.overall.modes:
        yield Note("These effects are on all the failure modes together.")
    yield from _aft_tables(study)
    if study.aft:
        yield attribute_plots.partial_effects(study, study.aft)
    if study.cases:
        yield tables.cases(study, record)
        yield life_plots.costs(
            study, study.cases, "Cost rates for the given attributes. Those not given are pooled."
        )
    yield from _cox_tables(study)
    if study.cox:
        yield attribute_plots.hazard_ratios(study.cox.notes["hazard_ratios"])


def _risk(study: Study, record: Record) -> Iterator[Block]:
    basis = (
        "as a new part, by the Weibull AFT model"
        if study.risk.by_attributes
        else "by its expected remaining life at the age it reached"
    )
    yield (
        f"Each life is scored {basis}. A typical new part scores 0.5, and a higher score fails sooner. "
        "The groups are cut by one-dimensional k-means."
    )
    if study.aft and not study.risk.by_attributes and not study.overall.modes:
        yield "No attribute clearly changes life, so none enters the score."
    yield tables.risk(study, record["risk"])
    yield attribute_plots.risk(study)


def _models(study: Study) -> Iterator[Block]:
    if not (comparison := study.comparison):
        return
    yield (
        "The C-index is the share of pairs of lives put in the right order: 0.5 is chance. The integrated Brier "
        "score (IBS) is the squared error of the survival curves, and the errors in the count are in failures "
        "for each fold and each of 20 spans of age. For all but the C-index, lower is better."
    )
    yield from comparison_blocks(comparison)
    if comparison.results and comparison.criterion == "ibs":
        yield attribute_plots.failure_counts(study, comparison)
    if losses := {name: result.losses for name, result in comparison.results.items() if result.losses}:
        yield attribute_plots.losses(losses)


def _data(study: Study, record: Record) -> Iterator[Block]:
    if left_out := study.screened.left_out:
        rows = [[name, f"{why[0].upper()}{why[1:]}."] for name, why in left_out.items()]
        yield Table(["Column", "Why"], rows, "Columns that are not used as attributes", labels=2)
    yield from map(Note, study.screened.cautions)
    yield attribute_plots.distributions(study)
    yield tables.distributions(record["distributions"])
    if len(record["correlations"]["names"]) > 1:
        yield tables.correlations(record["correlations"])
    if record["chi_squared"] or record["mann_whitney"]:
        yield "These tests look only at whether a life ended in failure, whatever its length. Use them as a first look."
    if record["chi_squared"]:
        yield tables.chi_squared(record["chi_squared"])
    if record["mann_whitney"]:
        yield tables.mann_whitney(record["mann_whitney"])
