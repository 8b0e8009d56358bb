"""Estimates from rows written in a test, with or without the record of a planned run."""

import tempfile
from pathlib import Path

import msgspec
import pytest

from tests.support.rows import write_rows
from touchstone.bundle.record import RunRecord
from touchstone.contracts.ledger import RunFinished, UnitFinished
from touchstone.contracts.lock import Lock, LockedPack
from touchstone.contracts.plan import Analysis
from touchstone.figures.choices import settings_for
from touchstone.figures.compute import compute_estimates
from touchstone.items.reader import read_items


def row(item, correct=None, **fields):
    """`language` and `topic` are strata, and `quality` is a score."""
    made = {"item_id": f"i{item:05d}", "pack_id": "qa"}
    if correct is not None:
        made["outcome"] = {"correct": bool(correct)}
    if stratum := {key: fields.pop(key) for key in ("language", "topic") if key in fields}:
        made["stratum"] = stratum
    if "quality" in fields:
        made["score"] = {"quality": fields.pop("quality")}
    return made | fields


def passes(k, n, start=0, **fields):
    return [row(start + at, at < k, **fields) for at in range(n)]


def planned(replicates=1, failed=(), by=(), card=None, summaries=None, **declared):
    """The record of a run of one pack, `qa`, in which the units named in `failed` did not finish."""
    pack = LockedPack(id="qa", image="sha256:" + "0" * 64, seeds=tuple(range(replicates)), **declared)
    lock = Lock(
        lock_format=6,
        plan_name="plan",
        access_tier="black_box",
        root_seed=0,
        systems={},
        packs=(pack,),
        analysis=Analysis(by=tuple(by)),
        score_card=card,
    )
    finished = (unit.run_id for unit in lock.units() if unit.run_id not in failed)
    ledger = tuple(UnitFinished(run_id=run_id, exit_code=0, previous="0" * 64) for run_id in finished)
    return RunRecord(
        lock=lock,
        plan_hash="0" * 64,
        ledger=(*ledger, RunFinished(items=0, failures=len(failed))),
        summaries=summaries or {},
    )


def estimated(rows, record=None, gold=None, **choices):
    record = record or RunRecord()
    with tempfile.TemporaryDirectory() as scratch:
        items = read_items(write_rows(Path(scratch, "items.jsonl"), rows))
    return compute_estimates(items, record, settings_for(record, **choices), gold)


def cell(estimates, metric="correct", **stratum):
    (found,) = (each for each in estimates.estimates if each.metric == metric and each.stratum == stratum)
    return found


def extreme_of(estimates, which, *keys, metric="correct"):
    (found,) = (
        each for each in estimates.extremes if (each.metric, each.which, each.keys) == (metric, which, keys)
    )
    return found


def codes(estimates):
    return {caveat.code for caveat in estimates.caveats}


def assert_alike(one, other, where="estimates"):
    """The same but for rounding, and for the hash of the rows."""
    one, other = msgspec.to_builtins(one), msgspec.to_builtins(other)
    if isinstance(one, dict):
        assert one.keys() == other.keys(), where
        for key in one.keys() - {"items_sha256"}:
            assert_alike(one[key], other[key], f"{where}.{key}")
    elif isinstance(one, list | tuple):
        for at, pair in enumerate(zip(one, other, strict=True)):
            assert_alike(*pair, f"{where}[{at}]")
    else:
        assert other == (pytest.approx(one, rel=1e-9, abs=1e-13) if isinstance(one, float) else one), where
