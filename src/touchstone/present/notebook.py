"""A result at a prompt or in a notebook: what its command would print."""

from collections.abc import Iterable, Iterator
from html import escape

from touchstone.contracts.comparison import Comparison
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.ranking import Ranking
from touchstone.contracts.scorecard import Scorecard
from touchstone.contracts.tabular import Tabular
from touchstone.contracts.trend import Trend
from touchstone.present.model import Digest, Table, TableColumn, Text
from touchstone.present.plain import Heading, caveat_lines, lines
from touchstone.present.sections.differences import comparison_digest
from touchstone.present.sections.history import trend_digest
from touchstone.present.sections.overview import estimates_digest
from touchstone.present.sections.standings import ranking_digest
from touchstone.present.sections.verdicts import scorecard_digest
from touchstone.text import inert

_TEXT_ROWS = 8
_HTML_ROWS = 60


def text(result: Tabular) -> str:
    return "\n".join(map(inert, (type(result).__name__, *lines(_digest(result, _TEXT_ROWS)))))


def html(result: Tabular) -> str:
    body = "".join(piece for part in _digest(result, _HTML_ROWS) for piece in _markup(part))
    # These classes stop Jupyter from typesetting text between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _digest(result: Tabular, most: int) -> Digest:
    if isinstance(result, Estimates):
        yield from estimates_digest(result, most, "to_polars() and to_pandas() give every cell")
    elif isinstance(result, Scorecard):
        yield from scorecard_digest(result)
    elif isinstance(result, Comparison):
        yield from comparison_digest(result, most, "to_polars() and to_pandas() give them all", named=False)
    elif isinstance(result, Ranking):
        yield from ranking_digest(result)
    elif isinstance(result, Trend):
        yield from trend_digest(result)
    else:
        if rows := result.rows():
            texts = ([Text("" if value is None else str(value)) for value in row.values()] for row in rows)
            yield Table(list(map(TableColumn, rows[0])), list(texts))
        yield from result.remarks()
    yield from caveat_lines(result.caveats)


def _markup(part: str | Table) -> Iterator[str]:
    if isinstance(part, str):
        yield _tags("h4" if isinstance(part, Heading) else "p", filter(None, [part]))
        return
    grid = part.grid()
    yield f"<table><tr>{_tags('th', grid.header)}</tr>"
    for row, aside in zip(grid.rows, grid.asides, strict=True):
        yield f"<tr>{_tags('td', row)}</tr>"
        if aside:
            yield f'<tr><td colspan="{len(row)}" style="text-align: left">{escape(inert(aside))}</td></tr>'
    yield f"</table>{_tags('p', (*part.footnotes, *part.notes))}"


def _tags(name: str, texts: Iterable[str]) -> str:
    return "".join(f"<{name}>{escape(inert(each))}</{name}>" for each in texts)
