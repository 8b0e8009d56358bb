"""From rows and a run's record to estimates, with no reading or writing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl
from msgspec import structs

from touchstone import __version__
from touchstone.bundle import provenance
from touchstone.bundle.record import RunRecord
from touchstone.contracts import estimates as contract
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.definitions import Definition
from touchstone.contracts.estimates import Estimates, Settings
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.estimators.interface import Labels
from touchstone.figures import caveats, choices, editions, summary_lists
from touchstone.figures.cells import Grouping, grouping, refuse_too_many
from touchstone.figures.composites import PART, composite_caveats, composite_rows, composites_of
from touchstone.figures.disparities import chosen_disparities
from touchstone.figures.editions import Edition
from touchstone.figures.expectations import Expected, expectations
from touchstone.figures.freshness import record_sha256
from touchstone.figures.gold import Gold
from touchstone.figures.independence import keys_apart, packs_apart
from touchstone.figures.labels import match_labels
from touchstone.figures.measures import CONFIDENCE, default_figures, defined_figures, metric_fields
from touchstone.figures.pack_figures import PackFigures
from touchstone.figures.pack_rows import PackRows
from touchstone.figures.processes import in_processes
from touchstone.figures.summaries import summary_figures
from touchstone.figures.uncertainty import uncertainty
from touchstone.files.digest import sha256_bytes
from touchstone.items.table import Items
from touchstone.items.threads import on_columns
from touchstone.text import repeated, suggestion

_PROCESSES = 8
_GROUPINGS_WORTH_PROCESSES = 150  # of all the packs together


@dataclass
class _Lists:
    """The lists of estimates.json, under their names there."""

    metrics: list[contract.MetricFacts] = field(default_factory=list)
    estimates: list[contract.Estimate] = field(default_factory=list)
    extremes: list[contract.Extreme] = field(default_factory=list)
    calibration: list[contract.Calibration] = field(default_factory=list)
    replicate_variance: list[contract.ReplicateVariance] = field(default_factory=list)
    costs: list[contract.Cost] = field(default_factory=list)
    judged: list[contract.Judged] = field(default_factory=list)
    uncertainty: list[contract.Uncertainty] = field(default_factory=list)
    assumptions: list[contract.Assumption] = field(default_factory=list)
    caveats: list[Caveat] = field(default_factory=list)
    keys_apart: list[tuple[str, tuple[str, ...]]] = field(default_factory=list)
    unfit: list[Problem] = field(default_factory=list)  # not stored: the definitions that a pack cannot give


def compute_estimates(
    items: Items,
    record: RunRecord,
    settings: Settings,
    gold: Gold | None = None,
    *,
    edition: Edition | None = None,
) -> Estimates:
    """`edition` is given only to verify stored estimates."""
    edition = edition or editions.current()
    choices.check_numbers(settings)
    expected = expectations(record)
    pack_ids = sorted({*items.packs, *expected}, key=lambda pack_id: pack_id or "")
    if not pack_ids:
        remedy = "Run the plan, or import results, first."
        raise TouchstoneError.of(
            "estimate_error", "There are no rows to estimate from.", remedy, path=items.path
        )

    def rows_of(pack_id: str | None) -> PackRows:
        own = items.of_pack(pack_id)
        stated = expected.get(pack_id, Expected()).with_ranges(settings.ranges, {*own.scores, *own.costs})
        return edition.rows(pack_id, own, stated)

    packs = list(map(rows_of, pack_ids))
    raise_errors(_unknown_names(items, packs, record, settings))
    labels = match_labels(gold, packs, record, edition) if gold else {}

    def work_on(pack: PackRows) -> Callable[[], _Lists]:
        own = {name: each for (owner, name), each in labels.items() if owner == pack.pack_id}
        known = _Lists() if pack.expected.emits_items else _from_summaries(record, pack)
        known.caveats += caveats.unchecked_judge(record, pack, own)
        return partial(_of_pack, pack, known, strata, settings, own, edition)

    many, strata = len(packs) * len(choices.groupings(settings)) >= _GROUPINGS_WORTH_PROCESSES, items.strata
    results = in_processes(map(work_on, packs), helpers=(min(pl.thread_pool_size(), _PROCESSES) - 1) * many)
    del packs  # so that each pack's columns are let go once it is done
    parts = list(results)
    composites = {}
    for name, composite in composites_of(record).items():
        try:
            parts.append(_of_composite(composite_rows(name, record, rows_of), settings, edition))
        except TouchstoneError as error:
            parts.append(_Lists(unfit=list(error.problems)))
        else:
            composites[name] = tuple(dict.fromkeys(part.pack for part in composite.parts))
            parts[-1].caveats += composite_caveats(name, record, labels)
    if not (record.lock or record.imported or any(part.estimates or part.costs for part in parts)):
        remedy = 'Put what was observed in each row, as in {"item_id": "q1", "outcome": {"correct": true}}.'
        raise TouchstoneError.of(
            "estimate_error", "No row has an outcome, a score or a cost.", remedy, path=items.path
        )
    lists: dict[str, Any] = {name: tuple(each) for name, each in vars(_joined(parts)).items()}
    found = [
        *provenance.caveats(record),
        *caveats.source_caveats(items, record),
        *choices.later_choices(record, settings),
        *lists.pop("caveats"),
        *_never_computed(lists["metrics"], lists.pop("unfit"), settings),
    ]
    apart = dict(lists.pop("keys_apart"))
    estimates = Estimates(
        estimates_format=edition.file_format,
        edition=edition.number,
        touchstone_version=__version__,
        items=len(items),
        items_sha256=items.sha256,
        gold_sha256=sha256_bytes(gold.content) if gold else None,
        record_sha256=record_sha256(record),
        grouped_by=settings.by,
        packs=tuple(filter(None, pack_ids)),
        composites=composites,
        unfinished_packs=tuple(record.unfinished_packs),
        settings=settings,
        caveats=edition.known(found),
        **lists,
    )
    if edition.finds_independence:
        estimates = structs.replace(estimates, packs_apart=packs_apart(items), keys_apart=apart)
    return structs.replace(estimates, disparities=tuple(chosen_disparities(estimates)))


def _unknown_names(
    items: Items, packs: Sequence[PackRows], record: RunRecord, settings: Settings
) -> Iterator[Problem]:
    frozen = {key for keys in choices.groupings(choices.frozen_settings(record)) for key in keys}
    declared = frozen.union(*(pack.expected.strata for pack in packs))
    try:
        items.check_strata(
            dict.fromkeys(key for keys in choices.groupings(settings) for key in keys), declared
        )
    except TouchstoneError as error:
        yield from error.problems
    for name in settings.calibrate:
        having = [pack for pack in packs if name in pack.items.outcomes]
        if not having:
            message = f"No row has an outcome named {name!r} to calibrate."
            yield Problem("estimate_error", message, suggestion(name, items.outcomes), subject=name)
        elif not any(pack.expected.calibrates or pack.items.frame[CONFIDENCE].count() for pack in having):
            message = f"No pack that reports {name!r} gives a confidence."
            yield Problem("estimate_error", message, "Leave out --calibrate.", subject=name)
    known = {CONFIDENCE, *items.costs, *settings.figures, *choices.frozen_settings(record).optional}
    known = known.union(*map(metric_fields, packs), *(pack.expected.figures for pack in packs))
    yield from choices.range_mistakes(settings.ranges, {*items.scores, *items.costs})
    for name in settings.optional:
        if name not in known:
            message = f"There is no metric named {name!r} to treat as optional."
            yield Problem("estimate_error", message, suggestion(name, known), subject=name)


def _never_computed(
    metrics: Sequence[contract.MetricFacts], problems: Sequence[Problem], settings: Settings
) -> Iterator[Caveat]:
    """A definition needs to suit only one pack. A frozen one cannot be mended, so it does not stop the rest."""
    computed = {each.metric for each in metrics}
    unfit = {each.subject: each for each in problems if each.subject not in computed}
    raise_errors(problem for name, problem in unfit.items() if name in settings.figures)
    yield from (Caveat("figure_not_computed", problem.message) for problem in unfit.values())


def _of_pack(
    pack: PackRows,
    known: _Lists,
    strata: Sequence[str],
    settings: Settings,
    labels: Mapping[str, Labels],
    edition: Edition,
) -> _Lists:
    """`known` is what the run's record says of the pack, and `strata` are the keys of all the run's rows."""
    found = known
    if pack.expected.emits_items:
        figures = PackFigures(pack, _groupings(pack, strata, settings), settings, labels, edition)
        found = _joined([_from_rows(figures), known])
    keys = {key for each in choices.groupings(settings) for key in each}
    return replace(
        found,
        caveats=[*caveats.pack_caveats(pack, found.estimates, labels, found.assumptions), *known.caveats],
        keys_apart=[(pack.pack_id or "", keys_apart(pack, keys))],
    )


def _groupings(pack: PackRows, strata: Sequence[str], settings: Settings) -> list[Grouping]:
    """The whole sample first. Keys that belong only to other packs make no cells in this one."""
    foreign = set(strata) - {*pack.items.strata, *pack.expected.strata}
    wanted = (keys for keys in choices.groupings(settings) if not keys or not foreign.issuperset(keys))
    metrics = len({*metric_fields(pack), *pack.expected.figures, *settings.figures})
    found = [grouping(pack, keys, metrics) for keys in wanted]
    refuse_too_many(sum(len(each.cells) for each in found), found[-1].keys, metrics)
    return found


def _from_rows(figures: PackFigures) -> _Lists:
    pack, settings, edition = figures.pack, figures.settings, figures.edition
    subjects = [
        *default_figures(pack, settings.calibrate, edition),
        *((each, "defined") for each in defined_figures(pack, settings.figures)),
    ]
    for _, name in repeated(definition.name for definition, _ in subjects):
        message = f"The rows have a metric named {name!r}, and so is a figure that is computed from them."
        raise TouchstoneError.of("estimate_error", message, "Rename one.", path=pack.items.path, subject=name)
    work = [partial(_of_figure, figures, *each) for each in subjects]
    work += [partial(_of_cost, figures, name) for name in pack.items.costs]
    return _joined(list(on_columns(lambda each: each(), work, len(pack.items))))


def _of_composite(pack: PackRows, settings: Settings, edition: Edition) -> _Lists:
    """Its cells are its parts, and those of the keys that all its parts have."""
    wanted = [keys for keys in choices.groupings(settings) if pack.expected.strata.keys() >= {*keys}]
    cells = [grouping(pack, keys) for keys in dict.fromkeys([(), (PART,), *wanted])]
    figures = PackFigures(pack, cells, Settings(), {}, edition)
    ((definition, _),) = default_figures(pack, (), edition)
    found = _of_figure(figures, definition, "composite")
    return replace(
        found, assumptions=[each for each in found.assumptions if each.name == "independent_items"]
    )


def _of_cost(figures: PackFigures, name: str) -> _Lists:
    return _Lists(costs=[summary_lists.cost(figures, name)])


def _of_figure(figures: PackFigures, definition: Definition, role: str) -> _Lists:
    """`role` is what the figure is a default for, or "defined"."""
    try:
        measure = figures.measure(definition, defined=role == "defined")
    except TouchstoneError as error:
        return _Lists(unfit=list(error.problems))
    overall, reading = figures.whole(measure)
    found, whole = _Lists(metrics=[measure.facts], estimates=[overall]), reading.bracket.observed
    for each in figures.groupings[1:]:
        cells, extremes = figures.cells(measure, each)
        found.estimates += cells
        found.extremes += extremes
    if role == "calibrated":
        try:
            found.calibration.append(summary_lists.calibration(figures, measure))
        except TouchstoneError as error:
            found.unfit += [structs.replace(each, subject=None) for each in error.problems]
    else:
        found.assumptions += figures.checks.of(measure, whole, found.extremes)
    if role == "outcomes" and len(figures.pack.replicates) > 1:
        found.replicate_variance.append(summary_lists.replicate_variance(figures, measure))
    if role in ("outcomes", "scores") and definition.name in figures.label_checks:
        found.judged.append(summary_lists.judged(figures, measure))
        found.assumptions.append(figures.label_checks[definition.name])
    repeats, judged = next(iter(found.replicate_variance), None), next(iter(found.judged), None)
    found.uncertainty.append(uncertainty(overall, repeats, judged))
    return found


def _joined(parts: Sequence[_Lists]) -> _Lists:
    return _Lists(
        **{name: [each for part in parts for each in getattr(part, name)] for name in vars(_Lists())}
    )


def _from_summaries(record: RunRecord, pack: PackRows) -> _Lists:
    pairs = list(summary_figures(record, pack))
    return _Lists(metrics=[facts for facts, _ in pairs], estimates=[estimate for _, estimate in pairs])
