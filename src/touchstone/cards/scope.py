"""What a card asks of a run, and whether a lock can give it, before anything is spent."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from touchstone.cards import references
from touchstone.cards.bars import bar_mistakes
from touchstone.cards.ceilings import tier_ceiling
from touchstone.cards.expressions import ExpressionError
from touchstone.cards.references import CardMistake, Range, Use
from touchstone.contracts.card import ScoreCard
from touchstone.contracts.estimates import TRIES
from touchstone.contracts.lock import Lock, LockedPack
from touchstone.errors import Problem, in_file_order
from touchstone.files.yaml_problems import At
from touchstone.text import closest, normal_form, suggestion

if TYPE_CHECKING:
    from touchstone.files.yaml_documents import Document

UNSET = "(unset)"


def groupings(card: ScoreCard, tier: str | None = None) -> tuple[tuple[str, ...], ...]:
    """Each set of stratum keys whose cells the card reads in a run at that access tier."""
    return tuple(sorted({use.keys for use in _uses_of_run(card, tier) if use.keys}))


def optional_metrics(card: ScoreCard) -> tuple[str, ...]:
    """Those whose blanks the card excuses."""
    return tuple(sorted({name for use in references.uses(card) if use.ref.optional for name in use.names}))


def cost_quantiles(card: ScoreCard) -> tuple[str, ...]:
    """The costs of which the card reads a quantile."""
    uses = (use for use in references.uses(card) if (use.ref.statistic or "").startswith("p"))
    return tuple(sorted({normal_form(use.name) for use in uses}))


def _uses_of_run(card: ScoreCard, tier: str | None, packs: Collection[str] = ()) -> Iterator[Use]:
    for use in references.uses(card, packs):
        assessed = (use.indicator.tier_ceilings or {}).get(tier or "", "") is not None
        if assessed and use.ref.bundle == "this" and all(use.names):
            yield from use.sides


def check_against_lock(document: "Document[ScoreCard]", lock: Lock) -> list[Problem]:
    card, problems = document.value, []
    packs = {pack.id: pack for pack in lock.packs}
    for position in range(len(card.indicators)):
        try:
            tier_ceiling(card, position, lock.access_tier)
        except CardMistake as mistake:
            problems.append(document.problem(*mistake.parts))
    for use in _uses_of_run(card, lock.access_tier, packs):
        if use.name in lock.analysis.composites and use.ref.pack_id in (None, use.name):
            problems += [document.problem(*each.parts) for each in bar_mistakes(use, references.UNIT_RANGE)]
            continue
        try:
            pack = packs[references.pack_of(use, packs) or ""]
            problems += [document.problem(*each.parts, "warning") for each in _doubts(use, pack)]
            for each in _mistakes(use, pack, lock):
                problems.append(document.problem(*each.parts))
        except CardMistake as mistake:
            problems.append(document.problem(*mistake.parts))
        except ExpressionError:
            pass  # It is among the card's own mistakes.
    return in_file_order([problem for problem in problems if problem not in document.problems])


def _mistakes(use: Use, pack: LockedPack, lock: Lock) -> Iterator[CardMistake]:
    ref, declared = use.ref, pack.metrics.get(use.name)
    if not pack.emits_items and (ref.source not in ("estimate", "paired_difference") or ref.stratum):
        cause = f"The pack {pack.id!r} reports summaries only, and this figure needs rows."
        yield use.mistake("source", "metric_not_found", cause, "Read its summary by `name` alone.")
        return
    yield from _stratum_mistakes(use, pack)
    yield from bar_mistakes(use, _declared_range(use, pack))
    calibrated = ref.source == "calibration" or use.name.startswith("confident_and_wrong(")
    if calibrated and use.name not in (pack.calibrates, f"confident_and_wrong({pack.calibrates})"):
        claim = f"is about {pack.calibrates!r}" if pack.calibrates else "is about no declared outcome"
        cause = f"The confidence of the pack {pack.id!r} {claim}, so this figure will not exist."
        yield use.mistake(
            "name", "metric_not_found", cause, "Name the outcome under `calibrates` in its manifest."
        )
    if ref.k and ref.k < len(pack.seeds) and ref.k not in (1, *TRIES):
        remedy = f"Choose from {', '.join(map(str, TRIES))}, or the number of replicates."
        yield use.mistake("k", "metric_not_found", f"No figure is estimated for {ref.k} tries.", remedy)
    references.keys_of(use, lock.analysis.by)
    if ref.source in ("worst_stratum", "best_stratum"):
        references.refuse_best_as_worst(use, declared.higher_is_better if declared else None)
        references.higher_is_better(use, declared.higher_is_better if declared else None)


def _declared_range(use: Use, pack: LockedPack) -> Range | None:
    if use.ref.source != "cost" and (
        use.name == pack.calibrates or use.name.startswith("confident_and_wrong(")
    ):
        return references.UNIT_RANGE
    return pack.metrics[use.name].range if use.name in pack.metrics else None


def _stratum_mistakes(use: Use, pack: LockedPack) -> Iterator[CardMistake]:
    scope = pack.strata
    places: list[tuple[At, str, str | None]]
    places = [(("keys", number), key, None) for number, key in enumerate(use.ref.keys)]
    places += [(("stratum", key), key, value) for key, value in use.ref.stratum.items()]
    for at, key, value in places:
        if normal_form(key) not in scope:
            cause = f"The pack {pack.id!r} declares no stratum {key!r}."
            place = "`stratum` in its import" if pack.imported else "`strata` in the pack's manifest"
            remedy = suggestion(key, scope) if scope else f"Declare it under {place}."
            yield CardMistake((*use.at, *at), "stratum_undeclared", cause, remedy)
            continue
        values = scope[normal_form(key)]
        if values and value is not None and normal_form(value) != UNSET and normal_form(value) not in values:
            cause = f"The plan does not cover {value!r} as a {key!r} of the pack {pack.id!r}."
            yield CardMistake((*use.at, *at), "stratum_undeclared", cause, suggestion(value, values))


def _doubts(use: Use, pack: LockedPack) -> Iterator[CardMistake]:
    """Likely mistakes that only the rows can prove."""
    known = [*pack.metrics, *pack.figures]
    if use.name not in known and closest(use.name, known, cutoff=0.8):
        cause = f"The pack {pack.id!r} declares no metric {use.name!r}."
        yield use.mistake("name", "metric_undeclared", cause, suggestion(use.name, known))
    if not pack.emits_items and any(rule.needs_interval for rule in use.indicator.assessment):
        cause = f"The pack {pack.id!r} reports summaries only, so a rule on an interval stays indeterminate."
        remedy = "Under `assessment`, write `{level: ..., condition: greater_equal, threshold: ...}`."
        yield use.mistake("name", "interval_condition_without_interval", cause, remedy)
    # A cost is declared optional since a server may not report it, and leaving out such calls would be poor advice.
    may_be_blank = use.name in pack.metrics and pack.metrics[use.name].optional and use.ref.source != "cost"
    if may_be_blank and not use.ref.optional:
        cause = (
            f"The pack {pack.id!r} calls {use.name!r} optional, but this rule counts each blank as missing."
        )
        yield use.mistake("name", "blanks_counted", cause, "To leave them out, add `optional: true` here.")
    needed = 2 if use.ref.source == "replicate_variance" else use.ref.k or 1
    if len(pack.seeds) < needed and not pack.imported:
        cause = f"This needs {needed} replicates, and the plan gives the pack {pack.id!r} {len(pack.seeds)}."
        remedy = "Raise `replicates`, unless the pack repeats its items itself."
        yield use.mistake("source", "too_few_replicates", cause, remedy)
