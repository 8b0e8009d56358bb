"""`view`."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from touchstone.compare.entrants import Entrant, distinct
from touchstone.compare.sides import ComparedRun, chosen_packs
from touchstone.contracts import names
from touchstone.contracts.arguments import Location
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import ComparisonSettings
from touchstone.errors import TouchstoneError
from touchstone.figures.composites import composites_of
from touchstone.figures.editions import current
from touchstone.files.atomic import beside, write_bytes
from touchstone.present import item_table, viewer
from touchstone.present.destinations import report_path
from touchstone.text import suggestion
from touchstone.workflows.compare import read_inputs
from touchstone.workflows.signed_reports import refuse_signed


class Viewed(NamedTuple):
    path: Path
    rows: int
    traces: int
    left_out: list[str]
    caveats: tuple[Caveat, ...]


def write_view(
    run: Path,
    other: Path | None,
    out: Location | None,
    pack: str | None,
    base_pack: str | None,
    candidate_pack: str | None,
) -> Viewed:
    runs = [each.parent if each.name == names.ITEMS else each for each in (run, other) if each]
    if len(runs) == 1 and (base_pack or candidate_pack):
        runs = runs * 2
    path = _destination(runs, out)
    with ExitStack() as stack:
        inputs = read_inputs(runs, (), {}, stack, map(str, runs))
        if len(inputs) == 1:
            entrants = _packs(inputs[0], pack)
            table = item_table.of_one(entrants)
        else:
            entrants = _sides(inputs, base_pack or pack, candidate_pack or pack)
            table = item_table.of_two(entrants)
        page = viewer.page(table, entrants)
    write_bytes(path, page.content)
    return Viewed(path, page.rows, page.traces, page.left_out, page.caveats)


def _destination(runs: list[Path], out: Location | None) -> Path:
    last = runs[-1]
    default = last.with_suffix(".items.html") if last.is_file() else beside(last, ".items.html")
    path = default if out is None else Path(out)
    if path.suffix.lower() != ".html":
        raise TouchstoneError.of("view_error", "The page is HTML.", "End its name with .html.", path=path)
    for run in runs:
        report_path(run, path)
    refuse_signed(path)
    return path


def _packs(run: ComparedRun, named: str | None) -> list[Entrant]:
    if named is not None and named not in run.packs:
        cause = f"There is no pack {named!r} with item rows."
        raise TouchstoneError.of(
            "view_error", cause, suggestion(named, filter(None, run.packs)), path=run.name
        )
    found = [
        Entrant(pack or run.name, run, run.rows(pack, current()))
        for pack in run.packs
        if named in (None, pack)
    ]
    if not any(len(each.pack.items) for each in found):
        remedy = "Give a run whose pack wrote item rows."
        raise TouchstoneError.of("view_error", "There are no rows to show.", remedy, path=run.name)
    return found


def _sides(runs: list[ComparedRun], base_pack: str | None, candidate_pack: str | None) -> list[Entrant]:
    for run, pack in zip(runs, (base_pack, candidate_pack), strict=True):
        if pack in composites_of(run.record):
            cause = f"{pack!r} is a composite, which has no items of its own."
            raise TouchstoneError.of("view_error", cause, "Name one of its packs.", path=run.name)
    settings = ComparisonSettings(base_pack=base_pack, candidate_pack=candidate_pack)
    packs = chosen_packs(runs[0], runs[1], settings, current())
    labels = distinct(
        [
            pack.pack_id or run.name if runs[0] is runs[1] else run.name
            for run, pack in zip(runs, packs, strict=True)
        ]
    )
    return [Entrant(*each) for each in zip(labels, runs, packs, strict=True)]
