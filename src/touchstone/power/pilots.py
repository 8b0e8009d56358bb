"""What a pilot run tells about a metric: its level, and how much an item is worth."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from touchstone.bundle.record import RunRecord
from touchstone.contracts.estimates import Estimate, Estimates, MetricFacts, ReplicateVariance
from touchstone.contracts.figure import Limits
from touchstone.errors import TouchstoneError
from touchstone.grade.figure_index import FigureIndex
from touchstone.power.request import refused
from touchstone.text import count, listing, suggestion


@dataclass(frozen=True)
class Pilot:
    record: RunRecord
    estimates: Estimates
    figure: Estimate  # of the whole sample
    facts: MetricFacts
    repeats: ReplicateVariance | None

    @property
    def correlation(self) -> float | None:
        parts = self.repeats.components if self.repeats else None
        return parts.item / (parts.item + parts.completion * parts.trials) if parts and parts.total else None

    @property
    def replicates(self) -> int:
        return max(1, round(self.figure.n / self.figure.items))

    @property
    def missing(self) -> float:
        """As a share of the values that were expected."""
        return self.figure.missing / (self.figure.n + self.figure.missing)

    @property
    def effective_size(self) -> float:
        return self.figure.effective_items or self.figure.items

    @property
    def clusters(self) -> float:
        return float(min(self.figure.clusters, self.effective_size))

    @property
    def limits(self) -> Limits:
        """The deciding ones. A pilot's optional metric is taken to be optional in the card too."""
        return self.figure.limits(optional=True)

    @property
    def possible(self) -> tuple[float, float]:
        """The bounds that its deciding limits rest on: declared, implied by the values, or none."""
        low, high = self.limits.low, self.limits.high
        return self.facts.range or (
            -math.inf if low is None else 0.0 if low >= 0 else min(2 * low, -1.0),
            math.inf if high is None else 1.0 if high <= 1 else 2 * high,
        )

    @property
    def is_binomial(self) -> bool:
        """It counts passes among rows, so that its power can be worked out exactly."""
        return self.figure.k is not None

    def level(self, sign: int) -> float:
        """The figure as observed. No pilot shows that a system never fails, so a flawless one gets half a failure."""
        point = self.figure.point or 0.0
        flawless = 1 if sign > 0 else 0
        if self.is_binomial and point == flawless:
            return point - sign * 0.5 / (self.effective_size + 1)
        return point

    def worse_end(self, sign: int) -> tuple[float, float | None]:
        """The figure and the limit of its interval, with missing values counted against the system."""
        limits = self.limits
        point, limit = (limits.point_low, limits.low) if sign > 0 else (limits.point_high, limits.high)
        return self.level(sign) if point is None or point == self.figure.point else point, limit


def pilot_of(record: RunRecord, estimates: Estimates | None, pack: str | None, metric: str | None) -> Pilot:
    """What could not be graded is no pilot, since the run that it plans would be like it."""
    if estimates is None:
        raise _unfit("This is a comparison.")
    indexed = FigureIndex(estimates)
    pack = _chosen("pack", pack, indexed.packs)
    whole = (each for each in estimates.estimates if not each.stratum and not each.summary_only)
    figures = {each.metric: each for each in whole if each.pack_id == pack}
    if not figures:
        raise _unfit("The pilot has no observed items.")
    outcomes_of_rows = {each.metric for each in estimates.assumptions}  # a derived rate has no checks
    outcomes = [name for name, each in figures.items() if each.k is not None and name in outcomes_of_rows]
    metric = _chosen("metric", metric or (outcomes[0] if len(outcomes) == 1 else None), figures) or ""
    figure = figures[metric]
    for _, flaw in indexed.flaws(pack, metric):
        raise _unfit(flaw)
    if not figure.items:
        raise _unfit(f"The pilot has no observed {metric!r}.")
    if figure.missing and not figure.bounds:
        raise _unfit(
            f"The pilot lacks {count(figure.missing, 'value')} of {metric!r}, which has no declared range, "
            "so no number of such items would settle a rule."
        )
    repeats = (each for each in estimates.replicate_variance if (each.pack_id, each.metric) == (pack, metric))
    return Pilot(record, estimates, figure, indexed.facts[pack, metric], next(repeats, None))


def _unfit(cause: str) -> TouchstoneError:
    return refused(cause, "Name a run that finished, with rows that could be graded.")


def _chosen(option: str, given: str | None, known: Collection[str | None]) -> str | None:
    if given is None and len(known) == 1:
        return next(iter(known))
    if given is not None and given in known:
        return given
    names = sorted(filter(None, known))
    if given is None:
        raise refused(f"The pilot has several {option}s.", f"Give --{option}: {listing(names)}.")
    raise refused(f"The pilot has no {option} {given!r}.", suggestion(given, names))
