import os
import shlex
from pathlib import Path
from typing import Any

import click

from touchstone.cli.frame import DIRECTORY, EXISTING_FILE, Outcome, framed
from touchstone.text import count


@click.command("init")
@click.argument("directory", type=DIRECTORY, default=".")
@click.option(
    "--card", metavar="NAME", help="Write only a starter card: four-fifths, classifier or chat-release."
)
@click.option("--chat", metavar="URL", help="Test the OpenAI-compatible server at this address.")
@click.option(
    "--model",
    metavar="NAME",
    multiple=True,
    help="The model, as that server names it. Repeat it to test several.",
)
@click.option("--questions", type=EXISTING_FILE, help="Questions and answers, in JSON Lines or any table.")
@click.option("--key-env", metavar="NAME", help="The variable that holds the API key, or 'none'.")
@click.option("--match", type=click.Choice(["exact", "contains", "number"]), help="How a reply is checked.")
@click.option("--judge-model", metavar="NAME", help="Have this model mark the replies.")
@click.option("--judge-chat", metavar="URL", help="The judge's server, if it differs from --chat.")
@click.option("--judge-key-env", metavar="NAME", help="The variable for that server's key.")
@click.option("--rubric", metavar="TEXT", help="What a good reply does, for the judge.")
@click.option("--scale", type=(int, int), metavar="LOW HIGH", help="Have the judge rate on this scale.")
@click.option("--sheet", metavar="NAME", help="The workbook's sheet with the questions.")
@click.option("--encoding", metavar="NAME", help="The table's encoding, if not UTF-8, such as cp1252.")
@framed
def command(directory: Path, **chat: Any) -> Outcome:
    """Write a working plan, score card and pack to edit. With --chat, the plan tests a language model."""
    from touchstone.authoring.scaffold import start_project

    started = start_project(directory, **chat)
    run = str(directory / "run-1")
    step = shlex.join(["touchstone", "evaluate", str(directory / "plan.yaml"), "-o", run])
    ranking = [f"Then: touchstone rank {shlex.quote(run)}"] * (len({*chat["model"]}) > 1)
    lines = [*(f"Wrote {path}" for path in started.files), ""]
    if started.questions:
        lines.append(
            f"Read {count(started.questions, 'question')}. Set the bars in {directory / 'card.yaml'}."
        )
    lines += [
        f"Put the key in {name}: export {name}=..." for name in started.secrets if not os.environ.get(name)
    ]
    if chat["card"]:
        step = "open it in a text editor. Its first lines say what it needs and how to use it."
    return Outcome({"path": directory, "files": started.files}, [*lines, f"Next: {step}", *ranking])
