"""Telling, without reading the rows, whether estimates still belong to a run."""

from touchstone.bundle.record import RunRecord
from touchstone.files.digest import sha256_bytes
from touchstone.files.json_documents import canonical_json


def record_sha256(record: RunRecord) -> str:
    """A hash of all that decides the figures, beside the rows, the gold labels and the settings."""
    imported = record.imported and record.imported.as_hashed()
    deciding = [record.plan_hash, sorted(record.finished), record.summaries, imported]
    return sha256_bytes(canonical_json(deciding))
