"""What a report is made from."""

from dataclasses import dataclass
from functools import cached_property

from touchstone.bundle.record import RunRecord
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import Comparison
from touchstone.contracts.estimates import Estimate, Estimates, MetricFacts
from touchstone.contracts.scorecard import Scorecard
from touchstone.contracts.verification import Verification


@dataclass(frozen=True, kw_only=True)
class Evidence:
    name: str  # of the bundle's directory or archive
    signed_as: str | None  # the report's own file name, if that file is to be signed
    verification: Verification | None  # None if it is not sealed
    record: RunRecord
    estimates: Estimates | None = None
    scorecard: Scorecard | None = None
    comparison: Comparison | None = None
    compared: tuple[RunRecord | None, ...] = ()  # the base's and the candidate's, where they were given
    caveats: tuple[Caveat, ...] = ()

    @cached_property
    def overall(self) -> list[Estimate]:
        """The estimates over whole packs."""
        return [each for each in self.estimates.estimates if not each.stratum] if self.estimates else []

    @cached_property
    def metrics(self) -> dict[tuple[str | None, str], MetricFacts]:
        return (
            {(each.pack_id, each.metric): each for each in self.estimates.metrics} if self.estimates else {}
        )

    def higher_is_better(self, pack_id: str | None, metric: str) -> bool | None:
        facts = self.metrics.get((pack_id, metric))
        return facts.higher_is_better if facts else None

    def label(self, pack_id: str | None, metric: str) -> str:
        """The metric's name, with its unit, and with its pack where there are several."""
        facts = self.metrics.get((pack_id, metric))
        unit = f" ({facts.unit})" if facts and facts.unit else ""
        several = self.estimates is not None and len(self.estimates.packs) > 1
        return f"{pack_id}: {metric}{unit}" if several else metric + unit
