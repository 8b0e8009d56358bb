"""Where each file lives in a run directory or bundle."""

LOCK = "plan.lock.json"
PLAN_HASH = "PLAN.sha256"
PLAN_ORIGIN = "plan.origin.json"
ANCHORS = "anchors"
INPUTS = "inputs"
ENVIRONMENT = "environment.json"
LEDGER = "ledger/RUNLOG.jsonl"
RUNS = "runs"
ITEMS = "items.jsonl"
RESULT = "result.json"
ROSTER = "roster.jsonl"
ITEM_IDS = "item_ids.json"  # the input that tells a selectable pack which items to answer
IMPORT = "import.json"
TRACES = "traces"  # of an import, or of a log that a pack emits
GOLD = "gold.csv"
ESTIMATES = "estimates.json"
ESTIMATES_CSV = "estimates.csv"
SCORE_CARD = "score_card.yaml"
AUDIT = "audit.yaml"
SCORECARD = "scorecard.json"
COMPARISON = "comparison.json"
RANKING = "ranking.json"
TREND = "trend.json"
MANIFEST = "MANIFEST.json"
WITHHELD = "WITHHELD.json"  # in a copy that leaves files out

PACK_MANIFEST = "manifest.yaml"


def unit_directory(run_id: str) -> str:
    """The unit's latest attempt."""
    return f"{RUNS}/{run_id}"


def earlier_attempt_directory(run_id: str, attempt: int) -> str:
    return f"{RUNS}/{run_id}.attempt-{attempt}"


def listing_id(pack_id: str) -> str:
    """The run id of the job that lists a pack's items."""
    return f"{pack_id}-roster"


def egress_log(run_id: str) -> str:
    """Relative to the attempt's directory."""
    return f"{run_id}.egress.log"


def input_copy(pack_id: str, name: str) -> str:
    return f"{INPUTS}/{pack_id}/{name}"


PRIOR = "prior.json"  # what `grade --prior` took from the earlier run
PARENT = "parent.json"  # the manifest of the bundle that this one was derived from
# A derived bundle differs from its parent in these alone.
MADE_ANEW = (GOLD, ESTIMATES, ESTIMATES_CSV, SCORE_CARD, AUDIT, SCORECARD, PRIOR, PARENT)


# A user's own files: sealed with the rest, and checked against nothing else.
ATTACHMENTS = "attachments"
LOCK_TIMESTAMP = f"{ANCHORS}/{LOCK}.tsr"
LOCK_ANCHOR = f"{ANCHORS}/{PLAN_HASH}.ots"
ANCHORED_PLAN_HASH = f"{ANCHORS}/{PLAN_HASH}"

# Beside a bundle, as in DIR.sig.
SIGNATURE_SUFFIX = ".sig"
TIMESTAMP_SUFFIX = ".tsr"
ARCHIVE_SUFFIX = ".zip"

# In the directory of a unit whose pack declares `emits`, beside the rows that the harness made of its log.
EMITTED = "emitted.json"
