"""ledger/RUNLOG.jsonl: every attempt, in a hash chain."""

from typing import Annotated, Literal

from msgspec import Meta

from touchstone.contracts.base import Model
from touchstone.contracts.environment import Interpreter
from touchstone.contracts.register import Receipt

Termination = Literal[
    "exited",
    "timeout",
    "out_of_memory",
    "output_limit",
    "process_limit",
    "interrupted",
    "evicted",
    "not_started",
    "lost",
]
NOT_NEEDED = "not_needed"  # the end of an attempt that had no item to ask, and started no pack
# Format 1 merged only the attempt that finished. From 2, an item's first valid answer stands.
LEDGER_FORMAT = 2


class Entry(Model, frozen=True, kw_only=True, tag_field="event"):
    utc: str = ""
    previous: str | None = None  # SHA-256 of the line before, without its LF; the plan hash on the first


class RunStarted(Entry, frozen=True, kw_only=True, tag="run_started"):
    """Written again by each resumption. The fields after `units` are the source of environment.json."""

    plan_hash: str
    plan_name: str
    access_tier: str
    backend: str
    isolation: str
    units: int
    run_label: str | None = None  # marks everything that the run starts, for clean-up
    touchstone_version: str = ""
    python: str = ""
    platform: str = ""
    engines: dict[str, str] = {}
    user: str | None = None
    proxy_digests: tuple[str, ...] = ()
    interpreters: dict[str, Interpreter] = {}
    unenforced_limits: tuple[str, ...] = ()
    ledger_format: Annotated[int, Meta(ge=1, le=LEDGER_FORMAT)] = 1  # the same in every session
    budgets: dict[str, dict[str, float]] = {}  # those in force, by pack id
    announced: Receipt | None = None  # where the plan names a register


class UnitStarted(Entry, frozen=True, kw_only=True, tag="unit_started"):
    run_id: str
    attempt: int = 1
    image: str | None = None
    seed: int
    # What was intended. It stands for what happened if the attempt's end is never seen.
    isolation: str | None = None
    egress_enforced: bool | None = None
    asked: int | None = None  # the ids that a selectable pack was given
    held_back: int = 0  # the ids that it was not given yet, for the sake of a budget


class Harvest(Model, frozen=True, kw_only=True):
    """What a unit's rows hold. Anyone can work it out again from its files."""

    rows: int = 0
    rows_costed: int = 0
    cost: dict[str, float] = {}
    observations_sha256: str | None = None  # leaves out replicate numbers, costs and traces
    dangling_traces: int = 0


class Answers(Model, frozen=True, kw_only=True):
    """How a unit's rows stand once an attempt has ended. This too follows from its files."""

    rows_by_attempt: tuple[int, ...]  # those that stand, of each attempt so far
    errors: int = 0  # among those that stand
    unanswered: int | None = None  # of a selectable pack's items, those with an error or no row
    spent: dict[str, float] = {}  # by this attempt, on rows that stand and rows that do not
    void: int = 0  # this attempt's whole lines that are no valid row, or are of an item not in the unit


Account = tuple[Harvest, Answers | None]  # all that an attempt's entry says of rows


class UnitEnded(Entry, frozen=True, kw_only=True):
    run_id: str
    attempt: int = 1
    exit_code: int | None = None
    termination: str | None = None  # a Termination
    image_digest: str | None = None
    isolation: str | None = None
    egress_enforced: bool | None = None
    egress_log_cut: bool = False  # there may have been more connections than it lists
    tls_names_checked: bool | None = None  # None where no squid ran
    wall_seconds: float = 0.0
    output_sha256: str | None = None  # of the attempt's directory, egress log included
    denied: dict[str, int] = {}  # refused connections by host:port
    left_out: int = 0  # links, pipes and the like in the output, which are never kept
    harvest: Harvest = Harvest()  # of the rows that stand
    answers: Answers | None = None  # from format 2, for a unit that writes rows


class UnitFinished(UnitEnded, frozen=True, kw_only=True, tag="unit_finished"):
    pass


class UnitFailed(UnitEnded, frozen=True, kw_only=True, tag="unit_failed"):
    error: str


class LookTaken(Entry, frozen=True, kw_only=True, tag="look_taken"):
    """The frozen card was held against the items so far. No unit up to this look runs again."""

    look: int
    settled: bool  # and so the run stops
    edition: Annotated[int, Meta(ge=2)]  # of the methods that decided


class RunFinished(Entry, frozen=True, kw_only=True, tag="run_finished"):
    items: int
    failures: int  # units that have not finished
    egress_enforced: bool | None = None
    items_sha256: str | None = None
    wall_seconds: float = 0.0  # since the last run_started
    over_budget: tuple[str, ...] = ()  # the packs that a budget stopped


class PackIdOverwritten(Entry, frozen=True, kw_only=True, tag="pack_id_overwritten"):
    """Written by touchstone-dqi only."""

    records: int


class RowsUnreadable(Entry, frozen=True, kw_only=True, tag="rows_unreadable"):
    """Written by touchstone-dqi only, for the lines that its merge dropped."""

    units: dict[str, int]


Event = (
    RunStarted
    | UnitStarted
    | UnitFinished
    | UnitFailed
    | LookTaken
    | RunFinished
    | PackIdOverwritten
    | RowsUnreadable
)
