"""What `evaluate` does with a bundle that is sealed already: derive a new one, or write the report that it lacks."""

import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from touchstone.contracts import names
from touchstone.contracts.seal import Sealed
from touchstone.errors import TouchstoneError
from touchstone.figures.choices import settings_for
from touchstone.files.atomic import beside
from touchstone.files.copies import copy_files, new_directory
from touchstone.files.digest import sha256_bytes, sha256_file
from touchstone.files.reader import read_text
from touchstone.verify.contents import Contents
from touchstone.workflows.grade import GradeOptions
from touchstone.workflows.seal import SealOptions
from touchstone.workflows.verify import opened

Choices = tuple[Mapping[str, Any], GradeOptions]  # the keywords of the estimate, and the options of the grade


def already_sealed(bundle: Path) -> TouchstoneError:
    remedy = (
        "To run again, choose a new -o. To apply labels, a grouping or a score card, derive a new bundle from it: "
        f"touchstone evaluate {shlex.quote(str(bundle))} -o NEW, with those options."
    )
    return TouchstoneError.of(
        "bundle_sealed", "This is a sealed bundle, which never changes.", remedy, path=bundle
    )


@contextmanager
def derived_copy(
    bundle: Path, out: Path, estimate: Mapping[str, Any], grade: GradeOptions
) -> Iterator[Choices]:
    """The bundle's run in `out`, unsealed, which is removed again unless the block ends well.

    Gives the choices to analyse it with: what was not chosen anew stays as it was.
    """
    with new_directory(out), opened(bundle) as parent:
        if parent.kind in ("comparison", "foreign"):
            cause = "A new bundle can be derived only from a run or an import that Touchstone sealed."
            remedy = "Use `estimate` and `grade` with -o, or for a comparison `compare` again."
            raise TouchstoneError.of("usage", cause, remedy, path=bundle)
        held = parent.record.withheld.held(parent.paths)
        kept = [path for path in held if path not in names.MADE_ANEW or path == names.GOLD]
        copy_files(parent.directory, out, kept, shutil.copyfile)
        shutil.copyfile(parent.directory / names.MANIFEST, out / names.PARENT)
        yield _inherited(parent, estimate, grade)


def _inherited(parent: Contents, estimate: Mapping[str, Any], grade: GradeOptions) -> Choices:
    settings = parent.stored_estimates.settings if parent.stored_estimates else None
    keywords = {name: value or getattr(settings, name, value) for name, value in estimate.items()}
    texts = {
        name: parent.directory / name for name in (names.SCORE_CARD, names.AUDIT) if name in parent.paths
    }
    if grade.score_card is None:
        grade = grade._replace(
            score_card=texts.get(names.SCORE_CARD), audit=grade.audit or texts.get(names.AUDIT)
        )
    return keywords, grade


def _holds(stored: Any, asked: Any, name: str) -> bool:
    """A score card adds to the optional metrics."""
    return set(asked) <= set(stored) if name == "optional" else bool(asked == stored)


def as_sealed(
    bundle: Contents, estimate: Mapping[str, Any], grade: GradeOptions, seal: SealOptions
) -> Sealed:
    """Raises unless the bundle is what these options would have made."""
    estimates, scorecard, path = bundle.stored_estimates, bundle.stored_scorecard, bundle.directory
    if estimates is None or bundle.withholds_grade or bundle.verification is None:
        raise already_sealed(path)
    proofs = {
        names.SIGNATURE_SUFFIX: seal.sign,
        names.TIMESTAMP_SUFFIX: seal.timestamp,
        names.ARCHIVE_SUFFIX: seal.archive,
    }
    present = {suffix: str(beside(path, suffix)) for suffix in proofs if beside(path, suffix).exists()}
    texts = {"score_card_sha256": grade.score_card, "audit_sha256": grade.audit}
    chosen = {name: value for name, value in estimate.items() if value and name != "gold"}
    asked = settings_for(bundle.record, **chosen)
    agreements = (
        *(suffix in present for suffix, wanted in proofs.items() if wanted),
        *(_holds(getattr(estimates.settings, name), getattr(asked, name), name) for name in chosen),
        *(
            getattr(scorecard, name, None) == sha256_bytes(read_text(Path(given)).encode())
            for name, given in texts.items()
            if given
        ),
        not estimate.get("gold") or estimates.gold_sha256 == sha256_file(Path(estimate["gold"])),
        grade.require == (scorecard.gate.requirement if scorecard and scorecard.gate else None),
        bool(grade.prior) == bool(bundle.stored_prior),
        seal.allow_incomplete or not estimates.unfinished_packs,
    )
    if not all(agreements):
        raise already_sealed(path)
    return Sealed(
        path=str(path),
        files=len(bundle.paths) - len(bundle.record.withheld.files),
        sha256=str(bundle.verification.sha256),
        already_sealed=True,
        withheld=bundle.verification.withheld,
        signature=present.get(names.SIGNATURE_SUFFIX),
        timestamp=present.get(names.TIMESTAMP_SUFFIX),
        archive=present.get(names.ARCHIVE_SUFFIX),
        caveats=bundle.verification.caveats,
        problems=(),
    )
