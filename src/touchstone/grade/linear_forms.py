"""The parts of an expression that are a weighted sum of figures, or a ratio of two such sums.

Where their figures are independent, such a part has a narrower interval than interval arithmetic gives.
"""

import ast
import math
from collections.abc import Callable, Mapping
from itertools import product

from touchstone.cards.expressions import function_name
from touchstone.figures.combinations import ratio, scaled, total
from touchstone.figures.decision import Known, Span

Independent = Callable[[str, str], bool]  # of two variables
_Form = dict[str, float]  # each variable's factor, and the constant under ""


def proper_interval(node: ast.expr, known: Mapping[str, Known], independent: Independent) -> Span | None:
    """None where interval arithmetic is all there is."""
    if (form := _linear(node)) is not None:
        return _sum(form, known, independent).interval if len(form.keys() - {""}) > 1 else None
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)):
        return None
    top, bottom = _linear(node.left), _linear(node.right)
    if (
        not top
        or not bottom
        or not all(a != b and independent(a, b) for a, b in product(top, bottom) if a and b)
    ):
        return None
    sums = _sum(top, known, independent), _sum(bottom, known, independent)
    return ratio(*sums, independent=True).interval if all(each.interval.low >= 0 for each in sums) else None


def _sum(form: _Form, known: Mapping[str, Known], independent: Independent) -> Known:
    """Variables that may share items are added first, as if they always erred together."""
    sets: list[list[str]] = []
    for name in filter(None, form):
        related = [each for each in sets if not all(independent(name, other) for other in each)]
        sets = [each for each in sets if each not in related] + [
            [name, *(n for each in related for n in each)]
        ]
    terms = [total([scaled(known[name], form[name]) for name in each], independent=False) for each in sets]
    constant = Span(*[form.get("", 0.0)] * 2)
    return total([*terms, Known(constant, constant)], independent=True)


def _linear(node: ast.expr) -> _Form | None:
    match node:
        case ast.Name(id=name):
            return {name: 1.0}
        case ast.Constant(value=int() | float() as number):
            return {"": float(number)}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _added([(-1 if isinstance(sign, ast.USub) else 1, _linear(operand))])
        case ast.Call(args=operands) if function_name(node) == "avg":
            return _added([(1 / len(operands), _linear(each)) for each in operands])
        case ast.BinOp(op=operator):
            return _joined(operator, _linear(node.left), _linear(node.right))
    return None


def _joined(operator: ast.operator, left: _Form | None, right: _Form | None) -> _Form | None:
    if isinstance(operator, ast.Add | ast.Sub):
        return _added([(1, left), (1 if isinstance(operator, ast.Add) else -1, right)])
    if isinstance(operator, ast.Mult) and left and left.keys() == {""}:
        return _added([(left[""], right)])
    if right and right.keys() == {""} and right[""]:
        return _added([(right[""] if isinstance(operator, ast.Mult) else 1 / right[""], left)])
    return None


def _added(terms: list[tuple[float, _Form | None]]) -> _Form | None:
    found: _Form = {}
    for factor, form in terms:
        if form is None:
            return None
        for name, each in form.items():
            found[name] = found.get(name, 0.0) + factor * each
    return found if all(map(math.isfinite, found.values())) else None
