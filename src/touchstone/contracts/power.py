"""The answer of `power`: how many items a question needs."""

from typing import Any, Literal

from touchstone.contracts.tabular import Tabular


class SampleSize(Tabular, frozen=True, kw_only=True):
    design: Literal["threshold", "paired", "unpaired"]
    question: str  # completes "To ..."
    power: float
    replicates: int
    items: int | None  # on each side of a comparison; None if no number would do
    reason: str | None = None  # why none would
    flawless_items: int | None = None  # the shortest run without a failure that clears the threshold
    pilot_items: int | None = None
    cautious_items: int | None = None  # if the truth is at the worse end of the pilot's interval
    planned_items: int | None = None
    planned_power: float | None = None
    looks: int = 1
    expected_items: int | None = None  # on average, where looks may stop the run before `items`
    assumptions: tuple[str, ...] = ()

    def remarks(self) -> list[str]:
        return list(filter(None, (self.reason, *self.assumptions)))

    def rows(self) -> list[dict[str, Any]]:
        shown = ("design", "question", "power", "replicates", "items", "planned_items", "planned_power")
        return [{name: getattr(self, name) for name in shown}]
