"""Estimates on one screen: every cell while there are few, and the worst once there are many."""

from touchstone.contracts.estimates import Estimate, Estimates
from touchstone.present.model import Digest, Row, Table, TableColumn, Text
from touchstone.present.plain import Heading
from touchstone.present.sections import diagnostics, disparities, results
from touchstone.present.wording import Glossary
from touchstone.text import cell_label, count

_COLUMNS = (TableColumn("Metric"), TableColumn("Cell"), TableColumn("Estimate", "figure"))
_METRICS = 40
_CELLS = 10
_DETAILS = 12
_LABEL_WIDTH = 60
_PACKS = 20  # of more than these, only the figures of each whole pack are shown

_Groups = dict[tuple[str, ...], list[Estimate]]  # by their keys


def estimates_digest(
    estimates: Estimates, most: int = 60, rest: str = "estimates.json holds them all, as does --csv"
) -> Digest:
    """About `most` cells of each pack are shown, and `rest` says where the others are."""
    glossary = Glossary(estimates)
    packs: dict[str | None, dict[str, _Groups]] = {}
    for cell in estimates.estimates:
        groups = packs.setdefault(cell.pack_id, {}).setdefault(cell.metric, {})
        groups.setdefault(tuple(cell.stratum), []).append(cell)
    for pack_id in (*estimates.unfinished_packs, *(each.pack_id for each in estimates.costs)):
        packs.setdefault(pack_id, {})
    most = most if len(packs) <= _PACKS else 0
    for number, (pack_id, metrics) in enumerate(packs.items()):
        if number:
            yield ""
        title = "Rows with no pack" if pack_id is None else f"Pack {pack_id}"
        title = f"Composite {pack_id}" if pack_id in estimates.composites else title
        yield Heading(title + " (unfinished)" * (pack_id in estimates.unfinished_packs))
        yield (
            _cells(glossary, pack_id, metrics, most, rest) if metrics else "No outcome or score was observed."
        )
    further = diagnostics.further_figures(glossary, _DETAILS * min(len(packs), _PACKS), every_k=False)
    for section in (disparities.disparities(glossary, plots=False), *further):
        if tables := [block for block in section.blocks if isinstance(block, Table)]:
            yield from ("", Heading(section.title))
            yield from tables


def _cells(
    glossary: Glossary, pack_id: str | None, metrics: dict[str, _Groups], most: int, rest: str
) -> Table:
    sizes = [sum(map(len, groups.values())) for groups in metrics.values()]
    shown, left_out = list(metrics)[:_METRICS], sum(sizes[_METRICS:])
    in_full = sum(sizes[:_METRICS]) <= most
    rows: list[Row] = []
    for metric in shown:
        name, groups = glossary.name(pack_id, metric), metrics[metric]
        direction = glossary.higher_is_better(pack_id, metric)
        share = min(most // (len(shown) * max(1, len(groups) - 1)), _CELLS)
        for keys, cells in groups.items():
            # One more cell takes no more room than the line that would stand for it.
            fits = in_full or not keys or len(cells) <= share + (share > 1)
            chosen, others = (cells, []) if fits else results.weakest(cells, share, direction)
            for cell in chosen:
                rows.append([Text(name), Text(_label(cell)), glossary.worded(cell)])
                name = ""
            if chosen and others:
                rows.append([Text(""), Text(f"... {_described(others, direction, len(chosen))}"), Text("")])
            left_out += len(others)
    notes = [f"{metric}: {words}" for metric in shown if (words := glossary.definition(pack_id, metric))]
    if left_out:
        more = f", and {count(len(metrics) - len(shown), 'more metric')}" if sizes[_METRICS:] else ""
        notes.append(f"Not shown: {count(left_out, 'figure')}{more}. {rest}.")
    return Table(_COLUMNS, rows, notes=notes)


def _described(others: list[Estimate], higher_is_better: bool | None, shown: int) -> str:
    if empty := sum(cell.point is None for cell in others):
        return f"{len(others):,} more, {empty:,} empty"
    where = "none worse" if higher_is_better is not None else "in between" if shown > 1 else "none lower"
    return f"{len(others):,} more, {where}"


def _label(cell: Estimate) -> str:
    label = cell_label(cell.stratum)
    half = _LABEL_WIDTH // 2
    return label if len(label) <= _LABEL_WIDTH else f"{label[:half]}...{label[-half:]}"
