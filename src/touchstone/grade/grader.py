"""Grading a card's indicators one by one, and gathering what the run shows to be wrong with the card."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from touchstone.cards import references
from touchstone.cards.bars import bar_mistakes, misfits
from touchstone.cards.ceilings import tier_ceiling
from touchstone.cards.references import CardMistake, Parts, Use
from touchstone.contracts import limits
from touchstone.contracts.card import Audit, Indicator
from touchstone.contracts.prior import Prior
from touchstone.contracts.scorecard import UngradedCause, Verdict
from touchstone.grade import disparities, reasons, sources
from touchstone.grade.evidence import Evidence
from touchstone.grade.figure_index import FigureIndex
from touchstone.grade.formulas import combine, possible_results
from touchstone.grade.linear_forms import Independent
from touchstone.grade.pack_pairs import PackPairs
from touchstone.grade.strata import CellEvidence
from touchstone.grade.verdicts import Scale, ungraded

_SOURCES: dict[str, Callable[[Use, FigureIndex], Evidence]] = {
    "estimate": sources.estimate,
    "calibration": sources.calibration,
    "replicate_variance": sources.replicate_variance,
    "pass_at_k": sources.tries,
    "pass_all_k": sources.tries,
    "judge_corrected": sources.judge_corrected,
    "cost": sources.cost,
    "impact_ratio": disparities.evidence,
    "equalised_odds": disparities.evidence,
}


class Grader:
    def __init__(
        self, scale: Scale, figures: FigureIndex, audit: Audit | None, prior: Prior | None, pairs: PackPairs
    ) -> None:
        self.mistakes: dict[Parts, None] = {}  # each once, in order
        self._scale, self._pairs = scale, pairs
        self._responses = audit.responses if audit else {}
        self._movements = sources.keyed(prior.movements if prior else ())
        self._runs = {"this": figures}
        if prior:
            self._runs["prior"] = FigureIndex(prior.estimates, prior_to=figures)
        self._strata = {name: CellEvidence(each) for name, each in self._runs.items()}

    def verdicts(self) -> list[Verdict]:
        """Complete only if `mistakes` is empty afterwards."""
        found = []
        for position, indicator in enumerate(self._scale.card.indicators):
            try:
                packs = self._runs["this"].packs
                found += [self._verdict(each, position) for each in references.for_packs(indicator, packs)]
            except CardMistake as mistake:
                self.mistakes[mistake.parts] = None
                # No more would be shown, and a suggestion for each is slow.
                if len(self.mistakes) > limits.YAML_ERRORS:
                    break
        return found

    def _verdict(self, indicator: Indicator, position: int) -> Verdict:
        scale = self._scale
        ceiling = tier_ceiling(scale.card, position, scale.tier)
        if ceiling and ceiling.level is None:
            reason = f"The card does not assess this under {reasons.tier_phrase(scale.tier)}."
            return ungraded(indicator, "access_tier", reason)
        if indicator.metric.source == "audit":
            if indicator.id in self._responses:
                return scale.audited(indicator, self._responses[indicator.id], ceiling)
            return ungraded(
                indicator, "unanswered", "No assessor has answered this; give answers with --audit."
            )
        uses = references.uses_of(indicator, position)
        if "prior" not in self._runs and any(use.ref.needs_prior for use in uses):
            return ungraded(indicator, "no_prior", "This needs an earlier run; give one with --prior.")
        if flaw := next((flaw for use in uses for flaw in self._flaws(use)), None):
            return ungraded(indicator, *flaw)
        notes = dict.fromkeys(
            each.sentence for use in uses for each in self._runs[use.ref.bundle].qualifications(use)
        )
        verdict = scale.computed(indicator, self._evidence(indicator, uses), ceiling)
        return replace(verdict, reason=" ".join([verdict.reason, *notes]))

    def _flaws(self, use: Use) -> Iterator[tuple[UngradedCause, str]]:
        since_prior = use.ref.source == "paired_difference" and use.ref.needs_prior
        for run in map(self._runs.__getitem__, ("this", "prior") if since_prior else (use.ref.bundle,)):
            for side in use.sides:
                yield from (flaw for name in use.names for flaw in run.flaws(run.pack(side), name))
        if awaited := self._runs[use.ref.bundle].labels_awaited(use):
            yield "no_labels", awaited

    def _evidence(self, indicator: Indicator, uses: list[Use]) -> Evidence:
        parts = {}
        mistakes: list[CardMistake] = []
        for use in uses:
            try:
                parts[use.variable or ""] = self._read(use)
                index = self._runs[use.ref.bundle]
                mistakes += bar_mistakes(use, index.metric_range(use), index.is_share(use))
            except CardMistake as mistake:
                mistakes.append(mistake)
        if indicator.metric.expression is not None and not mistakes:
            mistakes += self._expression_misfits(indicator.metric.expression, uses)
        if mistakes:
            self.mistakes |= dict.fromkeys(each.parts for each in mistakes)
            raise mistakes[-1]
        if indicator.metric.expression is None:
            return parts[""]
        try:
            return combine(indicator.metric.expression, parts, self._independent(uses))
        except ZeroDivisionError:
            raise CardMistake(
                (*uses[0].at[:3], "expression"),
                "score_card_error",
                "With the figures of this run, the expression divides by zero.",
                "Say what it is then, as in `a / b if b > 0 else 0`.",
            ) from None

    def _expression_misfits(self, expression: str, uses: list[Use]) -> Iterator[CardMistake]:
        """A percentage suits an expression of shares, and a ratio of anything."""
        runs = [(use, self._runs[use.ref.bundle]) for use in uses]
        ranges = {
            use.variable or "": references.range_of(use.ref, run.metric_range(use)) for use, run in runs
        }
        shares = all(run.is_share(use) for use, run in runs)
        return misfits(uses[0], possible_results(expression, ranges), shares or "/" in expression)

    def _independent(self, uses: list[Use]) -> Independent:
        """Two runs may well share their items, so only cells of this one can be independent."""
        index = self._runs["this"]
        cells = {
            u.variable: index.cell(u) for u in uses if (u.ref.source, u.ref.bundle) == ("estimate", "this")
        }
        return lambda a, b: a in cells and b in cells and index.estimates.independent(cells[a], cells[b])

    def _read(self, use: Use) -> Evidence:
        if use.ref.reads_cells and use.ref.source not in _SOURCES:
            return self._strata[use.ref.bundle].evidence(use)
        if use.ref.base_pack_id is not None:
            return self._pairs.evidence(use)
        if use.ref.source == "paired_difference":
            return sources.movement(use, self._runs["this"], self._runs["prior"], self._movements)
        return _SOURCES[use.ref.source](use, self._runs[use.ref.bundle])
