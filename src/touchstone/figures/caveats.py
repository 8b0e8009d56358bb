"""The caveats that only the rows can show."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.base import Cell
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.estimates import Assumption, Estimate
from touchstone.contracts.ledger import RunFinished
from touchstone.estimators.clusters import to_clusters
from touchstone.estimators.interface import Labels
from touchstone.figures.findings import CATALOGUE
from touchstone.figures.pack_rows import PackRows
from touchstone.files.digest import sha256_bytes
from touchstone.files.json_documents import canonical_json
from touchstone.items.table import Items
from touchstone.text import cell_label, count, listing

_FEW_CLUSTERS = 30
# That cells differ is a result, not a weakness of the figures.
_NOT_CAVEATS = ("unidimensional",)


def source_caveats(items: Items, record: RunRecord) -> Iterator[Caveat]:
    closings = [event.items_sha256 for event in record.ledger if isinstance(event, RunFinished)]
    recorded = record.imported.items_sha256 if record.imported else closings[-1] if closings else None
    if recorded and items.sha256 and recorded != items.sha256:
        yield Caveat("rows_altered", f"{names.ITEMS} has been changed since the run or import wrote it.")
    for run_id, summary in record.summaries.items():
        harvest = record.finished[run_id].harvest if run_id in record.finished else None
        if harvest and harvest.observations_sha256 not in (None, sha256_bytes(canonical_json(summary))):
            yield Caveat("rows_altered", f"The summary of {run_id} has been changed since the run wrote it.")
    for run_id in map(names.listing_id, record.listed if record.directory else ()):
        if (
            record.withheld.attempt_sha256(Path(record.directory or "", names.unit_directory(run_id)))
            != record.ends[run_id][-1].output_sha256
        ):
            yield Caveat("rows_altered", f"{run_id} has been changed since the run wrote it.")
    for problem in items.warnings:
        if problem.code == "case_variants":
            yield Caveat(problem.code, problem.message)


def pack_caveats(
    pack: PackRows, cells: Sequence[Estimate], labels: Mapping[str, Labels], checks: Sequence[Assumption]
) -> Iterator[Caveat]:
    where = "" if pack.pack_id is None else f"In pack {pack.pack_id}, "

    def caveat(code: str, text: str) -> Caveat:
        return Caveat(code, where + text if where else text[0].upper() + text[1:], pack.pack_id)

    if lacking := [cell for cell in cells if not cell.stratum and cell.missing]:
        yield caveat("values_missing", _missing(pack, lacking))
    if empty := [
        cell for cell in cells if cell.n == 0 and cell.stratum and None not in cell.stratum.values()
    ]:
        places = list(dict.fromkeys(cell_label(cell.stratum) for cell in empty))
        yield caveat("cells_empty", f"some metric was never observed in {listing(places, 3)}.")
    if unstated := [cell.stratum for cell in cells if cell.items and None in cell.stratum.values()]:
        yield caveat("stratum_unstated", unstated_strata(unstated))
    if not pack.size_is_stated and pack.expected.emits_items:
        finding, stated = CATALOGUE["items_unstated"], pack.expected.items
        exceeded = "" if stated is None else f"there are more than the {count(stated, 'item')} stated. So "
        yield caveat("items_unstated", f"{exceeded}{finding.message}. {finding.remedy}")
    yield from (caveat(*each) for each in about_clusters(pack))
    if (weight := pack.weight) is not None:
        worth = np.nansum(weight) ** 2 / np.nansum(weight**2)
        text = f"the rows have weights, so {len(weight):,} items count as about {worth:,.0f} of equal weight."
        yield caveat("weighted", text)
        if pack.shortfall.unplaced or np.isnan(weight).any():
            text = "some missing items have no known weight, so they could carry any share of a figure."
            yield caveat("weights_unknown", f"{text} {CATALOGUE['weights_unknown'].remedy}")
    yield from (caveat(*each) for each in _about_labels(labels))
    failed: dict[str, list[Assumption]] = {}
    for check in checks:
        if check.result == "violated" and check.name not in _NOT_CAVEATS:
            failed.setdefault(check.name, []).append(check)
    for name, each in sorted(failed.items()):
        metrics = listing((str(check.metric) for check in each), 3)
        yield caveat(f"{name}_violated", f"the {name} check fails for {metrics}. {each[0].finding}")


def about_clusters(pack: PackRows) -> Iterator[tuple[str, str]]:
    if pack.copies is not None:
        copied = pack.copies[pack.copies >= 0]
        yield (
            "items_copied",
            (
                f"{count(len(copied), 'item')} are copies of {len(set(copied.tolist())):,}: "
                "they ask the same thing, or their ids differ only in spelling. Each set counts as one cluster. "
                + CATALOGUE["items_copied"].remedy
            ),
        )
    if pack.declared_cluster is not None:
        found = to_clusters(pack.rows, cluster=pack.cluster)
        if (worth := found.independent[0]) < min(found.count[0] / 2, _FEW_CLUSTERS):
            yield (
                "clusters_uneven",
                (
                    f"{count(int(found.count[0]), 'cluster')} are worth about {worth:.0f}, since a few hold most "
                    "of the items, so the intervals are wide. For a result about these clusters alone, and not "
                    "about others like them, use `--stratum` in place of `--cluster`."
                ),
            )


def _about_labels(labels: Mapping[str, Labels]) -> Iterator[tuple[str, str]]:
    if left_out := max((each.left_out for each in labels.values()), default=0):
        items = count(left_out, "item")
        yield "labels_left_out", f"the labels leave out {items} of the drawn sample, which count as missing."
    if not all(each.drawn for each in labels.values()):
        text = "the corrected figures hold only if the labelled items were drawn at random."
        yield (
            "gold_assumed_random",
            f"{text} `touchstone label` draws a sample that can be shown to be random.",
        )


def unchecked_judge(record: RunRecord, pack: PackRows, labels: Mapping[str, Labels]) -> Iterator[Caveat]:
    planned = record.lock and record.lock.pack(pack.pack_id)
    marked = {name for each in planned.judges.values() for name in each} if planned else set()
    if unchecked := sorted(marked.intersection((*pack.items.outcomes, *pack.items.scores)) - labels.keys()):
        text = f"In pack {pack.pack_id}, a judge marked {listing(unchecked)}, and no trusted labels check it."
        yield Caveat("judge_unchecked", text, pack.pack_id)


def unstated_strata(cells: Sequence[Cell]) -> str:
    keys = dict.fromkeys(key for cell in cells for key in cell if cell[key] is None)
    return (
        f"items that state no {listing(keys, 3)} count as missing in every cell that they may belong to. "
        "Give them a value, such as 'none'."
    )


def _missing(pack: PackRows, lacking: list[Estimate]) -> str:
    shortfall = pack.shortfall
    absent = shortfall.unplaced + (0 if shortfall.by_item is None else int(shortfall.by_item.sum()))
    errors, absent = int(pack.error.sum()) - pack.unanswered, absent + pack.unanswered
    causes = [
        count(number, noun) for number, noun in ((errors, "error row"), (absent, "absent row")) if number
    ]
    most = max(cell.missing for cell in lacking)
    amount = "an unknown number" if shortfall.open_ended else f"{'up to ' * (len(lacking) > 1)}{most:,}"
    because = f" ({', '.join(causes)})" if causes and not shortfall.open_ended else ""
    blanks = most > absent + errors and not shortfall.open_ended
    advice = " If a metric, or confidence, applies to only some items, mark it optional." * bool(blanks)
    if absent and not pack.may_sample:
        advice += " If each replicate draws its own items, state how many with `items`."
    return (
        f"values of {listing((cell.metric for cell in lacking), 3)} are missing: {amount}{because}. "
        f"Estimates use only the observed values; grades allow for the missing ones.{advice}"
    )
