"""plan.yaml: which packs question which systems."""

import re
from typing import Annotated, Any

from msgspec import Meta, field

from touchstone.contracts.base import Amount, FileName, Id, Looks, Model, Name, Positive, VariableName
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.contracts.recipe import PlannedImport

# As a parameter's value, {secret_in_argv: NAME} stands for the value of that variable.
SECRET_IN_ARGV = "secret_in_argv"
IMAGE_REFERENCE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/@-]{0,511}")


class System(Model, frozen=True, kw_only=True):
    type: Name
    params: dict[str, Any] = {}
    secrets: tuple[VariableName, ...] = ()
    endpoints: tuple[str, ...] = ()
    cleartext: bool = False
    prices: dict[Name, Amount] = {}  # by the name of a cost, the money for a million of it


class Input(Model, frozen=True, kw_only=True):
    path: Name
    confidential: bool = False


class PlannedPack(Model, frozen=True, kw_only=True):
    id: Id
    image: Name | None = None
    path: Name | None = None
    imported: PlannedImport | None = field(default=None, name="import")
    builtin: Name | None = None  # a pack that Touchstone ships
    systems: dict[str, str] = {}
    params: dict[str, Any] = {}
    replicates: Positive = 1
    inputs: dict[FileName, Name | Input] = {}
    items: Positive | None = None
    strata: dict[str, Annotated[tuple[str, ...], Meta(min_length=1)]] = {}
    metrics: dict[str, MetricDeclaration] = {}  # what the manifest leaves unsaid
    timeout_seconds: Annotated[float, Meta(gt=0)] | None = None
    shards: Positive = 1
    looks: Looks = 1
    budget: dict[Name, Amount] = {}  # by the name of a cost


class CompositePart(Model, frozen=True, kw_only=True):
    pack: Id
    metric: Name
    weight: Annotated[float, Meta(gt=0, le=1e12)] = 1.0
    reversed: bool = False  # its lowest value counts as 1, and its highest as 0

    @property
    def label(self) -> str:
        return f"{self.pack}.{self.metric}"


class Composite(Model, frozen=True, kw_only=True):
    parts: Annotated[tuple[CompositePart, ...], Meta(min_length=2)]
    shared_items: bool = True  # an id that two packs have is one item

    @property
    def shares(self) -> dict[str, float]:
        total = sum(part.weight for part in self.parts)
        return {part.label: part.weight / total for part in self.parts}


class Analysis(Model, frozen=True, kw_only=True):
    by: tuple[Name, ...] = ()
    figures: dict[str, str] = {}  # as in a manifest, for every pack that has the columns
    mix: dict[
        Name, dict[str, Annotated[float, Meta(ge=0, le=100)]]
    ] = {}  # a key's values' shares in real use
    composites: dict[Id, Composite] = {}


class Plan(Model, frozen=True, kw_only=True):
    plan_name: Name
    access_tier: Name
    seed: int | None = None
    systems: dict[str, System] = {}
    packs: Annotated[tuple[PlannedPack, ...], Meta(min_length=1)]
    score_card: Name | None = None
    analysis: Analysis = Analysis()
    register: Name | None = None  # the git repository in which every run is announced
