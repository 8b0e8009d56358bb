"""A classifier's columns, and the figures that follow from them."""

from collections.abc import Iterator
from typing import NamedTuple

from touchstone.contracts.base import Model, Name


class Classifier(Model, frozen=True, kw_only=True, omit_defaults=True):
    """Two outcomes and a score. With more than two classes, a row has the outcomes `NAME=CLASS` instead."""

    truth: Name | None = None
    predicted: Name | None = None
    risk: Name | None = None


class StandardFigure(NamedTuple):
    name: str
    definition: str  # with each column's role in braces
    higher_is_better: bool | None
    gated: bool = True  # by a comparison that names no metric


OF_TWO_CLASSES = (
    StandardFigure("accuracy", "rate({truth}=={predicted})", True),
    StandardFigure("selection_rate", "rate({predicted})", None, gated=False),
    StandardFigure("precision", "rate({truth}, given={predicted})", True),
    StandardFigure("recall", "rate({predicted}, given={truth})", True),
    StandardFigure("fpr", "rate({predicted}, given=not {truth})", False),
    StandardFigure("fnr", "rate(not {predicted}, given={truth})", False),
    StandardFigure("f1", "f1({truth}, {predicted})", True),
    StandardFigure("balanced_accuracy", "balanced_accuracy({truth}, {predicted})", True),
    StandardFigure("mcc", "mcc({truth}, {predicted})", True),
    StandardFigure("auc", "auc({risk}, {truth})", True),
)
OF_PROBABILITIES = (
    StandardFigure("brier", "brier({risk}, {truth})", False),
    # Noise alone moves it by more than most margins.
    StandardFigure("calibration_error", "calibration_error({risk}, {truth})", False, gated=False),
    StandardFigure("observed_to_expected", "observed_to_expected({risk}, {truth})", None, gated=False),
)
OF_NAMED_CLASSES = (OF_TWO_CLASSES[0], StandardFigure("macro_f1", "macro_f1({truth}, {predicted})", True))
STANDARD = {each.name: each for each in (*OF_TWO_CLASSES, *OF_PROBABILITIES, *OF_NAMED_CLASSES)}


def possible_figures(roles: Classifier | None) -> Iterator[StandardFigure]:
    """Those whose columns are all named. The rows decide which of them a pack has."""
    absent = [f"{{{role}}}" for role in Classifier.__struct_fields__ if not getattr(roles, role, None)]
    return (each for each in STANDARD.values() if not any(role in each.definition for role in absent))
