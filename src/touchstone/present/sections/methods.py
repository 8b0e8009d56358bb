"""What each figure is, and how its interval was worked out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from touchstone.contracts.estimates import Estimates
from touchstone.contracts.figure import Figure, PackFigure
from touchstone.contracts.scorecard import Scorecard
from touchstone.present.model import Paragraph, Section, Table, TableColumn, Text
from touchstone.present.sections.disparities import Graded
from touchstone.present.wording import meaning

_MOST = 120
_TERMS = (
    "An item is one case that was tested, and a pack is one set of items. A stratum, or cell, is a group of them. "
    "A 95% interval is the range that holds the true value with 95% confidence, if the items are a random sample "
    "of those that the system meets. A verdict is not settled when the evidence allows more than one grade. "
    "Touchstone's manual specifies each method under the id given here."
)
_OF_GROUPS = {
    "gap": ("Largest gap", "The highest group's figure less the lowest group's."),
    "lowest": ("Lowest group", "The figure of the group in which it is lowest."),
    "highest": ("Highest group", "The figure of the group in which it is highest."),
    "impact_ratio": (
        "Impact ratio",
        "A group's rate divided by the best group's, or by the reference group's. "
        "Where lower is better it is inverted, so a low ratio is always the bad one.",
    ),
    "equalised_odds": (
        "Equalised odds",
        "The largest gap between two groups, in recall or in the false positive rate.",
    ),
}


def used(
    estimates: Estimates, scorecard: Scorecard | None, disparities: Graded
) -> Iterator[tuple[str, Figure]]:
    """The figures that a run's report prints. A disparity that only a card asks for is not among the estimates."""
    sources = {
        each.ref.source
        for verdict in (scorecard.indicators if scorecard else ())
        for each in verdict.measured
    }
    unprinted = () if sources & {"worst_stratum", "best_stratum"} else ("lowest", "highest")
    yield from (each for each in estimates.figures() if each[0] not in unprinted)
    yield from ((each.which, each) for each, _ in disparities)


def methods(figures: Iterable[tuple[str, Figure]]) -> Section:
    """Each figure comes after a word for what it is of its metric. Those that read alike share a row."""
    found: defaultdict[tuple[str, str], dict[tuple[str, str], None]] = defaultdict(dict)
    for what, each in figures:
        name = each.metric if what in (each.kind, "cost") else f"{each.metric}, {what.replace('_', ' ')}"
        words = ": ".join(dict.fromkeys((each.definition, meaning(each.definition))))
        found[_OF_GROUPS.get(what) or (name, words)][_method(each)] = None
    rows = [
        [
            Text(name, words),
            Text(*("\n".join(dict.fromkeys(filter(None, part))) for part in zip(*used, strict=True))),
        ]
        for (name, words), used in found.items()
    ]
    table = Table([TableColumn("Figure and its definition"), TableColumn("Method and its source")], rows)
    return Section("Definitions and methods", [Paragraph(_TERMS), table.cut(_MOST)], in_brief=False)


def _method(each: Figure) -> tuple[str, str]:
    source = each.reference if isinstance(each, PackFigure) else str(each.parameters.get("reference", ""))
    deciding = each.deciding.method if each.deciding else each.method
    name = each.method + f", and {deciding} for verdicts" * (deciding != each.method)
    return name, source.replace("docs/methods.md", "the manual")
