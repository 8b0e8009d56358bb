"""Turning the log of a pack that declares `emits` into the files that any other pack writes itself."""

from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from touchstone.contracts import names
from touchstone.contracts.emitted import BROKE_OFF
from touchstone.contracts.lock import LockedPack
from touchstone.errors import TouchstoneError
from touchstone.files.json_documents import write_json
from touchstone.run.output_screen import screen
from touchstone.run.secrets import Secrets
from touchstone.run.trees import remove_tree


def write_emitted_rows(pack: LockedPack, kept: Path, secrets: Secrets) -> str | None:
    """Gives the reason why the unit fails, if there is one. `kept` is the pack's output, already screened."""
    if not pack.emits:
        return None
    from touchstone.importers.emitted import derive, is_confidential

    kept.mkdir(exist_ok=True)
    _remove([kept / name for name in (names.ITEMS, names.EMITTED, names.TRACES)])
    try:
        derived = derive(pack, kept)
    except TouchstoneError as error:
        return " ".join(f"{problem.message} {problem.remedy}" for problem in error.problems[:3])
    finally:
        _remove(list(kept.iterdir()) if is_confidential(pack) else [])
    # A log may spell a secret in a way that shows only once it has been read, so these files are screened too.
    with TemporaryDirectory(dir=kept.parent) as name:
        made = Path(name)
        (made / names.TRACES).mkdir()
        for reference, trace in derived.traces.items():
            (made / reference).write_bytes(msgspec.json.format(msgspec.json.encode(trace), indent=1))
        (made / names.ITEMS).write_bytes(msgspec.json.Encoder().encode_lines(derived.rows))
        write_json(made / names.EMITTED, derived.record)
        refusal = screen(made, kept, secrets).refusal
    unfinished = (each.message for each in derived.record.findings if each.code in BROKE_OFF)
    return refusal or (None if derived.record.complete else " ".join(unfinished))


def _remove(paths: list[Path]) -> None:
    for path in paths:
        remove_tree(path) if path.is_dir() else path.unlink(missing_ok=True)
