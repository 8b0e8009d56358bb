"""A ranking: the systems in order, who is shown to beat whom, and what each costs."""

from collections.abc import Iterator, Sequence

from touchstone.contracts.ranking import Lead, RankedSystem, Ranking
from touchstone.figures.findings import CATALOGUE
from touchstone.present.charts import Mark, scatter
from touchstone.present.model import Badge, Diagram, Digest, Paragraph, Row, Section, Table, TableColumn, Text
from touchstone.present.plain import Heading
from touchstone.present.plots import plotted
from touchstone.present.wording import Worded
from touchstone.text import count, figure

_MOST_PAIRS = 45
_NAMED = 6
_WITHIN = {True: Badge("Yes", "good"), False: Badge("No", "bad"), None: Badge("Not settled", "unsettled")}


def ranking_digest(ranking: Ranking) -> Digest:
    yield Heading(f"{count(len(ranking.systems), 'system')} by {ranked_by(ranking)}")
    yield from (*_conclusions(ranking), "")
    yield _table(ranking, with_beaten=True)
    if name := _cost_name(ranking):
        rows: list[Row] = [[Text(each.name), _cost(each, ranking)] for each in ranking.systems]
        yield from ("", Table([TableColumn("System"), TableColumn(f"Mean {name}", "figure")], rows))


def ranked_by(ranking: Ranking) -> str:
    return f"{ranking.metric} ({'higher' if ranking.higher_is_better else 'lower'} is better)"


def standings(ranking: Ranking) -> Section:
    return Section("Ranking", [Paragraph(" ".join(_conclusions(ranking))), plotted(_table(ranking))])


def _table(ranking: Ranking, *, with_beaten: bool = False) -> Table:
    margin, systems = ranking.settings.margin, ranking.systems
    columns = [TableColumn("System"), TableColumn("Rank", "number"), TableColumn("Estimate", "figure")]
    rows: list[list[Text | Badge | Worded]] = [
        [Text(each.name, _unranked(each)), Text(_ranks(each)), Worded(each, ranking.edition)]
        for each in systems
    ]
    if margin is not None:
        columns.append(TableColumn(f"Within {figure(margin, rate=systems[0].is_rate)} of the best", "short"))
        rows = [[*row, _WITHIN[each.within_margin]] for row, each in zip(rows, systems, strict=True)]
    if with_beaten:
        columns.append(TableColumn("Shown to beat"))
        rows = [[*row, Text(_beaten(each, ranking, 3))] for row, each in zip(rows, systems, strict=True)]
    words = systems[0].definition
    notes = [
        *[f"{ranking.metric}: {words}"] * (not words.endswith(f" of {ranking.metric}")),
        "With 95% confidence, every true rank is in its range. Ranks rest on each pair's differences item by item, "
        "so two systems can be told apart even where their own intervals overlap.",
        *["For the order, each missing value counts as the worst possible."]
        * any(each.missing for each in systems),
    ]
    return Table(columns, rows, notes=notes)


def _ranks(system: RankedSystem) -> str:
    return " to ".join(map(str, dict.fromkeys((system.best_rank, system.worst_rank))))


def _unranked(system: RankedSystem) -> str:
    reasons = " ".join(CATALOGUE[code].sentence for code in system.blockers)
    return reasons and f"Not ranked. {reasons}"


def _names(names: Sequence[str], most: int = _NAMED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def _beaten(system: RankedSystem, ranking: Ranking, most: int) -> str:
    return (
        "all the others" if len(system.beats) == len(ranking.systems) - 1 > 1 else _names(system.beats, most)
    )


def _conclusions(ranking: Ranking) -> Iterator[str]:
    if best := [each.name for each in ranking.systems if each.worst_rank == 1]:
        yield f"{best[0]} is shown to be the best."
        return
    still = [each.name for each in ranking.systems if each.could_be_best]
    yield f"No system is shown to beat all the others. Not ruled out as the best: {_names(still)}."
    yield "Fewer items or more missing values make that list longer, so a place on it is no evidence of quality."


def leads(ranking: Ranking) -> Section:
    systems, pairs = ranking.systems, ranking.differences
    beaten: list[Row] = [[Text(each.name), Text(_beaten(each, ranking, 50) or "none")] for each in systems]
    notes = [f"The limits allow for missing values and for {count(len(pairs), 'pair')}."]
    if ranking.settings.margin is not None and pairs[1:]:
        notes.append(
            "A system is within the margin if every pair's own 95% interval, which is narrower, shows it."
        )
    if len(pairs) > _MOST_PAIRS:
        notes.append(f"These are the pairs of {systems[0].name}; ranking.json holds them all.")
        pairs = pairs[: len(systems) - 1]
    rows: list[Row] = [
        [
            Text(f"{each.system} less {each.other}", "" if each.paired else "unpaired"),
            Worded(each, ranking.edition, ends=(each.low, each.high), signed=True),
            _finding(each),
        ]
        for each in pairs
    ]
    columns = [TableColumn("Pair"), TableColumn("Difference", "figure"), TableColumn("Finding", "short")]
    tables = [
        Table([TableColumn("System"), TableColumn("Shown to beat")], beaten),
        plotted(Table(columns, rows, "Pair by pair", notes), reference=0),
    ]
    return Section(
        "Who beats whom",
        tables,
        "The dashed line is no difference. A dot is the estimate, and a bar runs between its limits.",
    )


def _finding(lead: Lead) -> Badge:
    if lead.winner is None:
        return Badge("Not settled", "unsettled")
    return Badge("Better", "good") if lead.winner == lead.system else Badge("Worse", "bad")


def _cost_name(ranking: Ranking) -> str:
    return next((each.cost.metric for each in ranking.systems if each.cost), "")


def _cost(system: RankedSystem, ranking: Ranking) -> Worded | Text:
    return Worded(system.cost, ranking.edition) if system.cost else Text("not recorded")


def costs(ranking: Ranking) -> Section:
    name, title = _cost_name(ranking), "Cost against quality"
    if not name:
        return Section(title, [])
    marks = [
        Mark(at, Worded(each.cost, ranking.edition), Worded(each, ranking.edition))
        for at, each in enumerate(ranking.systems, 1)
        if each.cost and each.cost.point is not None and each.point is not None
    ]
    rows: list[Row] = [
        [
            Text(f"{at}. {each.name}"),
            Text(_ranks(each)),
            Worded(each, ranking.edition),
            _cost(each, ranking),
        ]
        for at, each in enumerate(ranking.systems, 1)
    ]
    columns = [TableColumn("System"), TableColumn("Rank", "number"), TableColumn(ranking.metric, "figure")]
    table = Table([*columns, TableColumn(f"Mean {name}", "figure")], rows)
    corner = "top" if ranking.higher_is_better else "bottom"
    caption = f"Each number is a system in the table, with its 95% intervals. The {corner} left is better and cheaper."
    plot = [Diagram(scatter(marks, f"Mean {name}", ranking.metric), caption, wide=True)] if marks else []
    return Section(title, [*plot, table])
