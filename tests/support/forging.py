"""A forger who repairs every hash after an edit, but works nothing out again."""

import json
from contextlib import suppress

from tests.support.bundles import LEDGER, edit_json, entries, hash_of, reseal, sha256
from touchstone.bundle.record_reader import read_record
from touchstone.errors import TouchstoneError
from touchstone.figures.freshness import record_sha256


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def edit_lines(path, change):
    rows = read_lines(path)
    change(rows)
    write_lines(path, rows)


def rehash(bundle):
    for repair in (_plan, _ledger, _estimates, _scorecard):
        # A file that no longer parses is left as it is.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, TouchstoneError):
            repair(bundle)
    return reseal(bundle)


def _hash(bundle, name):
    return sha256((bundle / name).read_bytes()) if (bundle / name).exists() else None


def _plan(bundle):
    plan_hash = sha256((bundle / "plan.lock.json").read_bytes())
    (bundle / "PLAN.sha256").write_text(f"{plan_hash}  plan.lock.json\n")
    edit_json(bundle / "environment.json", lambda environment: environment.update(plan_hash=plan_hash))


def _ledger(bundle):
    previous = plan_hash = _hash(bundle, "plan.lock.json")
    events = read_lines(bundle / LEDGER)
    for event in events:
        folder = bundle / "runs" / event.get("run_id", "none")
        hashes = {
            "plan_hash": plan_hash,
            "items_sha256": _hash(bundle, "items.jsonl"),
            "output_sha256": hash_of(entries(folder)),
        }
        event.update({key: value for key, value in hashes.items() if key in event}, previous=previous)
        previous = sha256(json.dumps(event).encode())
    write_lines(bundle / LEDGER, events)


def _estimates(bundle):
    hashes = {
        "items_sha256": _hash(bundle, "items.jsonl"),
        "record_sha256": record_sha256(read_record(bundle)),
    }
    edit_json(bundle / "estimates.json", lambda estimates: estimates.update(hashes))


def _scorecard(bundle):
    named = {
        "plan_sha256": "plan.lock.json",
        "estimates_sha256": "estimates.json",
        "score_card_sha256": "score_card.yaml",
        "audit_sha256": "audit.yaml",
        "prior_sha256": "prior.json",
    }
    hashes = {key: _hash(bundle, name) for key, name in named.items()}
    edit_json(bundle / "scorecard.json", lambda scorecard: scorecard.update(hashes))
