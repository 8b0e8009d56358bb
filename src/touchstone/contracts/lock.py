"""plan.lock.json: a plan with everything pinned, and the units that follow from it."""

import hashlib
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, field, structs

from touchstone.contracts import names
from touchstone.contracts.base import Amount, FileName, Id, Looks, Model, Positive, Sha256
from touchstone.contracts.classifier import Classifier
from touchstone.contracts.destinations import Destination, is_egress_host, is_loopback, parse_endpoint
from touchstone.contracts.manifest import MetricDeclaration, Resources, Tool
from touchstone.contracts.plan import SECRET_IN_ARGV, Analysis, System
from touchstone.contracts.recipe import PlannedImport
from touchstone.contracts.register import is_address

# Formats 1 to 5 are touchstone-dqi's. They read as this one with its additions left out.
LOCK_FORMAT = 7

# name@sha256:... from a registry, or the bare id of an image that was only built locally.
PinnedImage = Annotated[str, Meta(pattern=r"^(?:[A-Za-z0-9][^\s@]*@)?sha256:[0-9a-f]{64}$(?!\n)")]


class PinnedPath(Model, frozen=True, kw_only=True):
    """A file or directory. `path` is as the plan gives it, relative to the plan."""

    path: str
    sha256: Sha256
    confidential: bool = False
    parent: Sha256 | None = None  # where it is an earlier run, the bundle hash of its files


