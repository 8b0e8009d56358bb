"""What an estimator is. To add one, write a class and name it in the current edition.

An estimator gives its interval, its worst case where values are missing, and its paired form. Cells,
extremes, comparisons, grades and reports follow from those.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from touchstone.caching import cached_property
from touchstone.estimators.clusters import Clusters
from touchstone.estimators.differences import unpaired
from touchstone.estimators.intervals import Bools, Deciding, Floats, Intervals, Ints, Range
from touchstone.estimators.worst_case import mean_limits

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.figures.pack_rows import Tally
    from touchstone.figures.sample import Sample


class Unfit(Exception):
    """An estimator cannot take these arguments. The two arguments are the cause and the remedy."""


@dataclass(frozen=True, kw_only=True)
class Labels:
    """Trusted labels for one column. The counts are for each item."""

    true: Floats  # the sum of its labels
    given: Ints
    blank: Ints  # sampled, and left without a label
    rows: Bools  # the responses that the labels are about
    drawn: bool = False  # they are for the sample that `label` draws
    left_out: int = 0  # of the blanks, those drawn items that the file does not list

    def mean(self, blank_as: float | None = None) -> Floats:
        blank = 0 if blank_as is None else self.blank
        with np.errstate(invalid="ignore"):
            return np.asarray((self.true + blank * (blank_as or 0)) / (self.given + blank))


@dataclass(frozen=True)
class Mix:
    """The share that each value of a stratum key has in the figure."""

    key: str
    shares: Mapping[str, float]
    in_cells: bool = False  # it holds within the cells of other keys too
    scales: Mapping[str, Range] | None = None  # of a composite's parts: the values that count as 0 and as 1
    words: str = field(default="", compare=False)


@dataclass(frozen=True, kw_only=True)
class Column:
    """An outcome, score or cost, with a value for each row and NaN for a blank."""

    name: str
    values: Floats
    span: Range | None = None  # as declared, unless a value lies outside it
    outside_range: int = 0
    is_outcome: bool = False
    is_cost: bool = False
    higher_is_better: bool | None = None
    optional: bool = False  # a blank means that it does not apply
    error_rows: int = 0  # those that have a value, as they may for a cost
    failed: Bools | None = None  # which rows those are
    labels: Labels | None = None
    weight: Floats | None = None  # of each item, if the rows have weights
    mix: Mix | None = None
    parts: tuple[str, ...] = ()  # for a condition, the columns that it is about

    @cached_property
    def possible(self) -> Range:
        """The declared range; else from 0 if no value is negative, and to 1 if all lie from 0 to 1.

        Nothing stops a cost at one dollar or one second, so it has no such upper end.
        """
        if self.span:
            return self.span
        if np.fmin.reduce(self.values, initial=0) < 0:
            return -np.inf, np.inf
        return 0.0, 1.0 if not self.is_cost and np.fmax.reduce(self.values, initial=0) <= 1 else np.inf


@dataclass(frozen=True, kw_only=True)
class ClassNames(Column):
    """Each value is a place in `classes`."""

    classes: tuple[str, ...]

    def coded_as(self, classes: list[str]) -> Floats:
        place = {name: at for at, name in enumerate(classes)}
        places = np.array([*map(place.get, self.classes), np.nan], np.float64)
        return np.asarray(places[np.nan_to_num(self.values, nan=-1).astype(np.intp)])


@dataclass(frozen=True)
class Family:
    """The columns `NAME.PART`, which one argument names together."""

    name: str
    column: Callable[[str], Column]

    def __getitem__(self, part: str) -> Column:
        return self.column(f"{self.name}.{part}")


class Contrast(NamedTuple):
    """The candidate less the base, in each cell."""

    difference: Intervals
    base: Floats
    candidate: Floats
    items: Ints


class Estimator(ABC):
    """Made from the arguments of a definition, as the annotations of its `__init__` say."""

    kind: str  # "rate" is printed as a percentage
    counts_passes: ClassVar[bool] = False  # it is the share of rows that are true
    reads_labels: ClassVar[bool] = False
    correction: str | None = None  # the estimator that decides in its place, given trusted labels
    weighs: ClassVar[bool] = False  # it honours the items' weights, as `Sample.sums` gives them
    columns: tuple[Column, ...]
    words: str  # what the figure is
    span: Range | None = None  # the values possible, if both ends are known
    higher_is_better: bool | None = None

    @abstractmethod
    def estimate(self, sample: "Sample") -> Intervals:
        """From what was observed."""

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        """With all that is missing lowering the figure (end 0) or raising it (end 1). None if nothing limits that."""
        return None

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        """This figure less the base's, on the same items. By default their pairing is put to no use."""
        return self.unpaired(base, pair)

    def paired_at_end(self, base: Self, pair: "Pair", end: int) -> Intervals | None:
        return self.unpaired_at_end(base, pair, end)

    def unpaired(self, base: "Estimator", pair: "Pair") -> Contrast:
        before, after = base.estimate(pair.base), self.estimate(pair.candidate)
        items = np.minimum(base.counted(pair.base).items, self.counted(pair.candidate).items)
        return Contrast(unpaired(before, after), before.point, after.point, items)

    def unpaired_at_end(self, base: "Estimator", pair: "Pair", end: int) -> Intervals | None:
        before, after = base.at_end(pair.base, 1 - end), self.at_end(pair.candidate, end)
        return None if before is None or after is None else unpaired(before, after)

    def misfit(self, whole: Intervals) -> tuple[bool | None, str]:
        """Whether the interval's model is unsuited to the values, and why. None if that cannot be checked."""
        return None, "The interval assumes no shape, so there is none to check."

    def counted(self, sample: "Sample") -> Clusters:
        """The items that the figure is of."""
        return sample.observed

    def passes(self, sample: "Sample") -> Ints | None:
        """The rows that are true, if the figure is their share."""
        return sample.total(sample.tally.total) if self.counts_passes else None

    def missing(self, sample: "Sample") -> Ints:
        return sample.gaps.missing + self.uncounted(sample)

    def uncounted(self, sample: "Sample") -> Ints:
        """What this figure lacks in each cell, though no row does."""
        return np.zeros(sample.cells, np.intp)

    def within(self, keys: tuple[str, ...]) -> "Estimator":
        """What gives the figure in the cells of these keys."""
        return self

    @cached_property
    def values(self) -> Floats:
        """What each row adds to the figure, for the checks on its assumptions. NaN where it lacks a column."""
        first, *others = (column.values for column in self.columns)
        return np.where(np.isnan(sum(others)), np.nan, first) if others else first


