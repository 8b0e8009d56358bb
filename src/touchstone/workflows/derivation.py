"""A run's results, worked out again from its rows by the code that wrote them.

This implements `verify.interface.Derivation`. Each part loads its libraries when it is first asked for.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from touchstone.caching import cached_property
from touchstone.contracts import names
from touchstone.contracts.comparison_kinds import AnyComparison
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.imported import ImportRecord
from touchstone.contracts.ledger import Account, LookTaken
from touchstone.contracts.prior import Prior
from touchstone.contracts.ranking import Ranking
from touchstone.contracts.scorecard import Scorecard
from touchstone.contracts.trend import Trend
from touchstone.errors import TouchstoneError
from touchstone.figures.editions import Edition, current, numbered
from touchstone.figures.spreadsheet import estimates_csv
from touchstone.files.reader import read_text
from touchstone.verify.contents import Contents
from touchstone.verify.integrity import Seal
from touchstone.verify.interface import Misreading

if TYPE_CHECKING:
    from touchstone.items.table import Items


class Recomputed(Contents):
    seal: Seal | None = None  # None for a directory that is not sealed

    _read_before: "Items | None" = None

    def take_rows(self, rows: "Items") -> None:
        """In place of reading items.jsonl, whose hash they must have. They were read with `keep_written`."""
        self.items = self._read_before = rows

    def unit_rows(self) -> tuple[Mapping[str, Sequence[Account]], str]:
        from touchstone.bundle.unit_rows import derive_rows

        accounts, sha256, items = derive_rows(self.record, self._read_before)
        if items is not None:
            self.items = items  # so that the figures need no second reading
        return accounts, sha256

    def settled_at(self, look: LookTaken) -> bool:
        from touchstone.grade.looks import settled_at

        return settled_at(self.record, self.items, look)

    @cached_property
    def imported(self) -> tuple[ImportRecord, Mapping[str, str]] | None:
        from touchstone.importers.derivation import derive_again

        return derive_again(self.record.imported, self.originals) if self.record.imported else None

    @cached_property
    def misreadings(self) -> list[Misreading]:
        if not (self.record.lock and any(pack.emits for pack in self.record.lock.packs)):
            return []
        from touchstone.workflows.emitted_logs import misreadings

        return list(misreadings(self.record))

    @cached_property
    def items(self) -> "Items":
        from touchstone.figures.run_files import rows_of

        return rows_of(self.record)

    @cached_property
    def estimates(self) -> Estimates | None:
        stored = self.stored_estimates
        return self._estimated(numbered(stored.edition) if stored else current())

    def estimates_under(self, edition: Edition) -> Estimates | None:
        stored = self.stored_estimates
        return self.estimates if stored and stored.edition == edition.number else self._estimated(edition)

    def _estimated(self, edition: Edition) -> Estimates | None:
        """From the rows, under the recorded settings or else the plan's. None for a comparison."""
        if self.kind == "comparison":
            return None
        from touchstone.figures.choices import settings_for
        from touchstone.figures.compute import compute_estimates
        from touchstone.figures.run_files import kept_gold

        stored, by = self.stored_estimates, self.estimates_head.grouped_by if self.estimates_head else None
        settings = stored.settings if stored else settings_for(self.record, by=by)
        return compute_estimates(self.items, self.record, settings, kept_gold(self.record), edition=edition)

    @cached_property
    def scorecard(self) -> Scorecard | None:
        """From the recomputed estimates. None unless Touchstone graded the run."""
        return self._graded(self.estimates, self.stored_prior) if self.stored_scorecard else None

    def _graded(self, estimates: Estimates | None, prior: Prior | None) -> Scorecard | None:
        from touchstone.grade.stored import recompute_scorecard

        stored = self.stored_scorecard
        return recompute_scorecard(self.record, estimates, stored, prior) if estimates and stored else None

    @cached_property
    def comparison(self) -> AnyComparison | None:
        return self._compared(numbered(self.edition)) if self.stored_comparison else None

    def _compared(self, edition: Edition) -> AnyComparison | None:
        """From its runs if all are among the inputs, and otherwise as stored."""
        stored, given = (
            self.stored_comparison,
            [each for source in self.sources if (each := self.input_for(source))],
        )
        if stored is None or len(given) < len(self.sources):
            return stored
        from touchstone.compare.compute import compute_comparison
        from touchstone.compare.ranking import compute_ranking
        from touchstone.compare.sides import ComparedRun
        from touchstone.compare.trend import compute_trend

        # An input that was sealed only afterwards is taken as it was then.
        runs = [
            ComparedRun(side.name, run.record, run.items, run.verification if side.bundle_sha256 else None)
            for (_, side), run in zip(stored.sides, given, strict=True)
        ]
        if isinstance(stored, Ranking):
            return compute_ranking(runs, stored.settings, edition=edition)
        if isinstance(stored, Trend):
            return compute_trend(runs, stored.settings, edition=edition)
        return compute_comparison(runs[0], runs[1], stored.settings, edition=edition)

    @cached_property
    def prior(self) -> Prior | None:
        return self._prior_to(self.estimates) if self.stored_prior else None

    def _prior_to(self, now: Estimates | None) -> Prior | None:
        """From the prior run if that is among the inputs, and otherwise as stored."""
        earlier = self.input_for(self.sources[0]) if self.stored_prior else None
        if not (earlier and now and (before := earlier.estimates_under(numbered(now.edition)))):
            return self.stored_prior
        from touchstone.cards.reader import read_card
        from touchstone.grade.priors import take_prior

        card = read_card(read_text(self.directory / names.SCORE_CARD), names.SCORE_CARD).value
        return take_prior(card, self.record, now, earlier.record, before, self.sources[0].bundle_sha256)

    def superseded(self) -> list[str]:
        if numbered(self.edition) is current():
            return []
        from touchstone.grade.stored import lost_grades

        gate = getattr(self.stored_comparison, "gate", None)
        try:
            if gate and gate.result == "met" and (now := getattr(self._compared(current()), "gate", None)):
                return [f"Today's rules would not meet the gate. {now.reason}"] * (now.result != "met")
            estimates = self.estimates_under(current()) if self.scorecard else None
            return lost_grades(self.scorecard, self._graded(estimates, self._prior_to(estimates)))
        except TouchstoneError as error:
            return [f"Today's rules would refuse to award this. {error.problems[0].message}"]

    def table(self, estimates: Estimates) -> bytes:
        return estimates_csv(estimates)
