"""From evidence, or an assessor's answer, to one indicator's verdict."""

from dataclasses import dataclass
from functools import cached_property

from msgspec import structs

from touchstone.cards.ceilings import Ceiling, binding_ceiling
from touchstone.contracts.card import Indicator, Response, Rule, ScoreCard
from touchstone.contracts.scorecard import UngradedCause, Verdict
from touchstone.figures.decision import Decision
from touchstone.grade import reasons
from touchstone.grade.evidence import Evidence
from touchstone.grade.items_needed import outlook


def ungraded(indicator: Indicator, cause: UngradedCause, reason: str) -> Verdict:
    return Verdict(
        id=indicator.id,
        name=indicator.name,
        clause=indicator.clause,
        verdict="ungraded",
        ungraded_cause=cause,
        reason=reason,
        rules=indicator.assessment,
        otherwise=indicator.otherwise,
        expression=indicator.metric.expression,
    )


@dataclass(frozen=True)
class Scale:
    """A card's levels, as they apply to one run."""

    card: ScoreCard
    tier: str | None

    @cached_property
    def ranks(self) -> dict[str, int]:
        return {level: rank for rank, level in enumerate(self.card.levels)}

    def audited(self, indicator: Indicator, response: Response, ceiling: Ceiling | None) -> Verdict:
        found = structs.replace(ungraded(indicator, "unanswered", ""), audit=response)
        clause = f"the assessor gave {response.level}, which no data in the run confirms"
        return self._concluded(found, [response.level], ceiling, [clause], certain=True)

    def computed(self, indicator: Indicator, evidence: Evidence, by_tier: Ceiling | None) -> Verdict:
        ceiling = binding_ceiling(self.card, by_tier, summary_only=evidence.summary_only)
        failed, unsettled, held = _scan(indicator.assessment, evidence)
        if held is None and indicator.otherwise:
            rest = reasons.catch_all(indicator.otherwise)
            # A finding that keeps every rule from being awarded leaves only the worst level.
            if evidence.blockers and rest.level != self.card.levels[-1]:
                unsettled.append(rest)
            else:
                held = rest
        floor = self._capped(held.level, ceiling) if held else None
        # An open rule matters only if it could lift the grade, and of those that give the same, the easiest.
        lifting = [rule for rule in unsettled if self._capped(rule.level, ceiling) != floor]
        best = self._capped(lifting[0].level, ceiling) if lifting else None
        open_rule = next((r for r in reversed(lifting) if self._capped(r.level, ceiling) == best), None)
        low, high = (evidence.shown or evidence.interval).ends
        prospect = outlook(open_rule, evidence) if open_rule else None
        deciding = lifting[0] if lifting else held
        found = structs.replace(
            ungraded(indicator, "no_rule_holds", ""),
            rule=deciding if deciding in indicator.assessment else None,
            value=evidence.value,
            low=low,
            high=high,
            is_rate=evidence.is_rate,
            measured=evidence.measured,
            more_items=prospect.more_items if prospect else None,
        )
        clauses = reasons.explain(
            evidence,
            failed=None if unsettled else failed,
            open_rule=open_rule,
            held=held,
            worst=self.card.levels[-1],
        )
        clauses += [prospect.clause] if prospect else []
        levels = [rule.level for rule in (*unsettled[:1], held) if rule]
        found = self._concluded(found, levels, ceiling, clauses, certain=not lifting)
        return (
            structs.replace(found, reason=f"{found.reason} {evidence.way_out}")
            if lifting and evidence.way_out
            else found
        )

    def _concluded(
        self, found: Verdict, levels: list[str], ceiling: Ceiling | None, clauses: list[str], *, certain: bool
    ) -> Verdict:
        """`levels` runs from the best that is still open to the one that holds, before any ceiling."""
        capped = [self._capped(level, ceiling) for level in levels]
        if ceiling and capped != levels:
            clauses = [*clauses, reasons.capping(ceiling, self.tier)]
            found = structs.replace(found, ceiling=ceiling.level, ceiling_reason=ceiling.reason)
        if certain and len(set(levels)) == 1:
            found = structs.replace(found, uncapped_level=levels[0])
        found = structs.replace(found, reason=reasons.sentences(clauses))
        if not levels:
            return found
        if certain:
            return structs.replace(found, verdict="graded", level=capped[-1], ungraded_cause=None)
        return structs.replace(found, verdict="indeterminate", between=tuple(capped), ungraded_cause=None)

    def _capped(self, level: str, ceiling: Ceiling | None) -> str:
        return max(level, ceiling.level, key=self.ranks.__getitem__) if ceiling and ceiling.level else level


def _scan(rules: tuple[Rule, ...], evidence: Evidence) -> tuple[Rule | None, list[Rule], Rule | None]:
    """The last rule that failed, those left open, and the first that holds, where the scan stops."""
    failed = None
    unsettled: list[Rule] = []
    for rule in rules:
        decision = evidence.decide(rule)
        if decision is Decision.MET:
            return failed, unsettled, rule
        if decision is Decision.OPEN:
            unsettled.append(rule)
        else:
            failed = rule
    return failed, unsettled, None
