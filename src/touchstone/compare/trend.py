"""From a series of runs to a trend, with nothing written. Small losses add up, so each is held against the first."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from touchstone import __version__
from touchstone.compare import caveats
from touchstone.compare.compute import compute_comparison
from touchstone.compare.entrants import Entrant, distinct, gathered
from touchstone.compare.pairing import Pairing
from touchstone.compare.sides import ComparedRun
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import ComparisonSettings
from touchstone.contracts.trend import Alteration, Trend, TrendRun
from touchstone.errors import TouchstoneError
from touchstone.figures import editions
from touchstone.figures.composites import composites_of
from touchstone.figures.editions import Edition
from touchstone.text import listing, suggestion


def compute_trend(
    runs: Sequence[ComparedRun], settings: ComparisonSettings, *, edition: Edition | None = None
) -> Trend:
    """`edition` is given only to verify a stored trend."""
    edition = edition or editions.current()
    if len(runs) < 2:
        raise TouchstoneError.of(
            "trend_error", "A trend needs two runs or more.", "Give them, the oldest first."
        )
    entrants = [
        Entrant(name, run, run.rows(_pack(run, settings), edition, settings.ranges))
        for name, run in zip(distinct([run.name for run in runs]), runs, strict=True)
    ]
    # Only the latest is gated, so an earlier run of other items is shown unpaired and stops nothing.
    earlier = replace(settings, require=None, unpaired=True)
    comparisons = [compute_comparison(runs[0], run, earlier, edition=edition) for run in runs[1:-1]]
    comparisons.append(latest := compute_comparison(runs[0], runs[-1], settings, edition=edition))
    shown = dict.fromkeys(each.metric for each in latest.differences)
    found = [[], *([each for each in one.differences if not each.stratum] for one in comparisons[:-1])]
    changes = [(), *(tuple(_changes(*pair)) for pair in pairwise(entrants))]
    sizes = [
        0,
        *(
            (each.candidate.items + each.only_in_base.count) * each.differences[0].paired
            for each in comparisons
        ),
    ]
    found.append(list(latest.differences))
    listed = []
    for entrant, changed, differences, among in zip(entrants, changes, found, sizes, strict=True):
        own = entrant.comparable(settings, edition)
        definitions = [
            own.definitions[name] for name in shown if name in (*own.usual, *entrant.pack.items.costs)
        ]
        listed.append(
            TrendRun(
                side=entrant.run.side(entrant.pack),
                started=entrant.run.record.ledger[0].utc if entrant.run.record.ledger else None,
                changed=changed,
                figures=tuple(entrant.figures(definitions, settings, edition, among=among)),
                differences=tuple(differences),
            )
        )
    said = [*gathered([each.name for each in entrants[:0:-1]], [each.caveats for each in comparisons[::-1]])]
    return Trend(
        trend_format=1,
        edition=edition.number,
        touchstone_version=__version__,
        settings=settings,
        runs=tuple(listed),
        gate=latest.gate,
        caveats=edition.known([*_about_order(listed), *said]),
    )


def _pack(run: ComparedRun, settings: ComparisonSettings) -> str | None:
    known, composites = [pack for pack in run.packs if pack], composites_of(run.record)
    named = settings.base_pack or next((name for name in settings.metrics if name in composites), None)
    if named is None and len(run.packs) > 1:
        cause = f"This run has several packs, and packs are never pooled: {listing(known)}."
        raise TouchstoneError.of("trend_error", cause, "Choose one with --pack.", path=run.name)
    if named is not None and named not in (*known, *composites):
        cause = f"This run has no pack {named!r} with item rows."
        raise TouchstoneError.of("trend_error", cause, suggestion(named, known), path=run.name)
    return named or next(iter(run.packs), None)


def _changes(before: Entrant, after: Entrant) -> Iterator[Alteration]:
    pairing, records = Pairing(before.pack, after.pack, ()), (before.run.record, after.run.record)
    said = {each.code for each in caveats.about_items((before.run, after.run), pairing, ())}
    if records[0].plan_hash != records[1].plan_hash:
        yield "plan"
    if _system(before) != _system(after):
        yield "system"
    if "packs_differ" in said:
        yield "pack"
    if pairing.shared < pairing.size:
        yield "items"
    if "recipes_differ" in said:
        yield "recipe"


def _system(entrant: Entrant) -> object:
    lock, imported = entrant.run.record.lock, entrant.run.record.imported
    if lock and (pack := lock.pack(entrant.pack.pack_id)) and pack.systems:
        return {role: lock.systems[name] for role, name in pack.systems.items()}
    return (
        next((each.system for each in imported.packs if each.id == entrant.pack.pack_id), None)
        if imported
        else None
    )


def _about_order(runs: Sequence[TrendRun]) -> Iterator[Caveat]:
    latest = runs[-1].started
    if later := [each.side.name for each in runs[1:-1] if latest and (each.started or "") > latest]:
        message = (
            f"{runs[-1].side.name!r} is taken as the latest, but these began after it: {listing(later, 5)}."
        )
        yield Caveat("runs_out_of_order", message)
