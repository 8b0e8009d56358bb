"""Rows, cards and locks for tests of grading, and the real estimate code between them."""

import json
import tempfile
from pathlib import Path

import msgspec

from touchstone.bundle.record import RunRecord
from touchstone.contracts.ledger import RunFinished, UnitFinished
from touchstone.contracts.lock import Lock

LEVELS = ["A", "B", "C"]
AT_LEAST, AT_MOST = "greater_equal_ci_lower", "less_equal_ci_upper"


def rows(passes, total, language=None, *, name="correct", **fields):
    stratum = {"stratum": {"language": language}} if language else {}
    return [
        {"item_id": f"{language or 'q'}{n}", "outcome": {name: n < passes}, **stratum, **fields}
        for n in range(total)
    ]


def scores(values, language=None):
    stratum = {"stratum": {"language": language}} if language else {}
    return [{"item_id": f"{language}{n}", "score": {"quality": v}, **stratum} for n, v in enumerate(values)]


def rules(condition, *thresholds):
    return [
        {"level": level, "condition": condition, "threshold": threshold}
        for level, threshold in zip(LEVELS, thresholds, strict=False)
    ]


def indicator(metric="correct", assessment=None, id="it", **fields):
    metric = {"name": metric} if isinstance(metric, str) else metric
    default = [] if metric.get("source") == "audit" else rules(AT_LEAST, 0.9, 0.7)
    return {"id": id, "metric": metric, "assessment": assessment or default, **fields}


def card(*indicators, **fields):
    content = {
        "score_card_name": "Test",
        "levels": LEVELS,
        "indicators": indicators or [indicator()],
        **fields,
    }
    return json.dumps(content, indent=1, ensure_ascii=False)


def lock(*packs, **fields):
    pinned = [{"id": "qa", "image": "sha256:" + "0" * 64, "seeds": [1], **pack} for pack in packs or [{}]]
    content = {"lock_format": 6, "plan_name": "p", "access_tier": "black_box", "root_seed": 0, "systems": {}}
    return msgspec.convert(content | {"packs": pinned} | fields, Lock)


def record(locked, failed=(), summaries=None):
    ledger = [
        UnitFinished(run_id=unit.run_id, exit_code=0) for unit in locked.units() if unit.run_id not in failed
    ]
    return RunRecord(
        lock=locked,
        plan_hash="0" * 64,
        ledger=(*ledger, RunFinished(items=0, failures=len(failed))),
        summaries=summaries or {},
    )


def write_rows(directory, records):
    directory.mkdir(exist_ok=True)
    (directory / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in records))
    return directory


def estimated(records, run=None, gold=None, **choices):
    from touchstone.figures.choices import settings_for
    from touchstone.figures.run_files import estimate_run

    run = run or RunRecord()
    stamp = {"pack_id": "qa"} if run.lock else {}
    with tempfile.TemporaryDirectory() as scratch:
        directory = write_rows(Path(scratch), [stamp | row for row in records])
        if gold:
            (directory / "gold.csv").write_text(gold)
        placed = RunRecord(
            **{name: getattr(run, name) for name in run.__dataclass_fields__} | {"directory": directory}
        )
        return estimate_run(placed, settings_for(placed, **choices))


def scorecard(records, text, run=None, *, audit=None, require=None, **choices):
    from touchstone.cards.reader import read_card
    from touchstone.cards.scope import groupings
    from touchstone.grade.compute import compute_scorecard

    choices.setdefault("also_by", groupings(read_card(text, "card.yaml").value))
    estimates = estimated(records, run, **choices)
    return compute_scorecard(estimates, text, run or RunRecord(), audit_text=audit, require=require)


def verdict(records, metric="correct", assessment=None, run=None, **choices):
    return scorecard(records, card(indicator(metric, assessment)), run, **choices).indicators[0]


def codes(error):
    return [problem.code for problem in error.value.problems]
