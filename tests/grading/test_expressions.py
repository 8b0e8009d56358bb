import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.grading import AT_LEAST, AT_MOST, rows, rules, verdict
from touchstone.cards.expressions import parse, variables
from touchstone.errors import TouchstoneError
from touchstone.figures.decision import Span
from touchstone.grade.arithmetic import Spans, evaluate

RECORDS = rows(90, 100, "a") + rows(80, 100, "b") + rows(0, 100, "z")


def graded(text, assessment=None, records=RECORDS):
    names = sorted(variables(parse(text)))
    values = {name: {"name": "correct", "stratum": {"language": name}} for name in names}
    return verdict(records, {"expression": text, "values": values}, assessment)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-a + 2 * b / +4", -0.5),
        ("avg(a, b, 1)", 0.9),
        ("max(a, b) - min(a, b)", 0.1),
        ("abs(b - a)", 0.1),
        ("round(a * b, 1) + round(a)", 1.7),
        ("(0.5 < b < a) + (a < b < 1)", 1),
        ("(a and b) + (z or b) + (not z)", 2.6),
        ("b or 0", 0.8),
        ("a > 0.5 and b", 0.8),
        ("(a > b or z > 1) + (a < b or z)", 1),
        ("a / z if z > 0 else 7", 7),
        ("z != 0 and a / z > 1", 0),
    ],
)
def test_the_value(text, value):
    assert graded(text).value == pytest.approx(value)


def test_dividing_by_zero_is_an_error():
    with pytest.raises(TouchstoneError, match="divides by zero"):
        graded("a / z")


def test_rounding_does_not_decide_a_grade():
    assert graded("a - b", rules("greater_equal", 0.1)).level == "A"
    assert graded("b - 0.7 - 0.1", rules("greater_than", 0)).level is None


def test_one_certain_test_settles_an_or():
    assert graded("a > 0.9 or b > 0.5", rules(AT_LEAST, 1)).level == "A"


def test_a_difference_of_two_groups_lies_inside_the_opposite_ends_of_their_intervals():
    found = graded("a - b", rules(AT_MOST, 0.1, 0.25))
    a, b = found.measured
    assert a.low - b.high < found.low < found.value < found.high < a.high - b.low
    assert found.label == "indeterminate: A or B"


def test_picking_the_best_of_several_figures_pays_for_the_choice():
    best, worst = graded("max(a, b)"), graded("min(a, b)")
    assert best.low < best.measured[0].low
    assert worst.low == worst.measured[1].low


def test_a_divisor_that_may_be_zero_settles_nothing():
    assert graded("1 / (a - b)", rules(AT_LEAST, 2)).verdict == "indeterminate"


def test_missing_values_pass_through_an_expression():
    blank = [{"item_id": f"x{n}", "stratum": {"language": "a"}} for n in range(20)]
    assert graded("2 * a", rules("greater_equal", 1.7, 1.5), RECORDS + blank).label == "indeterminate: A or B"


def grown(parts):
    forms = [
        "{} + {}",
        "{} - {}",
        "{} * {}",
        "{} / {}",
        "min({}, {})",
        "max({}, {})",
        "avg({}, {})",
        "abs({})",
    ]
    forms += ["-{}", "round({}, 1)", "{} < {} <= {}", "{} == {}", "{} != {}", "{} if {} else {}", "not {}"]
    forms += ["{} and {}", "{} or {}"]
    return st.builds(
        lambda form, *each: f"({form.format(*each)})", st.sampled_from(forms), parts, parts, parts
    )


EIGHTHS = st.lists(st.integers(-16, 16).map(lambda n: n / 8), min_size=3, max_size=3).map(sorted)


@settings(max_examples=300)
@given(st.recursive(st.sampled_from(["a", "b", "0", "2"]), grown, max_leaves=12), EIGHTHS, EIGHTHS)
def test_the_span_holds_whatever_python_would_compute_inside_it(text, a, b):
    span = evaluate(
        parse(text), {name: Spans(*[Span(x[0], x[2])] * 2) for name, x in (("a", a), ("b", b))}
    ).own
    assert span.low <= span.high
    try:
        value = eval(text, {"avg": lambda x, y: (x + y) / 2, "a": a[1], "b": b[1]})
    except ZeroDivisionError:
        return
    assert span.low - 1e-9 <= value <= span.high + 1e-9
