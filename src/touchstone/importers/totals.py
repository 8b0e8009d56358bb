"""Holding the rows against the totals that their producer wrote."""

import math
from collections.abc import Iterable, Mapping

from touchstone.importers.model import Pack
from touchstone.text import count, figure, listing

_MOST_SHOWN = 5
# What a log may say of a sample, by the finding that passes it on.
_MARKS = {
    "samples_invalidated": "marked as invalid, counted as missing",
    "samples_stopped": "that the operator stopped, counted as missing",
    "checks_failed": "on which a judge or an assertion broke down; what that would have decided is missing",
    "scores_edited": "whose score was edited after the scorer gave it",
    "samples_retried": "run again after an error, of which only the last attempt counts",
    "model_fell_back": "on which another model stood in for the one asked",
    "nothing_asserted": "that passed with nothing checked, counted as missing",
}


def agree(ours: float | None, theirs: float, rows: int = 1) -> bool:
    """A producer may report a percentage, and may round. `rows` is how many values make up the mean."""
    if ours is None:
        return False
    percent = 1 < theirs <= 100 and 0 <= ours <= 1
    for stated in (theirs, theirs / 100) if percent else (theirs,):
        # 60% of 1,000 rows is 600 of them, and is not taken for 604 rounded.
        fewest = 4 if math.isclose(math.remainder(stated % 1 * rows, 1), 0, abs_tol=1e-6) else 2
        digits = next(
            (n for n in range(fewest, 7) if math.isclose(round(stated, n), stated, rel_tol=1e-12)), None
        )
        slack = 1e-12 if digits is None else 0.5 * 10**-digits + 1e-12
        if math.isclose(ours, stated, rel_tol=1e-6, abs_tol=slack):
            return True
    # Under one per cent, a percentage looks like a share.
    return 0 < theirs <= 1 and 0 < ours <= 0.01 and math.isclose(ours * 100, theirs, rel_tol=1e-6)


def mean_of(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return sum(present) / len(present) if present else None


class Totals:
    """Gathers the checks of one pack, so that all its mismatches make one finding."""

    def __init__(self, pack: Pack, producer: str) -> None:
        self._pack = pack
        self._producer = producer
        self._counts: list[str] = []
        self._means: list[str] = []

    def count(self, what: str, ours: int, theirs: int | None) -> None:
        if ours == theirs:
            self._pack.totals_matched += 1
        elif theirs is not None:
            self._counts.append(f"{ours:,} {what} against its {theirs:,}")

    def mean(self, what: str, ours: float | None, theirs: float | None, rows: int = 1) -> None:
        if theirs is not None and agree(ours, theirs, rows):
            self._pack.totals_matched += 1
        elif theirs is not None:
            found = "no value" if ours is None else figure(ours, digits=6)
            self._means.append(f"{found} for {what} against its {figure(theirs, digits=6)}")

    def close(self) -> None:
        if found := self._counts + self._means:
            rest = f"; and {len(found) - _MOST_SHOWN:,} more" if len(found) > _MOST_SHOWN else ""
            shown = "; ".join(found[:_MOST_SHOWN]) + rest
            self._pack.note(
                "totals_mismatch", f"disagrees with {self._producer}'s own totals. The rows give {shown}."
            )


def note_marked(pack: Pack, marked: Mapping[str, int]) -> None:
    for code, times in marked.items():
        if times:
            pack.note(code, f"has {count(times, 'sample')} {_MARKS[code]}.")


def note_no_totals(pack: Pack, lacking: str) -> None:
    pack.note("totals_absent", f"came without {lacking}, so nothing shows that these are all its rows.")


def note_part_run(pack: Pack, run: int, available: int | None) -> None:
    if run < (available or 0):
        pack.note(
            "part_of_data_set",
            f"was run on {run:,} of its data set's {available:,} items. "
            "Unless they were drawn at random, its figures do not describe the rest.",
        )


def note_scored_errors(pack: Pack, errors: int, producer: str) -> None:
    """Such a score is nearly always a failure, so leaving it out raises the figure."""
    if errors:
        pack.note(
            "errors_not_scored",
            f"has {count(errors, 'error')} that {producer} counts in its own figures. Here they are missing, "
            "so a figure may be better than its own; grades allow for them.",
        )


def note_left_out(pack: Pack, metrics: Iterable[str]) -> None:
    if names := sorted(metrics):
        pack.note(
            "metrics_left_out", f"leaves out what is not a mean of one number an item: {listing(names)}."
        )
