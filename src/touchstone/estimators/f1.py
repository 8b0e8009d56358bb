"""`f1(truth, predicted)`. It is 2J / (1 + J) for the rate J = TP / (TP + FP + FN), and so are its limits."""

from dataclasses import replace

from touchstone.estimators.clusters import Sums
from touchstone.estimators.confusion import FN, FP, TP, TwoByTwo
from touchstone.estimators.interface import Column
from touchstone.estimators.intervals import Floats, Intervals, combined
from touchstone.estimators.ratio import ratios


class F1(TwoByTwo):
    kind, span, guarded = "index", (0.0, 1.0), False

    def __init__(self, truth: Column, predicted: Column) -> None:
        super().__init__(truth, predicted)
        self.words = f"the F1 score of {predicted.name} against {truth.name}"

    def figure(self, tn: Floats, fp: Floats, fn: Floats, tp: Floats) -> Floats:
        return 2 * tp / (2 * tp + fp + fn)

    def intervals(self, sums: Sums, tail: float) -> Intervals:
        x = sums.x
        overlap = ratios(sums.of(x[TP], x[TP] + x[FP] + x[FN]), self.span, tail)
        return replace(
            combined(lambda each: 2 * each / (1 + each), overlap), effective=overlap.effective, span=self.span
        )
