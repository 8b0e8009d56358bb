"""Holding the rows against the totals that their producer wrote."""

import math
from collections.abc import Iterable, Mapping

from touchstone.importers.model import Pack
from touchstone.text import count, figure, listing

_MOST_SHOWN = 5
# What a log may say of a sample, by the finding that passes it on.
_MARKS = {
    "samples_invalidated": "marked as invalid, counted as missing",
    "scores_edited": "whose score was edited after the scorer gave it",
    "samples_retried": "run again after an error, of which only the last attempt counts",
    "model_fell_back": "on which another model stood in for the one asked",
    "nothing_asserted": "that passed with nothing checked, counted as missing",
}


def agree(ours: float | None, theirs: float) -> bool:
    """Some producers round what they report to four decimals."""
    return ours is not None and (
        math.isclose(ours, theirs, rel_tol=1e-6, abs_tol=1e-12) or round(ours, 4) == theirs
    )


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

    def mean(self, what: str, ours: float | None, theirs: float | None) -> None:
        if theirs is not None and agree(ours, theirs):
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
