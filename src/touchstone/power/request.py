"""What `power` was asked, and whether that makes one question."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from touchstone.contracts import limits
from touchstone.errors import Problem, TouchstoneError, raise_errors


@dataclass(frozen=True, kw_only=True)
class PowerQuestion:
    threshold: float | None = None
    rate: float | None = None
    base: float | None = None
    candidate: float | None = None
    difference: float | None = None
    margin: float = 0.0
    paired: bool | None = None
    discordant: float | None = None
    lower_is_better: bool | None = None
    replicates: int | None = None
    correlation: float | None = None
    power: float = 0.8
    items: int | None = None
    looks: int = 1

    @property
    def sign(self) -> int:
        return -1 if self.lower_is_better else 1


def _problem(message: str, remedy: str) -> Problem:
    return Problem("power_error", message, remedy)


def refused(message: str, remedy: str) -> TouchstoneError:
    return TouchstoneError(_problem(message, remedy))


def check(request: PowerQuestion, *, pilots: int, is_rate: bool = True) -> None:
    raise_errors([*_out_of_range(request, is_rate), *_conflicts(request, pilots)])


def _out_of_range(request: PowerQuestion, is_rate: bool) -> Iterator[Problem]:
    ranges: dict[str, tuple[float, float]] = dict.fromkeys(("discordant", "correlation"), (0, 1))
    ranges |= {"power": (0.5, 0.9999), "replicates": (1, limits.UNITS), "items": (1, limits.LARGEST_COUNT)}
    ranges["looks"] = (1, limits.LOOKS)
    most = 1 if is_rate else math.inf
    ranges |= dict.fromkeys(("threshold", "rate", "base", "candidate"), (0 if is_rate else -most, most))
    ranges |= {"difference": (-most, most), "margin": (0, most)}
    for name, (low, high) in ranges.items():
        value = getattr(request, name)
        if value is not None and not (low <= value <= high and math.isfinite(value)):
            percentage = high <= 1 and 1 < abs(value) <= 100
            remedy = (
                f"For {value:g}%, write {value / 100:g}." if percentage else "Give a number in that range."
            )
            yield _problem(f"--{name} is {value:g}, and must be from {low:,} to {high:,}.", remedy)


def _conflicts(request: PowerQuestion, pilots: int) -> Iterator[Problem]:
    def given(*names: str) -> list[str]:
        return [f"--{name}" for name in names if getattr(request, name) is not None]

    comparing = given("base", "candidate", "difference", "paired", "discordant")
    comparing += ["--margin"] * bool(request.margin) + ["a second pilot"] * (pilots > 1)
    if request.threshold is not None and comparing:
        cause = f"--threshold is about one system, and {comparing[0]} is about a comparison of two."
        yield _problem(cause, "Ask one question at a time.")
    elif request.threshold is None and not comparing:
        examples = "`--threshold 0.9 --rate 0.95`, or `--base 0.90 --candidate 0.93`"
        yield _problem("There is no question to answer.", f"Give {examples}.")
    elif request.threshold is None and pilots < 2:
        if not pilots and not given("base", "rate"):
            yield _problem("The base's rate is not given.", "Add --base RATE, or name a pilot run.")
        if not given("candidate", "difference") and not request.margin:
            yield _problem(
                "You have not said what difference the run should detect.",
                "Add --candidate, --difference or --margin.",
            )
    for pair in (given("candidate", "difference"), given("rate", "base")):
        if len(pair) == 2:
            yield _problem(f"{pair[0]} and {pair[1]} say the same thing.", "Give one of them.")
    if request.paired is False and request.discordant is not None:
        yield _problem("--discordant describes paired items, and these are --unpaired.", "Give one of them.")
