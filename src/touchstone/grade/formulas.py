"""The evidence for an expression, from the evidence for each of its variables."""

import ast
import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from statistics import NormalDist

from touchstone.cards.expressions import parse
from touchstone.cards.references import Range
from touchstone.figures.combinations import TAIL
from touchstone.figures.decision import UNKNOWN, Known, Span
from touchstone.grade.arithmetic import Spans, evaluate
from touchstone.grade.evidence import Basis, Evidence
from touchstone.grade.linear_forms import Independent, proper_interval


def _never(one: str, other: str) -> bool:
    return False


def combine(expression: str, parts: Mapping[str, Evidence], independent: Independent = _never) -> Evidence:
    """Raises ZeroDivisionError where the observed figures make it divide by zero."""
    tree, each = parse(expression), list(parts.values())
    observed = {name: Spans(*[Span.of(part.value, part.value)] * 2) for name, part in parts.items()}
    value = evaluate(tree, observed, exact=not any(part.incomplete for part in each)).own
    points = {name: Spans(part.point, part.point) for name, part in parts.items()}
    # Every figure's interval has to narrow, so it is the whole sample that has to grow.
    size = sum({part.sample.place: part.sample.size for part in each}.values())
    size = max(
        size if all(part.sample.cell for part in each) else 0, *(m.items for p in each for m in p.measured)
    )
    interval = interval_of(expression, parts, independent)
    return Evidence(
        subject=" ".join(expression.split()),
        value=value.low if value.low == value.high else None,
        point=evaluate(tree, points).own,
        interval=interval,
        assured=interval_of(
            expression,
            {name: replace(part, interval=part.assured or part.interval) for name, part in parts.items()},
            independent,
        ),
        # A sum or a ratio that has its own interval shows the one that decides.
        shown=None
        if interval != interval_of(expression, parts)
        else interval_of(
            expression,
            {name: replace(part, interval=part.shown or part.interval) for name, part in parts.items()},
        ),
        way_out=" ".join(dict.fromkeys(part.way_out for part in each if part.way_out)),
        aside="; ".join(
            f"{name} is of {part.aside}"
            for name, part in parts.items()
            if part.measured[0].ref.optional and part.aside
        ),
        measured=tuple(figure for part in each for figure in part.measured),
        sample=Basis(size),
        blockers=tuple({finding.code: finding for part in each for finding in part.blockers}.values()),
        noisy=any(part.noisy for part in each),
        missing=max(part.missing for part in each),
        empty_cells=max(part.empty_cells for part in each),
        obstacle=next((part.obstacle for part in each if part.obstacle), None),
        needs=next((part.needs for part in each if part.needs), None),
    )


def possible_results(expression: str, ranges: Mapping[str, Range | None]) -> Range | None:
    known = {name: Spans(*[Span(*each or UNKNOWN)] * 2) for name, each in ranges.items()}
    span = evaluate(parse(expression), known).own
    return None if None in span.ends else span


def interval_of(expression: str, parts: Mapping[str, Evidence], independent: Independent = _never) -> Span:
    known = {name: Spans(part.interval, _joint(part, len(parts))) for name, part in parts.items()}
    if not any(independent(*pair) for pair in combinations(parts, 2)):
        return evaluate(parse(expression), known).own
    own, joint = (
        {name: Known(parts[name].point, spans[at]) for name, spans in known.items()} for at in (0, 1)
    )

    def proper(node: ast.expr) -> Spans:
        return Spans(*(proper_interval(node, each, independent) or UNKNOWN for each in (own, joint)))

    return evaluate(parse(expression), known, proper=proper).own


def _joint(part: Evidence, count: int) -> Span:
    """Bonferroni's allowance for `count` intervals, by stretching each arm."""
    extra = NormalDist().inv_cdf(TAIL / count) / NormalDist().inv_cdf(TAIL) - 1
    low, high = part.interval
    if math.isfinite(low):
        low -= extra * max(part.point.low - low, 0)
    if math.isfinite(high):
        high += extra * max(high - part.point.high, 0)
    return Span(max(low, 0), min(high, 1)) if part.is_proportion else Span(low, high)
