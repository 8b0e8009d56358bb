"""Why a gate cannot be met, whatever the differences show. It can still fail."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from touchstone.compare.caveats import defined_otherwise
from touchstone.compare.metrics import ComparedMetric
from touchstone.compare.pairing import Pairing
from touchstone.compare.sides import ROLES, ComparedRun
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.classifier import Classifier
from touchstone.contracts.comparison import Difference
from touchstone.contracts.estimates import Settings
from touchstone.contracts.item import TIMES
from touchstone.estimators.clusters import to_clusters
from touchstone.estimators.interface import Labels, Unfit
from touchstone.estimators.intervals import z_for
from touchstone.figures import editions
from touchstone.figures.assumptions import FALSE_ALARM
from touchstone.figures.cells import Grouping, grouping
from touchstone.figures.composites import composites_of
from touchstone.figures.derived_columns import as_classes
from touchstone.figures.findings import Topic, bears_on, caveat
from touchstone.figures.measures import Columns, unmixed
from touchstone.figures.pack_figures import PackFigures
from touchstone.figures.pack_rows import PackRows
from touchstone.text import cell_label, count, figure, listing


def about_rows(inputs: Sequence[ComparedRun], pairing: Pairing, *, unpaired: bool) -> Iterator[Caveat]:
    """`unpaired` is the user's word that the sides drew their items separately."""
    base, candidate = pairing.sides
    if base.pack_id == candidate.pack_id and inputs[0].is_same_run(inputs[1]):
        yield caveat("same_run")
    if not pairing.paired and pairing.respelt:
        yield caveat("ids_respelt")
    elif not pairing.paired and not unpaired:
        yield caveat("unpaired_gate")
    if not pairing.paired and pairing.shared and not all(side.expected.items for side in pairing.sides):
        yield Caveat(
            "items_partly_shared",
            "The sides share only some items, and may be the same items with rows left out of each. "
            "Use the same items, or state `items` in both plans.",
        )


def about_truth(pairing: Pairing) -> Iterator[Caveat]:
    """A system can gain by nothing more than having its mistakes relabelled."""
    names = [(side.expected.classifier or Classifier()).truth for side in pairing.sides]
    with suppress(Unfit):  # where a side has no truth, every figure of it is missing
        truths = [
            as_classes(Columns(side)(name)) for side, name in zip(pairing.sides, names, strict=True) if name
        ]
        if len(truths) == 2 and pairing.paired:
            classes = sorted({name for each in truths for name in each.classes})
            before, after = (
                pairing.spread(at, pairing.sides[at].tally(truths[at].coded_as(classes)).mean, np.nan)
                for at in (0, 1)
            )
            if (np.abs(after - before) > 1e-9).any():
                yield caveat("truth_differs")


def about_classes(held: Sequence[Difference]) -> Iterator[Caveat]:
    if any("few_in_class" in each.flags for each in held if not each.stratum):
        yield caveat("few_in_class")


def about_cells(pairing: Pairing, cells: Grouping) -> Iterator[Caveat]:
    """For a grouping by one key."""
    items = np.bincount(cells.cell, minlength=len(cells.cells))
    empty = (cells.cells[at] for at in np.flatnonzero(items == 0))
    if untested := [cell_label(cell) for cell in empty if None not in cell.values()]:
        yield Caveat(
            "cells_untested",
            f"Neither side has an item in {listing(untested, 3)}, which a pack declares. "
            "To leave a value out, narrow the plans' `strata`.",
        )
    if not pairing.paired and _mixed_differently(pairing, cells):
        yield Caveat(
            "mixes_differ",
            f"The sides hold different mixes of {cells.keys[0]!r}, so their items were not drawn in the "
            "same way. Use the same items.",
        )


