"""From two sets of rows to a comparison, with nothing written."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from touchstone import __version__
from touchstone.bundle.record import RunRecord
from touchstone.compare import caveats, gate_blockers, metrics
from touchstone.compare.differences import differences
from touchstone.compare.gate import gate
from touchstone.compare.pair import Matching, Pair
from touchstone.compare.pairing import Pairing
from touchstone.compare.sides import Input, chosen_packs
from touchstone.contracts.base import Cell
from touchstone.contracts.comparison import Comparison, ComparisonSettings, Difference, Flips
from touchstone.contracts.estimates import Settings
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.estimators.intervals import TAIL
from touchstone.figures import editions
from touchstone.figures.cells import grouping
from touchstone.figures.choices import figures_later, groupings, optional_later
from touchstone.figures.editions import Edition
from touchstone.figures.findings import BLOCKS, VOIDS
from touchstone.figures.measures import tally_of
from touchstone.figures.pack_rows import PackRows
from touchstone.figures.run_files import rows_of
from touchstone.items.table import Items
from touchstone.text import listing


def compute_comparison(
    base: Input,
    candidate: Input,
    settings: ComparisonSettings,
    *,
    edition: Edition | None = None,
    tail: float = TAIL,
) -> Comparison:
    """`edition` is given only to verify a stored comparison."""
    check_settings(settings)
    edition = edition or editions.current()
    inputs, packs = (base, candidate), chosen_packs(base, candidate, settings)
    labels = [side.labels(pack) for side, pack in zip(inputs, packs, strict=True)]
    comparable = metrics.Comparable(packs, settings, edition, labels)
    measured = comparable.compared()
    planned = caveats.planned_keys(inputs)
    keys = tuple(dict.fromkeys([*settings.by, *planned]))
    raise_errors(
        [
            *metrics.mistakes(measured, comparable.definitions, packs, settings),
            *_unknown_keys(packs, keys, planned),
        ]
    )
    pairing = Pairing(*packs, keys)
    # A planned grouping is never dropped.
    wanted = groupings(Settings(by=settings.by, also_by=groupings(Settings(by=planned))))
    grouped = [grouping(pairing.union, each, len(measured)) for each in wanted]
    family = sum(int(np.count_nonzero(np.bincount(each.cell))) for each in grouped if each.keys)
    found: list[Difference] = []
    flips: list[Flips] = []
    dependent: list[str] = []
    for metric in measured:
        matching = _matching(pairing, metric)
        dependent += [metric.name] * matching.dependent()
        for each in grouped:
            cells = max(family, 1) if each.keys else 1
            found += differences(metric, Pair(matching, each, tail), family=cells, margin=settings.margin)
        if pairing.paired and metric.is_outcome:
            before, after = matching.means
            rose, fell = pairing.listed(after > before), pairing.listed(after < before)
            flips.append(Flips(metric=metric.name, rose=rose, fell=fell))
    said = (
        *caveats.inherited(inputs, pairing),
        *caveats.about_items(inputs, pairing, found),
        *caveats.about_dependence(dependent),
        *caveats.about_choices(inputs, settings.by, measured),
        *optional_later(settings.optional),
        *figures_later(settings.figures),
    )
    ruling = None
    if settings.require:
        gated = metrics.gated(measured, settings)
        names = {metric.name for metric in gated}
        held = [each for each in found if each.metric in names]
        said += tuple(caveats.about_ungated(found, names))
        overall = [each for each in held if not each.stratum]
        loss = 0 if settings.require == "better" else settings.margin or 0
        blockers = edition.known(
            [
                *gate_blockers.bearing_on(gated, said),
                *gate_blockers.about_rows(pairing),
                *(
                    found
                    for each in grouped
                    if len(each.keys) == 1
                    for found in gate_blockers.about_cells(pairing, each)
                ),
                *gate_blockers.about_costs(gated),
                *gate_blockers.about_judges(labels, pairing, overall, loss),
            ]
        )
        blockers = tuple(each for each in blockers if edition.effect(each.code) in (BLOCKS, VOIDS))
        ruling = gate(held, settings, unfinished=caveats.unfinished(inputs, pairing), blockers=blockers)
    return Comparison(
        comparison_format=edition.file_format,
        edition=edition.number,
        touchstone_version=__version__,
        base=base.side(packs[0]),
        candidate=candidate.side(packs[1]),
        settings=settings,
        differences=tuple(found),
        flips=tuple(flips),
        only_in_base=pairing.listed(~pairing.has[1]),
        only_in_candidate=pairing.listed(~pairing.has[0]),
        gate=ruling,
        caveats=edition.known(said),
    )


def differences_for(
    base: RunRecord,
    candidate: RunRecord,
    *,
    base_pack: str | None,
    candidate_pack: str | None,
    wanted: Sequence[tuple[str, Cell]],
    optional: tuple[str, ...] = (),
    figures: Mapping[str, str] | None = None,
    items: tuple[Items, Items] | None = None,
    edition: Edition | None = None,
) -> list[Difference | None]:
    """Each at the ordinary level, as a score card names its cells in advance. None where there is none."""
    rows = items or (rows_of(base), rows_of(candidate))
    packs = [Input("", base, rows[0]).rows(base_pack), Input("", candidate, rows[1]).rows(candidate_pack)]
    key_sets = {tuple(sorted(cell)) for _, cell in wanted}
    pairing = Pairing(packs[0], packs[1], {key for keys in key_sets for key in keys})
    comparable = metrics.Comparable(
        packs,
        ComparisonSettings(optional=optional, figures=dict(figures or {})),
        edition or editions.current(),
    )
    grouped = [grouping(pairing.union, keys) for keys in key_sets]
    found = {}
    for name in {
        name for name, _ in wanted if name in comparable.definitions and not metrics.of_two_kinds(name, packs)
    }:
        metric = comparable.metric(name)
        matching = _matching(pairing, metric)
        for each in chain.from_iterable(
            differences(metric, Pair(matching, cells, TAIL)) for cells in grouped
        ):
            found[name, frozenset(each.stratum.items())] = each
    return [found.get((name, frozenset(cell.items()))) for name, cell in wanted]


def check_settings(settings: ComparisonSettings) -> None:
    problems = []
    if settings.require not in (None, "no-worse", "better"):
        problems.append((f"{settings.require!r} cannot be required.", "Give no-worse or better."))
    if settings.require == "no-worse" and settings.margin is None:
        problems.append(
            ("no-worse needs a margin.", "Give the loss that you would accept, as in --margin 0.02.")
        )
    if settings.margin is not None and not (math.isfinite(settings.margin) and settings.margin >= 0):
        problems.append(
            (f"The margin is {settings.margin}.", "Give the size of the loss, as a number from 0 up.")
        )
    if both := sorted({*settings.higher_is_better} & {*settings.lower_is_better}):
        problems.append((f"Both directions are given for {listing(both)}.", "Keep one."))
    raise_errors(Problem("compare_error", *each) for each in problems)


def _unknown_keys(
    packs: Sequence[PackRows], keys: Sequence[str], planned: Sequence[str]
) -> Iterator[Problem]:
    known = {*planned, *(key for pack in packs for key in (*pack.items.strata, *pack.expected.strata))}
    for pack in packs:
        try:
            pack.items.check_strata(keys, known)
        except TouchstoneError as error:
            yield from error.problems


def _matching(pairing: Pairing, metric: metrics.ComparedMetric) -> Matching:
    sides = zip((metric.base, metric.candidate), pairing.sides, strict=True)
    return Matching(pairing, [tally_of(*each) for each in sides])
