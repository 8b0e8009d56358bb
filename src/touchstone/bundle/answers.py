"""Which of a unit's rows stand, when it has had several attempts or one that failed.

1. A line that is no valid row is void. So is a row of an item that is not the unit's to answer.
2. An item's first row without an error stands, whichever attempt wrote it.
3. Where it has only errors, the last one stands.
4. What a row cost is spent, whether it stands or not.

So another attempt can fill a gap, and can never change an answer.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from touchstone.bundle.harvest import cost_totals, dangling, harvests
from touchstone.bundle.withheld import NOTHING, Withheld
from touchstone.contracts import limits, names
from touchstone.contracts.ledger import Answers, Harvest
from touchstone.contracts.lock import Unit
from touchstone.errors import Problem, TouchstoneError
from touchstone.items.merge import CheckedRows, check_frame, own_numbers
from touchstone.items.reader import read_rows
from touchstone.text import listing

_FINAL = "(final)"
_NO_ROWS = pl.DataFrame(schema={"line": pl.UInt32, "item_id": pl.String})


class AttemptRows(NamedTuple):
    path: Path
    frame: pl.DataFrame  # the valid rows of the unit's own items, as `read_rows` gives them
    problems: tuple[Problem, ...] = ()  # why the attempt cannot count as finished
    spent: dict[str, float] = {}
    void: int = 0
    checked: CheckedRows | None = None  # `frame` again, if there are no problems


class Standing(NamedTuple):
    harvest: Harvest
    answers: Answers
    lines: list[pl.Series]  # of each attempt's file, those that stand
    answered: pl.Series  # of a selectable pack, the ids that have rows and no error
    problems: tuple[Problem, ...]  # of the last attempt


def read_attempt(unit: Unit, directory: Path, share: pl.Series | None) -> AttemptRows:
    """`share` has the ids that are a selectable unit's to answer."""
    path = directory / names.ITEMS
    if not path.is_file():
        remedy = "It must write one JSON object for each item to /output/items.jsonl."
        return AttemptRows(path, _NO_ROWS, (Problem("no_rows", "The pack wrote no items.jsonl.", remedy),))
    try:
        frame, _, unknown = read_rows(path, traces=True)
        found = AttemptRows(path, frame, checked=check_frame(frame, unknown, unit, path))
    except TouchstoneError as error:
        found = _salvaged(path, unit, error.problems)
    found = found._replace(spent=cost_totals(found.frame))
    if share is None or (asked := found.frame["item_id"].is_in(share.implode())).all():
        return found
    others = found.frame["item_id"].filter(~asked)
    cause = f"The pack answered items that it was not given: {listing(others, 3)}."
    problem = Problem("item_not_asked", cause, "A selectable pack answers only those in `item_ids`.")
    return found._replace(
        frame=found.frame.filter(asked),
        problems=(*found.problems, problem),
        void=found.void + len(others),
        checked=None,
    )


def _salvaged(path: Path, unit: Unit, problems: tuple[Problem, ...]) -> AttemptRows:
    """The file is read again with its void lines blank, until what is left is valid."""
    void, found = set[int](), problems
    with path.open("rb") as stream:
        whole_lines = sum(chunk.count(b"\n") for chunk in iter(lambda: stream.read(limits.MIB), b""))
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, names.ITEMS)
        while more := {problem.line for problem in found if problem.line} - void:
            void |= more
            if len(void) > limits.VOID_LINES:
                break
            with copy.open("wb") as stream:
                stream.writelines(b"\n" if number in void else line for number, line in _numbered(path))
            try:
                frame = read_rows(copy, traces=True).frame
                if frame.height:
                    check_frame(frame, (), unit, copy)
            except TouchstoneError as error:
                found = error.problems
            else:
                return AttemptRows(path, frame, problems, void=sum(line <= whole_lines for line in void))
    return AttemptRows(path, _NO_ROWS, problems, void=whole_lines)


def _numbered(path: Path) -> Iterator[tuple[int, bytes]]:
    """A line past the limit on a row comes cut short, and is still past it."""
    with path.open("rb") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(limits.ROW_BYTES + 2), b""), 1):
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(limits.MIB)
            yield number, line + b"\n" * (rest is not line)


