"""Small tables, and following the advice that an import gives about them."""

import json
import shlex
from contextlib import chdir

import click
from click.testing import CliRunner

from touchstone.cli.main import main


def csv(home, header, rows, name="table.csv"):
    (home / name).write_text("".join(",".join(map(str, row)) + "\n" for row in [header.split(","), *rows]))
    return home / name


def in_process(home, name, *arguments):
    """The command's JSON envelope."""
    with chdir(home):
        return json.loads(
            CliRunner()
            .invoke(main.get_command(click.Context(main), name), [*map(str, arguments), "--json"])
            .stdout
        )


def suggested(home, path, *options):
    """The options that `import` suggests, and the packs that come of running its command."""
    [problem] = in_process(home, "import", path, "-o", "suggested", *options)["problems"]
    command = shlex.split(problem["remedy"].splitlines()[-1])
    done = in_process(home, *command[1:])
    assert done["ok"], done["problems"]
    return " ".join(command[5:]), {pack["id"]: pack for pack in done["result"]["packs"]}
