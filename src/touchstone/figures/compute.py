"""From rows and a run's record to estimates, with no reading or writing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from touchstone import __version__
from touchstone.bundle.provenance import caveats
from touchstone.bundle.record import RunRecord
from touchstone.contracts import estimates as contract
from touchstone.contracts.estimates import Estimates, Settings
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.figures import caveats as findings
from touchstone.figures import choices
from touchstone.figures.assumptions import Checks
from touchstone.figures.calibration import calibration_figure
from touchstone.figures.cells import Grouping, grouping, refuse_too_many
from touchstone.figures.costs import cost_figure
from touchstone.figures.extremes import extremes
from touchstone.figures.figures import cell_estimates
from touchstone.figures.freshness import record_sha256
from touchstone.figures.gold import Gold
from touchstone.figures.judged import judged_figure
from touchstone.figures.labels import Labels, match_labels
from touchstone.figures.measures import CONFIDENCE, Measure, measures, metric_kinds
from touchstone.figures.missing import Expected, PackRows, expectations
from touchstone.figures.repeats import replicate_variance
from touchstone.figures.summaries import summary_figures
from touchstone.figures.uncertainty import uncertainty
from touchstone.files.digest import sha256_bytes
from touchstone.items.table import Items
from touchstone.items.threads import in_order
from touchstone.text import suggestion

AllLabels = Mapping[tuple[str | None, str], Labels]

_THREADS = 2  # each holds working arrays as long as the rows
_ROWS_WORTH_THREADS = 100_000


@dataclass
class _Figures:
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


def compute_estimates(
    items: Items, record: RunRecord, settings: Settings, gold: Gold | None = None
) -> Estimates:
    choices.check_numbers(settings)
    expected = expectations(record)
    pack_ids = sorted({*items.packs, *expected}, key=lambda pack_id: pack_id or "")
    if not pack_ids:
        remedy = "Run the plan, or import results, first."
        raise TouchstoneError.of(
            "estimate_error", "There are no rows to estimate from.", remedy, path=items.path
        )
    packs = [PackRows(each, items.of_pack(each), expected.get(each, Expected())) for each in pack_ids]
    raise_errors(_unknown_names(items, packs, record, settings))
    labels = match_labels(gold, packs) if gold else {}
    found = [
        *caveats(record),
        *findings.source_caveats(items, record),
        *choices.later_choices(record, settings),
    ]
    parts = []
    while packs:  # each pack's columns are let go once it is done
        pack = packs.pop(0)
        if pack.expected.emits_items:
            part = _from_rows(pack, _groupings(pack, items, settings), settings, labels)
        else:
            part = _from_summaries(record, pack)
        parts.append(part)
        found += findings.pack_caveats(pack, part.estimates, part.judged, part.assumptions)
    if not (record.lock or record.imported or any(part.estimates or part.costs for part in parts)):
        remedy = 'Put what was observed in each row, as in {"item_id": "q1", "outcome": {"correct": true}}.'
        raise TouchstoneError.of(
            "estimate_error", "No row has an outcome, a score or a cost.", remedy, path=items.path
        )
    lists: dict[str, Any] = {name: tuple(figures) for name, figures in vars(_joined(parts)).items()}
    return Estimates(
        estimates_format=1,
        touchstone_version=__version__,
        items=len(items),
        items_sha256=items.sha256,
        gold_sha256=sha256_bytes(gold.content) if gold else None,
        record_sha256=record_sha256(record),
        grouped_by=settings.by,
        packs=tuple(filter(None, pack_ids)),
        unfinished_packs=tuple(record.unfinished_packs),
        settings=settings,
        caveats=tuple(dict.fromkeys(found)),
        **lists,
    )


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
    known = {CONFIDENCE, *items.costs}.union(*map(metric_kinds, packs))
    for name in settings.optional:
        if name not in known:
            message = f"There is no metric named {name!r} to treat as optional."
            yield Problem("estimate_error", message, suggestion(name, known), subject=name)


def _groupings(pack: PackRows, items: Items, settings: Settings) -> list[Grouping]:
    """The whole sample first. Keys that belong only to other packs make no cells in this one."""
    foreign = set(items.strata) - {*pack.items.strata, *pack.expected.strata}
    wanted = (keys for keys in choices.groupings(settings) if not keys or not foreign.issuperset(keys))
    metrics = len(metric_kinds(pack))
    found = [grouping(pack, keys, metrics) for keys in wanted]
    refuse_too_many(sum(len(each.cells) for each in found), found[-1].keys, metrics)
    return found


def _from_rows(pack: PackRows, groupings: list[Grouping], settings: Settings, labels: AllLabels) -> _Figures:
    checks = Checks(pack)

    def work(subject: Measure | str) -> _Figures:
        if isinstance(subject, str):  # the name of a cost
            return _Figures(costs=[cost_figure(pack, subject, groupings[0], settings)])
        (overall,), *grouped = (cell_estimates(pack, subject, each, settings) for each in groupings)
        figures = _Figures(metrics=[subject.facts], estimates=[overall, *chain.from_iterable(grouped)])
        figures.extremes += (each for cells in grouped for each in extremes(cells))
        if subject.calibrates:
            figures.calibration.append(calibration_figure(pack, subject.calibrates, subject))
        else:
            figures.assumptions += checks.of(subject, overall, figures.extremes)
        _add_sources(
            figures, pack, subject, overall, groupings[0], labels.get((pack.pack_id, overall.metric))
        )
        return figures

    threads = _THREADS if len(pack.items) >= _ROWS_WORTH_THREADS else 1
    subjects = chain[Measure | str](measures(pack, settings), pack.items.costs)
    return _joined(list(in_order(work, subjects, threads)))


def _joined(parts: Sequence[_Figures]) -> _Figures:
    return _Figures(
        **{name: [each for part in parts for each in getattr(part, name)] for name in vars(_Figures())}
    )


def _add_sources(
    figures: _Figures,
    pack: PackRows,
    measure: Measure,
    overall: contract.Estimate,
    whole: Grouping,
    labels: Labels | None,
) -> None:
    """What replicates and trusted labels show of a figure's uncertainty."""
    repeats = judged = None
    if measure.facts.kind == "rate" and not measure.calibrates and len(pack.replicates) > 1:
        figures.replicate_variance.append(repeats := replicate_variance(pack, measure, whole))
    if labels:
        judged, check = judged_figure(pack, measure, labels)
        figures.judged.append(judged)
        figures.assumptions.append(check)
    figures.uncertainty.append(uncertainty(overall, repeats, judged))


def _from_summaries(record: RunRecord, pack: PackRows) -> _Figures:
    pairs = list(summary_figures(record, pack))
    return _Figures(metrics=[facts for facts, _ in pairs], estimates=[estimate for _, estimate in pairs])
