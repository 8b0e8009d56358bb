"""All that the checks ask of the code that reads rows and computes figures."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from touchstone.contracts.comparison_kinds import AnyComparison
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.imported import ImportRecord
from touchstone.contracts.ledger import Account, LookTaken
from touchstone.contracts.prior import Prior
from touchstone.contracts.scorecard import Scorecard


class Misreading(NamedTuple):
    """An attempt whose rows are not those that its pack's log gives today."""

    folder: str
    difference: str
    earlier: bool  # they were made by an earlier revision of the importers


class Derivation(Protocol):
    """A bundle's results, worked out again. It judges nothing, and raises TouchstoneError for a file it cannot read."""

    def unit_rows(self) -> tuple[Mapping[str, Sequence[Account]], str]:
        """By run id, what each attempt's entry should say of rows; and the hash of the merged rows."""

    def settled_at(self, look: LookTaken) -> bool:
        """Whether the items up to that look settle the frozen card."""

    @property
    def imported(self) -> tuple[ImportRecord, Mapping[str, str]] | None:
        """The import made again from the sources given, and the hash of each trace. None if it has no recipe."""

    @property
    def misreadings(self) -> list[Misreading]: ...

    @property
    def estimates(self) -> Estimates | None: ...

    @property
    def scorecard(self) -> Scorecard | None: ...

    @property
    def prior(self) -> Prior | None: ...

    @property
    def comparison(self) -> AnyComparison | None: ...

    def superseded(self) -> list[str]:
        """A sentence for each grade or gate of an earlier edition that the current one would not award."""

    def table(self, estimates: Estimates) -> bytes:
        """As in estimates.csv."""
