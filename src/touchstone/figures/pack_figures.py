"""Any figure of one pack, from its definition to its cells and extremes."""

from collections.abc import Mapping
from dataclasses import replace

from touchstone.contracts.definitions import Definition
from touchstone.contracts.estimates import Assumption, Estimate, Extreme, Settings
from touchstone.estimators.interface import Labels
from touchstone.estimators.intervals import TAIL
from touchstone.figures.assumptions import Checks
from touchstone.figures.cell_figures import Reading, cell_estimates
from touchstone.figures.cells import Grouping
from touchstone.figures.editions import Edition
from touchstone.figures.extremes import extremes
from touchstone.figures.label_sample import check_sample
from touchstone.figures.measures import Columns, Measure
from touchstone.figures.pack_rows import PackRows
from touchstone.figures.sample import Sample


class PackFigures:
    def __init__(
        self,
        pack: PackRows,
        groupings: list[Grouping],
        settings: Settings,
        labels: Mapping[str, Labels],
        edition: Edition,
        tail: float = TAIL,
    ) -> None:
        """`groupings` starts with the whole pack."""
        self.pack, self.groupings, self.edition, self.checks = pack, groupings, edition, Checks(pack)
        self._columns, self._settings, self._tail = Columns(pack, settings.optional, labels), settings, tail
        self.label_checks: dict[str, Assumption] = {}
        for name, each in labels.items():
            rate = self.measure(Definition(name, "rate", (f"outcome.{name}",)))
            self.label_checks[name] = check_sample(pack, rate, each)

    def measure(
        self, definition: Definition, *, defined: bool = False, like: Measure | None = None
    ) -> Measure:
        """`like` is a figure of the same columns, whose work on them is used again."""
        found = Measure.of(definition, self._columns, self.edition, defined=defined, like=like)
        checks = (
            self.label_checks[each.name] for each in found.estimator.columns if found.estimator.reads_labels
        )
        if any(check.result == "violated" for check in checks):
            return replace(found, flags=(*found.flags, "random_gold_sample_violated"))
        return found

    def whole(self, measure: Measure) -> tuple[Estimate, Reading]:
        reading = self._read(measure, self.groupings[0])
        return cell_estimates(measure, reading)[0], reading

    def cells(self, measure: Measure, grouping: Grouping) -> tuple[list[Estimate], list[Extreme]]:
        reading = self._read(measure, grouping)
        estimates = cell_estimates(measure, reading)
        return estimates, extremes(reading, estimates)

    def _read(self, measure: Measure, grouping: Grouping) -> Reading:
        sample = Sample(
            pack=self.pack,
            tally=measure.tally,
            grouping=grouping,
            cluster=self.pack.cluster,
            tail=self._tail,
            seed=self._settings.seed,
            resamples=self._settings.resamples,
        )
        return Reading(measure.estimator, sample)
