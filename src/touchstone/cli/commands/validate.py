import os
from pathlib import Path

import click

from touchstone.cli.frame import EXISTING_DIRECTORY, EXISTING_FILE, Outcome, framed
from touchstone.text import count

engine_option = click.option(
    "--engine",
    type=click.Choice(["docker", "podman"]),
    default=lambda: "podman" if os.environ.get("TOUCHSTONE_BACKEND") == "podman" else "docker",
    show_default="docker, unless TOUCHSTONE_BACKEND is podman",
    help="The engine that holds the packs' images.",
)


@click.command("validate")
@click.argument("plan", type=EXISTING_FILE)
@click.option(
    "-m",
    "--manifests",
    type=EXISTING_DIRECTORY,
    help="A directory with <pack id>/manifest.yaml. By default ./packs, or the nearest above the plan.",
)
@engine_option
@framed
def command(plan: Path, manifests: Path | None, engine: str) -> Outcome:
    """Check a plan against its packs and its score card. Nothing is run, pulled or written."""
    from touchstone.api.plan import validate

    valid = validate(plan, manifests=manifests, engine=engine)
    return Outcome(
        {"path": plan, "packs": len(valid.packs), "units": valid.units, "manifests": valid.manifests},
        [f"{plan} is valid: {count(len(valid.packs), 'pack')}, {count(valid.units, 'unit')}."],
        valid.warnings,
    )
