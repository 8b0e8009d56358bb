"""Turning tokens, or any other cost, into money."""

from collections.abc import Mapping

MONEY = "money"  # the name of the cost that `prices` give
PRICED_PER = 1_000_000


def with_money(costs: Mapping[str, float], prices: Mapping[str, float]) -> dict[str, float]:
    """Money that a pack reports by itself is added to."""
    priced = [costs[name] * prices[name] / PRICED_PER for name in sorted(prices) if name in costs]
    return {**costs, MONEY: sum(priced, costs.get(MONEY, 0.0))} if priced else dict(costs)
