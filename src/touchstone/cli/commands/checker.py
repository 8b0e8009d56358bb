from importlib.resources import files
from pathlib import Path

import click

from touchstone.cli.frame import FILE, Outcome, framed
from touchstone.errors import TouchstoneError
from touchstone.files.atomic import write_bytes


@click.command("checker")
@click.option(
    "-o", "--out", type=FILE, default="checker.html", show_default=True, help="Where to write the page."
)
@framed
def command(out: Path) -> Outcome:
    """Write an offline page that shows whether an archive is intact and who signed it.

    Its reader needs only a browser. It recomputes nothing.
    """
    page = files("touchstone").joinpath("verify/checker.html").read_bytes()
    if out.exists() and out.read_bytes() != page:
        raise TouchstoneError.of(
            "file_exists", "This is in the way.", "Choose another name with -o.", path=out
        )
    write_bytes(out, page)
    return Outcome(
        {"path": out}, [f"Wrote {out}. Open it in a browser, and drop an archive and a public key on it."]
    )
