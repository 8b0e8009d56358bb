"""Whether the candidate is shown to be no worse, or better."""

from collections.abc import Iterable, Iterator, Sequence

from touchstone.compare.differences import gain_of, known
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import ComparisonSettings, Difference
from touchstone.contracts.scorecard import Gate, GateResult
from touchstone.estimators.means import RELIABLE_FROM
from touchstone.estimators.planned_samples import discordance_behind
from touchstone.estimators.power import items_for_paired, items_if_spread_holds
from touchstone.figures.decision import NO_BOUND, NO_TOPPING_UP, Decision, Known, Span, decide
from touchstone.text import cell_label, count, figure, interval, rounded_up

_MOST_REASONS = 3
_FEW_CHANGES = 200
Ruling = tuple[GateResult, str]


def gate(
    differences: Sequence[Difference],
    settings: ComparisonSettings,
    *,
    unfinished: str | None,
    blockers: Sequence[Caveat],
    notes: Iterable[str] = (),
) -> Gate:
    """`unfinished` says why nothing can be settled, and `blockers` why the gate can fail but not be met."""
    margin = settings.margin or 0.0
    requirement = str(settings.require) + (f", margin {margin:g}" if settings.margin is not None else "")
    if unfinished:
        return Gate(requirement=requirement, result="inconclusive", reason=unfinished)
    rulings = [
        _overall(each, settings.require == "better", margin) for each in differences if not each.stratum
    ]
    rulings += [ruling for each in differences if each.stratum for ruling in _cell(each, margin)]
    rulings += [("inconclusive", each.message) for each in blockers]
    order: tuple[GateResult, ...] = ("not_met", "inconclusive", "met")
    result = min((result for result, _ in rulings), key=order.index)
    reasons = [reason for found, reason in rulings if found == result]
    if further := reasons[_MOST_REASONS:]:
        reasons[_MOST_REASONS:] = [f"The same goes for {len(further):,} more."]
    if result == "met" and any(each.stratum for each in differences):
        reasons.append("No cell is shown to be worse" + (" by more than the margin." if margin else "."))
    return Gate(
        requirement=requirement,
        result=result,
        blockers=tuple(dict.fromkeys(each.code for each in blockers)),
        reason=" ".join([*reasons, *notes]),
    )


def _overall(each: Difference, must_be_better: bool, margin: float) -> Ruling:
    bar = gain_of(0.0 if must_be_better else -margin, each.higher_is_better, strict=must_be_better)
    decision = decide(known(each.adjusted, each.deciding), bar)
    claim = "better" if must_be_better else f"no more than {_size(each, margin)} worse"
    if decision is Decision.MET:
        return "met", f"{each.metric} is {claim} ({_change(each)})."
    if decision is Decision.NOT_MET:
        failing = "no better" if must_be_better else f"worse by more than {_size(each, margin)}"
        return "not_met", f"{each.metric} is {failing} ({_change(each)})."
    if each.adjusted.low is None and each.adjusted.high is None:
        return "inconclusive", f"{each.metric} cannot be judged: {each.reason}."
    if decide(known(each.adjusted), bar) is Decision.MET:
        return "inconclusive", f"{each.metric} looks {claim} ({_change(each)}), but {NO_BOUND}."
    doubt = f"The evidence does not settle whether {each.metric} is {claim} ({_change(each)})."
    return "inconclusive", doubt + _further_items(each, bar.threshold)


def _cell(each: Difference, margin: float) -> Iterator[Ruling]:
    bar, limits = gain_of(-margin, each.higher_is_better), each.adjusted
    # The interval if all that is missing went badly.
    worst = (
        Span.of(limits.low, limits.high_at_floor)
        if each.higher_is_better
        else Span.of(limits.low_at_ceiling, limits.high)
    )
    unlimited = limits.low is None and limits.high is None
    gain = (each.point or 0) * (1 if each.higher_is_better else -1)
    sizeable = each.effective_items >= RELIABLE_FROM
    worse = f"worse by more than {_size(each, margin)}" if margin else "worse"
    if decide(known(limits), bar) is Decision.NOT_MET:
        yield "not_met", f"{_place(each)} is {worse} ({_change(each)})."
    elif decide(Known(worst, worst), bar) is Decision.NOT_MET or (unlimited and each.missing):
        # Or blanking the rows of a cell that got worse would let the gate through.
        missing = count(each.missing, "missing value")
        yield "inconclusive", f"{_place(each)} would be {worse} if its {missing} went badly."
    elif unlimited and sizeable and gain < -margin:
        # Or a cell in which every item fell alike would get through, for want of an interval.
        seen = f"a change of {_size(each, each.point or 0)}"
        yield "inconclusive", f"{_place(each)} looks {worse} ({seen}), but has no interval."


def _place(each: Difference) -> str:
    return f"{each.metric} in {cell_label(each.stratum)}"


def _size(each: Difference, value: float) -> str:
    return figure(value, rate=each.is_rate)


def _change(each: Difference) -> str:
    limits = each.adjusted
    allowed = [count(limits.cells, "cell")] * (limits.cells > 1)
    allowed += [count(each.missing, "missing value")] * bool(each.missing)
    allowing = f", allowing for {' and '.join(allowed)}" if allowed else ""
    return f"a change of {interval(limits.low, limits.high, rate=each.is_rate)}{allowing}"


def _further_items(each: Difference, threshold: float) -> str:
    if each.missing or each.point is None:
        return ""
    if each.deciding and (each.deciding.low if each.higher_is_better else each.deciding.high) is None:
        return f" More items would not meet the gate, because {NO_BOUND}."
    limit = each.adjusted.low if each.point > threshold else each.adjusted.high
    lead = each.point - threshold
    total = None if limit is None else items_if_spread_holds(each.items, each.point - limit, lead)
    clusters = each.effective_items  # 0 where the method gives no such number
    if total and clusters and limit is not None and each.is_rate and each.paired and each.deciding is None:
        # Where few pairs differ, the limit closes in much faster than with the root of their number.
        sign = 1 if lead > 0 else -1
        discordant = discordance_behind(clusters, each.point * sign, limit * sign)
        if total * discordant < _FEW_CHANGES:
            needed = items_for_paired(each.point * sign, discordant, margin=-threshold * sign)
            total = needed and round(needed * each.items / clusters)
    if total is None:
        return " No number of items would settle it if the difference stays as it is."
    size = count(rounded_up(max(total, each.items + 1)), "item")
    return f" If the difference holds, a fresh run of about {size} would probably settle it; {NO_TOPPING_UP}."
