"""What the plan and the manifest add to a comparison."""

import polars as pl
import pytest
from msgspec.structs import replace
from pytest import approx

from tests.support.comparing import by_language, codes, table
from tests.support.rows import unit
from touchstone.bundle.record import RunRecord
from touchstone.compare.compute import compute_comparison
from touchstone.compare.sides import ComparedRun
from touchstone.contracts.comparison import ComparisonSettings
from touchstone.contracts.ledger import RunFinished, UnitFinished
from touchstone.contracts.lock import Lock
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.contracts.plan import Analysis
from touchstone.errors import TouchstoneError
from touchstone.items.frames import items_from_frame

NO_WORSE = {"require": "no-worse", "margin": 0.05}


def planned(rows, *, finished=3, by=(), **declared):
    """Three replicates of the same rows."""
    packs = (unit(**declared).pack,)
    lock = Lock(lock_format=6, plan_name="p", access_tier="t", root_seed=0, systems={}, packs=packs)
    lock = replace(lock, analysis=Analysis(by=by))
    ledger = tuple(UnitFinished(run_id=each.run_id, exit_code=0) for each in lock.units()[:finished])
    merged = [row | {"pack_id": "qa", "replicate": n} for n in range(finished) for row in rows]
    frame = pl.DataFrame(merged, infer_schema_length=None) if merged else pl.DataFrame({"item_id": []})
    return ComparedRun(
        "run",
        RunRecord(lock=lock, ledger=(*ledger, RunFinished(items=0, failures=0))),
        items_from_frame(frame),
    )


def compared(base, candidate, **settings):
    return compute_comparison(base, candidate, ComparisonSettings(**settings))


@pytest.mark.parametrize(("finished", "planned_items"), [(2, None), (0, None), (0, 1000)])
def test_a_gate_on_an_unfinished_pack_is_inconclusive(finished, planned_items):
    base, candidate = table(700, 0, 200, 100)
    found = compared(planned(base), planned(candidate, finished=finished, items=planned_items), **NO_WORSE)
    assert found.gate.result == "inconclusive" and "did not finish" in found.gate.reason
    assert any(each.code == "incomplete" and each.message.startswith("Candidate:") for each in found.caveats)


def test_items_absent_from_both_sides_count_in_every_cell():
    sides = by_language(en=(450, 0, 0, 0), yo=(450, 0, 0, 0))
    assert compared(*map(planned, sides), **NO_WORSE).gate.result == "met"
    found = compared(*(planned(rows, items=1000) for rows in sides), by=("language",), **NO_WORSE)
    assert found.gate.result == "inconclusive"
    assert [each.bounds.point_low for each in found.differences[:3]] == approx([-0.1, -100 / 550, -100 / 550])


def test_a_planned_grouping_is_gated_whatever_else_is_asked_for():
    sides = by_language(en=(800, 0, 100, 100), yo=(40, 50, 0, 10))
    sides = ([row | {"stratum": row["stratum"] | {"topic": "fees"}} for row in side] for side in sides)
    gate = compared(*(planned(rows, by=("language",)) for rows in sides), by=("topic",), **NO_WORSE).gate
    assert gate.result == "not_met" and "language=yo" in gate.reason


def test_a_declared_cell_with_no_rows_is_shown_and_holds_the_gate_up():
    sides = (planned(rows, strata={"language": ("en", "yo")}) for rows in by_language(en=(500, 0, 0, 0)))
    found = compared(*sides, by=("language",), **NO_WORSE)
    assert found.gate.result == "inconclusive" and "language=yo" in found.gate.reason
    cell = found.differences[-1]
    assert (cell.stratum, cell.items, cell.point, cell.finding) == ({"language": "yo"}, 0, None, "unsettled")


def test_direction_comes_from_the_manifest_unless_the_sides_disagree():
    def run(rows, direction):
        return planned(rows, metrics={"correct": MetricDeclaration(higher_is_better=direction)})

    base, candidate = table(700, 0, 200, 100)
    assert compared(run(base, False), run(candidate, None), **NO_WORSE).gate.result == "not_met"
    overridden = compared(run(base, False), run(candidate, False), higher_is_better=("correct",), **NO_WORSE)
    assert overridden.gate.result == "met" and "direction_overridden" in codes(overridden)
    with pytest.raises(TouchstoneError, match="whether higher or lower"):
        compared(run(base, False), run(candidate, True), **NO_WORSE)


def test_an_optional_ranged_score_is_missing_only_where_the_other_side_has_it():
    def run(scored):
        rows = [{"item_id": n, "score": {"tone": 4.0 if n < scored else None}} for n in range(200)]
        return planned(rows, metrics={"tone": MetricDeclaration(range=(1, 5), optional=True)})

    (same,) = compared(run(100), run(100), optional=("tone",)).differences
    assert (same.items, same.missing) == (100, 0) and same.low < 0 < same.high
    assert compared(run(100), run(100)).differences[0].missing == 600  # on the packs' word alone
    (fewer,) = compared(run(100), run(90), optional=("tone",)).differences
    assert (fewer.bounds.point_low, fewer.bounds.point_high) == approx((-0.3, 0.1))


def test_unpaired_sides_are_bounded_by_their_plans():
    base, candidate = table(500, 0, 0, 500)[0], table(0, 0, 500, 0, first=5000)[1]
    found = compared(planned(base, items=1000), planned(candidate, items=1000), require="better")
    (each,) = found.differences
    assert (each.paired, each.point, each.bounds.point_low, each.bounds.point_high) == (False, 0.5, 0, 0.5)
    assert found.gate.result == "inconclusive"


def test_packs_that_were_set_up_differently_say_so():
    base, candidate = table(50, 0, 0, 0)
    assert "packs_differ" in codes(compared(planned(base), planned(candidate, params={"hints": True})))


def test_a_score_outside_its_declared_range_meets_no_gate():
    def run(values):
        rows = [{"item_id": f"i{n}", "score": {"quality": value}} for n, value in enumerate(values)]
        return planned(rows, metrics={"quality": MetricDeclaration(range=(0, 1), higher_is_better=True)})

    base, candidate = run([0.2, 0.3, 0.4] * 40), [0.9, 0.8] * 60
    assert compared(base, run(candidate), require="better").gate.result == "met"
    found = compared(base, run([*candidate[1:], 1.5]), require="better").gate
    assert found.result == "inconclusive" and "outside the declared range" in found.reason
