"""From the packs of some runs to a ranking, with nothing written.

One system beats another if their paired limits, which allow for the number of pairs, leave out zero. A system's
rank lies between one more than those that beat it, and the number of systems less those that it beats.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from msgspec.structs import asdict, replace

from touchstone import __version__
from touchstone.compare import caveats, gate_blockers, metrics
from touchstone.compare.compute import check_settings
from touchstone.compare.differences import gain_of
from touchstone.compare.entrants import Entrant, distinct, gathered
from touchstone.compare.leads import Duel, Duels
from touchstone.compare.metrics import ComparedMetric
from touchstone.compare.sides import ComparedRun
from touchstone.contracts import limits
from touchstone.contracts.booleans import SUCCESSES
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import ComparisonSettings, Side
from touchstone.contracts.definitions import Definition
from touchstone.contracts.figure import PackFigure
from touchstone.contracts.ranking import Lead, RankedSystem, Ranking, RankingSettings
from touchstone.errors import TouchstoneError, raise_errors
from touchstone.figures import editions
from touchstone.figures.choices import figures_later, optional_later, range_mistakes, ranges_later
from touchstone.figures.composites import composites_of
from touchstone.figures.decision import Decision, Known, Span, decide
from touchstone.figures.editions import Edition
from touchstone.figures.expectations import expectations
from touchstone.figures.findings import BLOCKS, CATALOGUE, VOIDS, caveat
from touchstone.text import count, listing, suggestion

# What a duel's limits allow for: every pair, one system's pairs, or that pair alone.
_TOGETHER, _AGAINST_ALL, _ALONE = range(3)
_USUAL_COSTS = ("money", "usd")


def compute_ranking(
    runs: Sequence[ComparedRun], settings: RankingSettings, *, edition: Edition | None = None
) -> Ranking:
    """`edition` is given only to verify a stored ranking."""
    edition = edition or editions.current()
    entrants, left_out = _entrants(runs, settings, edition)
    shared = {
        name: each for name, each in asdict(settings).items() if name not in ("metric", "packs", "cost")
    }
    chosen = ComparisonSettings(metrics=(settings.metric,) if settings.metric else (), **shared)
    check_settings(chosen)
    metric, definitions = _metric(entrants, chosen, edition)
    chosen, higher = replace(chosen, metrics=(metric.name,)), bool(metric.higher_is_better)
    cost, said = _cost(entrants, settings.cost), [each.caveats() for each in entrants]
    size, tail = len(entrants), min(each.pack.expected.tail for each in entrants)
    pairs = Duels(entrants, chosen, edition, (math.comb(size, 2), size - 1, 1), tail)
    paired = pairs.all()
    own, costs, blocked = [], [], []
    for entrant, definition, its, items in zip(entrants, definitions, said, pairs.items, strict=True):
        wanted = [
            definition,
            *[Definition(cost, "mean", (f"cost.{cost}",))] * (cost in entrant.pack.items.costs),
        ]
        figure, *spent = entrant.figures(wanted, chosen, edition, among=items)
        lacking = (
            f"It lacks {count(figure.missing, 'value')} of {figure.metric}, and the ranks allow for that."
        )
        its += [Caveat("values_missing", lacking)] * bool(figure.missing)
        codes = [*(each.code for each in gate_blockers.bearing_on([metric], its)), *figure.flags]
        codes += ["incomplete"] * (not entrant.finished)
        own.append(figure)
        costs.append(spent[0] if spent else None)
        blocked.append(tuple(each.code for each in edition.findings(codes, BLOCKS, VOIDS)))
    duels = {
        (one, other): duel.blocked_by([*blocked[one], *blocked[other]], edition)
        for (one, other), duel in paired.items()
    }
    table = _Table(duels, size, higher)
    order = sorted(
        range(size), key=lambda at: (bool(blocked[at]), -_at_worst(own[at], higher), entrants[at].name)
    )
    systems = (
        RankedSystem(
            **asdict(own[at]),
            name=entrants[at].name,
            run=next(place for place, run in enumerate(runs) if run is entrants[at].run),
            best_rank=1 + sum(table.beats(other, at) for other in table.rivals(at)),
            worst_rank=size - sum(table.beats(at, other) for other in table.rivals(at)),
            beats=tuple(entrants[other].name for other in order if other != at and table.beats(at, other)),
            could_be_best=not any(table.beats(other, at, _AGAINST_ALL) for other in table.rivals(at)),
            within_margin=None if settings.margin is None else table.within(at, settings.margin),
            blockers=blocked[at],
            cost=costs[at],
        )
        for at in order
    )
    found = [
        *gathered([each.name for each in entrants], said),
        *left_out,
        *_about_pairs(duels, blocked),
        *[caveat("lead_unbounded")] * table.held_back_by_range,
        *caveats.about_choices((), (), [metric]),
        *optional_later(settings.optional),
        *figures_later(settings.figures),
        *ranges_later(settings.ranges),
    ]
    return Ranking(
        ranking_format=1,
        edition=edition.number,
        touchstone_version=__version__,
        runs=tuple(_side(run, entrants) for run in runs),
        settings=settings,
        metric=metric.name,
        higher_is_better=higher,
        systems=tuple(systems),
        differences=tuple(table.lead(*pair) for pair in combinations(order, 2)),
        caveats=edition.known(found),
    )


class _Table:
    """What the duels show of each system against each other."""

    def __init__(self, duels: dict[tuple[int, int], Duel], size: int, higher_is_better: bool) -> None:
        self._duels, self._size, self._higher = duels, size, higher_is_better

    def rivals(self, system: int) -> Iterator[int]:
        return (other for other in range(self._size) if other != system)

    def _gains(self, system: int, other: int, size: float, known: Known, *, strict: bool) -> Decision:
        # A duel holds the later system less the earlier, so for the earlier a gain is a fall.
        return decide(known, gain_of(size, self._higher == (system > other), strict=strict))

    def _known(self, system: int, other: int, among: int) -> Known:
        return self._duels[min(system, other), max(system, other)].known[among]

    def beats(self, system: int, other: int, among: int = _TOGETHER, size: float = 0) -> bool:
        return (
            self._gains(system, other, size, self._known(system, other, among), strict=True) is Decision.MET
        )

    def within(self, system: int, margin: float) -> bool | None:
        """It must hold against every rival, so the side that awards needs no allowance for their number."""
        rivals = list(self.rivals(system))
        decisions = (
            self._gains(system, other, -margin, self._known(system, other, _ALONE), strict=False)
            for other in rivals
        )
        if all(each is Decision.MET for each in decisions):
            return True
        return False if any(self.beats(other, system, _AGAINST_ALL, margin) for other in rivals) else None

    @property
    def held_back_by_range(self) -> bool:
        return any(
            self._gains(*pair, 0, duel.known[_TOGETHER]._replace(assured=None), strict=True) is Decision.MET
            and not self.beats(*pair)
            for sides, duel in self._duels.items()
            if duel.known[_TOGETHER].assured
            for pair in (sides, sides[::-1])
        )

    def lead(self, system: int, other: int) -> Lead:
        found = self._duels[min(system, other), max(system, other)].lead
        if system < other:
            low, high, point = (
                None if each is None else 0 - each for each in (found.high, found.low, found.point)
            )
            found = replace(found, system=found.other, other=found.system, point=point, low=low, high=high)
        winner = (
            found.system if self.beats(system, other) else found.other if self.beats(other, system) else None
        )
        return replace(found, winner=winner)


def _at_worst(figure: PackFigure, higher_is_better: bool) -> float:
    """Or a system could climb the list by not answering what it would get wrong."""
    point = Span.of(figure.limits().point_low, figure.limits().point_high)
    return point.low if higher_is_better else -point.high


def _refusal(cause: str, remedy: str) -> TouchstoneError:
    return TouchstoneError.of("rank_error", cause, remedy)


def _entrants(
    runs: Sequence[ComparedRun], settings: RankingSettings, edition: Edition
) -> tuple[list[Entrant], list[Caveat]]:
    for one, other in combinations(runs, 2):
        if one.is_same_run(other):
            raise _refusal(f"{one.name!r} and {other.name!r} are the same run.", "Give each run once.")
    held: list[list[str | None]] = [
        [settings.metric] if settings.metric in composites_of(run.record) else run.packs for run in runs
    ]
    known = {pack for packs in held for pack in packs if pack}
    for pack in settings.packs:
        if pack not in known:
            raise _refusal(f"No run has a pack {pack!r} with item rows.", suggestion(pack, known))
    taken = [[pack for pack in packs if not settings.packs or pack in settings.packs] for packs in held]
    size = sum(map(len, taken))
    if size > limits.RANKED_SYSTEMS:
        cause = f"{size:,} systems are over the limit of {limits.RANKED_SYSTEMS:,}."
        raise TouchstoneError.of("too_large", cause, "Choose some with --pack.")
    entrants, left_out = [], []
    for name, run, packs in zip(distinct([run.name for run in runs]), runs, taken, strict=True):
        if not packs:
            raise _refusal(f"{name!r} has no rows to rank.", "Leave it out, or name its pack with --pack.")
        for pack_id in packs:
            label = name if len(packs) == 1 else str(pack_id) if len(runs) == 1 else f"{name}/{pack_id}"
            entrants.append(Entrant(label, run, run.rows(pack_id, edition, settings.ranges)))
        used = {*packs, *(source for each in entrants[-len(packs) :] for source in each.pack.sources)}
        left_out += [
            str(pack) for pack in dict.fromkeys([*run.packs, *expectations(run.record)]) if pack not in used
        ]
    if size < 2:
        remedy = "Give more runs, or a run with a pack for each system, as `import --system COLUMN` makes."
        raise _refusal(f"A ranking needs two systems, and there {'is one' if size else 'are none'}.", remedy)
    message = f"These packs were left out, and may be better: {listing(dict.fromkeys(left_out))}."
    return entrants, [Caveat("systems_left_out", message)] * bool(left_out)


def _metric(
    entrants: Sequence[Entrant], settings: ComparisonSettings, edition: Edition
) -> tuple[ComparedMetric, list[Definition]]:
    """The figure to rank by, and its definition for each system."""
    own = [each.comparable(settings, edition) for each in entrants]
    known = {name: each for comparable in own for name, each in comparable.definitions.items()}
    named = (*settings.metrics, *settings.higher_is_better, *settings.lower_is_better, *settings.optional)
    for name in named:
        if name not in known:
            raise TouchstoneError.of(
                "metric_not_found", f"No system has a metric {name!r}.", suggestion(name, known)
            )
    numbers = {name for each in entrants for name in (*each.pack.items.scores, *each.pack.items.costs)}
    raise_errors(range_mistakes(settings.ranges, numbers))
    name = (
        settings.metrics[0]
        if settings.metrics
        else _usual(max(own, key=lambda each: len(each.usual)).compared())
    )
    # A system that gave nothing but errors has every metric, with all of its values missing.
    answered = (
        (each.name, its) for each, its in zip(entrants, own, strict=True) if not each.pack.error.all()
    )
    if lacking := [system for system, its in answered if name not in its.definitions]:
        raise _refusal(f"These have no {name!r}: {listing(lacking)}.", "Choose the systems with --pack.")
    found = [each.metric(name, lone=True) for each in own if name in each.definitions]
    directions = {each.higher_is_better for each in found if each.directed_by != "assumption"} - {None}
    directions = directions or {each.higher_is_better for each in found} - {None}
    if len(directions) != 1:
        cause = f"It is not known whether higher or lower is better for {name!r}."
        raise TouchstoneError.of(
            "direction_unknown", cause, "Give --higher-is-better NAME or --lower-is-better NAME."
        )
    metric = min(
        (each for each in found if each.higher_is_better in directions),
        key=lambda each: each.directed_by == "assumption",
    )
    gate = ComparisonSettings(margin=settings.margin)
    raise_errors(metrics.mistakes([metric], known, [each.pack for each in entrants], gate))
    return metric, [each.definitions.get(name, known[name]) for each in own]


def _usual(compared: Sequence[ComparedMetric]) -> str:
    """The only metric, or the only one with a direction, or the only one that is named as a success is."""
    directed = [each for each in compared if each.higher_is_better is not None]
    for options in (compared, directed, [each for each in compared if each.name.casefold() in SUCCESSES]):
        if len(options) == 1:
            return options[0].name
    if not compared:
        raise _refusal("No system has an outcome or a score.", "Check the rows' fields.")
    cause = f"There are several figures to rank by: {listing(each.name for each in compared)}."
    raise _refusal(cause, "Choose one with --metric.")


def _cost(entrants: Sequence[Entrant], named: str | None) -> str:
    """Empty if no system has a cost."""
    known = list(dict.fromkeys(name for each in entrants for name in each.pack.items.costs))
    if named is not None and named not in known:
        raise TouchstoneError.of(
            "metric_not_found", f"No system has a cost {named!r}.", suggestion(named, known)
        )
    spent = {
        name
        for each in entrants
        for name in each.pack.items.costs
        if each.pack.items.frame[f"cost.{name}"].sum()
    }
    return named or next((name for name in (*_USUAL_COSTS, *known) if name in spent), "")


def _about_pairs(duels: dict[tuple[int, int], Duel], blocked: Sequence[Sequence[str]]) -> Iterator[Caveat]:
    found: dict[str, list[Lead]] = {}
    for (one, other), duel in sorted(duels.items()):
        for code in dict.fromkeys([*duel.codes, *duel.lead.blockers]):
            if code not in (*blocked[one], *blocked[other]):
                found.setdefault(code, []).append(duel.lead)
    for code, (first, *rest) in found.items():
        others = ", among others" if rest else ""
        yield Caveat(code, f"{first.other!r} against {first.system!r}{others}: {CATALOGUE[code].sentence}")


def _side(run: ComparedRun, entrants: Sequence[Entrant]) -> Side:
    packs = [each.pack for each in entrants if each.run is run]
    return replace(run.side(packs[0]), pack_id=None, items=max(len(pack.rows) for pack in packs))
