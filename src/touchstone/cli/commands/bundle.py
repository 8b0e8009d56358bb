from itertools import chain
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from touchstone.cli.frame import EXISTING, EXISTING_FILE, Outcome, framed, shared
from touchstone.cli.terminal import caveat_lines

sealing_options = shared(
    click.option(
        "--allow-incomplete", is_flag=True, help="Seal a run with unfinished units. Every output will say so."
    ),
    click.option("--sign", type=EXISTING_FILE, metavar="KEY", help="Sign with this SSH key, into DIR.sig."),
    click.option(
        "--timestamp", metavar="URL", help="Have this RFC 3161 authority stamp the bundle, into DIR.tsr."
    ),
    click.option(
        "--archive", is_flag=True, help="Also write DIR.zip, with the signature and timestamp in it."
    ),
    click.option(
        "--register", metavar="GIT_URL", help="The plan's register, to announce a derived or sealed bundle."
    ),
)


@click.command("bundle")
@click.argument("directory", type=EXISTING, metavar="DIR")
@sealing_options
@click.option(
    "--withhold",
    metavar="KINDS",
    multiple=True,
    help="Copy a sealed DIR, or its archive, to -o without its traces, its inputs, or both: traces,inputs.",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path),
    help="Seal a copy of the run's own files here, and leave DIR as it is. With --withhold, it may be a .zip.",
)
@framed
def command(directory: Path, **options: Any) -> Outcome:
    """Seal a run. A sealed one can still be signed, stamped, archived, or copied without its traces."""
    from touchstone.api.seal import seal
    from touchstone.cli.views.verification import seal_lines

    sealed = seal(directory, **options)
    result = {name: value for name, value in asdict(sealed).items() if name != "problems"}
    return Outcome(result, chain(seal_lines(sealed), caveat_lines(sealed.caveats)), sealed.problems)
