"""Each group's count, rate, impact ratio and difference, as a bias audit publishes them."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from touchstone.cards.references import Use
from touchstone.contracts.card import DISPARITIES, Indicator, Metric
from touchstone.contracts.estimates import Disparity, Estimates, Group
from touchstone.contracts.scorecard import Measured, Scorecard
from touchstone.grade.disparities import disparity
from touchstone.grade.figure_index import FigureIndex
from touchstone.present.model import Row, Section, Table, TableColumn, Text
from touchstone.present.plots import with_bars
from touchstone.present.wording import SUPPRESSED, SUPPRESSED_COUNT, Glossary
from touchstone.text import cell_label, count, figure

_MOST_GROUPS = 60
_LEGEND = (
    "Below each figure is its 95% interval. Rates differ by percentage points. "
    "Each plot shows the impact ratio. A dashed line is a level's threshold in the score card."
)


Graded = Sequence[tuple[Disparity, dict[float, str]]]  # each with the levels at its thresholds


def disparities(glossary: Glossary, of_card: Graded = (), *, plots: bool = True) -> Section:
    """Those that the card grades, with its thresholds, and then those that were only asked for."""
    found = [(each, bars) for each, bars in of_card if each.groups]
    found += [
        (each, {}) for each in glossary.estimates.disparities if all(each != other for other, _ in found)
    ]
    tables = [
        with_bars(_table(glossary, each), 4, bars) if plots else _table(glossary, each)
        for each, bars in found
    ]
    return Section(
        "Disparities", tables, _LEGEND if any(bars for _, bars in found) else _LEGEND.partition(" A ")[0]
    )


def use_of(each: Measured) -> Use:
    return Use((), Indicator(id="", metric=Metric()), each.ref)


def graded(estimates: Estimates, scorecard: Scorecard) -> Iterator[tuple[Disparity, dict[float, str]]]:
    index = None
    for verdict in scorecard.indicators:
        for each in verdict.measured:
            if each.ref.source in DISPARITIES and each.ref.bundle == "this":
                index = index or FigureIndex(estimates)
                rules = () if verdict.expression else reversed(verdict.rules)
                yield (
                    disparity(use_of(each), index)[0],
                    {rule.threshold: rule.level for rule in rules if rule.threshold},
                )


def _table(glossary: Glossary, found: Disparity) -> Table:
    rate = any(group.difference and group.difference.is_rate for group in found.groups)

    def row(group: Group) -> Row:
        name = ", ".join(map(str, group.stratum.values()))
        counts = [Text(f"{group.items:,}"), Text("" if group.k is None else f"{group.k:,}")]
        start = [Text(name), *counts, Text(figure(group.point, rate=rate))]
        if group.items == SUPPRESSED_COUNT:
            start[1:] = [Text(SUPPRESSED), Text(""), Text("")]
        if group.ratio is None or group.difference is None:
            return [*start, Text("reference" if group.stratum == found.against else "left out"), Text("")]
        if group.ratio.low == 1 and found.against is None:
            return [*start, Text("1, the best"), Text("")]
        return [*start, glossary.worded(group.ratio), glossary.worded(group.difference)]

    ordered = sorted(
        found.groups,
        key=lambda group: (
            group.stratum in found.excluded,
            group.items == SUPPRESSED_COUNT,
            (group.ratio.point or 0) if group.ratio else 1,
        ),
    )
    rows = list(map(row, ordered[:_MOST_GROUPS]))
    if found.unstated_items:
        rows.append([Text("(not stated)"), Text(f"{found.unstated_items:,}"), *[Text("")] * 4])
    # Last, with the notes that hold for every group.
    rows.append(
        [Text("Lowest ratio"), *[Text("")] * 3, glossary.worded(structs.replace(found, items=0)), Text("")]
    )
    against = "the best group" if found.against is None else cell_label(found.against)
    columns = [
        TableColumn(" and ".join(found.keys)),
        *(TableColumn(title, "number") for title in ("Count", "Yes", "Rate" if rate else "Value")),
        *(TableColumn(title, "figure") for title in ("Impact ratio", "Difference")),
    ]
    more = len(ordered) - _MOST_GROUPS
    notes = (
        [f"Not shown: {count(more, 'group')} with higher ratios, left out or suppressed."] if more > 0 else []
    )
    notes += ["Every item states its group."] * (not found.unstated_items and not found.missing)
    if any(group.items == SUPPRESSED_COUNT for group in found.groups):
        notes.append("A suppressed group counts in the lowest ratio unless it is marked as left out.")
    title = f"{glossary.label(found.pack_id, found.metric)} by {' and '.join(found.keys)}, against {against}"
    return Table(columns, rows, title, notes)
