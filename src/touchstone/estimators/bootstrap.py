"""BCa limits by resampling. Cells of one size share their draws."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from touchstone.estimators.intervals import Floats

_BLOCK = 1 << 22  # numbers held at once
_DRAWS = 1 << 17  # drawn at once: few enough to stay in the processor's cache
_TIE = 1e-9  # in standard errors; rounding must not decide which side a resample falls on


def bca(
    deviation: Floats, weight: Floats | None, acceleration: Floats, z: Floats, resamples: int, seed: int
) -> tuple[Floats, Floats]:
    """Limits, less the mean, for each row of sorted deviations from the mean."""
    step = max(1, _BLOCK // resamples)
    parts = []
    for start in range(0, len(deviation), step):
        rows = slice(start, start + step)
        means = _resampled_means(deviation[rows], None if weight is None else weight[rows], resamples, seed)
        error = np.sqrt((deviation[rows] ** 2).sum(axis=1)) / deviation.shape[1]
        parts.append(_limits(means, _TIE * error, acceleration[rows], z[rows]))
    low, high = np.concatenate(parts, axis=1)
    return low, high


def _limits(means: Floats, tie: Floats, acceleration: Floats, z: Floats) -> Floats:
    from touchstone.estimators.special import ndtr, ndtri

    resamples = means.shape[1]
    means.sort(axis=1)
    below = ((means < -tie[:, None]).sum(axis=1) + (means <= tie[:, None]).sum(axis=1)) / 2
    bias = ndtri(np.clip(below, 0.5, resamples - 0.5) / resamples)
    u = bias + np.array([-z, z])
    # Past the pole the level has reached 0 or 1, and must not come back round.
    position = ndtr(bias + u / np.maximum(1 - acceleration * u, 1e-12)) * (resamples - 1)
    before = position.astype(np.intp)
    row = np.arange(len(means))
    lower, upper = means[row, before], means[row, np.minimum(before + 1, resamples - 1)]
    limits: Floats = lower + (position - before) * (upper - lower)
    return limits


def _resampled_means(deviation: Floats, weight: Floats | None, resamples: int, seed: int) -> Floats:
    size = deviation.shape[1]
    small = size * resamples <= _BLOCK
    # A product for each cell: one for them all wakes the threads of BLAS, which then keep a core busy.
    values = deviation[:, None] if weight is None else np.stack([deviation * weight, weight], axis=1)
    parts = []
    for block in [_kept_counts(size, resamples, seed)] if small else _counts(size, resamples, seed):
        sums = values @ block.T.astype(np.float64)
        parts.append(sums[:, 0] / (size if weight is None else sums[:, 1]))
    return parts[0] if small else np.concatenate(parts, axis=1)


@lru_cache(maxsize=100)
def _kept_counts(size: int, resamples: int, seed: int) -> NDArray[np.uint8]:
    return np.concatenate(list(_counts(size, resamples, seed)))


def _counts(size: int, resamples: int, seed: int) -> Iterator[NDArray[np.uint8]]:
    """How often each resample draws each cluster. NumPy keeps only the raw stream stable across versions."""
    stream = np.random.PCG64([seed % 2**64, size])
    step = max(1, _DRAWS // size)
    for start in range(0, resamples, step):
        rows = min(step, resamples - start)
        drawn = ((stream.random_raw((rows, size)) >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32)
        flat = drawn.view(np.int64) + size * np.arange(rows)[:, None]
        yield np.bincount(flat.ravel(), minlength=rows * size).astype(np.uint8).reshape(rows, size)