def copy_lines(path: Path, lines: Collection[int]) -> Iterator[bytes]:
    return (line.rstrip(b"\n") + b"\n" for number, line in _numbered(path) if number in lines)


class History:
    """A unit's attempts, taken in order."""

    def __init__(self, unit: Unit, share: pl.Series | None, withheld: Withheld = NOTHING) -> None:
        self._unit, self._share, self._withheld = unit, share, withheld
        self._attempts: list[AttemptRows] = []

    @property
    def last(self) -> AttemptRows:
        return self._attempts[-1]

    def add(self, directory: Path) -> Standing:
        """How the rows stand after the attempt whose files are in `directory`."""
        self._attempts.append(attempt := read_attempt(self._unit, directory, self._share))
        try:
            return self._standing()
        except TouchstoneError as error:  # its rows cannot be joined to those before them
            void = attempt.void + attempt.frame.height
            self._attempts[-1] = AttemptRows(attempt.path, _NO_ROWS, error.problems, attempt.spent, void)
            return self._standing()

    def final_errors(self) -> pl.Series:
        """The ids that the pack says must not be asked again, since the system has had its try."""
        ids: list[str] = []
        for path, frame, *_ in self._attempts:
            failed = frame.filter(_errors(frame))
            lines = copy_lines(path, set(failed["line"])) if failed.height else ()
            for item_id, line in zip(failed["item_id"], lines, strict=True):
                if str(json.loads(line.decode("utf-8-sig")).get("error")).endswith(_FINAL):
                    ids.append(item_id)
        return pl.Series(ids, dtype=pl.String)

    def _standing(self) -> Standing:
        attempts, last = self._attempts, self.last
        if len(attempts) == 1:
            parts = [rows := last.frame]
        else:
            rows = _first_answers([attempt.frame for attempt in attempts], self._unit)
            parts = [rows.filter(pl.col("attempt") == number) for number in range(len(attempts))]
        harvest = Harvest()
        if rows.height:
            checked = last.checked if len(attempts) == 1 else None
            checked = checked or check_frame(rows.drop("attempt", strict=False), (), self._unit, last.path)
            [harvest] = harvests(checked._replace(trace_refs=None), [(last.path.parent, rows.height)])
            lost = (
                dangling(set(part["trace_ref"].to_list()), attempt.path.parent, self._withheld)
                for attempt, part in zip(attempts, parts, strict=True)
                if "trace_ref" in part.columns
            )
            harvest = replace(harvest, dangling_traces=sum(lost))
        answered = rows["item_id"].clear() if self._share is None else answered_ids(rows)
        # A pack may have nothing to say of the few items that it is asked for again.
        excused = "no_rows" if self._share is not None and rows.height else None
        problems = tuple(problem for problem in last.problems if problem.code != excused)
        answers = Answers(
            rows_by_attempt=tuple(part.height for part in parts),
            errors=int(_errors(rows).sum()),
            unanswered=None if self._share is None else len(self._share) - len(answered),
            spent=last.spent,
            void=last.void,
        )
        return Standing(harvest, answers, [part["line"] for part in parts], answered, problems)


def answered_ids(rows: pl.DataFrame) -> pl.Series:
    """The ids of which no row is an error."""
    ids = rows["item_id"]
    failed = ids.filter(_errors(rows))
    return (ids.filter(~ids.is_in(failed.implode())) if len(failed) else ids).unique()


def _errors(rows: pl.DataFrame) -> pl.Series:
    return rows.get_column("error", default=pl.repeat(False, rows.height, eager=True)).fill_null(False)


def _first_answers(frames: Sequence[pl.DataFrame], unit: Unit) -> pl.DataFrame:
    """In the order of their attempts and lines, with the column `attempt`, from 0."""
    numbered = (frame.with_columns(attempt=pl.lit(number, pl.Int64)) for number, frame in enumerate(frames))
    rows = pl.concat(numbered, how="diagonal")
    failed, attempt = _errors(rows), rows["attempt"]
    keys = pl.DataFrame([rows["item_id"], own_numbers(rows, unit)])
    turn = pl.when(failed).then(2 * len(frames) - attempt).otherwise(attempt)
    best = pl.col("turn") == pl.col("turn").min().over("item_id", "replicate")
    return rows.filter(keys.with_columns(turn=turn).select(best).to_series())
