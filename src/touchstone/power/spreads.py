"""Sample sizes worked out from a pilot's own deciding limits: for scores, and for two pilots paired."""

import math

from msgspec import structs

from touchstone.contracts.comparison import Difference
from touchstone.contracts.figure import Figure
from touchstone.contracts.power import SampleSize
from touchstone.estimators import power as formulas
from touchstone.estimators.means import RELIABLE_FROM
from touchstone.estimators.planned_samples import Tries, discordance_behind, solved
from touchstone.figures.decision import NO_BOUND
from touchstone.power.pilots import Pilot
from touchstone.power.rates import (
    Design,
    Sizing,
    comparison_answer,
    lead_and_question,
    paired_sizing,
    percent,
)
from touchstone.power.request import PowerQuestion, refused
from touchstone.text import figure

_NEEDS_A_RANGE = f"No number of items would do, because {NO_BOUND}."


def score_threshold(
    request: PowerQuestion, design: Design, pilot: Pilot, threshold: float, mean: float
) -> SampleSize:
    lead, worst = (mean - threshold) * request.sign, pilot.possible[request.sign < 0]
    side = "at most" if request.lower_is_better else "at least"
    question = f"show that the mean is {side} {figure(threshold)}"
    notes = [f"The true mean is {figure(mean)}, and scores vary as in the pilot."]
    n, (point, arm) = _clusters(design, pilot.figure), _point_and_arm(pilot.figure, request.sign)
    spread = formulas.spread_behind(n, arm, abs(point - worst))
    sizing = _without_skew(request, lead, spread, abs(mean - worst))
    if math.isfinite(worst) and arm < abs(point - worst) and 0 < lead < abs(mean - worst):
        sizing = _harder(sizing, _most_skewed(request, n, arm / abs(point - worst), lead / abs(mean - worst)))
    found = comparison_answer(request, design, sizing, lead, question, False, notes, scale=arm)
    reason = f"A mean of {figure(mean)} does not clear {figure(threshold)}."
    reason += " For a cost or a loss, add --lower-is-better." * (request.lower_is_better is None)
    found = structs.replace(found, design="threshold", reason=found.reason and reason)
    return found if math.isfinite(worst) else _unawarded(found)


def score_difference(request: PowerQuestion, design: Design, pilot: Pilot, difference: float) -> SampleSize:
    lead, question = lead_and_question(request, difference, figure)
    if bounds := pilot.figure.bounds:
        lead = lead * (1 - design.missing) - (bounds.point_high - bounds.point_low)
    notes = [
        "Both systems' scores vary as in the pilot, independently. For a better answer, give two pilots."
    ]
    sides = zip((_point_and_arm(pilot.figure, sign) for sign in (1, -1)), pilot.possible, strict=True)
    n = _clusters(design, pilot.figure)
    spread = max(formulas.spread_behind(n, arm, abs(point - worst)) for (point, arm), worst in sides)
    width = pilot.possible[1] - pilot.possible[0]
    return _of_scores(
        request, design, spread * math.sqrt(2), width, lead, question, bool(request.paired), notes
    )


def seen_difference(
    request: PowerQuestion, design: Design, seen: Difference, candidate: Pilot, difference: float
) -> SampleSize:
    spell = percent if seen.is_rate else figure
    lead, question = lead_and_question(request, difference, spell)
    sign = 1 if (request.sign if request.margin else difference) > 0 else -1
    n, (point, arm) = _clusters(design, seen), _point_and_arm(seen, sign)
    lead -= max(((seen.point or 0) - point) * sign, 0)
    notes = [
        f"The true difference is {spell(difference)}, and the systems differ item by item as in the pilots."
    ]
    if not (seen.is_rate and seen.paired):
        limits = seen.limits()
        width = (
            math.inf if None in (limits.low, limits.high) else candidate.possible[1] - candidate.possible[0]
        )
        # Each side of an unpaired difference adds its own worst item, which is nearer than a pair's.
        spread = formulas.spread_behind(n, arm, width + point * sign if seen.paired else math.inf)
        return _of_scores(request, design, spread, width, lead, question, seen.paired, notes)
    # No pilot shows that two systems never differ, so they do on at least one item.
    variance = max(
        discordance_behind(n, point * sign, point * sign - arm) - point**2, 1 / (n + 1) / design.tries
    )
    sizing = paired_sizing(request, lead, min(max(variance + lead**2, abs(lead) / design.tries), 1))
    return comparison_answer(request, design, sizing, lead, question, True, notes)


def _of_scores(
    request: PowerQuestion,
    design: Design,
    spread: float,
    width: float,
    lead: float,
    question: str,
    paired: bool,
    notes: list[str],
) -> SampleSize:
    """`width` is that of the scores' range."""
    if math.isinf(width) and not request.margin:
        notes = [
            *notes,
            f"`compare` would show the difference, but no gate could be met, because {NO_BOUND}.",
        ]
    sizing = _without_skew(request, lead + request.margin, spread, width + lead)
    found = comparison_answer(request, design, sizing, lead, question, paired, notes, scale=spread)
    return _unawarded(found) if math.isinf(width) and request.margin else found


def _unawarded(found: SampleSize) -> SampleSize:
    chance = found.planned_power and 0.0
    return structs.replace(found, items=None, planned_power=chance, reason=found.reason or _NEEDS_A_RANGE)


def _without_skew(request: PowerQuestion, lead: float, spread: float, reach: float) -> Sizing:
    def needed() -> int | None:
        size = formulas.items_for_mean(lead, spread, reach, request.power)
        return size and max(size, RELIABLE_FROM)

    return Sizing(needed, lambda n: formulas.mean_power(n, lead, spread, reach))


def _most_skewed(request: PowerQuestion, n: float, arm: float, lead: float) -> Sizing:
    """As if every score were either the worst possible or one other value, which makes the mean a rate.

    `arm` and `lead` are shares of the distance from the mean to the worst value.
    """
    rate = 1 - solved(
        lambda bad: Tries.of(1 - bad).expected_low(n) <= (1 - bad) * (1 - arm), 0, 1 - 1 / (n + 1)
    )
    return Sizing(
        lambda: formulas.items_for_threshold(rate, rate * (1 - lead), request.power),
        lambda size: formulas.threshold_power(size, rate, rate * (1 - lead)),
    )


def _harder(*sizings: Sizing) -> Sizing:
    def needed() -> int | None:
        sizes = [each.needed() or 0 for each in sizings]
        return max(sizes) if all(sizes) else None

    return Sizing(needed, lambda n: min(each.chance(n) for each in sizings))


def _clusters(design: Design, seen: Figure) -> float:
    return seen.items / design.cluster_size / (1 - design.missing)


def _point_and_arm(seen: Figure, sign: int) -> tuple[float, float]:
    """With missing values against it. Where that side has no deciding limit, the printed one stands in."""
    for limits in () if seen.unreliable else (seen.limits(optional=True), seen.printed):
        point, limit = (limits.point_low, limits.low) if sign > 0 else (limits.point_high, limits.high)
        if point is not None and limit is not None:
            return point, abs(point - limit)
    cause = f"The pilot's {seen.metric!r} has no reliable interval, so it does not show how much items vary."
    raise refused(cause, "Run a larger pilot.")
