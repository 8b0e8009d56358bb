"""A figure in words. No output spells one in any other way, so none can drop a flag or a bound."""

import re
from functools import partial

from touchstone.contracts.estimates import Estimates
from touchstone.contracts.figure import Figure
from touchstone.figures.findings import CATALOGUE, WIDENS
from touchstone.text import count, figure, interval

# What stands beside the point, where each has a column of its own.
DETAILS = ("95% interval", "items", "missing", "allowing for missing", "deciding limits", "note")

# What stands in for a figure, and for a group's count, that the author keeps out of print.
SUPPRESSED, SUPPRESSED_COUNT = "suppressed", -1
SUPPRESSED_NOTE = "not printed, to protect a small group; that changes no grade"
# A classifier's figures, for a reader who does not know their names.
_MEANINGS = {
    "the rate of truth == predicted": "the share of cases that were predicted rightly",
    "the rate of predicted": "the share of cases that were predicted yes",
    "the rate of truth, given predicted": "of the cases predicted yes, the share that were truly yes",
    "the rate of predicted, given truth": "of the cases that were truly yes, the share predicted yes",
    "the rate of predicted, given not truth": "of the cases that were truly no, the share predicted yes",
    "the rate of not predicted, given truth": "of the cases that were truly yes, the share predicted no",
    "the F1 score of predicted against truth": "the harmonic mean of precision and recall",
    "the balanced accuracy of predicted against truth": "the mean of the accuracies on true yes and on true no",
    "the Matthews correlation of predicted with truth": "the Matthews correlation of prediction with truth",
    "the AUC of risk for truth": "the chance that a true yes has a higher risk than a true no",
}
_PLAIN_RATE = re.compile(r"^the rate of (\w+)$")


def meaning(definition: str) -> str:
    return _MEANINGS.get(definition) or _PLAIN_RATE.sub(r"the share of items on which \1 is true", definition)


class Worded:
    """`ends` replaces the interval with one that allows for the missing values already."""

    def __init__(
        self,
        each: Figure,
        edition: int,
        *,
        ends: tuple[float | None, float | None] | None = None,
        digits: int = 4,
        signed: bool = False,
    ) -> None:
        spell = partial(interval, rate=each.is_rate, digits=digits)
        printed, deciding = each.printed, each.deciding
        low, high = ends or (printed.low, printed.high)
        # The count and the bounds say all that this flag would.
        flags = [CATALOGUE[code] for code in each.flags if code not in ("values_missing", SUPPRESSED)]

        self.figure = each
        self.point = figure(each.point, rate=each.is_rate, digits=digits)
        if signed and (each.point or 0) > 0:
            self.point = f"+{self.point}"
        self.interval = spell(*ends or (each.low, each.high))
        self.allowing = self.deciding = ""
        if each.missing:
            self.allowing = "unbounded" if low is high is None else "as shown" if ends else spell(low, high)
        widened = any(flag.effect_in(edition) is WIDENS for flag in flags)
        if deciding and widened and (deciding.low, deciding.high) != (low, high):
            self.deciding = spell(deciding.low, deciding.high).replace("no interval", "unbounded")
        unsaid = [flag.message for flag in flags if flag.message not in (each.reason or "")]
        self.notes = [each.reason, *unsaid] if each.reason else unsaid
        if SUPPRESSED in each.flags:
            self.point, self.interval, self.notes = SUPPRESSED, "", [SUPPRESSED_NOTE, *self.notes]
        self.marks = ""  # of its notes, which the table that holds it numbers

    def details(self) -> list[str]:
        """What goes under DETAILS."""
        missing = f"{self.figure.missing:,}" if self.figure.missing else ""
        items = f"{self.figure.items:,}" if self._counted else ""
        return [self.interval, items, missing, self.allowing, self.deciding, self.marks]

    def stacked(self) -> tuple[str, str]:
        """The point, and the details as lines below it."""
        lines = [f"{self.interval}, {count(self.figure.items, 'item')}" if self._counted else self.interval]
        if self.allowing:
            allowing = "as shown" if self.allowing == self.interval else self.allowing
            lines.append(f"with {self.figure.missing:,} missing: {allowing}")
        if self.deciding:
            lines.append(f"deciding limits: {self.deciding}")
        return f"{self.point} {self.marks}".rstrip(), "\n".join(lines)

    @property
    def _counted(self) -> bool:
        """A summary or an expression has a value, and no items of its own."""
        return SUPPRESSED not in self.figure.flags and (bool(self.figure.items) or self.figure.point is None)


class Glossary:
    """What the metrics of some estimates are called, and what is known of each."""

    def __init__(self, estimates: Estimates) -> None:
        self.estimates = estimates
        self._facts = {(each.pack_id, each.metric): each for each in estimates.metrics}

    def worded(self, each: Figure) -> Worded:
        return Worded(each, self.estimates.edition)

    def has(self, pack_id: str | None, metric: str) -> bool:
        return (pack_id, metric) in self._facts

    def higher_is_better(self, pack_id: str | None, metric: str) -> bool | None:
        facts = self._facts.get((pack_id, metric))
        return facts.higher_is_better if facts else None

    def name(self, pack_id: str | None, metric: str) -> str:
        facts = self._facts.get((pack_id, metric))
        return f"{metric} ({facts.unit})" if facts and facts.unit else metric

    def label(self, pack_id: str | None, metric: str) -> str:
        """The name, after its pack where there are several."""
        return f"{pack_id}: " * (
            len(self.estimates.packs) > 1 and pack_id not in self.estimates.composites
        ) + self.name(pack_id, metric)

    def definition(self, pack_id: str | None, metric: str) -> str:
        """Empty for a metric that is simply a field of the rows."""
        facts = self._facts.get((pack_id, metric))
        return facts.definition if facts else ""
