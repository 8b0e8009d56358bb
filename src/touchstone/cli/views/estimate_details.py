"""The figures printed below a pack's table of cells."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from touchstone.cli.terminal import Heading
from touchstone.contracts.estimates import Calibration, Cost, Estimates, Extreme, Judged, ReplicateVariance
from touchstone.contracts.figure import PackFigure
from touchstone.text import cell_label, count, figure, interval

FIGURE_COLUMNS = ("estimate", "95% interval", "items", "missing", "allowing for missing")
_LINES_SHOWN = 12


def figure_cells(each: PackFigure, rate: bool) -> list[str]:
    """What goes under FIGURE_COLUMNS."""
    bounds = interval(each.bounds.low, each.bounds.high, rate=rate) if each.bounds else "unbounded"
    missing = (f"{each.missing:,}", bounds) if each.missing else ("", "")
    ends = interval(each.low, each.high, rate=rate)
    return [figure(each.point, rate=rate), ends, f"{each.items:,}", *missing]


def most(lines: Sequence[str], noun: str) -> Iterator[str]:
    yield from lines[:_LINES_SHOWN]
    if rest := len(lines[_LINES_SHOWN:]):
        yield f"... and {count(rest, 'more ' + noun)} in estimates.json"


def detail_lines(estimates: Estimates) -> dict[str | None, list[str]]:
    """For each pack."""
    gaps = [each for each in estimates.extremes if each.which == "gap" and each.point is not None]
    gaps.sort(key=lambda each: len(each.keys))
    sections: list[tuple[str, Sequence[Any], Callable[[Any], str]]] = [
        ("Largest gaps", gaps, _gap),
        ("Corrected with trusted labels", estimates.judged, _judged),
        ("Calibration", estimates.calibration, _calibration),
        ("Replicates", estimates.replicate_variance, _replicates),
        ("Cost", estimates.costs, _cost),
    ]
    lines: dict[str | None, list[str]] = defaultdict(list)
    for title, figures, line in sections:
        packs: dict[str | None, list[str]] = defaultdict(list)
        for each in figures:
            packs[each.pack_id].append(line(each))
        for pack_id, entries in packs.items():
            lines[pack_id] += ["", Heading(title), *most(entries, "line")]
    return lines


def _with_interval(each: PackFigure, rate: bool) -> str:
    point, ends, _, missing, bounds = figure_cells(each, rate)
    allowed = f"; {missing} missing, so {bounds}" if missing else ""
    return f"{point} ({ends}{allowed}{'; unreliable' if each.unreliable else ''})"


def _gap(each: Extreme) -> str:
    line = f"{each.metric} by {' x '.join(each.keys)}: {_with_interval(each, each.kind == 'rate')}"
    if not each.point or len(each.keys) > 1:
        return line
    return f"{line}, from {' down to '.join(map(cell_label, each.named))}"


def _judged(each: Judged) -> str:
    return (
        f"{each.metric}: {_with_interval(each, True)}; the judge alone says {figure(each.judged_rate, rate=True)}"
        f" and agrees with {figure(each.agreement, rate=True)} of {count(each.gold_items, 'label')}"
        f" (kappa {figure(each.kappa, digits=2)})"
    )


def _calibration(each: Calibration) -> str:
    if each.ece is None:
        return f"{each.metric}: {each.reason}"
    missing = f"; {each.missing:,} missing" if each.missing else ""
    return (
        f"{each.metric}: error (ECE) {figure(each.ece, digits=3)} ({interval(each.low, each.high, digits=3)}"
        f"{missing}); noise alone would give about {figure(each.noise_floor, digits=2)}"
    )


def _replicates(each: ReplicateVariance) -> str:
    parts = [
        f"{len(each.rates):,} replicates within {figure(each.spread, rate=True)}",
        f"{each.unstable_items:,} of {count(each.repeated_items, 'item')} unstable",
        f"{each.always_failing_items:,} never true",
    ]
    for last in each.pass_at_k[-1:]:
        parts.append(f"pass@{last.k} {figure(last.any_passes.point, rate=True)}")
        parts.append(f"pass^{last.k} {figure(last.all_pass.point, rate=True)}")
    return f"{each.metric}: {', '.join(parts)}" + (f"; {each.missing:,} missing" if each.missing else "")


def _cost(each: Cost) -> str:
    quantiles = "".join(f", {name} {figure(value)}" for name, value in each.quantiles.items())
    errors = each.parameters.get("error_rows")
    return f"{each.metric}: mean {_with_interval(each, False)}, total {figure(each.total)}{quantiles}" + (
        f"; includes {count(errors, 'error row')}" if errors else ""
    )
