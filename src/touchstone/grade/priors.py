"""Taking from an earlier run what a card asks of it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import structs

from touchstone.bundle.record import RunRecord
from touchstone.cards import references
from touchstone.cards.references import CardMistake, Use
from touchstone.contracts.card import ScoreCard
from touchstone.contracts.estimates import Estimate, Estimates
from touchstone.contracts.prior import Movement, Prior
from touchstone.figures.editions import numbered
from touchstone.grade.figure_index import FigureIndex

if TYPE_CHECKING:
    from touchstone.items.table import Items


def take_prior(
    card: ScoreCard,
    record: RunRecord,
    estimates: Estimates,
    earlier: RunRecord,
    earlier_estimates: Estimates,
    bundle_sha256: str | None,
) -> Prior:
    """Reads both runs' rows where the card needs them, and writes nothing."""
    uses = [use for use in references.uses(card, FigureIndex(estimates).packs) if use.ref.needs_prior]
    before = _grouped_for(uses, estimates, earlier, earlier_estimates)
    read, now = {name for use in uses for name in use.names}, FigureIndex(estimates)
    return Prior(
        prior_format=1,
        plan_sha256=earlier.plan_hash,
        bundle_sha256=bundle_sha256,
        compared_with=estimates.items_sha256,
        estimates=structs.replace(
            before,
            estimates=tuple(each for each in before.estimates if each.metric in read or not each.stratum),
            uncertainty=(),
            assumptions=(),
        ),
        movements=tuple(movements(uses, record, now, earlier, FigureIndex(before, prior_to=now))),
    )


def _grouped_for(uses: list[Use], now: Estimates, earlier: RunRecord, before: Estimates) -> Estimates:
    """The prior's estimates, with any grouping or figure that the card reads and they lack."""
    from touchstone.figures.choices import groupings

    settings = before.settings
    present = {frozenset(keys) for keys in groupings(settings)}
    wanted = {use.keys or (now.grouped_by if use.ref.reads_cells else ()) for use in uses}
    lacking = sorted(keys for keys in wanted if frozenset(keys) not in present)
    read = {name for use in uses for name in use.names} - {each.metric for each in before.metrics}
    defined = {name: text for name, text in now.settings.figures.items() if name in read}
    optional = {use.name for use in uses if use.ref.optional} & {
        each.metric for each in before.metrics if not each.optional
    }
    quantiles = tuple(dict.fromkeys([*settings.quantiles, *now.settings.quantiles]))
    if not (lacking or defined or optional or quantiles != settings.quantiles):
        return before
    from touchstone.figures.run_files import estimate_run

    return estimate_run(
        earlier,
        structs.replace(
            settings,
            also_by=(*settings.also_by, *lacking),
            figures=settings.figures | defined,
            quantiles=quantiles,
            optional=(*settings.optional, *sorted(optional)),
        ),
        numbered(before.edition),
    )


def movements(
    uses: list[Use],
    record: RunRecord,
    now: FigureIndex,
    earlier: RunRecord,
    before: FigureIndex,
    items: "tuple[Items, Items] | None" = None,
) -> Iterator[Movement]:
    cells: dict[tuple[str | None, str | None, bool], dict[int, Estimate]] = defaultdict(dict)
    for use in uses:
        # Grading reports a figure that either run lacks, with its line.
        with suppress(CardMistake):
            if use.ref.source == "paired_difference":
                cell, earlier_cell = now.cell(use), before.cell(use)
                if not cell.summary_only and not earlier_cell.summary_only:
                    cells[cell.pack_id, earlier_cell.pack_id, use.ref.optional][id(cell)] = cell
    for (pack, earlier_pack, optional), wanted in cells.items():
        from touchstone.compare.compute import differences_for

        found = differences_for(
            earlier,
            record,
            base_pack=earlier_pack,
            candidate_pack=pack,
            wanted=[(cell.metric, cell.stratum) for cell in wanted.values()],
            optional=now.estimates.settings.optional
            if optional or not now.edition.widens("blanks_excused")
            else (),
            chosen=now.estimates.settings,
            edition=now.edition,
            items=items,
        )
        yield from (Movement(pack_id=pack, difference=each, optional=optional) for each in found if each)
