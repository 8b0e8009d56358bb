"""The mistakes in a plan's looks, budgets and prices, and in what it gives a selectable pack."""

from collections.abc import Iterator

from touchstone.contracts import names
from touchstone.contracts.manifest import Manifest
from touchstone.contracts.money import MONEY
from touchstone.contracts.plan import Plan
from touchstone.errors import Problem
from touchstone.files.yaml_documents import Document

_SELECTION_PARAMETERS = ("list_items", "item_ids")


def check_spending(document: Document[Plan], index: int, manifest: Manifest) -> Iterator[Problem]:
    pack, at = document.value.packs[index], ("packs", index)
    yield from _check_prices(document, index)
    if not manifest.selectable:
        for key in ["looks"] * (pack.looks > 1) + ["budget"] * bool(pack.budget):
            cause = f"Pack {pack.id!r} does not declare `selectable: true`, so it cannot be stopped partway."
            remedy = f"Remove `{key}`, or make the pack list its items, as the one from `pack init` does."
            yield document.problem((*at, key), "pack_not_selectable", cause, remedy)
        return
    taken = [("params", name) for name in _SELECTION_PARAMETERS if name in pack.params]
    for place in taken + [("inputs", names.ITEM_IDS)] * (names.ITEM_IDS in pack.inputs):
        cause = f"Touchstone passes {place[1]!r} to a selectable pack itself, so this value would be lost."
        yield document.problem((*at, *place), "parameter_reserved", cause, "Remove it.")
    if pack.looks > 1:
        yield from _check_looks(document, index)


def _check_looks(document: Document[Plan], index: int) -> Iterator[Problem]:
    plan, at = document.value, ("packs", index)
    pack = plan.packs[index]
    if plan.score_card is None:
        cause = "`looks` needs a score card to decide when to stop, and the plan has none."
        yield document.problem((*at, "looks"), "looks_invalid", cause, "Add `score_card`, or remove `looks`.")
    if (first := next(each for each in plan.packs if each.looks > 1)).looks != pack.looks:
        cause = f"All packs with `looks` need the same number, and {first.id!r} has {first.looks}."
        yield document.problem((*at, "looks"), "looks_invalid", cause, "Give them the same number.")


def _check_prices(document: Document[Plan], index: int) -> Iterator[Problem]:
    plan, known = document.value, dict[str, float]()
    for name in plan.packs[index].systems.values():
        for cost, price in plan.systems[name].prices.items() if name in plan.systems else ():
            at = ("systems", name, "prices", cost)
            if cost == MONEY:
                remedy = "Price the costs on the pack's rows, such as `input_tokens`."
                yield document.problem(at, "prices_invalid", f"`{MONEY}` is what the prices give.", remedy)
            elif known.setdefault(cost, price) != price:
                cause = f"Another system of pack {plan.packs[index].id!r} has a different price for {cost!r}."
                remedy = "Have the pack report each system's tokens under a name of its own."
                yield document.problem(at, "prices_invalid", cause, remedy)
