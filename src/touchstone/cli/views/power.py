"""The answer of `power`, for a person."""

from collections.abc import Iterator

from touchstone.cli.terminal import Heading
from touchstone.contracts.power import SampleSize
from touchstone.text import count

_SIDES = {"threshold": "", "paired": ", the same for both systems", "unpaired": " for each system"}


def power_lines(answer: SampleSize) -> Iterator[str]:
    if answer.items is None:
        yield Heading(f"No number of items would {answer.question}.")
        yield answer.reason or ""
    else:
        repeats = f", each with {answer.replicates:,} replicates" if answer.replicates > 1 else ""
        yield Heading(f"{count(answer.items, 'item')}{_SIDES[answer.design]}{repeats}")
        if answer.power < 1:
            yield f"With that many, the chance is {_chance(answer.power)} that a run will {answer.question}."
        else:
            yield f"If none of them fails, that will {answer.question}."
        if answer.expected_items:
            yield f"With {answer.looks} looks it will stop after about {answer.expected_items:,} on average."
        if answer.flawless_items and answer.flawless_items < answer.items:
            yield f"If no item failed, {answer.flawless_items:,} would be enough."
    if answer.planned_items and answer.planned_power is not None:
        yield f"With {count(answer.planned_items, 'item')}, the chance is {_chance(answer.planned_power)}."
    yield from ("", Heading("Assuming"))
    yield from (f"- {assumption}" for assumption in answer.assumptions)


def _chance(value: float) -> str:
    return "over 99%" if value > 0.99 else "under 1%" if value < 0.01 else f"{value:.0%}"
