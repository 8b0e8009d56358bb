"""Running a pack a few times, each a little differently, just as a real run would."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import NamedTuple

from msgspec.structs import replace

from touchstone.authoring.subjects import Subject
from touchstone.backends import sandbox
from touchstone.backends.interface import Backend, Permissions, UnitEnd, UnitSpec
from touchstone.bundle.harvest import Examined, examine
from touchstone.contracts import names
from touchstone.contracts.lock import Unit, listing_of
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.items.table import Items
from touchstone.run.emitted_rows import write_emitted_rows
from touchstone.run.engines import prepare_engines
from touchstone.run.failures import end_cause
from touchstone.run.invocation import pack_arguments
from touchstone.run.logs import UnitLog, last_lines
from touchstone.run.output_screen import Screened, screen
from touchstone.run.pins import PackCopies, copy_pins
from touchstone.run.scheduler import stopping_on_signals
from touchstone.run.trees import remove_tree
from touchstone.run.workspace import Workspace, open_workspace

_ELSEWHERE = "elsewhere"


class Trial(NamedTuple):
    end: UnitEnd
    failure: str | None  # why it did not exit 0
    screened: Screened
    examined: Examined | None
    row_problems: tuple[Problem, ...]
    log: str  # masked
    log_tail: list[str]

    @property
    def items(self) -> Items | None:
        return self.examined.items if self.examined and not self.failure else None


@dataclass(frozen=True)
class Bench:
    subject: Subject
    backend: Backend
    copies: PackCopies
    workspace: Workspace

    def trial(
        self,
        name: str,
        ids: Sequence[str] | None = None,
        *,
        listing: bool = False,
        reseeded: bool = False,
        output_dir: bool = False,
        stranger: bool = False,
    ) -> Trial:
        """A selectable pack is either asked for its `listing`, or given `ids`."""
        lock, pack, _, secrets = self.subject
        pack = replace(pack, seeds=(pack.seeds[0] + reseeded,))
        unit = listing_of(pack) if listing else Unit(pack, 0, 0)
        scratch, log_path = self.workspace.scratch(name, 1), self.workspace.log(name, 1)
        within = _ELSEWHERE if output_dir else ""
        (scratch.output / within).mkdir(parents=True)
        if ids is not None:
            scratch.item_ids.write_text(json.dumps(list(ids)))
        if stranger:
            scratch.output.chmod(0o777)
        extra = ("--output-dir", f"{sandbox.OUTPUT}/{within}") if output_dir else ()
        spec = UnitSpec(
            run_label=self.workspace.label,
            run_id=name,
            attempt=1,
            pack=unit.pack,
            arguments=(*pack_arguments(lock, unit, secrets.values), *extra),
            secrets={name: secrets.values[name] for name in lock.secrets(pack) if not listing},
            inputs=self.copies.inputs | ({} if ids is None else {names.ITEM_IDS: scratch.item_ids}),
            directory=self.copies.directory,
            output=scratch.output,
            stranger=stranger,
        )
        stop = Event()
        with stopping_on_signals(stop, lambda: None), closing(UnitLog(log_path, secrets)) as log:
            end = self.backend.run(spec, log, stop)
        if end.termination == "interrupted":
            raise KeyboardInterrupt
        screened = screen(scratch.output, scratch.kept, secrets)
        printed = log_path.read_text(errors="replace") if log_path.exists() else ""
        unread = write_emitted_rows(unit.pack, scratch.kept / within, secrets)
        examined, problems = (
            (None, (Problem("no_rows", unread),)) if unread else _examined(unit, scratch.kept / within)
        )
        return Trial(end, end_cause(end, pack), screened, examined, problems, printed, last_lines(log_path))


@contextmanager
def bench_for(subject: Subject, engine: str) -> Iterator[Bench]:
    with open_workspace(None) as workspace, ExitStack() as tidy:
        tidy.callback(remove_tree, workspace.root)
        copies, unpinned = copy_pins([subject.pack], subject.plan_directory, (), workspace)
        engines, refusals = prepare_engines([subject.pack], engine, Permissions())
        raise_errors([*unpinned, *refusals])
        (backend,) = engines.backends
        tidy.callback(backend.clean_up, workspace.label)
        yield Bench(subject, backend, copies[subject.pack.id], workspace)


def _examined(unit: Unit, directory: Path) -> tuple[Examined | None, tuple[Problem, ...]]:
    try:
        return examine(unit, directory), ()
    except TouchstoneError as error:
        inside = (replace(each, path=each.path and Path(each.path).name) for each in error.problems)
        return None, tuple(inside)
