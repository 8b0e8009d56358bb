from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from touchstone.cli.frame import EXISTING, EXISTING_FILE, Outcome, framed, shared
from touchstone.contracts.verification import LEVELS, Level
from touchstone.errors import warning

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
        "--input",
        "inputs",
        type=EXISTING,
        multiple=True,
        help="A run that a comparison or a --prior was drawn from. Repeatable.",
    ),
)


@click.command("verify")
@click.argument("bundle", type=EXISTING)
@verifying_options
@click.option("--require", type=click.Choice(LEVELS), help="Exit 3 below this level.")
@framed
def command(bundle: Path, require: Level | None, **options: Any) -> Outcome:
    """Check a bundle or its archive, offline, and say what that shows.

    Intact: the files match the manifest. Consistent: they agree with each other. Recomputed: every
    figure and grade follows from the rows. Authentic: it has the hash or the signer that you trust.
    """
    from touchstone.api.verifying import verify
    from touchstone.cli.views.verification import verification_lines

    verification = verify(bundle, **options)
    problems = list(verification.problems)
    short = require is not None and verification.ok and not verification.reaches(require)
    if short:
        problems.append(
            warning("level_not_reached", f"You required {require}, and the level is {verification.level}.")
        )
    result = {"path": bundle} | {
        name: value for name, value in asdict(verification).items() if name != "problems"
    }
    return Outcome(result, verification_lines(verification), problems, "not_met" if short else None)
