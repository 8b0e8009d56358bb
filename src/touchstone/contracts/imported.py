"""import.json: where imported rows came from, and what the source said about them."""

from pathlib import Path
from typing import Any, Literal

from msgspec import to_builtins
from msgspec.structs import asdict

from touchstone.contracts.base import Count, Model, Repeats, Sha256
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.classifier import Classifier
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.contracts.recipe import Recipe
from touchstone.contracts.register import Receipt
from touchstone.errors import Problem

# What each kind of record holds in format 1, whose hash must not change as they gain fields.
_FORMAT_1 = {
    "ImportRecord": "import_format touchstone_version sources packs items_sha256 findings",
    "Source": "name sha256 producer",
    "ImportedPack": "id description system items replicates complete calibrates metrics",
    "MetricDeclaration": "range unit higher_is_better optional",
    "Caveat": "code message pack_id",
}


class TableUse(Model, frozen=True, kw_only=True):
    """What was made of a table."""

    applied: Recipe  # the options that were given, and those that its headings stood for
    rows: Count  # below the header
    left_out: Count = 0  # by `where`
    unused: tuple[str, ...] = ()  # the first headings that nothing was made of
    unused_count: Count = 0


class Source(Model, frozen=True, kw_only=True):
    name: str  # the file's name, without its directory
    sha256: Sha256
    producer: str
    recipe: Count | None = None  # its place in `recipes`
    table: TableUse | None = None


class ImportedPack(Model, frozen=True, kw_only=True):
    """What a lock would say of the pack, as far as the source tells."""

    id: str
    description: str | None = None
    system: str | None = None
    items: Count | None = None  # expected in each replicate
    replicates: Repeats | None = None  # expected
    uneven_repeats: bool = False  # each item is due just the rows that it has
    complete: bool = True
    calibrates: str | None = None
    classifier: Classifier | None = None
    metrics: dict[str, MetricDeclaration] = {}
    strata: dict[str, tuple[str, ...] | None] = {}  # those that the recipe names, with any declared values


class ImportRecord(Model, frozen=True, kw_only=True):
    import_format: Literal[1, 2] = 1
    touchstone_version: str
    recipes: tuple[Recipe, ...] = ()  # one, or one for each pack of a plan
    sources: tuple[Source, ...]
    packs: tuple[ImportedPack, ...]
    items_sha256: Sha256
    findings: tuple[Caveat, ...] = ()  # such as rows that disagree with the producer's totals
    announced: Receipt | None = None  # where a plan names a register

    def __post_init__(self) -> None:
        if self.import_format == 1:
            self.as_hashed()
        elif {source.recipe for source in self.sources} != set(range(len(self.recipes))):
            raise ValueError("each source has one of the recipes, and each recipe a source")

    @property
    def has_traces(self) -> bool:
        return any(recipe.traces for recipe in self.recipes)

    @property
    def has_pseudonyms(self) -> bool:
        return any(recipe.pseudonyms for recipe in self.recipes)

    @property
    def strata(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for pack in self.packs for key in pack.strata))

    def facts(self) -> dict[str, object]:
        """All that follows from the sources and the recipes: not the files' names, and no wording."""
        return {
            "rows": self.items_sha256,
            "packs": self.packs,
            "readings": [(each.sha256, each.producer, each.recipe, each.table) for each in self.sources],
            "findings": [(each.code, each.pack_id) for each in self.findings],
        }

    def as_hashed(self) -> Any:
        return _in_format_1(self) if self.import_format == 1 else to_builtins(self)


def _in_format_1(value: Any) -> Any:
    if isinstance(value, Model):
        fields = asdict(value)
        kept = {name: fields.pop(name) for name in _FORMAT_1[type(value).__name__].split()}
        if later := [name for name, each in fields.items() if each]:  # no hash would cover them
            raise ValueError(f"format 1 has no field `{later[0]}`")
        value = kept
    if isinstance(value, dict):
        return {key: _in_format_1(each) for key, each in value.items()}
    return list(map(_in_format_1, value)) if isinstance(value, tuple) else value


class PackSummary(Model, frozen=True, kw_only=True):
    """What was taken for one pack."""

    id: str
    system: str | None
    items: int
    rows: int
    errors: int  # rows on which nothing was observed
    absent: int  # rows that the source should have held and does not
    outcomes: tuple[str, ...]
    scores: tuple[str, ...]
    strata: tuple[str, ...]
    totals_matched: int  # how many of the producer's own totals the rows gave again
    groups: dict[str, tuple[str, ...]] = {}  # the values of each stratum that has few


class Imported(Model, frozen=True, kw_only=True):
    path: Path
    record: ImportRecord
    packs: tuple[PackSummary, ...]
    caveats: tuple[Caveat, ...]
    problems: tuple[Problem, ...]  # warnings
