"""manifest.yaml: what a pack declares about itself."""

from typing import Annotated, Literal

from msgspec import Meta

from touchstone.contracts.base import Model, Name
from touchstone.contracts.classifier import Classifier
from touchstone.contracts.limits import LARGEST_COUNT

# Those whose logs can be imported.
Tool = Literal["inspect", "lm-eval", "promptfoo", "helm", "garak", "deepeval"]


class InputSystem(Model, frozen=True, kw_only=True):
    name: Name
    type: Name | Annotated[tuple[Name, ...], Meta(min_length=1)]
    required: bool = True
    description: str | None = None
    judges: tuple[Name, ...] = ()  # the metrics that this system marks; it is then not one under test

    @property
    def types(self) -> tuple[str, ...]:
        return (self.type,) if isinstance(self.type, str) else self.type


class Parameter(Model, frozen=True, kw_only=True):
    name: Name
    type: Name
    required: bool = False
    description: str | None = None


class Stratum(Model, frozen=True, kw_only=True):
    name: Name
    values: tuple[str, ...] | None = None


class Network(Model, frozen=True, kw_only=True):
    egress: tuple[str, ...] = ()
    system_endpoints: bool = False


class Resources(Model, frozen=True, kw_only=True):
    memory_mb: Annotated[int, Meta(ge=64, le=LARGEST_COUNT)] = 2048
    cpus: Annotated[float, Meta(gt=0)] = 2.0
    pids: Annotated[int, Meta(ge=16, le=LARGEST_COUNT)] = 512


class MetricDeclaration(Model, frozen=True, kw_only=True):
    range: tuple[float, float] | None = None
    unit: str | None = None
    higher_is_better: bool | None = None
    optional: bool = False


class Manifest(Model, frozen=True, kw_only=True):
    name: Name
    version: Name
    description: str | None = None
    input_systems: tuple[InputSystem, ...] = ()
    input_schema: tuple[Parameter, ...] = ()
    emits_items: bool = True
    emits: Tool | None = None  # the pack leaves this tool's log, and the harness makes the rows
    calibrates: Name | None = None
    classifier: Classifier | None = None
    locale: tuple[str, ...] = ()
    strata: tuple[Stratum, ...] = ()
    strata_parameter: Name | None = None  # a list parameter, whose entries in a plan are strata too
    network: Network = Network()
    resources: Resources = Resources()
    command: tuple[str, ...] = ()
    metrics: dict[str, MetricDeclaration] = {}
    figures: dict[str, str] = {}  # definitions by name
    shardable: bool = False
    selectable: bool = False  # it lists its items, and answers only those that it is given
    stand_in: bool = False
