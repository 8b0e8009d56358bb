"""From two sets of rows to a comparison, with nothing written."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from touchstone import __version__
from touchstone.bundle.record import RunRecord
from touchstone.compare import caveats, gate_blockers, metrics
from touchstone.compare.differences import differences
from touchstone.compare.gate import gate
from touchstone.compare.metrics import ComparedMetric
from touchstone.compare.pair import Matching, Pair
from touchstone.compare.pairing import Pairing
from touchstone.compare.sides import ComparedRun, chosen_packs
from touchstone.contracts.base import Cell
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import Comparison, ComparisonSettings, Difference, Flips
from touchstone.contracts.estimates import Settings
from touchstone.contracts.scorecard import Gate
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.figures import editions
from touchstone.figures.cells import grouping
from touchstone.figures.choices import figures_later, groupings, optional_later, range_mistakes, ranges_later
from touchstone.figures.editions import Edition
from touchstone.figures.findings import BLOCKS, QUALIFIES, VOIDS
from touchstone.figures.measures import tally_of
from touchstone.figures.pack_rows import PackRows
from touchstone.figures.run_files import rows_of
from touchstone.items.table import Items
from touchstone.items.threads import on_columns
from touchstone.text import listing


class Comparing:
    """Two packs side by side. `compare` and a card's `paired_difference` both go through here."""

    def __init__(
        self,
        inputs: Sequence[ComparedRun],
        packs: Sequence[PackRows],
        settings: ComparisonSettings,
        edition: Edition,
    ) -> None:
        self.inputs, self.packs, self.settings, self.edition = inputs, packs, settings, edition
        self.labels = [side.labels(pack, edition) for side, pack in zip(inputs, packs, strict=True)]
        self.comparable = metrics.Comparable(packs, settings, edition, self.labels)
        self.tail = min(pack.expected.tail for pack in packs)
        self.planned = caveats.planned_keys(inputs)
        self.keys = tuple(dict.fromkeys([*settings.by, *self.planned]))

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing(self.packs[0], self.packs[1], self.keys)

    def matching(self, metric: ComparedMetric) -> Matching:
        sides = zip((metric.base, metric.candidate), self.pairing.sides, strict=True)
        return Matching(self.pairing, [tally_of(*each) for each in sides])

    def blockers(self, gated: Sequence[ComparedMetric], said: Iterable[Caveat]) -> list[Caveat]:
        """Why a bar on these differences cannot be met, whatever they show."""
        pairing, by_key = self.pairing, (grouping(self.pairing.union, (key,)) for key in self.keys)
        found = [
            *gate_blockers.bearing_on(gated, list(said)),
            *gate_blockers.about_rows(self.inputs, pairing, unpaired=self.settings.unpaired),
            *(each for cells in by_key for each in gate_blockers.about_cells(pairing, cells)),
            *gate_blockers.about_truth(pairing),
            *gate_blockers.about_recipes(self.inputs, pairing, gated),
            *gate_blockers.about_costs(gated),
            *gate_blockers.about_mix(gated),
            *gate_blockers.about_labels(self.labels, pairing, gated),
        ]
        return [each for each in found if self.edition.effect(each.code) in (BLOCKS, VOIDS)]


def compute_comparison(
    base: ComparedRun, candidate: ComparedRun, settings: ComparisonSettings, *, edition: Edition | None = None
) -> Comparison:
    """`edition` is given only to verify a stored comparison."""
    check_settings(settings)
    edition = edition or editions.current()
    inputs, packs = (base, candidate), chosen_packs(base, candidate, settings, edition)
    both = Comparing(inputs, packs, settings, edition)
    measured = both.comparable.compared()
    mistakes = metrics.mistakes(measured, both.comparable.definitions, packs, settings)
    ranged = range_mistakes(
        settings.ranges, {name for pack in packs for name in (*pack.items.scores, *pack.items.costs)}
    )
    raise_errors([*mistakes, *ranged, *_unknown_keys(packs, both.keys, both.planned)])
    pairing = both.pairing
    refuse_other_items(both)
    # A planned grouping is never dropped.
    wanted = groupings(Settings(by=settings.by, also_by=groupings(Settings(by=both.planned))))
    grouped = [grouping(pairing.union, each, len(measured)) for each in wanted]
    family = sum(int(np.count_nonzero(np.bincount(each.cell))) for each in grouped if each.keys)

    def of_metric(metric: ComparedMetric) -> tuple[list[Difference], list[Flips], list[str]]:
        matching, found, flips = both.matching(metric), list[Difference](), []
        for each in grouped:
            cells = max(family, 1) if each.keys else 1
            found += differences(
                metric, Pair(matching, each, both.tail), edition, families=[cells], margin=settings.margin
            )
        if pairing.paired and metric.is_outcome:
            before, after = matching.means
            rose, fell = pairing.listed(after > before), pairing.listed(after < before)
            flips.append(Flips(metric=metric.name, rose=rose, fell=fell))
        return found, flips, [metric.name] * matching.dependent

    found: list[Difference] = []
    flips: list[Flips] = []
    dependent: list[str] = []
    for own in on_columns(of_metric, measured, pairing.size):
        found, flips, dependent = found + own[0], flips + own[1], dependent + own[2]
    gated = metrics.gated(measured, settings)
    said = edition.known(
        [
            *caveats.inherited(inputs, pairing),
            *caveats.about_items(inputs, pairing, found),
            *caveats.about_dependence(dependent),
            *caveats.about_choices(inputs, settings.by, measured),
            *optional_later(settings.optional),
            *figures_later(settings.figures),
            *ranges_later(settings.ranges),
            *(caveats.about_ungated(found, {metric.name for metric in gated}) if settings.require else ()),
        ]
    )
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
        gate=_ruling(both, gated, found, said) if settings.require else None,
        caveats=said,
    )


