"""Whether a pattern is stronger than shuffling the same values would give.

Each statistic is held against its own spread and skew under shuffling, so that a handful of failures can show one.
"""

from collections.abc import Sequence

import numpy as np

from touchstone.estimators.clusters import totals
from touchstone.estimators.intervals import Bools, Floats, Ints, z_for

_WINDOW = 10
_WEIGHTS = 1 - np.arange(1, _WINDOW) / _WINDOW  # of two items, by how far apart they are
_TRIANGLES = 6 * float(np.convolve(_WEIGHTS, _WEIGHTS)[: _WINDOW - 2] @ _WEIGHTS[1:])


def bunched(away: Floats, seen: Bools, strata: Sequence[tuple[Ints, Ints]], tail: float) -> bool:
    """Whether items that lie near each other are alike. `away` holds their residuals in order, 0 if not seen."""
    square = away * away
    cube, total, items = square * np.abs(away), float(square.sum()), int(seen.sum())
    if total < 1e-24:
        return False
    # Not `@`, after which the threads of BLAS keep a core busy while they wait for more.
    statistic = float((away * np.convolve(away, np.append(0, _WEIGHTS))[: len(away)]).sum())
    statistic += total * _WEIGHTS.sum() / items  # residuals sum to zero, which makes them unlike
    apart = max(1 - float((square * square).sum()) / total**2, 0)  # no item is its own neighbour
    # Groups may differ in their spread, so values are shuffled within each key in turn.
    sums: list[tuple[Floats, ...]] = [(np.array([items]), np.array([total]), np.array([cube.sum()]))]
    sums += [
        tuple(totals(codes, each, len(sizes)) for each in (seen.astype(np.float64), square, cube))
        for codes, sizes in strata
    ]
    limit = 0.0
    for count, second, third in sums:
        count = np.maximum(count, 1)
        variance = apart * (second**2 / count).sum() * (_WEIGHTS**2).sum()
        skew = apart * (
            (third**2 / count).sum() * (_WEIGHTS**3).sum() + (second**3 / count**2).sum() * _TRIANGLES
        )
        limit = max(limit, float(_limit(variance, skew, tail)))
    return apart > 1e-9 and statistic > limit


def drift_limits(away: Floats, seen: Bools, item: Ints, replicate: Ints, tail: float) -> Floats:
    """For each replicate, how far from zero its rows' residuals could sum if each item's rows were shuffled."""
    size, rows = np.abs(away), np.maximum(np.bincount(item, seen), 1)
    square = size * size
    second, third = (
        np.bincount(replicate, (np.bincount(item, each) / rows)[item] * seen)
        for each in (square, square * size)
    )
    return _limit(second.astype(np.float64), third.astype(np.float64), tail)


def _limit(variance: Floats, third: Floats, tail: float) -> Floats:
    """Cornish and Fisher's quantile. The third moments are of sizes, so heavy tails on both sides count."""
    z = z_for(tail)
    return np.asarray(z * np.sqrt(variance) + (z * z - 1) / 6 * third / np.maximum(variance, 1e-300))
