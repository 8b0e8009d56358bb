"""One page for browsing items. Its data is JSON, its script sets only text, and its policy allows no request."""

import base64
import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from touchstone import __version__
from touchstone.bundle.traces import TraceFinder
from touchstone.compare.entrants import Entrant, gathered
from touchstone.compare.sides import ComparedRun
from touchstone.contracts import limits
from touchstone.contracts.caveats import Caveat
from touchstone.items.reader import fetch_rows
from touchstone.present.conversation import Turn, conversation
from touchstone.present.item_table import ItemTable
from touchstone.present.renderers import TEMPLATES, template
from touchstone.present.sections.checks import UNSEALED
from touchstone.text import count, inert

_LONGEST_ERROR = 2000


class Page(NamedTuple):
    content: bytes
    rows: int
    traces: int
    left_out: list[str]  # a sentence for each kind of thing that the page does not hold
    caveats: tuple[Caveat, ...]


class _Traces:
    """Read in order of need, until the page is full."""

    def __init__(self, table: ItemTable, runs: Sequence[ComparedRun]) -> None:
        self.turns: list[list[str]] = [["0"] * table.frame.height for _ in runs]  # each as JSON
        self.errors: list[list[str | None]] = [[None] * table.frame.height for _ in runs]
        self.kept = self.dropped = self.absent = self.cut = 0
        self._room = limits.VIEW_TRACES_BYTES
        self._withheld = any("traces" in run.record.withheld.kinds for run in runs)
        lines = [table.frame[f"{side} line"].to_list() for side in range(len(runs))]
        rows = [
            fetch_rows(run.items.path, filter(None, each)) if run.items.path else {}
            for run, each in zip(runs, lines, strict=True)
        ]
        finders = [TraceFinder(run.record) for run in runs]
        for at in table.by_need():
            for side, finder in enumerate(finders):
                row = rows[side].get(lines[side][at], {})
                if error := row.get("error"):
                    self.errors[side][at] = str(error)[:_LONGEST_ERROR]
                if isinstance(reference := row.get("trace_ref"), str):
                    self.turns[side][at] = self._read(finder, lines[side][at], reference)

    def _read(self, finder: TraceFinder, line: int, reference: str) -> str:
        """The turns, or else a number that tells the page why there are none."""
        if self._room <= 0:
            self.dropped += 1
            return "1"
        if (path := finder.path(line, reference)) is None:
            self.absent += 1
            return "2"
        with path.open("rb") as stream:
            content = stream.read(limits.VIEW_TRACE_BYTES + 1)
        turns = conversation(content[: limits.VIEW_TRACE_BYTES])
        if len(content) > limits.VIEW_TRACE_BYTES:
            self.cut += 1
            turns.append(Turn("reason", "Cut short", f"The rest is in {reference}."))
        text = _json(turns)
        self.kept, self._room = self.kept + 1, self._room - len(text.encode(errors="replace"))
        return text

    def left_out(self) -> list[str]:
        gone = "withheld from this copy" if self._withheld else "not in the run"
        said = {
            f"The page holds {limits.VIEW_TRACES_BYTES // limits.MIB} MiB of traces, failures first. "
            "Left out, and so not searched: {}.": self.dropped,
            f"Named by a row, but {gone}: {{}}.": self.absent,
            f"Cut short at {limits.VIEW_TRACE_BYTES // limits.MIB} MiB: {{}}.": self.cut,
        }
        return [sentence.format(count(number, "trace")) for sentence, number in said.items() if number]


def page(table: ItemTable, entrants: Sequence[Entrant]) -> Page:
    """`entrants` are the two sides, or the packs of one run."""
    sides = entrants[: table.sides]
    names = [each.name if table.sides > 1 else each.run.name for each in sides]
    traces, columns = _Traces(table, [each.run for each in sides]), list(table.columns())
    for side, errors in enumerate(traces.errors):
        columns += [
            {"field": "error", "name": "error", "side": side, "kind": "text", "values": errors}
        ] * any(errors)
    left_out = traces.left_out()
    for each in entrants:
        if absent := _absent_rows(each):
            left_out.append(f"Expected of {each.name}, but absent and so not listed: {absent}.")
    caveats = tuple(gathered([each.name for each in entrants], [each.caveats() for each in entrants]))
    script, style = ((TEMPLATES / f"viewer.{ending}").read_text("utf-8") for ending in ("js", "css"))
    text = template("viewer.html", escaped=True).render(
        title=inert(" against ".join(reversed(names))),
        runs=dict.fromkeys((inert(each.run.name), _level(each.run)) for each in sides),
        left_out=list(map(inert, left_out)),
        caveats=[inert(each.message) for each in caveats],
        version=__version__,
        rows=_json(
            {"sides": names, "size": table.frame.height, "traced": traces.kept > 0, "columns": columns}
        ),
        traces="[{}]".format(",".join(f"[{','.join(each)}]" for each in traces.turns)),
        script=script,
        style=style,
        hashes=[
            base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in (script, style)
        ],
    )
    # A lone surrogate becomes its JSON escape.
    return Page(text.encode(errors="backslashreplace"), table.frame.height, traces.kept, left_out, caveats)


def _absent_rows(entrant: Entrant) -> str:
    pack = entrant.pack
    if pack.shortfall.open_ended:
        return "an unknown number of rows"
    absent = pack.shortfall.unplaced + int((pack.due - pack.rows).sum())
    return count(absent, "row") if absent else ""


def _level(run: ComparedRun) -> str:
    return run.verification.conclusion if run.verification else UNSEALED


def _json(value: Any) -> str:
    """With no `<`, no text can end the element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
