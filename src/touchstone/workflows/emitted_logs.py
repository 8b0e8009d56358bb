"""Whether the rows that the harness made of a pack's log still follow from that log."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.emitted import Emitted
from touchstone.contracts.lock import LockedPack
from touchstone.errors import TouchstoneError
from touchstone.files.json_documents import read_json
from touchstone.importers import emitted
from touchstone.importers.documents import Fields, read_document, read_lines
from touchstone.verify.differences import Comparer
from touchstone.verify.interface import Misreading


def misreadings(record: RunRecord) -> Iterator[Misreading]:
    assert record.lock and record.directory
    packs = {unit.run_id: unit.pack for unit in record.lock.units()}
    for end in record.attempts:
        pack, folder = packs.get(end.run_id), record.attempt_directory(end)
        directory = record.directory / folder
        if pack and pack.emits and not emitted.is_confidential(pack) and (directory / names.ITEMS).exists():
            stored = read_json(directory / names.EMITTED, Emitted)
            if stored.log and {*stored.log} <= {each.path for each in record.withheld.of_attempt(directory)}:
                if stored.reading < emitted.READING:  # the full bundle may have this caveat
                    yield Misreading(folder, "An earlier one made the rows, and the log is withheld.", True)
            elif difference := next(_differences(pack, directory, stored), None):
                if stored.reading > emitted.READING:
                    difference += " A later version read it: upgrade Touchstone."
                # An earlier reading becomes a caveat, which every report prints, so it quotes no row or trace.
                earlier = stored.reading < emitted.READING
                yield Misreading(
                    folder, "its rows or traces would differ." if earlier else difference, earlier
                )


def _differences(pack: LockedPack, directory: Path, stored: Emitted) -> Iterator[str]:
    try:
        derived = emitted.derive(pack, directory)
    except TouchstoneError as error:
        yield error.problems[0].message
        return
    rows = [row for _, row in read_lines(directory / names.ITEMS, Fields, "a row")]
    pairs: list[tuple[str, Any, Any]] = [
        ("rows", rows, derived.rows),
        (names.EMITTED, stored, replace(derived.record, reading=stored.reading)),
    ]
    # The screen for secrets may have removed a trace.
    pairs += (
        (name, read_document(directory / name, Fields, "a trace"), trace)
        for name, trace in derived.traces.items()
        if (directory / name).exists()
    )
    for place, theirs, ours in pairs:
        for each in Comparer().departures(theirs, ours, place):
            yield f"{each.place} is {each.stored}, and the log gives {each.recomputed}."
