"""Sample sizes for rates: to clear a threshold, or to see a difference."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from touchstone.contracts.power import SampleSize
from touchstone.estimators import power as formulas
from touchstone.estimators.planned_samples import Tries
from touchstone.power.request import PowerQuestion, refused
from touchstone.text import figure

# Nearer than this, a figure is at its threshold: the answer would pass any number of items that exists.
NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Design:
    """How much one item tells, compared with one independent try."""

    replicates: int = 1
    correlation: float = 1.0
    cluster_size: float = 1.0  # the items that count as one; `correlation` is then between all of their rows
    missing: float = 0.0  # the share of values that a gate will count against the candidate
    notes: tuple[str, ...] = ()

    @property
    def tries(self) -> float:
        return self.replicates * self.cluster_size

    def items_in(self, clusters: int | None) -> int | None:
        return None if clusters is None else math.ceil(clusters * self.cluster_size - 1e-9)

    def clusters_in(self, items: int) -> int:
        return max(1, int(items / self.cluster_size + 1e-9))


class Sizing(NamedTuple):
    """Both count clusters."""

    needed: Callable[[], int | None]
    chance: Callable[[int], float]


def percent(value: float) -> str:
    return figure(value, rate=True, digits=4 if round(value, 3) == round(value, 9) else 5)


def for_threshold(request: PowerQuestion, design: Design, threshold: float, rate: float | None) -> SampleSize:
    """With no rate, the answer is for a system that never fails."""
    bar = 1 - threshold if request.lower_is_better else threshold
    good = 1.0 if rate is None else 1 - rate if request.lower_is_better else rate
    side = "at most" if request.lower_is_better else "at least"
    items = chance = reason = None
    repeats = {"replicates": design.tries, "correlation": design.correlation}
    if good - bar > NEGLIGIBLE:
        items = formulas.items_for_threshold(good, bar, request.power, **repeats)
    elif bar == 1:
        reason = "No sample can show that a system never fails."
    else:
        reason = f"A rate of {percent(rate or 0)} does not clear {percent(threshold)}."
        reason += " For a harm, add --lower-is-better." * (good < bar and request.lower_is_better is None)
    if request.items:
        chance = formulas.threshold_power(design.clusters_in(request.items), good, bar, **repeats)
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
        items=design.items_in(items),
        reason=reason,
        flawless_items=design.items_in(formulas.flawless_items(bar)),
        planned_items=request.items,
        planned_power=chance,
        assumptions=(assumed, *design.notes),
    )


def for_difference(request: PowerQuestion, design: Design, base: float, candidate: float) -> SampleSize:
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
        sizing = paired_sizing(request, lead, min(squared + 2 * design.missing, 1))
    else:
        notes.append(
            "Each system gets its own items. With the same items (--paired), you usually need fewer."
        )
        sides = [Tries.of(rate, design.tries, design.correlation) for rate in (behind, ahead)]
        sizing = Sizing(
            lambda: formulas.items_for_unpaired(sides[0], sides[1], request.power, margin=request.margin),
            lambda n: formulas.unpaired_power(n, sides[0], sides[1], margin=request.margin),
        )
    return comparison_answer(request, design, sizing, lead, question, paired, notes)


def paired_sizing(request: PowerQuestion, lead: float, squared: float) -> Sizing:
    return Sizing(
        lambda: formulas.items_for_paired(lead, squared, request.power, margin=request.margin),
        lambda n: formulas.paired_power(n, lead, squared, margin=request.margin),
    )


def lead_and_question(
    request: PowerQuestion, difference: float, spell: Callable[[float], str]
) -> tuple[float, str]:
    """The candidate's true lead. With no margin, a difference either way is what is to be seen."""
    if request.margin:
        return (
            difference * request.sign,
            f"show that the candidate is no more than {spell(request.margin)} worse",
        )
    return abs(difference), f"see a difference of {spell(abs(difference))}"


def comparison_answer(
    request: PowerQuestion,
    design: Design,
    sizing: Sizing,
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
        items=design.items_in(sizing.needed()) if possible else None,
        reason=None
        if possible
        else reason + " To show that it is no worse, give --margin." * (not request.margin),
        planned_items=request.items,
        planned_power=sizing.chance(design.clusters_in(request.items))
        if request.items and possible
        else None,
        assumptions=(*notes, *design.notes),
    )


def _mean_squared_difference(
    request: PowerQuestion, design: Design, base: float, candidate: float, notes: list[str]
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
    averaged = discordant - chance * (1 - 1 / design.tries)
    return max(averaged, fewest**2 + chance / design.tries if design.tries > 1 else fewest)
