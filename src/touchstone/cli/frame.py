"""What all commands share: `--json`, the envelope, errors without tracebacks, and exit codes."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import msgspec

from touchstone import __version__
from touchstone.cli import terminal
from touchstone.errors import Problem, TouchstoneError

EXISTING = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)

_Command = Callable[..., None]

_GATE_EXIT_CODES = {None: 0, "met": 0, "not_met": 3, "inconclusive": 4}
_INTERRUPTED = 130


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any] | None
    lines: Iterable[str] = ()  # for a person; a generator, so that --json never pays for it
    problems: Sequence[Problem] = ()
    gate: str | None = None  # a GateResult, with --require
    findings: Sequence[Problem] = ()  # warnings for --json alone, since a person reads them in `lines`

    @property
    def ok(self) -> bool:
        return all(problem.severity != "error" for problem in self.problems)


def shared(*options: Callable[[_Command], _Command]) -> Callable[[_Command], _Command]:
    """Several options as one decorator, for the commands that have them in common."""
    return lambda function: functools.reduce(lambda inner, option: option(inner), reversed(options), function)


def framed(function: Callable[..., Outcome]) -> Callable[..., None]:
    """Goes directly above a command's function, below its options."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object for a program to read.")
    @functools.wraps(function)
    def wrapper(as_json: bool, **arguments: Any) -> None:
        def work() -> Outcome:
            done = function(**arguments)
            return done if as_json else replace(done, lines=list(done.lines))

        outcome = _attempt(work)
        if "resume" in arguments and not outcome.ok:
            from touchstone.cli.resuming import with_own_command

            outcome = replace(outcome, problems=with_own_command(outcome.problems, arguments))
        code = _GATE_EXIT_CODES[outcome.gate] if outcome.ok else 1
        try:
            if as_json:
                click.echo(_envelope(outcome))
            else:
                terminal.show_problems(outcome.problems)
                terminal.show(outcome.lines)
        except OSError as error:
            code = terminal.abandon_output(error, code)
        if any(problem.code == "interrupted" for problem in outcome.problems):
            sys.exit(_INTERRUPTED)
        sys.exit(code)

    return wrapper


def _attempt(work: Callable[[], Outcome]) -> Outcome:
    try:
        return work()
    except click.ClickException:
        raise
    except TouchstoneError as error:
        return Outcome(None, problems=error.problems)
    except OSError as error:
        path = error.filename and str(error.filename)
        remedy = "Check the path, its permissions and the free space on its disk."
        problem = Problem("os_error", f"{error.strerror or error}.", remedy, path=path)
    except KeyboardInterrupt:
        problem = Problem("interrupted", "Stopped before the work was done.")
    except MemoryError:
        problem = Problem("out_of_memory", "This machine ran out of memory.", "Use one with more.")
    except Exception as error:
        if os.environ.get("TOUCHSTONE_DEBUG"):
            raise
        remedy = "This is a fault in Touchstone. Set TOUCHSTONE_DEBUG=1 for the details, and report it."
        problem = Problem("internal_error", f"{type(error).__name__}: {error}", remedy)
    return Outcome(None, problems=[problem])


def _envelope(outcome: Outcome) -> bytes:
    envelope = {
        "touchstone_version": __version__,
        "envelope": 1,
        "command": " ".join(_command_names(click.get_current_context())),
        "ok": outcome.ok,
        "problems": [*outcome.problems, *outcome.findings],
        "result": outcome.result or {},
    }
    return msgspec.json.format(msgspec.json.encode(envelope, enc_hook=os.fspath), indent=2)


def _command_names(context: click.Context) -> list[str]:
    return [*_command_names(context.parent), str(context.info_name)] if context.parent else []


def number(text: str) -> float:
    """0.95, or 95%."""
    from decimal import Decimal, DecimalException

    typed = str(text).strip()
    try:
        return float(Decimal(typed[:-1]) / 100 if typed.endswith("%") else Decimal(typed))
    except (DecimalException, ValueError):
        raise click.BadParameter(f"{typed!r} is not a number such as 0.95 or 95%.") from None
