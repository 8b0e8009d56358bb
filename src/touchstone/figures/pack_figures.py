"""Any figure of one pack, from its definition to its cells and extremes.

What is printed describes what was observed. What decides also allows for every finding that widens it,
and all of those are applied here.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from touchstone.contracts.definitions import Definition
from touchstone.contracts.estimates import Assumption, Estimate, Extreme, Settings
from touchstone.estimators.clusters import joined
from touchstone.estimators.interface import Estimator, Labels
from touchstone.figures.assumptions import Checks
from touchstone.figures.cell_figures import cell_estimates
from touchstone.figures.cells import Grouping
from touchstone.figures.copies import without_extras
from touchstone.figures.editions import Edition
from touchstone.figures.extremes import extremes
from touchstone.figures.label_sample import check_sample
from touchstone.figures.measures import Columns, Measure, build
from touchstone.figures.pack_rows import PackRows, Tally
from touchstone.figures.readings import Fit, Fits
from touchstone.figures.sample import Sample


class PackFigures:
    def __init__(
        self,
        pack: PackRows,
        groupings: list[Grouping],
        settings: Settings,
        labels: Mapping[str, Labels],
        edition: Edition,
    ) -> None:
        """`groupings` starts with the whole pack."""
        self.pack, self.groupings, self.edition, self.checks = pack, groupings, edition, Checks(pack)
        self._columns, self.settings = Columns(pack, settings.optional, labels), settings
        self.label_checks: dict[str, Assumption] = {}
        self._refuted: set[str] = set()  # the metrics whose judge the labels show to be biased
        for name, each in labels.items():
            judged = Measure.of(self._correction(name), self._columns, edition)
            self.label_checks[name] = check_sample(pack, judged, each)
            found = judged.estimator.estimate(self._sample(judged.tally, groupings[0]))
            if not found.low[0] <= np.nanmean(judged.tally.mean) <= found.high[0]:
                self._refuted.add(name)

    def corrected(self, name: str) -> Measure:
        """An outcome or a score, corrected with its trusted labels."""
        return self.measure(self._correction(name))

    def _correction(self, name: str) -> Definition:
        if name in self.pack.items.outcomes:
            return Definition(name, "judge_corrected", (f"outcome.{name}",))
        return Definition(name, "judge_corrected_mean", (f"score.{name}",))

    def measure(
        self, definition: Definition, *, defined: bool = False, like: Measure | None = None
    ) -> Measure:
        """`like` is a figure of the same columns, whose work on them is used again."""
        found = Measure.of(definition, self._columns, self.edition, defined=defined, like=like)
        estimator, tally, widens = found.estimator, found.tally, self.edition.widens
        alike = like.alike if like else self.checks.neighbours_alike(tally.mean)
        odd = like.odd_replicates if like else self.checks.odd_replicates(estimator.values, tally)
        found = replace(found, alike=alike, odd_replicates=odd)
        if alike and widens("independent_items_violated"):
            found = replace(found, blocks=joined(self.pack.cluster, self.checks.blocks(tally.mean)))
        if widens("blanks_excused") and isinstance(tally.due, np.ndarray) and not tally.due.all():
            found = replace(found, blanks=self.pack.tally(estimator.values))
        labelled = any(column.labels for column in estimator.columns)
        if labelled and estimator.correction and widens("labels_decide"):
            corrected = definition._replace(function=estimator.correction)
            found = replace(found, corrected=build(corrected, self._columns, self.edition))
        flags = {
            "independent_items_violated": found.blocks is not None,
            "steady_replicates_violated": bool(odd) and widens("steady_replicates_violated"),
            "extra_copies": bool(without_extras(self.pack, tally, tally.mean, self.groupings[0])),
            "labels_decide": found.corrected is not None,
            **self.label_findings(found.corrected or estimator),
        }
        raised = (code for code, holds in flags.items() if holds and self.edition.effect(code))
        return replace(found, flags=(*found.flags, *raised))

    def label_findings(self, deciding: Estimator) -> dict[str, bool]:
        """By code, whether the trusted labels keep the figure that this estimator gives from being awarded."""
        names = {name for column in deciding.columns for name in (column.name, *column.parts)}
        if not deciding.reads_labels:
            return {"judge_refuted": not names.isdisjoint(self._refuted)}
        checks = (self.label_checks[name] for name in names & self.label_checks.keys())
        return {"random_gold_sample_violated": any(check.result == "violated" for check in checks)}

    def whole(self, measure: Measure) -> tuple[Estimate, Fit]:
        fits = self._fits(measure, self.groupings[0])
        return cell_estimates(measure, fits)[0], fits.printed

    def cells(self, measure: Measure, grouping: Grouping) -> tuple[list[Estimate], list[Extreme]]:
        fits = self._fits(measure, grouping)
        estimates = cell_estimates(measure, fits)
        return estimates, extremes(fits, estimates)

    def _fits(self, measure: Measure, grouping: Grouping) -> Fits:
        printed = Fit(measure.estimator, self._sample(measure.tally, grouping))
        excusing = self._deciding(measure, printed)
        if measure.blanks is None:
            return Fits(printed, excusing)
        counting = Fit(measure.estimator, self._sample(measure.blanks, grouping))
        return Fits(printed, self._deciding(measure, counting), if_optional=excusing)

    def _deciding(self, measure: Measure, fit: Fit) -> Fit:
        sample, estimator = fit.sample, measure.corrected or measure.estimator
        others = [] if measure.blocks is None else [replace(sample, cluster=measure.blocks)]
        if "steady_replicates_violated" in measure.flags and not estimator.reads_labels:
            # The system may be as it was in any one replicate.
            for each in measure.odd_replicates or ():
                alone = self.pack.replicate_alone(each, estimator.values, sample.tally)
                others.append(replace(sample, tally=alone))
        ways = without_extras(self.pack, sample.tally, sample.tally.mean, sample.grouping)
        even = [replace(sample, tally=sample.tally.only(kept, self.pack.item)) for kept in ways]
        fit = Fit(estimator, sample) if measure.corrected else fit
        fit = fit.widened([Fit(estimator, each).bracket for each in others])
        return fit.widened([Fit(estimator, each).bracket for each in even], points=True)

    def _sample(self, tally: Tally, grouping: Grouping) -> Sample:
        return Sample(
            pack=self.pack,
            tally=tally,
            grouping=grouping,
            cluster=self.pack.cluster,
            tail=self.pack.expected.tail,
            seed=self.settings.seed,
            resamples=self.settings.resamples,
        )
