"""What a report is made from."""

from dataclasses import dataclass, field
from functools import cached_property

from touchstone.bundle.record import RunRecord
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import Side
from touchstone.contracts.comparison_kinds import AnyComparison
from touchstone.contracts.estimates import Estimate, Estimates
from touchstone.contracts.scorecard import Scorecard
from touchstone.contracts.verification import Verification
from touchstone.present.options import ReportOptions


@dataclass(frozen=True, kw_only=True)
class Dossier:
    name: str  # of the bundle's directory or archive
    signed_as: str | None  # the report's own file name, if that file is to be signed
    verification: Verification | None  # None if it is not sealed
    record: RunRecord
    estimates: Estimates | None = None
    scorecard: Scorecard | None = None
    comparison: AnyComparison | None = None
    compared: tuple[RunRecord | None, ...] = ()  # of each of its runs, where that was given
    caveats: tuple[Caveat, ...] = ()
    options: ReportOptions = field(default_factory=ReportOptions)

    @property
    def sides(self) -> list[tuple[str, Side]]:
        return self.comparison.sides if self.comparison else []

    @cached_property
    def overall(self) -> list[Estimate]:
        """The estimates over whole packs."""
        return [each for each in self.estimates.estimates if not each.stratum] if self.estimates else []