def _mixed_differently(pairing: Pairing, cells: Grouping) -> bool:
    size = len(cells.cells)
    base, candidate = (np.bincount(cells.cell[place], minlength=size) for place in pairing.places)
    sizes = [to_clusters(side.rows, cluster=side.cluster).independent[0] for side in pairing.sides]
    pooled, noise = (base + candidate) / (base + candidate).sum(), 1 / sizes[0] + 1 / sizes[1]
    apart = np.abs(base / base.sum() - candidate / candidate.sum())
    # The last term keeps a rare value, whose count is far from normal, from raising a false alarm.
    error = np.sqrt(pooled * (1 - pooled) * noise + noise**2)
    return bool((apart > z_for(FALSE_ALARM / (2 * size)) * error).any())


def bearing_on(gated: Sequence[ComparedMetric], said: Sequence[Caveat]) -> Iterator[Caveat]:
    topics: dict[Topic, bool] = {
        "time": any(each.name in TIMES for each in gated),
        "low": any(each.higher_is_better is False and each.name not in TIMES for each in gated),
    }
    return (each for each in said if bears_on(each.code, topics))


def about_recipes(
    inputs: Sequence[ComparedRun], pairing: Pairing, gated: Sequence[ComparedMetric]
) -> Iterator[Caveat]:
    """Each side may read its own columns, but `stars>=2` is an easier test than `stars>=5`."""
    read = {column.name for metric in gated for column in metric.base.columns}
    if composite := composites_of(inputs[0].record).get(pairing.sides[0].pack_id or ""):
        read = {part.metric for part in composite.parts}
    for name, conditions in defined_otherwise(inputs, pairing):
        bars = {(each.operator, each.negated, len(each.columns) == 2 or (each.other,)) for each in conditions}
        if name in read and len(bars) > 1:
            yield caveat("bars_differ")


def about_mix(gated: Sequence[ComparedMetric]) -> Iterator[Caveat]:
    if names := [each.name for each in gated if unmixed((), each.candidate, *each.corrected)]:
        message = (
            f"The plans' mix cannot be applied to {listing(names, 3)}. Choose what is gated with --metric."
        )
        yield Caveat("mix_not_applied", message)


def about_costs(gated: Sequence[ComparedMetric]) -> Iterator[Caveat]:
    for metric in gated:
        if errors := sum(column.error_rows for column in (*metric.base.columns, *metric.candidate.columns)):
            message = (
                f"{metric.name} includes {count(errors, 'error row')}, and answers may cost more or less."
            )
            yield Caveat("error_costs", message)


def about_judges(
    labels: Sequence[Mapping[str, Labels]], pairing: Pairing, overall: Sequence[Difference], margin: float
) -> Iterator[Caveat]:
    """The differences are those of the judge's verdicts, which trusted labels may contradict."""
    corrected = [_corrected_rates(*each) for each in zip(labels, pairing.sides, strict=True)]
    for each in overall:
        labelled = [role for role, rates in zip(ROLES, corrected, strict=True) if each.metric in rates]
        if not labelled or each.base is None or each.candidate is None:
            continue
        change = corrected[1].get(each.metric, each.candidate) - corrected[0].get(each.metric, each.base)
        if (change if each.higher_is_better else -change) < -margin:
            yield Caveat(
                "labels_disagree",
                f"With the trusted labels of the {' and the '.join(labelled)}, {each.metric} changes by "
                f"{figure(change, rate=each.is_rate)}, which the judge's verdicts do not show.",
            )


def _corrected_rates(own: Mapping[str, Labels], pack: PackRows) -> dict[str, float]:
    if not own:
        return {}
    figures = _whole(own, pack)
    found = (figures.whole(figures.corrected(name))[0] for name in own)
    return {each.metric: each.point for each in found if each.point is not None}


def about_labels(
    labels: Sequence[Mapping[str, Labels]], pairing: Pairing, gated: Sequence[ComparedMetric]
) -> Iterator[Caveat]:
    for at, (own, pack) in enumerate(zip(labels, pairing.sides, strict=True)):
        if not own:
            continue
        figures = _whole(own, pack)
        for metric in gated:
            found = figures.label_findings((metric.corrected or (metric.base, metric.candidate))[at])
            yield from (caveat(code) for code, holds in found.items() if holds)


def _whole(labels: Mapping[str, Labels], pack: PackRows) -> PackFigures:
    return PackFigures(pack, [grouping(pack, ())], Settings(), labels, editions.current())
