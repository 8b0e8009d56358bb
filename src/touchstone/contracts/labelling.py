"""What `label` drew, and what more labels would give."""

from touchstone.contracts.base import Model
from touchstone.errors import Problem

AGREEMENTS = (0.8, 0.9, 0.95)  # between the judge and the labels, for which advice is given
# The sheet's columns that are for the person who labels, and are not kept with the labels.
FOR_READING = ("prompt", "reply", "reference", "rubric")


class Margin(Model, frozen=True, kw_only=True):
    labels: int
    half_widths: tuple[float, ...]  # of the 95% interval, for each of AGREEMENTS


class LabelTarget(Model, frozen=True, kw_only=True):
    indicator: str
    level: str
    threshold: float
    labels: tuple[int | None, ...]  # for each of AGREEMENTS; None where labelling every item would not do


class Advice(Model, frozen=True, kw_only=True):
    """It supposes that the judge's figure is the true one."""

    pack_id: str | None
    metric: str
    is_rate: bool
    items: int
    judged: float
    margins: tuple[Margin, ...]
    bars: tuple[LabelTarget, ...] = ()


class Labelling(Model, frozen=True, kw_only=True):
    path: str | None  # the sheet, if one was asked for
    drawn: int
    items: int
    metrics: tuple[str, ...]
    agreements: tuple[float, ...] = AGREEMENTS
    advice: tuple[Advice, ...]
    problems: tuple[Problem, ...] = ()  # warnings
