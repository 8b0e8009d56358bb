"""`brier(risk, truth)`: the mean squared distance from a probability to what happened."""

from dataclasses import replace
from functools import cached_property

from touchstone.estimators.interface import Column, Unfit
from touchstone.estimators.intervals import Floats
from touchstone.estimators.means import Mean
from touchstone.estimators.rates import as_outcome


class Brier(Mean):
    correction = None

    def __init__(self, risk: Column, truth: Column) -> None:
        super().__init__(as_probability(risk))
        self.columns, self.higher_is_better = (*self.columns, as_outcome(truth)), False
        self.words = f"the Brier score of {risk.name} for {truth.name}"

    @cached_property
    def values(self) -> Floats:
        risk, truth = self.columns
        return (risk.values - truth.values) ** 2


def as_probability(column: Column) -> Column:
    if ((column.values < 0) | (column.values > 1)).any():
        raise Unfit(f"{column.name!r} has values outside 0 to 1.", "Name a column of probabilities.")
    return replace(column, span=(0.0, 1.0))
