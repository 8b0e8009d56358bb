"""Interval arithmetic (Moore 1966): where an expression lies, given where its variables do."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from touchstone.cards.expressions import function_name, operands, variables
from touchstone.figures.combinations import within
from touchstone.figures.decision import UNKNOWN, Span, order

_TRUE, _FALSE, _EITHER = Span(1, 1), Span(0, 0), Span(0, 1)
# The results of `order` for which each comparison is true.
_ORDERS = {ast.Lt: {-1}, ast.LtE: {-1, 0}, ast.Gt: {1}, ast.GtE: {0, 1}, ast.Eq: {0}, ast.NotEq: {-1, 1}}


class Spans(NamedTuple):
    """`joint` is wide enough to hold for all the variables at once."""

    own: Span
    joint: Span


def evaluate(
    node: ast.expr,
    known: Mapping[str, Spans],
    *,
    exact: bool = False,
    proper: Callable[[ast.expr], Spans] | None = None,
) -> Spans:
    """With `exact`, dividing by zero raises; otherwise it leaves the result unknown.

    `proper` may know a narrower interval for a part of the expression.
    """
    match node:
        case ast.Name(id=name):
            return known[name]
        case ast.Constant(value=int() | float() as number):
            return Spans(*[Span(float(number), float(number))] * 2)
    parts: list[Spans] = []
    for operand in operands(node):
        parts.append(evaluate(operand, known, exact=exact and _is_reached(node, parts), proper=proper))
    own = _apply(node, [part.own for part in parts], exact)
    joint = _apply(node, [part.joint for part in parts], False)
    # The best of several figures is the luckiest of them, so that end is taken from the joint spans.
    if (side := _selects(node)) and sum(bool(variables(each)) for each in operands(node)) > 1:
        own = own.hull(Span(joint.low, own.high) if side > 0 else Span(own.low, joint.high))
    return Spans(*map(within, (own, joint), proper(node))) if proper else Spans(own, joint)


def _is_reached(node: ast.expr, earlier: Sequence[Spans]) -> bool:
    """Whether Python would evaluate the next operand, so that `a / b if b else 0` is no error."""
    if isinstance(node, ast.IfExp) and earlier:
        return _truth(earlier[0].own) == (_TRUE if len(earlier) == 1 else _FALSE)
    if isinstance(node, ast.BoolOp):
        going_on = _TRUE if isinstance(node.op, ast.And) else _FALSE
        return all(_truth(each.own) == going_on for each in earlier)
    return True


def _selects(node: ast.expr) -> int:
    """1 if the node takes the highest of its operands, -1 if the lowest."""
    if isinstance(node, ast.BoolOp):
        return 1 if isinstance(node.op, ast.Or) else -1
    return {"max": 1, "min": -1}.get(function_name(node), 0) if isinstance(node, ast.Call) else 0


def _apply(node: ast.expr, spans: list[Span], exact: bool) -> Span:
    match node:
        case ast.BinOp(op=operator):
            return _binary(operator, spans[0], spans[1], exact)
        case ast.UnaryOp(op=ast.USub()):
            return _negated(spans[0])
        case ast.UnaryOp(op=ast.Not()):
            return _sum(_TRUE, _negated(_truth(spans[0])))
        case ast.BoolOp():
            return _chosen(node, spans)
        case ast.Compare(ops=comparisons):
            steps = zip(comparisons, pairwise(spans), strict=True)
            return _extreme(-1, [_compared(_ORDERS[type(each)], *pair) for each, pair in steps])
        case ast.IfExp():
            return _either(*spans)
        case ast.Call():
            return _called(function_name(node), spans)
    return spans[0]


def _chosen(node: ast.BoolOp, spans: list[Span]) -> Span:
    """As in Python, `and` and `or` give one of their operands: `rate or 0` is the rate, and not 1."""
    result = spans[-1]
    for operand, span in zip(node.values[-2::-1], spans[-2::-1], strict=True):
        if isinstance(node.op, ast.And):
            result = _either(span, result, _FALSE)
        else:
            result = _either(span, _TRUE if _is_test(operand) else span, result)
    return result


def _either(test: Span, body: Span, otherwise: Span) -> Span:
    return {_TRUE: body, _FALSE: otherwise}.get(_truth(test)) or body.hull(otherwise)


def _is_test(node: ast.expr) -> bool:
    """It gives only 1 or 0."""
    if isinstance(node, ast.BoolOp):
        return all(map(_is_test, node.values))
    return isinstance(node, ast.Compare) or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not))


def _binary(operator: ast.operator, a: Span, b: Span, exact: bool) -> Span:
    if isinstance(operator, ast.Add | ast.Sub):
        return _sum(a, b if isinstance(operator, ast.Add) else _negated(b))
    if isinstance(operator, ast.Mult):
        return _covering([x * y if x and y else 0.0 for x in a for y in b])
    if exact and b == _FALSE:
        raise ZeroDivisionError
    return UNKNOWN if b.low <= 0 <= b.high else _covering([x / y for x in a for y in b])


def _called(name: str, spans: list[Span]) -> Span:
    first = spans[0]
    if name == "avg":
        total = reduce(_sum, spans)
        return Span(total.low / len(spans), total.high / len(spans))
    if name == "abs":
        return Span(max(first.low, -first.high, 0.0), max(-first.low, first.high))
    if name == "round":
        digits = spans[1] if len(spans) > 1 else _FALSE
        if digits.low != digits.high or abs(digits.low) > 300:
            return UNKNOWN
        return Span(*(round(float(end), int(digits.low)) for end in first))
    return _extreme(1 if name == "max" else -1, spans)


def _covering(numbers: list[float]) -> Span:
    # An overflow, or infinity less infinity, tells nothing.
    if any(map(math.isnan, numbers)) or math.inf in (min(numbers), -max(numbers)):
        return UNKNOWN
    return Span(min(numbers), max(numbers))


def _sum(a: Span, b: Span) -> Span:
    # What is left of two numbers that cancel is rounding, and must not pass `greater_than: 0`.
    ends = zip(a, b, strict=True)
    return _covering([0.0 if math.isfinite(x) and not order(x, -y) else x + y for x, y in ends])


def _negated(span: Span) -> Span:
    return Span(-span.high, -span.low)


def _extreme(side: int, spans: list[Span]) -> Span:
    pick = max if side > 0 else min
    return Span(pick(span.low for span in spans), pick(span.high for span in spans))


def _truth(span: Span) -> Span:
    return _FALSE if span == _FALSE else _EITHER if span.low <= 0 <= span.high else _TRUE


def _compared(true_for: set[int], a: Span, b: Span) -> Span:
    possible = set(range(order(a.low, b.high), order(a.high, b.low) + 1))
    return _TRUE if possible <= true_for else _EITHER if possible & true_for else _FALSE
