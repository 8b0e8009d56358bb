"""What stopping early does to an answer: a larger maximum, and fewer items on average."""

import math
from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from touchstone.contracts.power import SampleSize
from touchstone.estimators.intervals import TAIL, z_for
from touchstone.estimators.spending import boundaries, stopping_chances
from touchstone.power.request import PowerQuestion

_HALVINGS = 16
_MOST_LOPSIDED = 50.0


def with_looks(request: PowerQuestion, answer: Callable[[PowerQuestion], SampleSize]) -> SampleSize:
    """`answer` gives the size of a run with one look."""
    fixed = answer(request)
    if request.looks == 1 or fixed.items is None:
        return fixed
    ratio = _spread_ratio(request, fixed)
    edges = [ratio * z for z in boundaries(request.looks)]
    drift = ratio * z_for(TAIL) + z_for(1 - request.power)
    low, high = 1.0, 2.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        enough = sum(stopping_chances(edges, drift * math.sqrt(middle))) >= request.power
        low, high = (low, middle) if enough else (middle, high)
    # With no failure there is no luck to help, and only the last look's tail counts.
    strictest = (boundaries(request.looks)[-1] / z_for(TAIL)) ** 2
    factor = strictest if fixed.power == 1 else high
    *early, _ = stopping_chances(edges, drift * math.sqrt(factor))
    saved = sum(chance * (1 - look / request.looks) for look, chance in enumerate(early, 1))
    most = math.ceil(fixed.items * factor)
    smaller = request.items and answer(replace(request, items=max(1, int(request.items / factor))))
    note = f"The run has {request.looks} looks. Without early stopping, it would need {fixed.items:,} items."
    return structs.replace(
        fixed,
        items=most,
        looks=request.looks,
        expected_items=math.ceil(most * (1 - saved)),
        flawless_items=fixed.flawless_items and math.ceil(fixed.flawless_items * strictest),
        cautious_items=fixed.cautious_items and math.ceil(fixed.cautious_items * factor),
        planned_power=smaller.planned_power if smaller else None,
        assumptions=(*fixed.assumptions, note),
    )


def _spread_ratio(request: PowerQuestion, fixed: SampleSize) -> float:
    """How much more an item varies at the threshold than at the truth. It matters for rates near 0 or 1."""
    if fixed.power == 1:
        return _MOST_LOPSIDED
    if fixed.flawless_items is None or request.threshold is None or request.rate is None:
        return 1.0
    variances = [rate * (1 - rate) for rate in (request.threshold, request.rate)]
    return min(max(math.sqrt(variances[0] / variances[1]), 1.0), _MOST_LOPSIDED)
