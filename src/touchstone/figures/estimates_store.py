"""Writing estimates, and leaving nothing beside them that was made from earlier ones."""

from pathlib import Path

from msgspec import Struct

from touchstone.contracts import limits, names
from touchstone.contracts.estimates import Estimates
from touchstone.errors import Problem, TouchstoneError, warning
from touchstone.figures.gold import Gold
from touchstone.figures.spreadsheet import estimates_csv
from touchstone.files.atomic import is_sealed, refuse_sealed, write_bytes
from touchstone.files.digest import sha256_file
from touchstone.files.json_documents import read_json_if_present, write_json
from touchstone.files.reader import read_bytes


def check_destination(out: Path, source: Path | None) -> None:
    refuse_sealed(out)
    if (out / names.ITEMS).exists() and not (source and source.samefile(out)):
        message = "This directory holds another run, and these estimates would pass for its own."
        raise TouchstoneError.of("estimate_error", message, "Choose another directory with -o.", path=out)


def refuse_broken_seal(directory: Path, items_sha256: str | None) -> None:
    """Figures said to come from a sealed bundle must come from the rows that were sealed."""
    if not is_sealed(directory):
        return
    from touchstone.bundle.manifest import decode_manifest
    from touchstone.files.json_documents import GET_IT_AGAIN

    manifest = decode_manifest(read_bytes(directory / names.MANIFEST, limits.JSON_BYTES))
    if not any(entry.path == names.ITEMS and entry.sha256 == items_sha256 for entry in manifest.files):
        message = "These are not the rows that the bundle was sealed with."
        raise TouchstoneError.of("file_hash_mismatch", message, GET_IT_AGAIN, path=directory / names.ITEMS)


def store(
    estimates: Estimates, out: Path, gold: Gold | None, *, csv: bool
) -> tuple[list[Path], list[Problem]]:
    """Gives the files written, and a warning for each that was removed or replaced."""
    path, table, grades = out / names.ESTIMATES, out / names.ESTIMATES_CSV, out / names.SCORECARD
    before = sha256_file(path) if path.is_file() else None
    warnings = _keep_gold(out, gold, estimates.gold_sha256)
    # With no earlier estimates beside it, a file of one of these names is somebody's own.
    if before and table.exists():
        table.unlink()
        csv = True
    write_json(path, estimates)
    if grades.exists() and (before or (out / names.ITEMS).exists()) and sha256_file(path) != before:
        from touchstone.figures.scorecard_store import remove_grade

        remove_grade(out)
        message = f"{grades} was graded from earlier estimates, and has been removed."
        warnings.append(warning("scorecard_removed", message, "Run `touchstone grade` again."))
    if csv:
        write_bytes(table, estimates_csv(estimates))
    return [path, table] if csv else [path], warnings


class _Earlier(Struct):
    gold_sha256: str | None = None


def _keep_gold(out: Path, gold: Gold | None, wanted: str | None) -> list[Problem]:
    """Only the copy that the earlier estimates here were made from is ever replaced or removed."""
    path = out / names.GOLD
    present = sha256_file(path) if path.is_file() else None
    if present == wanted:
        return []
    earlier = read_json_if_present(out / names.ESTIMATES, _Earlier) if present else None
    is_copy = earlier is not None and earlier.gold_sha256 == present
    if gold is None:
        if is_copy:
            path.unlink()
        return []
    if present and not is_copy:
        message = "The labels are kept under this name, and would overwrite a different file."
        raise TouchstoneError.of("file_exists", message, "Move it, or write elsewhere with -o.", path=path)
    write_bytes(path, gold.content)
    return (
        [warning("gold_replaced", f"{gold.path} takes the place of the labels in {path}.")] if present else []
    )
