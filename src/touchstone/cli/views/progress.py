"""A run's progress, on stderr. It shows no result, since that would invite stopping by hand."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from touchstone.cli import terminal
from touchstone.contracts.money import MONEY
from touchstone.run.progress import PackPlan, Progress
from touchstone.text import amount, count, inert

_FIRST_LINE_SECONDS = 5
_LONGEST_GAP_SECONDS = 60
_SILENCE_SECONDS = 3
_PACKS_NAMED = 10
_TIMES = ("_ms", "_s", "seconds", "latency", "duration")  # costs that nobody pays for


@contextmanager
def live_progress() -> Iterator[Callable[[Progress], None]]:
    """A bar on a terminal. Anywhere else a line, at intervals that grow to a minute."""
    if not sys.stderr.isatty():
        yield _stating_the_plan(terminal.say, _now_and_then())
        return
    from rich import progress as bars
    from rich.console import Console

    text = bars.TextColumn("{task.description}", markup=False)
    columns = (bars.SpinnerColumn(), bars.BarColumn(12), text, bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Checking pins", total=None)

        def show(now: Progress) -> None:
            total, done = (now.calls, now.done) if now.calls else (now.total, now.finished + now.failed)
            bar.update(task, description=status(now), total=total, completed=done)

        yield _stating_the_plan(lambda line: bar.console.out(line, highlight=False), show)


def _stating_the_plan(
    say: Callable[[str], None], show: Callable[[Progress], None]
) -> Callable[[Progress], None]:
    stated = False

    def listen(now: Progress) -> None:
        nonlocal stated
        if now.plan and not stated:
            stated, rest = True, now.plan[_PACKS_NAMED:]
            for plan in now.plan[:_PACKS_NAMED]:
                say(_planned(plan))
            if rest:
                say(f"{count(len(rest), 'more pack')}: {count(sum(p.calls for p in rest), 'call')} planned.")
        show(now)

    return listen


def _now_and_then() -> Callable[[Progress], None]:
    gap, last = _FIRST_LINE_SECONDS, time.monotonic()

    def show(now: Progress) -> None:
        nonlocal gap, last
        if time.monotonic() - last >= gap:
            gap, last = min(2 * gap, _LONGEST_GAP_SECONDS), time.monotonic()
            terminal.say(status(now))

    return show


def _planned(plan: PackPlan) -> str:
    most = "up to " * (plan.looks > 1 or bool(plan.budget))
    parts = [f"Pack {plan.pack_id}: {count(plan.items, 'item')}, {most}{count(plan.calls, 'call')} planned"]
    if plan.looks > 1:
        parts.append(f"in {plan.looks} looks")
    if plan.budget:
        parts.append("within " + " and ".join(f"{amount(most)} {cost}" for cost, most in plan.budget.items()))
    return inert(" ".join(parts)) + (f"; {plan.answered:,} answered earlier." if plan.answered else ".")


def status(now: Progress) -> str:
    if now.calls:
        parts = [f"{now.done:,} of {count(now.calls, 'call')} done"]
    else:
        parts = [f"{now.finished:,} of {count(now.total, 'unit')} finished", count(now.done, "row")]
    parts.append(count(now.errors, "error"))
    if now.look:
        parts.append(f"look {now.look}")
    if now.failed:
        parts.append(f"{count(now.failed, 'unit')} failed")
    if spent := spend(now.spent):
        parts.append(f"spent {spent}")
    if now.seconds_left is not None:
        parts.append(f"{'at most ' if now.look else 'about '}{_duration(now.seconds_left)} left")
    if now.seconds_silent >= _SILENCE_SECONDS:
        parts.append(f"no row for {_duration(now.seconds_silent)}")
    if now.stopping:
        parts.append("stopping (Ctrl-C again to quit at once)")
    return ", ".join(parts)


def spend(costs: Mapping[str, float]) -> str:
    """Money if it is known, or else what stands for it."""
    shown = [MONEY] if MONEY in costs else [name for name in sorted(costs) if not name.endswith(_TIMES)][:2]
    return inert(" and ".join(f"{amount(costs[name])} {name}" for name in shown))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