def _ruling(
    both: Comparing, gated: Sequence[ComparedMetric], found: Sequence[Difference], said: Sequence[Caveat]
) -> Gate:
    settings, names = both.settings, {metric.name for metric in gated}
    held = [each for each in found if each.metric in names]
    loss = 0 if settings.require == "better" else settings.margin or 0
    judges = gate_blockers.about_judges(
        both.labels, both.pairing, [each for each in held if not each.stratum], loss
    )
    return gate(
        held,
        settings,
        unfinished=caveats.unfinished(both.inputs, both.pairing),
        blockers=[*both.blockers(gated, said), *judges, *gate_blockers.about_classes(held)],
        notes=[each.sentence for each in both.edition.findings((each.code for each in said), QUALIFIES)],
    )


def refuse_other_items(both: Comparing) -> None:
    pairing, imports = both.pairing, [side.record.imported for side in both.inputs]
    if pairing.paired or both.settings.unpaired:
        return
    if imports[0] != imports[1] and any(each and each.has_pseudonyms for each in imports):
        raise TouchstoneError.of(
            "pseudonyms_differ",
            "Each import has its own pseudonyms, so the sides' items cannot be paired.",
            "Import both sources in one command, and compare that run's two packs with --base-pack and "
            "--candidate-pack. If the sides hold different people, give --unpaired.",
        )
    if pairing.asked_otherwise.any():
        ids = listing(pairing.sides[1].ids.filter(pairing.asked_otherwise).to_list(), 3)
        reworded = (
            " If only their wording changed, import both tables again with --asked and a column that did not, "
            "such as the id."
        )
        tables = all(each and any(source.table for source in each.sources) for each in imports)
        raise TouchstoneError.of(
            "questions_differ",
            f"The sides use the same ids for different questions: {ids}. They may be two tasks, or one in two orders.",
            "Compare runs of the same questions. If both are samples of one source, give --unpaired."
            + reworded * tables,
        )


def differences_for(
    base: RunRecord,
    candidate: RunRecord,
    *,
    base_pack: str | None,
    candidate_pack: str | None,
    wanted: Sequence[tuple[str, Cell]],
    optional: tuple[str, ...] = (),
    chosen: Settings | None = None,
    items: tuple[Items, Items] | None = None,
    edition: Edition | None = None,
) -> list[Difference | None]:
    """Each at the ordinary level, as a score card names its cells in advance. None where there is none."""
    edition, rows = edition or editions.current(), items or (rows_of(base), rows_of(candidate))
    chosen = chosen or Settings()  # those of the estimates that the card reads
    inputs = [ComparedRun("base", base, rows[0]), ComparedRun("candidate", candidate, rows[1])]
    packs = [
        inputs[0].rows(base_pack, edition, chosen.ranges),
        inputs[1].rows(candidate_pack, edition, chosen.ranges),
    ]
    key_sets = {tuple(sorted(cell)) for _, cell in wanted}
    keys = tuple(sorted({key for keys in key_sets for key in keys}))
    both = Comparing(
        inputs, packs, ComparisonSettings(by=keys, optional=optional, figures=chosen.figures), edition
    )
    grouped, found = [grouping(both.pairing.union, keys) for keys in key_sets], {}
    for name in {name for name, _ in wanted} & both.comparable.definitions.keys():
        if not metrics.of_two_kinds(name, packs):
            metric = both.comparable.metric(name)
            matching, said = both.matching(metric), caveats.inherited(inputs, both.pairing)
            blockers = both.blockers([metric], said) if edition.effect("prior_not_comparable") else []
            for each in (
                each
                for cells in grouped
                for each in differences(metric, Pair(matching, cells, both.tail), edition)
            ):
                flags = dict.fromkeys([*each.flags, *(blocker.code for blocker in blockers)])
                found[name, frozenset(each.stratum.items())] = replace(each, flags=tuple(flags))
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