class LockedPack(Model, frozen=True, kw_only=True):
    id: Id
    name: str | None = None
    version: str | None = None
    description: str | None = None
    image: PinnedImage | None = None
    directory: PinnedPath | None = None
    imported: PlannedImport | None = field(default=None, name="import")
    builtin: str | None = None  # `directory` is then the shipped pack of this name
    command: tuple[str, ...] = ()
    systems: dict[str, str] = {}
    judges: dict[str, tuple[str, ...]] = {}  # the roles that are not under test, with what they mark
    params: dict[str, Any] = {}
    inputs: dict[FileName, PinnedPath] = {}
    egress: tuple[str, ...] = ()
    endpoints: tuple[str, ...] = ()  # of the bound systems, if the manifest takes them
    calibrates: str | None = None
    classifier: Classifier | None = None
    emits_items: bool = True
    emits: Tool | None = None
    stand_in: bool = False
    metrics: dict[str, MetricDeclaration] = {}
    figures: dict[str, str] = {}  # the definitions of its manifest and of the plan, by name
    strata: dict[
        str, tuple[str, ...] | None
    ] = {}  # the scope: the manifest's values as the plan narrows them
    narrowed: tuple[str, ...] = ()  # the strata of which the plan leaves values out
    items: Positive | None = None
    resources: Resources = Resources()
    timeout_seconds: float | None = None
    shards: Positive = 1
    selectable: bool = False
    looks: Looks = 1
    budget: dict[str, Amount] = {}
    seeds: Annotated[tuple[int, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        # A lock can be edited by hand, and these values go into a proxy's configuration.
        if not all(map(is_egress_host, self.egress)) or not all(map(parse_endpoint, self.endpoints)):
            raise ValueError("egress takes host names only, and endpoints take http(s)://name:port")
        if (self.image, self.directory, self.imported).count(None) != 2:
            raise ValueError("a pack has one of an image, a directory and an import")
        if self.image and any(is_loopback(each.host) for each in self.destinations):
            raise ValueError("an image cannot reach this machine's loopback")
        if (self.looks > 1 or self.budget) and not self.selectable:
            raise ValueError("only a selectable pack has looks or a budget")
        if self.selectable and not self.emits_items:
            raise ValueError("a selectable pack emits items")

    @property
    def unit_count(self) -> int:
        return len(self.seeds) * self.looks * self.shards

    @property
    def destinations(self) -> tuple[Destination, ...]:
        """Everything the pack may reach. Empty means no network."""
        named = [Destination(host.lower()) for host in self.egress]
        return tuple(sorted({*named, *filter(None, map(parse_endpoint, self.endpoints))}))


class Unit(NamedTuple):
    """One pack, replicate, look and shard; or the job that lists a pack's items."""

    pack: LockedPack
    replicate: int
    shard: int
    look: int = 0  # from 1, in a pack that has looks
    listing: bool = False

    @property
    def run_id(self) -> str:
        if self.listing:
            return names.listing_id(self.pack.id)
        look = f"-look{self.look}" if self.look else ""
        shard = f"-s{self.shard}" if self.pack.shards > 1 else ""
        return f"{self.pack.id}-{self.replicate}{look}{shard}"

    @property
    def by_item(self) -> bool:
        """It is told which items to answer."""
        return self.pack.selectable and not self.listing

    @property
    def seed(self) -> int:
        """Shared by a replicate's shards, so that they split one and the same sample."""
        return self.pack.seeds[self.replicate]


class Lock(Model, frozen=True, kw_only=True):
    lock_format: Annotated[int, Meta(ge=1, le=LOCK_FORMAT)]
    plan_name: str
    access_tier: str
    root_seed: int
    systems: dict[str, System]
    packs: Annotated[tuple[LockedPack, ...], Meta(min_length=1)]
    analysis: Analysis = Analysis()
    score_card: str | None = None  # the card's text
    register: str | None = None

    def __post_init__(self) -> None:
        if self.register is not None and not is_address(self.register):
            raise ValueError("register takes the address of a git repository, with no credential")

    @property
    def imports(self) -> bool:
        """Its packs are imports, and so it has no units."""
        return all(pack.imported for pack in self.packs)

    def pack(self, pack_id: str | None) -> LockedPack | None:
        return next((pack for pack in self.packs if pack.id == pack_id), None)

    def units(self) -> list[Unit]:
        """In the order in which their rows are merged."""
        return [
            Unit(pack, replicate, shard, look)
            for pack in self.packs
            if not pack.imported
            for replicate in range(len(pack.seeds))
            for look in (range(1, pack.looks + 1) if pack.looks > 1 else (0,))
            for shard in range(pack.shards)
        ]

    def listings(self) -> list[Unit]:
        return [listing_of(pack) for pack in self.packs if pack.selectable]

    def jobs(self) -> dict[str, Unit]:
        """By run id, all that a ledger may name: the listings and the units."""
        return {unit.run_id: unit for unit in (*self.listings(), *self.units())}

    @property
    def looks(self) -> int:
        """The packs that have looks take them together."""
        return max(pack.looks for pack in self.packs)

    def prices(self, pack: LockedPack) -> dict[str, float]:
        bound = (self.systems[system] for system in pack.systems.values())
        return {cost: price for system in bound for cost, price in system.prices.items()}

    def secrets(self, pack: LockedPack) -> list[str]:
        """The variables that the pack gets in its environment."""
        return sorted({name for system in pack.systems.values() for name in self.systems[system].secrets})

    def argv_secrets(self, pack: LockedPack) -> list[str]:
        """The variables that the pack gets in its arguments."""
        params = [pack.params, *(self.systems[system].params for system in pack.systems.values())]
        return sorted(set(_argv_secrets(params)))


def listing_of(pack: LockedPack) -> Unit:
    """A listing has no network, and leaves no log."""
    return Unit(structs.replace(pack, egress=(), endpoints=(), emits=None), 0, 0, listing=True)


def unit_seed(root_seed: int, pack_id: str, replicate: int) -> int:
    """53 bits, so that a pack in any language reads it from JSON exactly."""
    digest = hashlib.sha256(f"{root_seed}:{pack_id}:{replicate}".encode()).digest()
    return int.from_bytes(digest[:8]) >> 11


def _argv_secrets(value: object) -> Iterator[str]:
    if isinstance(value, dict) and list(value) == [SECRET_IN_ARGV]:
        yield str(value[SECRET_IN_ARGV])
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _argv_secrets(child)


class PlanOrigin(Model, frozen=True, kw_only=True):
    """Where the lock's paths start from. Kept apart so that the lock's bytes depend on the plan alone."""

    plan_directory: str  # relative to the lock's directory
