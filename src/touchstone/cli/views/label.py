"""What `label` prints."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from touchstone.cli.terminal import Heading, table
from touchstone.contracts import names
from touchstone.contracts.labelling import Advice, Labelling
from touchstone.files.atomic import is_sealed
from touchstone.text import count, figure, listing


def labelling_lines(done: Labelling, run: Path) -> Iterator[str]:
    for advice in done.advice:
        yield from _advice_lines(advice, done)
        yield ""
    yield "This is a guide. It assumes that the judge's figure is right, and that the items are independent."
    if done.path is None:
        yield f"To draw the sample: {shlex.join(['touchstone', 'label', str(run), '-n', 'N', '-o', 'labels.xlsx'])}"
        return
    yield f"Wrote {done.path}: {done.drawn:,} of {count(done.items, 'item')}."
    yield f"Fill in {listing(done.metrics)} on every row: yes or no for an outcome, a number for a score."
    step = ["touchstone", "evaluate", str(run), "--gold", done.path]
    if run.is_file() or is_sealed(run):
        step += ["-o", f"{run.resolve().name.removesuffix(names.ARCHIVE_SUFFIX)}-labelled"]
    yield f"Next: {shlex.join(step)}"


def _advice_lines(advice: Advice, done: Labelling) -> Iterator[str]:
    def shown(value: float) -> str:
        return figure(value, rate=advice.is_rate, digits=2)

    name = f"{advice.pack_id}: {advice.metric}" if advice.pack_id else advice.metric
    judged = figure(advice.judged, rate=advice.is_rate, digits=3)
    yield Heading(f"{name}, which the judge puts at {judged} on {count(advice.items, 'item')}")
    kinds = [f"{each:.0%}" for each in done.agreements] if advice.is_rate else ["Weak", "Fair", "Good"]
    rows = [["If the judge agrees with you on" if advice.is_rate else "If the judge is", *kinds]]
    rows += [
        [f"Margin with {count(each.labels, 'label')}", *(f"±{shown(width)}" for width in each.half_widths)]
        for each in advice.margins
    ]
    rows += [
        [
            f"Labels for {bar.indicator} to earn {bar.level} ({shown(bar.threshold)})",
            *("out of reach" if each is None else f"{each:,}" for each in bar.labels),
        ]
        for bar in advice.bars
    ]
    yield from table(rows[0], rows[1:], right=range(1, len(rows[0])))
