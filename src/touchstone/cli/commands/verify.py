from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from touchstone.cli.frame import EXISTING, EXISTING_FILE, Outcome, framed, shared
from touchstone.contracts.verification import LEVELS, Level, Verification
from touchstone.errors import Problem, warning
from touchstone.present.renderers import RENDERERS

verifying_options = shared(
    click.option("--expect", metavar="HASH", help="The bundle hash, from a source that you trust."),
    click.option(
        "--signers", type=EXISTING_FILE, help="An SSH allowed-signers file, or a public key, that you trust."
    ),
    click.option("--identity", metavar="NAME", help="Accept only this one of the signers."),
    click.option(
        "--tsa-cert", type=EXISTING_FILE, help="The root certificate of a timestamp authority that you trust."
    ),
    click.option(
        "--register", metavar="GIT_URL", help="List the runs that were announced in this git repository."
    ),
    click.option(
        "--input",
        "inputs",
        type=EXISTING,
        multiple=True,
        help="An import's source, or a run that a comparison or a --prior was drawn from. Repeatable.",
    ),
)


@click.command("verify")
@click.argument("bundle", type=EXISTING)
@verifying_options
@click.option("--require", type=click.Choice(LEVELS), help="Exit 3 below this level.")
@click.option(
    "--allow-imported",
    is_flag=True,
    help="Let --require pass rows that no sealed run recorded, such as an import's.",
)
@click.option(
    "--allow-other-runs",
    is_flag=True,
    help="Let --require pass a bundle whose plan has, or may have, other runs in its register.",
)
@framed
def command(
    bundle: Path, require: Level | None, allow_imported: bool, allow_other_runs: bool, **options: Any
) -> Outcome:
    """Check a bundle or its archive, and say what that shows.

    Intact: the files match the manifest. Consistent: they agree with each other. Recomputed: every
    figure and grade follows from the rows. Authentic: it has the hash or the signer that you trust.

    It works offline, unless you give --register. Given a report and --signers, it checks the signature of that file.
    """
    if bundle.is_file() and bundle.suffix.lower() in RENDERERS:
        return _signed_report(bundle, require=require, **options)
    from touchstone.api.verify import verify
    from touchstone.cli.views.verification import verification_lines

    verification = verify(bundle, **options)
    problems, gate = list(verification.problems), None
    if (
        require
        and verification.ok
        and not verification.reaches(
            require, allow_imported=allow_imported, allow_other_runs=allow_other_runs
        )
    ):
        problems.append(_shortfall(verification, require, allow_imported, options["register"]))
        gate = "not_met"
    result = {name: value for name, value in asdict(verification).items() if name != "problems"}
    return Outcome({"path": bundle} | result, verification_lines(verification), problems, gate)


def _shortfall(
    verification: Verification, require: Level, allow_imported: bool, register: str | None
) -> Problem:
    if verification.reaches(require, allow_imported=allow_imported, allow_other_runs=True):
        allow = "To accept that there may be other runs, add --allow-other-runs."
        if register is None:
            remedy = f"Give the register that you agreed on, with --register GIT_URL.\n{allow}"
            return warning("register_unread", "The plan names a register, and you gave none.", remedy)
        return warning("other_runs", "The register does not show this to be the plan's only run.", allow)
    if verification.reaches(require, allow_imported=True, allow_other_runs=True):
        remedy = "If you expect an import, add --allow-imported."
        return warning("level_not_reached", "Nothing ties the rows to a run.", remedy)
    return warning("level_not_reached", f"You required {require}, and the level is {verification.level}.")


def _signed_report(report: Path, signers: Path | None, identity: str | None, **others: Any) -> Outcome:
    if signers is None or any(others.values()):
        raise click.UsageError(
            "A report has only its signature to check: give --signers, and perhaps --identity. "
            "To check its figures, give the bundle."
        )
    from touchstone.api.signed_reports import verify_report

    signer = verify_report(report, signers=signers, identity=identity)
    lines = [f"{report} is unchanged since {signer} signed it.", "To check its figures, verify the bundle."]
    return Outcome({"path": report, "kind": "report", "signer": signer}, lines)
