from pathlib import Path

import click

from touchstone.cli.commands.validate import engine_option
from touchstone.cli.frame import DIRECTORY, EXISTING_FILE, Outcome, framed


@click.command("freeze")
@click.argument("plan", type=EXISTING_FILE)
@click.option("-o", "--out", type=DIRECTORY, default=".", show_default=True, help="Where to write the lock.")
@engine_option
@click.option("--timestamp", metavar="URL", help="Have this RFC 3161 authority timestamp the lock.")
@click.option("--anchor", is_flag=True, help="Send the lock's hash to an OpenTimestamps calendar.")
@framed
def command(plan: Path, out: Path, engine: str, timestamp: str | None, anchor: bool) -> Outcome:
    """Check a plan, and write a lock that fixes its packs, inputs, seeds and score card before the run."""
    from touchstone.api.plan import freeze

    frozen = freeze(plan, out, engine=engine, anchor=anchor, timestamp=timestamp)
    pins = {pack.id: pack.directory.sha256 if pack.directory else pack.image for pack in frozen.lock.packs}
    return Outcome(
        {"path": frozen.path, "plan_hash": frozen.plan_hash, "packs": pins},
        [
            *(f"Pinned {name} to {pin or 'its recipe'}" for name, pin in pins.items()),
            f"Wrote {frozen.path}",
            f"Plan hash {frozen.plan_hash}",
        ],
        frozen.warnings,
    )
