"""Sample sizes for rates: to clear a threshold, or to see a difference."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from touchstone.contracts.power import SampleSize
from touchstone.estimators import power as formulas
from touchstone.power.request import Request, refused
from touchstone.text import figure

# Nearer than this, a figure is at its threshold: the answer would pass any number of items that exists.
NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Design:
    """How much one item tells, compared with one independent try."""

    replicates: int = 1
    correlation: float = 1.0
    inflation: float = 1.0  # for items that come in clusters
    missing: float = 0.0  # the share of values that a gate will count against the candidate
    notes: tuple[str, ...] = ()


def percent(value: float) -> str:
    return figure(value, rate=True, digits=4 if round(value, 3) == round(value, 9) else 5)


def for_threshold(request: Request, design: Design, threshold: float, rate: float | None) -> SampleSize:
    """With no rate, the answer is for a system that never fails."""
    bar = 1 - threshold if request.lower_is_better else threshold
    good = 1.0 if rate is None else 1 - rate if request.lower_is_better else rate
    side = "at most" if request.lower_is_better else "at least"
    items = chance = reason = None
    if good - bar > NEGLIGIBLE:
        items = formulas.items_for_threshold(
            good, bar, request.power, replicates=design.replicates, correlation=design.correlation
        )
    elif bar == 1:
        reason = "No sample can show that a system never fails."
    else:
        reason = f"A rate of {percent(rate or 0)} does not clear {percent(threshold)}."
        reason += " For a harm, add --lower-is-better." * (good < bar and request.lower_is_better is None)
    if request.items:
        worth = formulas.effective_items(request.items, good, design.replicates, design.correlation)
        chance = float(formulas.threshold_power(max(1, int(worth / design.inflation + 1e-9)), good, bar))
    assumed = (
        "No item fails; give --rate to allow for some."
        if rate is None
        else f"The true rate is {percent(rate)}."
    )
    return SampleSize(
        design="threshold",
        question=f"show that the rate is {side} {percent(threshold)}",
        power=1.0 if good == 1 else request.power,
        replicates=design.replicates,
        items=_inflated(items, design),
        reason=reason,
        flawless_items=_inflated(formulas.items_if_rate_holds(1.0, bar), design),
        planned_items=request.items,
        planned_power=chance,
        assumptions=(assumed, *design.notes),
    )


def for_difference(request: Request, design: Design, base: float, candidate: float) -> SampleSize:
    if not -NEGLIGIBLE <= candidate <= 1 + NEGLIGIBLE:
        cause = f"That difference would make the candidate's rate {percent(candidate)}."
        raise refused(cause, "Give a smaller one, or a negative one for a fall.")
    candidate = min(max(candidate, 0), 1)
    lead, question = lead_and_question(request, candidate - base, percent)
    notes = [f"The true rates are {percent(base)} (base) and {percent(candidate)} (candidate)."]
    paired = bool(request.paired) or request.discordant is not None
    # The rate that must come out behind gains the missing values, and the other loses them.
    behind, ahead = (rate * (1 - design.missing) for rate in sorted((base, candidate), reverse=lead < 0))
    behind += design.missing
    lead = ahead - behind
    if paired:
        squared = _mean_squared_difference(request, design, base, candidate, notes)
        squared = min(squared + 2 * design.missing, 1)

        def needed(power: float) -> int | None:
            return formulas.items_for_paired(lead, squared, power, margin=request.margin)
    else:
        notes.append("Each system gets its own items. With the same items (--paired), fewer usually do.")

        def needed(power: float) -> int | None:
            size = formulas.items_for_unpaired(behind, ahead, power, margin=request.margin)
            pooled = (base + candidate) / 2
            return size and formulas.items_worth(size, pooled, design.replicates, design.correlation)

    return comparison_answer(request, design, needed, lead, question, paired, notes)


def lead_and_question(
    request: Request, difference: float, spell: Callable[[float], str]
) -> tuple[float, str]:
    """The candidate's true lead. With no margin, a difference either way is what is to be seen."""
    if request.margin:
        return (
            difference * request.sign,
            f"show that the candidate is no more than {spell(request.margin)} worse",
        )
    return abs(difference), f"see a difference of {spell(abs(difference))}"


def comparison_answer(
    request: Request,
    design: Design,
    needed: Callable[[float], int | None],
    lead: float,
    question: str,
    paired: bool,
    notes: list[str],
    scale: float = 1.0,
) -> SampleSize:
    possible = lead + request.margin > NEGLIGIBLE * scale
    reason = "The candidate is worse by the margin or more." if request.margin else "There is no difference."
    if design.missing:
        reason = f"With {percent(design.missing)} of values missing, a gate could never show it."
    return SampleSize(
        design="paired" if paired else "unpaired",
        question=question,
        power=request.power,
        replicates=design.replicates,
        items=_inflated(needed(request.power), design) if possible else None,
        reason=None
        if possible
        else reason + " To show that it is no worse, give --margin." * (not request.margin),
        planned_items=request.items,
        planned_power=_power_of(request.items / design.inflation, needed)
        if request.items and possible
        else None,
        assumptions=(*notes, *design.notes),
    )


def _power_of(items: float, needed: Callable[[float], int | None]) -> float:
    """The highest power, in steps of a thousandth, that this many items reach."""
    return bisect_left(range(1, 1000), True, key=lambda step: (needed(step / 1000) or 0) > items) / 1000


def _mean_squared_difference(
    request: Request, design: Design, base: float, candidate: float, notes: list[str]
) -> float:
    fewest, most = abs(candidate - base), min(base + candidate, 2 - base - candidate)
    discordant = request.discordant
    if discordant is None:
        discordant = base + candidate - 2 * base * candidate
        notes.append(
            f"The systems disagree on {percent(discordant)} of items, as if their failures were unrelated. "
            "Most pairs disagree less; give --discordant or two pilot runs."
        )
    elif fewest - NEGLIGIBLE <= discordant <= most + NEGLIGIBLE:
        notes.append(f"The systems disagree on {percent(discordant)} of items.")
    else:
        cause = f"With these rates, the systems disagree on {percent(fewest)} to {percent(most)} of items."
        raise refused(cause, "Give --discordant in that range.")
    # Averaging replicates takes out most of the disagreement that is only chance between tries.
    chance = (base * (1 - base) + candidate * (1 - candidate)) * (1 - design.correlation)
    averaged = discordant - chance * (1 - 1 / design.replicates)
    return max(averaged, fewest**2 + chance / design.replicates if design.replicates > 1 else 0)


def _inflated(items: int | None, design: Design) -> int | None:
    return None if items is None else -int(-items * design.inflation // 1)
