import shlex
from pathlib import Path

import click

from touchstone.cli.commands.validate import engine_option
from touchstone.cli.frame import DIRECTORY, Outcome, framed
from touchstone.cli.terminal import table
from touchstone.errors import Problem


@click.group("pack")
def command() -> None:
    """Start a new pack, or check that one works as it must."""


@command.command("init")
@click.argument("directory", type=DIRECTORY)
@click.option(
    "--from",
    "template",
    metavar="PACK",
    default="example_pack",
    help="The pack to copy: example_pack (the default), chat_qa, classifier, diversity, garak_scan, "
    "inspect_task, lm_eval_task or translation.",
)
@framed
def init(directory: Path, template: str) -> Outcome:
    """Write a working pack to use or edit."""
    from touchstone.api.init import init_pack

    written = init_pack(directory, template=template)
    step = f"Next: edit ask() and questions() in run.py, then: touchstone pack check {shlex.quote(str(directory))}"
    if (guide := directory / "README.md") in written:
        step = f"Next: write a plan for it, as {guide} shows."
    return Outcome({"path": directory, "files": written}, [*(f"Wrote {path}" for path in written), "", step])


@command.command("check")
@click.argument("target", metavar="DIR|IMAGE|PLAN")
@click.option("--pack", metavar="ID", help="Which of the plan's packs to check.")
@engine_option
@framed
def check(target: str, pack: str | None, engine: str) -> Outcome:
    """Check that a pack works as it must.

    The pack runs in a sandbox, up to three times. Give a plan if it needs parameters, inputs or secrets.
    It then makes real calls to that plan's system.
    """
    from touchstone.authoring.pack_check import check_pack

    points = check_pack(target, pack=pack, engine=engine)
    problems = [
        Problem(
            f"pack_{each.code}", each.cause, each.remedy, "error" if each.result == "failed" else "warning"
        )
        for each in points
        if each.cause
    ]
    lines = table(("Result", "Point of the contract"), ((each.result, each.title) for each in points))
    return Outcome({"path": target, "points": {each.code: each.result for each in points}}, lines, problems)
