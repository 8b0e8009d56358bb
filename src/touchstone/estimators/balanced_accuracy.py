"""`balanced_accuracy(truth, predicted)`: the mean of the two classes' recalls."""

from touchstone.estimators.confusion import TwoByTwo
from touchstone.estimators.interface import Column
from touchstone.estimators.intervals import Floats


class BalancedAccuracy(TwoByTwo):
    kind, span = "index", (0.0, 1.0)

    def __init__(self, truth: Column, predicted: Column) -> None:
        super().__init__(truth, predicted)
        self.words = f"the balanced accuracy of {predicted.name} against {truth.name}"

    def figure(self, tn: Floats, fp: Floats, fn: Floats, tp: Floats) -> Floats:
        return (tp / (tp + fn) + tn / (tn + fp)) / 2
