"""A recipe: every option that turns a source into rows. A plan and import.json spell them alike."""

from typing import Any, Literal

from msgspec import field

from touchstone.contracts.base import Model, Name, Positive
from touchstone.contracts.classifier import Classifier


class Recipe(Model, frozen=True, kw_only=True, omit_defaults=True):
    """The options name a table's columns, or a log's metadata keys and metrics."""

    id: str | None = None
    outcomes: tuple[str, ...] = field(default=(), name="outcome")
    scores: tuple[str, ...] = field(default=(), name="score")
    costs: tuple[str, ...] = field(default=(), name="cost")
    strata: tuple[str, ...] = field(default=(), name="stratum")
    truth: str | None = None
    predicted: str | None = None
    risk: str | None = None
    confidence: str | None = None
    replicate: str | None = None
    repeats: bool = False
    cluster: str | None = None
    weight: str | None = None
    system: str | None = None
    errors: tuple[str, ...] = field(default=(), name="error")
    where: tuple[str, ...] = ()
    asked: tuple[str, ...] = ()
    replies: tuple[str, ...] = field(default=(), name="reply")
    ignore: tuple[str, ...] = ()
    items: Positive | None = None
    ranges: dict[str, tuple[float, float]] = {}
    higher_is_better: tuple[str, ...] = ()
    lower_is_better: tuple[str, ...] = ()
    stratum_values: dict[str, tuple[str, ...]] = {}
    values: dict[str, float] = {}  # a log's own labels, as numbers
    traces: bool = False
    pseudonyms: bool = False
    blank_rows: Literal["missing", "skip"] | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    pack: str | None = None

    @property
    def roles(self) -> dict[str, str]:
        """What is given of a classifier's truth, prediction and risk."""
        return {role: text for role in Classifier.__struct_fields__ if (text := getattr(self, role))}

    @property
    def classifier(self) -> Classifier | None:
        """The rows name each of its columns for its role."""
        return Classifier(**{role: role for role in self.roles}) if self.roles else None

    @property
    def names_results(self) -> bool:
        return bool(self.outcomes or self.scores or self.roles)

    def options(self) -> dict[str, Any]:
        """As keywords for any kind of recipe."""
        return {name: getattr(self, name) for name in Recipe.__struct_fields__}


class PlannedImport(Recipe, frozen=True, kw_only=True, omit_defaults=True):
    file: Name  # relative to the plan; it need not exist until the plan is run
