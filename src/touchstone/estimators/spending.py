"""The tails at which equally spaced looks may test, so that together they err no more than one test would.

By the share t of the items, 0.025 t² of the error has been spent (Lan and DeMets 1983).
"""

from collections.abc import Callable, Sequence
from functools import cache
from math import erfc, pi, sqrt

import numpy as np

from touchstone.estimators.intervals import TAIL

_POINTS = 241  # odd, for Simpson's rule
_REACH = 7  # standard deviations; below this there is nothing to integrate
_HALVINGS = 30


def look_tail(look: int, looks: int) -> float:
    """The one-sided tail of that look's interval, from look 1. Rounded, to be the same on every processor."""
    return TAIL if looks == 1 else erfc(round(boundaries(looks)[look - 1], 4) / sqrt(2)) / 2


@cache
def boundaries(looks: int, spent: Callable[[float], float] = lambda t: TAIL * t * t) -> tuple[float, ...]:
    """The z of each look."""
    walk, found = _Walk(), []
    for look in range(1, looks + 1):
        allowed = spent(look / looks) - (spent((look - 1) / looks) if look > 1 else 0)
        low, high = 0.0, 1.0 * _REACH
        for _ in range(_HALVINGS):
            z = (low + high) / 2
            low, high = (z, high) if walk.crossing(z) > allowed else (low, z)
        found.append(high)
        walk.step(high)
    return tuple(found)


def stopping_chances(edges: Sequence[float], drift: float) -> list[float]:
    """Of crossing first at each look, where the last look's z has the mean `drift`."""
    walk, chances = _Walk(), []
    for look, edge in enumerate(edges, 1):
        z = edge - drift * sqrt(look / len(edges))
        chances.append(walk.crossing(z))
        walk.step(z)
    return chances


class _Walk:
    """The density of a standard random walk that has crossed no boundary yet."""

    def __init__(self) -> None:
        self._places, self._masses, self._look = np.zeros(1), np.ones(1), 1

    def crossing(self, z: float) -> float:
        gaps = (z * sqrt(self._look) - self._places) / sqrt(2)
        return float(self._masses @ [erfc(gap) / 2 for gap in gaps.tolist()])

    def step(self, z: float) -> None:
        ends = np.array([-_REACH, np.clip(z, -_REACH, _REACH)]) * sqrt(self._look)
        grid, width = np.linspace(ends[0], ends[1], _POINTS, retstep=True)
        weights = np.where(np.arange(_POINTS) % 2, 4.0, 2.0)
        weights[[0, -1]] = 1
        density = np.exp(-((grid[:, None] - self._places) ** 2) / 2) @ self._masses / sqrt(2 * pi)
        self._places, self._masses, self._look = grid, density * weights * width / 3, self._look + 1
