"""A classifier's confusion matrix, its ROC curves and its calibration, overall and by group.

They are drawn from the rows, and show what was observed. The figures beside them allow for what was not.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from touchstone.bundle.record import RunRecord
from touchstone.contracts.estimates import Bin
from touchstone.estimators.auc import Ties
from touchstone.estimators.calibration import calibration
from touchstone.estimators.interface import ClassNames, Column, Unfit
from touchstone.estimators.intervals import Bools, Floats
from touchstone.figures.expectations import expectations
from touchstone.figures.measures import Columns
from touchstone.figures.pack_rows import PackRows
from touchstone.items.table import Items
from touchstone.present import model
from touchstone.present.model import Block, Diagram, Section, Table, Text
from touchstone.present.plots import CURVES, Curve, reliability_diagram, roc_curves
from touchstone.present.wording import SUPPRESSED, Glossary
from touchstone.text import cell_label, count, figure

_MOST_PACKS = 8
_MOST_GROUPS = 40
_WIDEST = 72  # characters of headings that fit across a page
_CONFUSIONS = 20
_POINTS = 120
_CORNERS = {
    "True positives": (1, 1),
    "False negatives": (1, 0),
    "False positives": (0, 1),
    "True negatives": (0, 0),
}


def classifier(glossary: Glossary, record: RunRecord, items: Items) -> Section:
    packs = [
        (name, each) for name, each in expectations(record).items() if each.classifier and name in items.packs
    ]
    blocks = [
        block
        for name, expected in packs[:_MOST_PACKS]
        for block in _Drawn(glossary, PackRows(name, items.of_pack(name), expected)).blocks()
    ]
    return Section("The classifier's answers", blocks)


class _Drawn:
    def __init__(self, glossary: Glossary, pack: PackRows) -> None:
        self._glossary, self._pack = glossary, pack
        self._keys = [key for key in glossary.estimates.grouped_by if key in pack.items.strata]
        self._overall = {
            e.metric: e for e in glossary.estimates.estimates if e.pack_id == pack.pack_id and not e.stratum
        }
        # A group's counts, or its curve, would give every one of its figures.
        self._small = {
            cell_label(e.stratum)
            for e in glossary.estimates.estimates
            if e.pack_id == pack.pack_id and SUPPRESSED in e.flags
        }

    def blocks(self) -> Iterator[Block]:
        truth, predicted, risk = map(self._column, ("truth", "predicted", "risk"))
        if isinstance(truth, ClassNames) and isinstance(predicted, ClassNames):
            classes = sorted({*truth.classes, *predicted.classes})
            yield self._matrix(truth.coded_as(classes), predicted.coded_as(classes), classes)
        elif truth and predicted:
            yield self._matrix(1 - truth.values, 1 - predicted.values, ["yes", "no"])
            yield from (self._by_group(truth.values, predicted.values, key) for key in self._keys)
        if truth and risk and "auc" in self._overall:
            for key in self._keys or [""]:
                yield from self._curves(truth.values, risk.values, key)
        if truth and risk and "calibration_error" in self._overall:
            yield from self._reliability(truth.values, risk.values)

    def _column(self, role: str) -> Column | None:
        with suppress(Unfit):
            return Columns(self._pack)(getattr(self._pack.expected.classifier, role) or "")
        return None

    def _title(self, text: str) -> str:
        return self._glossary.label(self._pack.pack_id, text)

    def _groups(self, key: str) -> Iterator[tuple[str | None, Bools]]:
        codes, values = self._pack.stratum(key)
        by_row = codes[self._pack.item]
        return ((values[code], by_row == code) for code in np.flatnonzero(np.bincount(codes)).tolist())

    def _matrix(self, truth: Floats, answer: Floats, classes: list[str]) -> Table:
        seen, size = ~np.isnan(truth + answer), len(classes)
        counts = np.bincount((truth * size + answer)[seen].astype(np.intp), minlength=size**2).reshape(
            size, size
        )
        lacking = int((~seen).sum())
        notes = [f"Leaves out {count(lacking, 'row')} with no truth or no prediction."] * bool(lacking)

        notes += ["These are counts of rows, without their weights."] * (self._pack.weight is not None)

        def cell(true: int, said: int) -> Text:
            share = figure(counts[true, said] / counts[true].sum(), rate=True)
            return Text(f"{counts[true, said]:,}", share)

        if sum(max(len(each), 6) for each in classes) > _WIDEST:
            wrong = np.argwhere(counts * ~np.eye(size, dtype=np.bool_)).tolist()
            wrong.sort(key=lambda pair: -counts[pair[0], pair[1]])
            columns = [
                model.TableColumn("Truth"),
                model.TableColumn("Predicted"),
                model.TableColumn("Rows", "number"),
            ]
            rows = [
                [Text(classes[true]), Text(classes[said]), cell(true, said)]
                for true, said in wrong[:_CONFUSIONS]
            ]
            title = f"Confusion matrix: the commonest {len(rows)} of {count(len(wrong), 'kind')} of mistake"
        else:
            heads = [f"Predicted {each}" if size == 2 else each for each in classes]
            columns = [model.TableColumn("Truth"), *(model.TableColumn(each, "number") for each in heads)]
            present = np.flatnonzero(counts.sum(axis=1)).tolist()
            rows = [[Text(classes[true]), *(cell(true, said) for said in range(size))] for true in present]
            title = "Confusion matrix" + ", with a column for each prediction" * (size > 2)
        return Table(
            columns, rows, self._title(title), ["Each share is of the rows with that truth.", *notes]
        )

    def _by_group(self, truth: Floats, answer: Floats, key: str) -> Table:
        corners = [(truth == true) & (answer == said) for true, said in _CORNERS.values()]
        groups = list(islice(self._groups(key), _MOST_GROUPS + 1))
        rows = []
        for value, own in groups[:_MOST_GROUPS]:
            label = cell_label({key: value})
            counts = (
                SUPPRESSED if label in self._small else f"{np.count_nonzero(each & own):,}"
                for each in corners
            )
            rows.append(list(map(Text, (label, *counts))))
        columns = [model.TableColumn("Cell"), *(model.TableColumn(title, "number") for title in _CORNERS)]
        notes = [f"Only the first {_MOST_GROUPS} groups are shown."] * (len(groups) > _MOST_GROUPS)
        return Table(columns, rows, self._title(f"Confusion matrix by {key}"), notes)

    def _curves(self, truth: Floats, risk: Floats, key: str) -> Iterator[Block]:
        estimates, seen = self._glossary.estimates.estimates, ~np.isnan(truth + risk)
        own = (each for each in estimates if (each.pack_id, each.metric) == (self._pack.pack_id, "auc"))
        keyed = [each for each in own if list(each.stratum) == ([key] if key else [])]
        small = sum(cell_label(each.stratum) in self._small for each in keyed)
        cells = [e for e in keyed if e.point is not None and cell_label(e.stratum) not in self._small]
        drawn, curves, rows = sorted(cells, key=lambda each: each.point or 0)[:CURVES], [], list[model.Row]()
        for each in drawn:
            chosen = seen
            if key:
                codes, values = self._pack.stratum(key)
                chosen = seen & (codes[self._pack.item] == values.index(each.stratum[key]))
            name = (each.stratum[key] or "(unset)") if key else "All rows"
            curves.append(Curve(name, count(each.items, "item"), self._points(truth, risk, chosen)))
            rows.append([Text(name), self._glossary.worded(each), Text(figure(2 * (each.point or 0) - 1))])
        if curves:
            which = f" (the {len(drawn)} weakest of {len(cells):,})" * (len(drawn) < len(cells))
            title = self._title(f"ROC curves by {key}{which}" if key else "ROC curve")
            columns = [
                model.TableColumn("Curve"),
                model.TableColumn("AUC", "figure"),
                model.TableColumn("Gini", "number"),
            ]
            yield Table(columns, rows, title, [f"Suppressed: {count(small, 'group')}."] * bool(small))
            caption = f"{title}. Each point is a threshold on the risk, and the dashed diagonal is chance."
            yield Diagram(roc_curves(curves), caption)

    def _points(self, truth: Floats, risk: Floats, chosen: Bools) -> list[tuple[float, float]]:
        """Evenly spaced along the curve. Rows weigh as they do in the AUC."""
        rows = np.flatnonzero(chosen)[np.argsort(-risk[chosen])]
        item, weights = self._pack.item[rows], self._pack.weight
        weight = (1 if weights is None else weights[item]) / self._pack.count(chosen)[item]
        passed = np.cumsum(
            Ties(risk[rows], truth[rows], np.zeros(len(rows), np.intp), 1, weight).counts, axis=1
        )
        shares = np.hstack([np.zeros((2, 1)), passed / passed[:, -1:]])
        step = np.floor(shares.sum(axis=0) * _POINTS / 2)
        kept = (np.diff(step, prepend=-1) > 0) | (np.diff(step, append=np.inf) > 1)
        return [(x, y) for x, y in shares.T[kept].tolist()]

    def _reliability(self, truth: Floats, risk: Floats) -> Iterator[Diagram]:
        found = calibration(truth, risk, item=self._pack.item, by_rank=True)
        bins = [
            Bin(
                low=0,
                high=1,
                n=int(found.rows[at]),
                mean_confidence=found.confidence[at],
                accuracy=found.accuracy[at],
            )
            for at in np.flatnonzero(found.rows).tolist()
        ]
        if bins:
            caption = (
                f"{self._title('Calibration')}: a dot for each tenth of the rows, from the lowest risk to the highest. "
                "Above the dashed line, it happened more often than predicted."
            )
            yield Diagram(
                reliability_diagram(bins, ("Predicted risk", "Share that happened"), zoom=True), caption
            )
