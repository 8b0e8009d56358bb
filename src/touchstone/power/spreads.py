"""Sample sizes scaled from the width of a pilot's own interval: for scores, and for two pilots paired."""

import math

from msgspec import structs

from touchstone.contracts.comparison import Difference
from touchstone.contracts.estimates import Estimate
from touchstone.contracts.power import SampleSize
from touchstone.estimators import power as formulas
from touchstone.estimators.intervals import TAIL, z_for
from touchstone.power.pilots import Pilot
from touchstone.power.rates import Design, comparison_answer, lead_and_question, percent
from touchstone.power.request import Request, refused
from touchstone.text import figure

# With fewer items, the interval of a score does not settle a grade.
_FEWEST_SCORES = 8


def score_threshold(
    request: Request, design: Design, pilot: Pilot, threshold: float, mean: float
) -> SampleSize:
    lead = (mean - threshold) * request.sign
    side = "at most" if request.lower_is_better else "at least"
    question = f"show that the mean is {side} {figure(threshold)}"
    notes = [f"The true mean is {figure(mean)}, and scores vary as in the pilot."]
    found = _scaled(request, design, pilot.figure.items, _arm(pilot.figure), lead, question, False, notes)
    reason = f"A mean of {figure(mean)} does not clear {figure(threshold)}."
    reason += " For a cost or a loss, add --lower-is-better." * (request.lower_is_better is None)
    return structs.replace(found, design="threshold", reason=found.reason and reason)


def score_difference(request: Request, design: Design, pilot: Pilot, difference: float) -> SampleSize:
    lead, question = lead_and_question(request, difference, figure)
    if bounds := pilot.figure.bounds:
        lead = lead * (1 - design.missing) - (bounds.point_high - bounds.point_low)
    notes = [
        "Both systems' scores vary as in the pilot, independently. Two pilots on the same items tell more."
    ]
    arm = _arm(pilot.figure) * math.sqrt(2)
    return _scaled(request, design, pilot.figure.items, arm, lead, question, bool(request.paired), notes)


def seen_difference(request: Request, design: Design, seen: Difference, difference: float) -> SampleSize:
    spell = percent if seen.is_rate else figure
    lead, question = lead_and_question(request, difference, spell)
    if seen.bounds and seen.point is not None:
        rising = (request.sign if request.margin else difference) > 0
        lead -= max(seen.point - seen.bounds.point_low if rising else seen.bounds.point_high - seen.point, 0)
    notes = [
        f"The true difference is {spell(difference)}, and the systems differ item by item as in the pilots."
    ]
    if not (seen.is_rate and seen.paired):
        return _scaled(request, design, seen.items, _arm(seen), lead, question, seen.paired, notes)
    # Bonett and Price's interval gives away the variance of one item's difference.
    variance = (_arm(seen) / z_for(TAIL)) ** 2 * (seen.items / (1 - design.missing) + 2)
    squared = max(variance + lead**2, abs(lead) / design.replicates)

    def needed(power: float) -> int | None:
        return formulas.items_for_paired(lead, squared, power, margin=request.margin)

    return comparison_answer(request, design, needed, lead, question, True, notes)


def _scaled(
    request: Request,
    design: Design,
    items: int,
    arm: float,
    lead: float,
    question: str,
    paired: bool,
    notes: list[str],
) -> SampleSize:
    def needed(power: float) -> int | None:
        size = formulas.items_if_spread_holds(
            round(items / (1 - design.missing)), arm, lead + request.margin, power
        )
        return size and max(size, _FEWEST_SCORES)

    return comparison_answer(request, design, needed, lead, question, paired, notes, scale=arm)


def _arm(seen: Estimate | Difference) -> float:
    """The longer arm of the interval that a grade or a gate would use."""
    unreliable = isinstance(seen, Estimate) and seen.unreliable
    if seen.point is None or seen.low is None or seen.high is None or unreliable:
        cause = (
            f"The pilot's {seen.metric!r} has no reliable interval, so it does not show how much items vary."
        )
        raise refused(cause, "Run a larger pilot.")
    if bounds := seen.bounds:
        return max(bounds.point_low - bounds.low, bounds.high - bounds.point_high)
    return max(seen.point - seen.low, seen.high - seen.point)
