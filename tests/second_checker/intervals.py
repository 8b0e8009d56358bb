"""The arithmetic of a rate. A cluster is a list of items, and an item is the list of its rows' values."""

from functools import cache
from itertools import combinations
from math import exp, fsum, lgamma, log, log1p, sqrt
from statistics import NormalDist, fmean

TAIL = 0.025
Z = NormalDist().inv_cdf(1 - TAIL)


def root(rising, low=0.0, high=1.0):
    for _ in range(52):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return (low + high) / 2


def beta_cdf(x, a, b):
    """By the series 8.17.8 of NIST's Digital Library of Mathematical Functions."""
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_cdf(1 - x, b, a)
    if x <= 0:
        return 0.0
    term, total, i = 1.0, 0.0, 0
    while term > 1e-17 * total:
        total, term, i = total + term, term * x * (a + b + i) / (a + 1 + i), i + 1
    return total * exp(a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a + 1) - lgamma(b))


@cache
def beta_quantile(tail, a, b):
    return root(lambda x: beta_cdf(x, a, b) - tail)


def mirrored(clusters):
    return [[[1 - value for value in item] for item in cluster] for cluster in clusters]


def point(clusters):
    return fmean(fmean(item) for cluster in clusters for item in cluster)


def wilson_low(p, n):
    return max(
        0.0, (p + Z**2 / (2 * n) - Z * sqrt(max(0, p * (1 - p)) / n + Z**2 / (4 * n**2))) / (1 + Z**2 / n)
    )


def moments(w, y):
    p, g = fsum(a * b for a, b in zip(w, y, strict=True)), 1 / fsum(a * a for a in w)
    v = g * fsum((a * (b - p)) ** 2 for a, b in zip(w, y, strict=True))
    q = (g * p + 2) / (g + 4)
    return p, g * (g + 4) * q * (1 - q) / (g * (v + (p - q) ** 2) + 2 * q**2 + 2 * (1 - q) ** 2), g


def shares(clusters):
    items = sum(map(len, clusters))
    return [len(cluster) / items for cluster in clusters], [point([cluster]) for cluster in clusters]


def effective_n(clusters):
    items = [item for cluster in clusters for item in cluster]
    _, m, g = moments(*shares(clusters))
    return min(max(m, g), len(items) ** 2 / fsum(1 / len(item) for item in items))


def printed_low(clusters):
    w, y = shares(clusters)
    p, m, g = moments(w, y)

    def raised(chosen):
        return wilson_low(*moments(w, [1 if i in chosen else each for i, each in enumerate(y)])[:2])

    heavy = [i for i in range(len(y)) if y[i] < 1 and Z * w[i] * (1 + y[i] - 2 * p) > sqrt(p * (1 - p) / m)]
    heavy = sorted(heavy, key=lambda i: raised([i]))[:6]
    least = raised([])
    if heavy and raised(heavy[:1]) < least:
        least = min(raised(some) for size in range(1, 7) for some in combinations(heavy, size))
    return max(min(least, wilson_low(p, effective_n(clusters))), wilson_low(p, g))


def worst_case_low(clusters, tail=TAIL):
    sums = [(fsum(map(fmean, cluster)), len(cluster)) for cluster in clusters]
    sums.append((0, fsum(b * b for _, b in sums) / fsum(b for _, b in sums)))

    def limit(theta):
        x = [a - theta * b for a, b in sums]
        c, n = fmean(x), len(x)
        m2 = fmean((each - c) ** 2 for each in x)
        if m2 < 1e-28:
            return c
        g = fmean((each - c) ** 3 for each in x) / m2**1.5
        pi = (1 - g / sqrt(g * g + 4)) / 2
        return c + sqrt(m2 / (pi * (1 - pi))) * (beta_quantile(tail, n * pi, n * (1 - pi)) - pi)

    if len({b for _, b in sums}) == 1:
        return max(0.0, limit(0) / sums[0][1])
    return root(lambda theta: -limit(theta))
