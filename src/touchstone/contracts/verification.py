"""What `verify` has and has not shown."""

from typing import Any, Literal, get_args

from touchstone.contracts.base import Model
from touchstone.contracts.register import RunStanding
from touchstone.contracts.tabular import Tabular
from touchstone.errors import Problem

Level = Literal["intact", "consistent", "recomputed", "authentic"]
LEVELS: tuple[Level, ...] = get_args(Level)

# "rows" came with no record of a run; "foreign" was written by touchstone-dqi.
Kind = Literal["run", "import", "rows", "comparison", "foreign"]


class Check(Model, frozen=True, kw_only=True):
    name: Level
    result: Literal["passed", "failed", "not_checked"]
    detail: str


class Verification(Tabular, frozen=True, kw_only=True):
    kind: Kind | None = None  # None unless the bundle is intact
    from_run: bool = False  # every row that it draws on is tied to the ledger of a sealed run
    files: int
    withheld: tuple[str, ...] = ()  # the kinds of file that this copy leaves out
    sha256: str | None
    plan_sha256: str | None = None  # to hold against a plan that was agreed beforehand
    checks: tuple[Check, ...]
    level: Level | None  # the highest that passed with all below it; None once any check has failed
    conclusion: str  # one sentence that names the level
    signer: str | None = None
    timestamps: dict[str, str] = {}  # trusted times of "lock" and "bundle"
    standings: tuple[RunStanding, ...] = ()  # of each run that it draws on, where there is a register
    problems: tuple[Problem, ...] = ()

    @property
    def ok(self) -> bool:
        return self.level is not None

    def reaches(self, level: Level, *, allow_imported: bool = False, allow_other_runs: bool = False) -> bool:
        """Above intact, only with rows from a run: any run can be stripped of its record and called an import."""
        if self.level is None or not (self.from_run or allow_imported or level == "intact"):
            return False
        alone = allow_other_runs or all(standing.alone for standing in self.standings)
        return alone and LEVELS.index(self.level) >= LEVELS.index(level)

    def __bool__(self) -> bool:
        """So that `if verify(...)` cannot pass a bundle that failed."""
        return self.ok

    def remarks(self) -> list[str]:
        return [self.conclusion, *map(str, self.problems)]

    def rows(self) -> list[dict[str, Any]]:
        return [{"check": each.name, "result": each.result, "detail": each.detail} for each in self.checks]
