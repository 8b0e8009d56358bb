"""Which files each kind of bundle may hold."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from touchstone.bundle.record import FIRST_OWN_LOCK_FORMAT, RunRecord
from touchstone.contracts import names
from touchstone.contracts.ledger import UnitStarted
from touchstone.contracts.verification import Kind

_ANALYSIS = {
    names.ITEMS,
    names.GOLD,
    names.ESTIMATES,
    names.ESTIMATES_CSV,
    names.SCORE_CARD,
    names.AUDIT,
    names.SCORECARD,
    names.PRIOR,
}
_RUN = {
    names.LOCK,
    names.PLAN_HASH,
    names.PLAN_ORIGIN,
    names.ENVIRONMENT,
    names.LEDGER,
    names.LOCK_TIMESTAMP,
    names.LOCK_ANCHOR,
    names.ANCHORED_PLAN_HASH,
}
_FILES: dict[Kind, set[str]] = {
    "run": _ANALYSIS | _RUN,
    "foreign": _ANALYSIS | _RUN | {f"{names.ANCHORS}/README.md"},
    "import": _ANALYSIS | {names.IMPORT},
    "rows": _ANALYSIS,
    "comparison": {names.COMPARISON},
}


def kind_of(record: RunRecord, paths: Collection[str]) -> Kind:
    if record.lock:
        return "run" if record.chained or record.lock.lock_format >= FIRST_OWN_LOCK_FORMAT else "foreign"
    if record.imported:
        return "import"
    return "comparison" if names.COMPARISON in paths else "rows"


def unaccounted(kind: Kind, paths: Iterable[str], record: RunRecord) -> list[str]:
    """The files that neither the format nor the run's own record explains."""
    allowed = {names.ATTACHMENTS, *_folders(record)}
    return [path for path in paths if path not in _FILES[kind] and not _within(path, allowed)]


def _folders(record: RunRecord) -> Iterator[str]:
    for event in record.ledger:
        if isinstance(event, UnitStarted):
            yield names.unit_directory(event.run_id)
            yield names.earlier_attempt_directory(event.run_id, event.attempt)
    for pack in record.lock.packs if record.lock else ():
        yield from (
            names.input_copy(pack.id, name) for name, pin in pack.inputs.items() if not pin.confidential
        )


def _within(path: str, folders: Collection[str]) -> bool:
    parts = path.split("/", 3)
    return any("/".join(parts[:depth]) in folders for depth in (1, 2, 3))


def beside(bundle: Path, suffix: str) -> Path:
    """DIR.sig and its like, also for a bundle named as `.`."""
    named = bundle.resolve() if bundle.name in ("", "..") else bundle
    return named.with_name(named.name + suffix)
