"""Whether the items up to a look settle the frozen card. `run` asks it to stop, and `verify` to check the stop.

The items are graded exactly as they would be if the run stopped there. They settle the card if:

1. every indicator that reads a pack with looks has its level, with no better one open;
2. it has the same level when each rule on a point is held to the interval, since more items move a point;
3. every cell of the roster that the card reads has been reached.
"""

from dataclasses import replace

import polars as pl
from msgspec import structs

from touchstone.bundle.record import RunRecord
from touchstone.bundle.roster import roster_of
from touchstone.cards import references
from touchstone.contracts import names
from touchstone.contracts.card import Indicator, Rule
from touchstone.contracts.estimates import Settings
from touchstone.contracts.ledger import LookTaken, RunFinished
from touchstone.contracts.lock import LockedPack
from touchstone.contracts.scorecard import Verdict
from touchstone.errors import TouchstoneError
from touchstone.figures import editions
from touchstone.figures.choices import frozen_settings
from touchstone.figures.compute import compute_estimates
from touchstone.grade.compute import card_document
from touchstone.grade.figure_index import FigureIndex
from touchstone.grade.grader import Grader
from touchstone.grade.pack_pairs import PackPairs
from touchstone.grade.verdicts import Scale
from touchstone.items.assembly import assemble
from touchstone.items.table import Items


def settled_at(record: RunRecord, items: Items, look: LookTaken) -> bool:
    """For a look that the ledger has. `items` are the run's merged rows."""
    then = replace(record, ledger=record.ledger[: record.ledger.index(look)])
    due = {unit.run_id for unit in then.merged}
    sizes = [record.ends[unit.run_id][-1].harvest.rows for unit in record.merged]
    flags = pl.DataFrame({"due": [unit.run_id in due for unit in record.merged], "rows": sizes})
    if flags["rows"].sum() != len(items):
        return not look.settled  # check 11 has said why
    kept = flags.select(pl.col("due").repeat_by("rows").explode()).to_series()
    return settles(then, [items.frame.filter(kept)], look.edition)


def settles(record: RunRecord, rows: list[pl.DataFrame], edition: int) -> bool:
    """Every unit up to the record's next look has finished, and `rows` are theirs, as in `Items.frame`."""
    lock, look = record.lock, record.look
    assert lock and lock.score_card
    card = card_document(lock.score_card, names.LOCK).value
    looked = [pack for pack in lock.packs if pack.looks > 1]
    ids = {None, *(pack.id for pack in looked), *lock.analysis.composites}
    moving = [
        indicator.id
        for at, written in enumerate(card.indicators)
        for indicator in references.for_packs(written, [pack.id for pack in lock.packs])
        if any(side.ref.pack_id in ids for use in references.uses_of(indicator, at) for side in use.sides)
    ]
    settings = frozen_settings(record)
    if not moving or not all(_cells_reached(record, pack, look, settings) for pack in looked):
        return False
    ending = (LookTaken(look=look, settled=True, edition=edition), RunFinished(items=record.rows, failures=0))
    stopped = replace(record, ledger=(*record.ledger, *ending))
    method = editions.numbered(edition)
    try:
        items = _joined(rows)
        index = FigureIndex(compute_estimates(items, stopped, settings, edition=method))
    except TouchstoneError:  # such as a figure that no item has given yet
        return False
    pairs, found = PackPairs(card, stopped, index, items), []
    for indicators in (card.indicators, tuple(map(_on_intervals, card.indicators))):
        scale = Scale(structs.replace(card, indicators=indicators), lock.access_tier)
        verdicts = {each.id: each for each in Grader(scale, index, None, None, pairs).verdicts()}
        found.append([_final(verdicts.get(each)) for each in moving])
    return found[0] == found[1] and None not in found[0]


def _joined(rows: list[pl.DataFrame]) -> Items:
    plain = (frame.with_columns(pl.selectors.by_dtype(pl.Enum).cast(pl.Categorical)) for frame in rows)
    frame = pl.concat(plain, how="diagonal").drop("item", "cluster_code")
    # The rows of later looks may have brought names that these have not.
    frame = frame.select(name for name in frame.columns if "." not in name or frame[name].count())
    return assemble(frame, ())


def _cells_reached(record: RunRecord, pack: LockedPack, look: int, settings: Settings) -> bool:
    roster = roster_of(record, pack)
    for keys in settings.also_by or (settings.by,):
        listed = roster.frame.select(
            name for key in keys if (name := f"stratum.{key}") in roster.frame.columns
        )
        if listed.width and listed.head(roster.size_at(look)).n_unique() < listed.n_unique():
            return False
    return True


def _on_intervals(indicator: Indicator) -> Indicator:
    def held(rule: Rule) -> Rule:
        return structs.replace(
            rule, condition="greater_equal_ci_lower" if rule.direction > 0 else "less_equal_ci_upper"
        )

    return structs.replace(indicator, assessment=tuple(map(held, indicator.assessment)))


def _final(verdict: Verdict | None) -> str | None:
    """The level, or why there will be none. None while more items could change it."""
    if verdict is None or (
        verdict.ungraded_cause != "access_tier" and any(not r.direction for r in verdict.rules)
    ):
        return None
    if verdict.verdict == "graded":
        return f"level {verdict.level}"
    return verdict.ungraded_cause if verdict.ungraded_cause in ("no_rule_holds", "access_tier") else None
