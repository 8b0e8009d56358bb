"""The least of many Clopper-Pearson upper limits.

Importing scipy.special would add a third to the time of a small `estimate`, and only a few cells can
hold the least limit, so the beta distribution is evaluated here. The tests hold it to SciPy's.
"""

from math import exp, lgamma, log, log1p

import numpy as np

from touchstone.estimators.intervals import Floats, z_for
from touchstone.estimators.rates import wilson


def least_upper_limit(rate: Floats, n: Floats, tail: float) -> float:
    """The minimum over cells of BetaQuantile(1 - tail; x + 1, n - x), with x = rate n."""
    rate, n = rate[rate < 1], n[rate < 1]
    if len(rate) == 0:
        return 1.0
    guesses = wilson(rate, n, tail)[1]
    first = int(guesses.argmin())
    least = _upper_limit(float(rate[first]), float(n[first]), tail, float(guesses[first]))
    # A binomial tail is at least the normal tail at the root of its deviance (Zubkov and Serov 2013),
    # so a cell with a smaller deviance than z^2 cannot have a lower limit than this one.
    passes = rate * np.log(np.maximum(rate, 1e-300) / least)
    deviance = 2 * n * (passes + (1 - rate) * np.log((1 - rate) / (1 - least)))
    deviance[first] = 0
    rivals = np.flatnonzero((rate < least) & (deviance > 0.99 * z_for(tail) ** 2))
    rivals = rivals[np.argsort(-deviance[rivals])]
    for p, size, guess in dict.fromkeys(map(tuple, np.stack([rate, n, guesses]).T[rivals].tolist())):
        if p < least and _log_tail(p, size, least)[0] < log(tail):
            least = _upper_limit(p, size, tail, guess)
    return least


def _upper_limit(rate: float, n: float, tail: float, guess: float) -> float:
    """Newton's method on the log of the tail, kept inside a shrinking bracket."""
    below, above = rate, 1 - 2.0**-53
    guess = min(guess, above)
    for _ in range(100):
        value, slope = _log_tail(rate, n, guess)
        below, above = (guess, above) if value > log(tail) else (below, guess)
        step = (value - log(tail)) / slope
        if abs(step) < 1e-13 * guess or above - below < 1e-15 * guess:
            break
        guess = guess - step if below < guess - step < above else (below + above) / 2
    return guess


def _log_tail(rate: float, n: float, limit: float) -> tuple[float, float]:
    """The log of the chance of so few passes if the truth were `limit`, and its slope in `limit`."""
    a, b, x = n * (1 - rate), n * rate + 1, 1 - limit
    front = a * log1p(-limit) + b * log(limit) + lgamma(a + b) - lgamma(a) - lgamma(b)
    if x < (a + 1) / (a + b + 2):
        value = front + log(_continued_fraction(a, b, x) / a)
    else:
        value = log(max(1 - exp(front) * _continued_fraction(b, a, limit) / b, 1e-300))
    return value, -exp(min(front - value, 600)) / (limit * x) - 1e-300


def _continued_fraction(a: float, b: float, x: float) -> float:
    """Of the incomplete beta function (DLMF 8.17.22), by Lentz's method."""
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = d
    for m in range(1, 100_000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            d = 1 / (1 + term * d or 1e-300)
            c = 1 + term / c or 1e-300
            value *= c * d
        if abs(c * d - 1) < 1e-15:
            break
    return value
