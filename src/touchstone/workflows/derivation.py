"""A run's results, worked out again from its rows by the code that wrote them.

This implements `verify.interface.Derivation`. Each part loads its libraries when it is first asked for.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from touchstone.contracts import names
from touchstone.contracts.comparison import Comparison
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.ledger import Harvest
from touchstone.contracts.prior import Prior
from touchstone.contracts.scorecard import Scorecard
from touchstone.figures.spreadsheet import estimates_csv
from touchstone.files.reader import read_text
from touchstone.verify.contents import Contents

if TYPE_CHECKING:
    from touchstone.items.table import Items


class Recomputed(Contents):
    def unit_rows(self) -> tuple[Mapping[str, Harvest], str]:
        from touchstone.bundle.unit_rows import derive_rows

        harvests, sha256, items = derive_rows(self.record)
        if items is not None:
            self.items = items  # so that the figures need no second reading
        return harvests, sha256

    @cached_property
    def items(self) -> "Items":
        from touchstone.figures.run_files import rows_of

        return rows_of(self.record)

    @cached_property
    def estimates(self) -> Estimates | None:
        """From the rows, under the recorded settings or else the plan's. None for a comparison."""
        if self.kind == "comparison":
            return None
        from touchstone.figures.choices import settings_for
        from touchstone.figures.compute import compute_estimates
        from touchstone.figures.run_files import kept_gold

        stored, by = self.stored_estimates, self.estimates_head.grouped_by if self.estimates_head else None
        settings = stored.settings if stored else settings_for(self.record, by=by)
        return compute_estimates(self.items, self.record, settings, kept_gold(self.record))

    @cached_property
    def scorecard(self) -> Scorecard | None:
        """From the recomputed estimates. None unless Touchstone graded the run."""
        if self.stored_scorecard is None or self.estimates is None:
            return None
        from touchstone.grade.stored import recompute_scorecard

        return recompute_scorecard(self.record, self.estimates, self.stored_scorecard)

    @cached_property
    def comparison(self) -> Comparison | None:
        """From its two runs if both are among the inputs, and otherwise as stored."""
        given = [each for source in self.sources if (each := self.input_for(source))]
        if self.stored_comparison is None or len(given) < len(self.sources):
            return self.stored_comparison
        from touchstone.compare.compute import compute_comparison
        from touchstone.compare.sides import Input

        stored = self.stored_comparison
        # An input that was sealed only afterwards is taken as it was then.
        base, candidate = (
            Input(side.name, run.record, run.items, run.verification if side.bundle_sha256 else None)
            for side, run in zip((stored.base, stored.candidate), given, strict=True)
        )
        return compute_comparison(base, candidate, stored.settings)

    @cached_property
    def prior(self) -> Prior | None:
        """From the prior run if that is among the inputs, and otherwise as stored."""
        earlier = self.input_for(self.sources[0]) if self.stored_prior else None
        if earlier is None or earlier.estimates is None or self.estimates is None:
            return self.stored_prior
        from touchstone.cards.reader import read_card
        from touchstone.grade.priors import take_prior

        card = read_card(read_text(self.directory / names.SCORE_CARD), names.SCORE_CARD).value
        sealed_as = self.sources[0].bundle_sha256
        return take_prior(card, self.record, self.estimates, earlier.record, earlier.estimates, sealed_as)

    def table(self, estimates: Estimates) -> bytes:
        return estimates_csv(estimates)
