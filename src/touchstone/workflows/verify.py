"""Checking a bundle, and opening one for whatever reads it next."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from touchstone.contracts import names
from touchstone.contracts.arguments import Location, Locations, path_list
from touchstone.contracts.verification import Verification
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.atomic import is_sealed
from touchstone.verify.authenticity import NO_TRUST, Trust
from touchstone.verify.integrity import open_seal
from touchstone.verify.levels import LevelResult
from touchstone.verify.verifier import bundle_at, examine, not_intact
from touchstone.workflows.derivation import Recomputed
from touchstone.workflows.registered_runs import with_standings

if TYPE_CHECKING:
    from touchstone.items.table import Items


def verify_bundle(bundle: Path, trust: Trust, inputs: Locations) -> Verification:
    with ExitStack() as stack:
        return _verify(bundle, trust, inputs, stack)[0]


@contextmanager
def opened(
    path: Location, trust: Trust = NO_TRUST, inputs: Locations = (), rows: "Items | None" = None
) -> Iterator[Recomputed]:
    """A sealed directory, an archive or an unsealed run. Raises if a sealed one fails `verify`.

    `rows` save parsing items.jsonl again, and are used only if their bytes are those that were sealed.
    """
    source = Path(path)
    with ExitStack() as stack:
        if source.is_dir() and not is_sealed(source) and trust == NO_TRUST:
            present = {entry.name for entry in source.iterdir()}
            yield Recomputed(source, present, _open_all(inputs, stack), name=str(source))
            return
        verification, contents = _verify(source, trust, inputs, stack, rows)
        if contents is None or not verification.ok:
            remedy = "Use one that passes `touchstone verify`."
            refusal = Problem("bundle_unverified", verification.conclusion, remedy, path=str(source))
            # A wrong key or hash has said all that there is to say, and may be the reader's own mistake.
            at_fault = any(check.result == "failed" for check in verification.checks[:-1])
            raise TouchstoneError(*verification.problems, *[refusal] * at_fault)
        contents.verification = verification
        yield contents


def _open_all(inputs: Locations, stack: ExitStack) -> list[Recomputed]:
    return [stack.enter_context(opened(path)) for path in path_list(inputs)]


def _is_a_run(path: Path) -> bool:
    """Or nothing at all, which `opened` will say."""
    if path.is_file():
        return path.name == names.MANIFEST or path.suffix.lower() == names.ARCHIVE_SUFFIX
    return not path.is_dir() or is_sealed(path) or (path / names.ITEMS).exists()


def _verify(
    source: Path, trust: Trust, inputs: Locations, stack: ExitStack, rows: "Items | None" = None
) -> tuple[Verification, Recomputed | None]:
    source = bundle_at(source, trust)
    try:
        seal = open_seal(source, stack)
    except TouchstoneError as error:
        return not_intact(LevelResult.unless(error.problems, "")), None
    given = path_list(inputs)
    originals = [path for path in given if names.IMPORT in seal.files and not _is_a_run(path)]
    runs = _open_all([path for path in given if path not in originals], stack)
    bundle = Recomputed(seal.directory, seal.files, runs, name=str(source), originals=originals)
    bundle.seal = seal
    if rows is not None and (sealed := seal.files.get(names.ITEMS)) and sealed.sha256 == rows.sha256:
        bundle.take_rows(rows)
    found = examine(seal, contents=bundle, derived=bundle, trust=trust)
    return with_standings(found, bundle, trust.register) if found.ok else found, bundle
