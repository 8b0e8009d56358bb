"""The mistakes in a plan's `mix` and `composites`, as far as they show without rows."""

from collections.abc import Iterator

from touchstone.contracts.lock import Lock, LockedPack
from touchstone.contracts.plan import Composite, Plan
from touchstone.errors import Problem
from touchstone.files.yaml_documents import Document
from touchstone.files.yaml_problems import At
from touchstone.text import listing, normal_form, repeated, suggestion

_ROUNDING = 0.0101  # so that three shares of 0.33 will do

_Mistake = tuple[At, str, str]


def frozen_mix(plan: Plan) -> dict[str, dict[str, float]]:
    return {
        normal_form(key): {normal_form(value): share for value, share in shares.items()}
        for key, shares in plan.analysis.mix.items()
    }


def check_weighting(document: Document[Plan], lock: Lock) -> Iterator[Problem]:
    analysis = document.value.analysis
    if len(analysis.mix) > 1:
        cause = "`mix` takes only one key, since two would not give the share of each combination."
        remedy = "Keep one key. To use both, make one stratum that combines them."
        yield document.problem(("analysis", "mix"), "mix_invalid", cause, remedy)
    for key, shares in analysis.mix.items():
        for at, cause, remedy in _mix_mistakes(normal_form(key), shares, lock):
            yield document.problem(("analysis", "mix", key, *at), "mix_invalid", cause, remedy)
    for name, composite in analysis.composites.items():
        for at, cause, remedy in _composite_mistakes(name, composite, lock):
            yield document.problem(("analysis", "composites", name, *at), "composite_invalid", cause, remedy)


def _mix_mistakes(key: str, shares: dict[str, float], lock: Lock) -> Iterator[_Mistake]:
    if abs(sum(shares.values()) - 1) > _ROUNDING:
        yield (), f"The shares add up to {sum(shares.values()):g}.", "Make them add up to 1: 70% is 0.7."
    for _, value in repeated(map(normal_form, shares)):
        yield (), f"{value!r} is listed twice.", "List it once."
    having = [pack for pack in lock.packs if key in pack.strata]
    if not having:
        known = {each for pack in lock.packs for each in pack.strata}
        yield (), f"No pack declares the stratum {key!r}.", suggestion(key, known)
    for pack in having:
        values = pack.strata[key] or ()
        if unlisted := [value for value in values if value not in map(normal_form, shares)]:
            cause = f"The pack {pack.id!r} also tests {listing(unlisted)}."
            yield (), cause, "Give each a share, or 0 to leave it out of the figure."
        for value in shares if values else ():
            if shares[value] and normal_form(value) not in values:
                cause = (
                    f"The pack {pack.id!r} tests no {key} {value!r}, so its share could never be measured."
                )
                yield (value,), cause, suggestion(value, values)


def _composite_mistakes(name: str, composite: Composite, lock: Lock) -> Iterator[_Mistake]:
    if any(name == pack.id or name in pack.metrics or name in pack.figures for pack in lock.packs):
        yield (), f"{name!r} is also the name of a pack or a metric.", "Give the composite its own."
    for at, label in repeated(part.label for part in composite.parts):
        yield ("parts", at), f"{label} is listed twice.", "List it once."
    directions = set()
    for at, part in enumerate(composite.parts):
        if (pack := lock.pack(part.pack)) is None:
            remedy = suggestion(part.pack, (each.id for each in lock.packs))
            yield ("parts", at, "pack"), f"There is no pack {part.pack!r}.", remedy
            continue
        if cause := _unsuited(pack, part.metric, lock):
            yield ("parts", at), cause, "Leave it out, and grade it by itself."
        if (declared := pack.metrics.get(part.metric)) and declared.higher_is_better is not None:
            directions.add(declared.higher_is_better != part.reversed)
    if len(directions) > 1:
        cause = "Higher is better in some parts and worse in others."
        yield ("parts",), cause, "Add `reversed: true` to those in which lower is better."


def _unsuited(pack: LockedPack, metric: str, lock: Lock) -> str | None:
    if not pack.emits_items:
        return f"The pack {pack.id!r} reports summaries only, and a composite needs rows."
    if metric in pack.figures:
        return f"{metric!r} is a defined figure, and a part must be an outcome or a score."
    if pack.strata.keys() & lock.analysis.mix.keys():
        return f"The pack {pack.id!r} is weighted by the plan's `mix`, so it cannot be part of a composite."
    return None
