"""The `touchstone` command. A subcommand's module is imported only when it is used."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from touchstone import __version__

_COMMANDS = {
    "Start here": {
        "demo": "Evaluate the shipped example, with no Docker, network or key.",
        "init": "Write a working plan, score card and pack to edit.",
        "evaluate": "Take a plan or an import all the way to a sealed bundle and a report.",
        "import": "Turn another tool's results, or a table, into a run.",
    },
    "One step at a time": {
        "validate": "Check a plan against its packs and its score card.",
        "freeze": "Lock a plan, its packs and its score card before the run.",
        "run": "Run a frozen plan's packs in a sandbox.",
        "estimate": "Compute every figure, with its interval, from the rows.",
        "grade": "Grade the estimates with a score card.",
        "bundle": "Seal a run, so that any later change shows.",
        "verify": "Check a bundle, and recompute its figures and grades.",
        "report": "Write a bundle's report as HTML, PDF or Markdown.",
    },
    "Decide": {
        "compare": "Compare a candidate with a base, item by item.",
        "label": "Draw a sample of replies to label, to correct a judge's mistakes.",
        "rank": "Rank many systems, and say which are shown to beat which.",
        "trend": "Compare a series of runs with the first, to catch a slow decline.",
        "view": "Write one offline page for browsing the items of a run, or of two.",
        "power": "Work out how many items would settle a question.",
    },
    "Tools": {
        "pack": "Start a new pack, or check that one works as it must.",
        "doctor": "Say what this machine can run, and how to fix the rest.",
        "checker": "Write a page that checks an archive in a browser, with nothing installed.",
        "schema": "Print the JSON Schema of a kind of file.",
        "completion": "Print the completion script for a shell.",
        "version": "Print the version.",
    },
}


class _LazyGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["typed"] = tuple(args)  # for advice that repeats the command
        return super().parse_args(ctx, args)

    def main(self, *args: Any, **options: Any) -> Any:
        # Python has None for a stream that was closed before it started.
        for name in ("stdout", "stderr"):
            if getattr(sys, name) is None:
                setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))
        try:
            return super().main(*args, **options)
        except OSError as error:  # of --help or --version, since a command sees to its own
            from touchstone.cli.terminal import abandon_output

            sys.exit(abandon_output(error, 0))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in _COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            if ctx.resilient_parsing:
                return None
            from touchstone.text import suggestion

            ctx.fail(f"No such command {cmd_name!r}. {suggestion(cmd_name, self.list_commands(ctx))}")
        command: click.Command = import_module(f"touchstone.cli.commands.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl(list(commands.items()))


@click.group("touchstone", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="touchstone %(version)s")
def main() -> None:
    """Turn an AI evaluation into evidence that a stranger can check."""
    # Looking for cycles among the libraries' objects, on import and on exit, takes a quarter of a small run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Or the idle threads of BLAS keep a core busy, for a tenth of a second each time that it is loaded or used.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
