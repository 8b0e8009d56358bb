"""The caveats of a comparison: those of both inputs, and its own."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from touchstone.compare.metrics import ComparedMetric
from touchstone.compare.pairing import Pairing
from touchstone.compare.sides import ROLES, ComparedRun
from touchstone.conditions import Condition, parse_named
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import Difference
from touchstone.contracts.imported import ImportRecord
from touchstone.contracts.lock import LockedPack
from touchstone.errors import TouchstoneError
from touchstone.figures.assumptions import ALIKE
from touchstone.figures.caveats import about_clusters, unstated_strata
from touchstone.figures.choices import frozen_settings
from touchstone.figures.findings import caveat
from touchstone.text import count, listing


def inherited(inputs: Sequence[ComparedRun], pairing: Pairing) -> Iterator[Caveat]:
    """Each once, under the name of the side or sides that it is about."""
    holders: dict[Caveat, dict[str, None]] = {}
    for role, side, pack in zip(ROLES, inputs, pairing.sides, strict=True):
        for each in side.caveats(pack):
            holders.setdefault(each, {})[role] = None
    for each, roles in holders.items():
        yield Caveat(each.code, f"{' and '.join(roles).capitalize()}: {each.message}", each.pack_id)


def about_items(
    inputs: Sequence[ComparedRun], pairing: Pairing, found: Sequence[Difference]
) -> Iterator[Caveat]:
    base_only, candidate_only = (len(place) - pairing.shared for place in pairing.places)
    if not pairing.paired:
        message = (
            f"The sides share {count(pairing.shared, 'item')}, too few to pair, so the comparison is unpaired. "
            "It holds only if both sets of items were drawn in the same way and none was left out."
        )
        yield Caveat("unpaired", message)
    elif base_only or candidate_only:
        message = (
            f"Only the base has {count(base_only, 'item')}, and only the candidate has {candidate_only:,}. "
            "Each counts as missing on the other side."
        )
        yield Caveat("items_unmatched", message)
    if differing := int(pairing.asked_otherwise.sum()):
        yield Caveat(
            "questions_differ",
            f"{count(differing, 'id')} stand for different questions on the two sides, so each counts as two items.",
        )
    if not all(side.size_is_stated for side in pairing.sides):
        yield caveat("items_unstated")
    for code, text in dict.fromkeys(each for side in pairing.sides for each in about_clusters(side)):
        yield Caveat(code, text)
    if lacking := [each.metric for each in found if each.missing and not each.stratum]:
        message = (
            f"Values of {listing(lacking, 3)} are missing. The differences use only the observed values; "
            "findings and gates allow for the missing ones. "
            "If a metric applies to only some items, give --optional NAME."
        )
        yield Caveat("values_missing", message)
    if unstated := [each.stratum for each in found if each.items and None in each.stratum.values()]:
        yield Caveat("stratum_unstated", f"In this comparison, {unstated_strata(unstated)}")
    for key, items in pairing.relabelled.items():
        yield Caveat(
            "strata_differ", f"The sides disagree on {key!r} for {count(items, 'item')}; the base's is used."
        )
    yield from _about_packs(inputs, pairing)


def about_dependence(metrics: Sequence[str]) -> Iterator[Caveat]:
    if metrics:
        message = f"The independent_items check fails for {listing(metrics, 3)}. {ALIKE}"
        yield Caveat("independent_items_violated", message)


def _about_packs(inputs: Sequence[ComparedRun], pairing: Pairing) -> Iterator[Caveat]:
    base, candidate = pairing.sides
    if base.items.sha256 and (base.items.sha256, base.pack_id) == (candidate.items.sha256, candidate.pack_id):
        yield Caveat("same_rows", "The two sides have the very same rows.")
    locks = [side.record.lock for side in inputs]
    for pack_ids in _sources(pairing):
        packs = [lock and lock.pack(pack_id) for lock, pack_id in zip(locks, pack_ids, strict=True)]
        if not (packs[0] and packs[1]):
            continue
        one, other = _set_up(packs[0]), _set_up(packs[1])
        if changed := [part for part in one if one[part] != other[part]]:
            message = (
                f"The packs differ in their {' and '.join(changed)}, which may account for a difference "
                "as much as the systems do."
            )
            yield Caveat("packs_differ", message)
    for name, (first, second) in defined_otherwise(inputs, pairing):
        words = f"in the base where {first.words()}, and in the candidate where {second.words()}"
        yield Caveat("recipes_differ", f"The imports define {name!r} differently. It is true {words}.")


def _sources(pairing: Pairing) -> Iterator[tuple[str | None, str | None]]:
    """The ids of the base's pack and the candidate's. Two composites give such a pair for each of their packs."""
    base, candidate = (sorted(side.sources, key=str) for side in pairing.sides)
    return zip(base, candidate, strict=True)


def defined_otherwise(
    inputs: Sequence[ComparedRun], pairing: Pairing
) -> Iterator[tuple[str, tuple[Condition, Condition]]]:
    """Each outcome that the two imports make by different conditions."""
    for pack_ids in _sources(pairing):
        first, second = map(_defined, (side.record.imported for side in inputs), pack_ids)
        yield from (
            (name, (each, second[name])) for name, each in first.items() if second.get(name, each) != each
        )


def _defined(record: ImportRecord | None, pack_id: str | None) -> dict[str, Condition]:
    """The outcomes that the pack's recipe makes by a comparison."""
    recipe = next((each for each in record.recipes if each.pack in (None, pack_id)), None) if record else None
    found: dict[str, Condition] = {}
    for text in recipe.outcomes if recipe else ():
        with suppress(TouchstoneError):  # a heading, or a log's metric
            name, condition = parse_named(text)
            found |= {} if condition.is_column else {name: condition}
    return found


def _set_up(pack: LockedPack) -> dict[str, object]:
    return {
        "code": pack.directory.sha256 if pack.directory else (pack.image or "").rpartition("@")[2],
        "inputs": {name: pin.sha256 for name, pin in pack.inputs.items()},
        "parameters": pack.params,
    }


def planned_keys(inputs: Sequence[ComparedRun]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for side in inputs for key in frozen_settings(side.record).by))


def about_choices(
    inputs: Sequence[ComparedRun], by: Sequence[str], metrics: Sequence[ComparedMetric]
) -> Iterator[Caveat]:
    if added := [key for key in by if key not in planned_keys(inputs)]:
        yield Caveat("grouping_chosen_later", f"Grouping by {listing(added)} was chosen after the runs.")
    for metric in metrics:
        if metric.directed_by == "assumption":
            message = f"Higher is assumed to be better for {metric.name!r}, because of its name."
            yield Caveat("direction_assumed", message)
        elif metric.directed_by == "flag against manifest":
            message = (
                f"The direction given for {metric.name!r} is the opposite of the one that a pack declares."
            )
            yield Caveat("direction_overridden", message)


def about_ungated(found: Sequence[Difference], gated: Collection[str]) -> Iterator[Caveat]:
    if worse := dict.fromkeys(
        each.metric for each in found if each.finding == "worse" and each.metric not in gated
    ):
        yield Caveat(
            "worse_not_gated", f"Not gated, but shown to be worse overall or in a cell: {listing(worse)}."
        )


def unfinished(inputs: Sequence[ComparedRun], pairing: Pairing) -> str | None:
    for role, side, pack in zip(ROLES, inputs, pairing.sides, strict=True):
        for pack_id in (each for each in side.record.unfinished_packs if each in pack.sources):
            return f"The {role}'s pack {pack_id} did not finish."
    return None