class ItemMean(Estimator):
    """The mean over items of one number for each."""

    def __init__(self, column: Column) -> None:
        self.columns, self.span, self.higher_is_better = (column,), column.span, column.higher_is_better

    @abstractmethod
    def intervals(self, clusters: Clusters, sample: "Sample") -> Intervals: ...

    @abstractmethod
    def differences(self, clusters: Clusters, base: Self, sample: "Sample") -> Intervals:
        """Of the items' differences."""

    def deciding(self, clusters: Clusters, found: Intervals, worst: Range) -> Deciding | None:
        return mean_limits(clusters, found.point, worst)

    def by_item(self, tally: "Tally", fill: float | None = None) -> tuple[Floats, Ints | None]:
        """Each item's number, with `fill` for its missing values, and the rows that it is a mean of."""
        return (tally.mean, tally.observed) if fill is None else (tally.filled(fill), tally.expected)

    def estimate(self, sample: "Sample") -> Intervals:
        return self.intervals(self.counted(sample), sample)

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        if self.span is None:
            return None
        means, rows = self.by_item(sample.tally, self.span[end])
        return sample.at_end(means, rows, self.span, end, lambda each: self.intervals(each, sample))

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        changes, *sides = pair.changes(
            base.by_item(pair.base.tally)[0], self.by_item(pair.candidate.tally)[0]
        )
        return Contrast(self.differences(changes, base, pair.both), sides[0], sides[1], changes.items)

    def paired_at_end(self, base: Self, pair: "Pair", end: int) -> Intervals | None:
        if self.span is None:
            return None
        before = base.by_item(pair.base.tally, self.span[1 - end])[0]
        after = self.by_item(pair.candidate.tally, self.span[end])[0]
        return pair.at_end(
            before, after, self.span, end, lambda each: self.differences(each, base, pair.both)
        )
