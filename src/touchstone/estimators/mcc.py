"""`mcc(truth, predicted)`: Matthews' correlation coefficient."""

import numpy as np

from touchstone.estimators.confusion import TwoByTwo
from touchstone.estimators.interface import Column
from touchstone.estimators.intervals import Floats


class Matthews(TwoByTwo):
    kind, span = "index", (-1.0, 1.0)

    def __init__(self, truth: Column, predicted: Column) -> None:
        super().__init__(truth, predicted)
        self.words = f"the Matthews correlation of {predicted.name} with {truth.name}"

    def figure(self, tn: Floats, fp: Floats, fn: Floats, tp: Floats) -> Floats:
        """A system that always gives one answer scores 0."""
        truths, answers = (tp + fn) * (tn + fp), (tp + fp) * (tn + fn)
        return np.asarray((tp * tn - fp * fn) / np.sqrt(truths * np.where(answers > 0, answers, 1)))
