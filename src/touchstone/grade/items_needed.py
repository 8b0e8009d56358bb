"""About how much more evidence would settle an open rule, if the figure stayed where it is."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

from touchstone.contracts.card import Rule
from touchstone.figures.decision import NO_BOUND, NO_TOPPING_UP, UNKNOWN, Decision, Span, order
from touchstone.grade.evidence import Basis, Evidence
from touchstone.text import count, rounded_up

_Z = NormalDist().inv_cdf(0.975)
_CHANCE = 0.8
_OUT_OF_REACH = 10**9
_CELLS_WORKED_OUT = 50
_Growth = Callable[[float, float, float, float], float]  # of a threshold, a rate, its limit and a z


class Outlook(NamedTuple):
    more_items: int | None
    clause: str


_UNTOLD = Outlook(None, "it needs more items, and how many cannot be told from these")
_AT_THRESHOLD = Outlook(None, "no number of items would settle it while the figure stays at the threshold")


def outlook(rule: Rule, evidence: Evidence) -> Outlook:
    if withheld := _withheld(rule, evidence):
        return Outlook(None, f"it is not awarded because {withheld}")
    point, sample = evidence.point, evidence.sample
    if evidence.noisy and not evidence.incomplete:
        point = Span.of(evidence.value, evidence.value)
    low, high = (order(end, rule.threshold) for end in point)
    if evidence.summary_only and not evidence.missing:
        return Outlook(None, "no number of items would settle it until the pack reports each item")
    if evidence.needs:
        return Outlook(None, f"it needs {evidence.needs}")
    if not sample.size:
        return Outlook(None, f"it needs items{sample.place} to be settled")
    if evidence.missing and (low != high or not rule.direction):
        return Outlook(None, "no number of items would settle it while this share of values goes missing")
    if evidence.interval == UNKNOWN or None in point.ends:
        return _UNTOLD
    if low == 0 or low * high < 0:
        return Outlook(None, "the figure itself could lie on either side") if low else _AT_THRESHOLD
    return _fresh_run(rule, evidence, point, in_favour=low * rule.direction > 0)


def _fresh_run(rule: Rule, evidence: Evidence, point: Span, *, in_favour: bool) -> Outlook:
    sample = evidence.sample
    if in_favour and _lacks_a_bound(rule, evidence):
        return Outlook(None, f"more items would not earn it, because {NO_BOUND}")
    # Edition 1 has no deciding limits of its own: Wilson's decide.
    growth_of_rate = _exact_growth if any(each.deciding for each in evidence.measured) else _wilson_growth
    of_rate = growth_of_rate if evidence.is_proportion else None
    if in_favour and (cells := _open_cells(rule, evidence)):
        more, place = _for_cells(rule.threshold, cells, of_rate)
    else:
        # The far limit of a worst stratum allows for the number of cells, and is not a plain rate's.
        growth = _growth(rule.threshold, point, evidence.interval, None if evidence.cells else of_rate)
        more, place = sample.size * (growth - 1), sample.place
    if not more < _OUT_OF_REACH:
        return _UNTOLD if math.isnan(more) else _AT_THRESHOLD
    amount = rounded_up(max(more, 1))
    size = (
        count(rounded_up(sample.size + amount), sample.noun)
        if place == sample.place
        else count(amount, f"more {sample.noun}")
    )
    fresh = f"a fresh run with about {size}{place}"
    if in_favour or evidence.noisy:
        return Outlook(amount, f"{fresh} would probably settle it; {NO_TOPPING_UP}")
    return Outlook(amount, "the estimate misses that bar, so more items are unlikely to earn it")


def _withheld(rule: Rule, evidence: Evidence) -> str | None:
    """Why a rule that the figure clears is still open."""
    if replace(evidence, assured=None, blockers=()).decide(rule) is not Decision.MET:
        return None
    causes = (f"{each.message}. {each.remedy}".rstrip(". ") for each in evidence.blockers)
    return ". Also, ".join(causes) or NO_BOUND


def _lacks_a_bound(rule: Rule, evidence: Evidence) -> bool:
    """Only the printed interval has a limit on the side that the rule needs."""
    end = rule.direction < 0
    assured = evidence.assured or evidence.interval
    return rule.needs_interval and math.isinf(assured[end]) and math.isfinite(evidence.interval[end])


def _open_cells(rule: Rule, evidence: Evidence) -> tuple[Basis, ...]:
    def clears(cell: Basis) -> bool:
        return order(cell.interval[rule.direction < 0], rule.threshold) * rule.direction >= 0

    return evidence.cells[: bisect_left(evidence.cells, True, key=clears)]


def _for_cells(threshold: float, cells: tuple[Basis, ...], of_rate: _Growth | None) -> tuple[float, str]:
    """Every cell must clear, so each needs a better chance. The least certain stand for the rest."""
    chance, first = _CHANCE ** (1 / len(cells)), cells[:_CELLS_WORKED_OUT]
    needs = [c.size * max(_growth(threshold, c.point, c.interval, of_rate, chance) - 1, 0) for c in first]
    place = first[needs.index(max(needs))].place
    if len(cells) > 1:
        place = f" over {len(cells):,} cells, most{place},"
    return sum(needs) * len(cells) / len(first), place


def _growth(
    threshold: float, point: Span, interval: Span, of_rate: _Growth | None, chance: float = _CHANCE
) -> float:
    """How many times larger a sample has that chance that its interval clears the threshold."""
    value, end = (point.low, interval.low) if point.low > threshold else (point.high, interval.high)
    distance, arm, z_chance = abs(value - threshold), abs(value - end), NormalDist().inv_cdf(chance)
    if not distance:
        return math.inf
    if not math.isfinite(arm):
        return math.nan
    if of_rate and 0 < end < 1 and arm:
        return of_rate(threshold, value, end, z_chance)
    return min(arm * (1 + z_chance / _Z) / distance, _OUT_OF_REACH) ** 2


def _wilson_growth(threshold: float, rate: float, limit: float, z_chance: float) -> float:
    # Wilson's limit gives away the effective size of the sample, replicates and clusters allowed for.
    effective = _Z**2 * limit * (1 - limit) / abs(rate - limit) ** 2
    spread = _Z * math.sqrt(threshold * (1 - threshold)) + z_chance * math.sqrt(rate * (1 - rate))
    return min(spread / abs(rate - threshold), _OUT_OF_REACH) ** 2 / effective


def _exact_growth(threshold: float, rate: float, limit: float, z_chance: float) -> float:
    """As for Wilson's limit, with the passes that the binomial's skew and its whole numbers add."""
    if rate < threshold:
        threshold, rate, limit = 1 - threshold, 1 - rate, 1 - limit
    if rate == 1 and threshold:
        return math.log(limit) / math.log(threshold)

    def root_of_size(bar: float, noise: float, rounding: float) -> float:
        noise += _Z * math.sqrt(bar * (1 - bar))
        passes = rounding + (_Z**2 - 1) * (1 - 2 * bar) / 6
        return (noise + math.sqrt(noise**2 + 4 * (rate - bar) * passes)) / (2 * (rate - bar))

    needed = root_of_size(threshold, z_chance * math.sqrt(rate * (1 - rate)), 1)
    return min(needed / root_of_size(limit, 0, 0.5), _OUT_OF_REACH) ** 2
