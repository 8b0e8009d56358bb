import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from touchstone.conditions import Condition, OtherColumn, column_text, parse_condition, parse_named
from touchstone.errors import TouchstoneError


@pytest.mark.parametrize(
    ("text", "condition", "words"),
    [
        ("Is right?", Condition("Is right?"), "'Is right?' is yes"),
        ("not truth", Condition("truth", negated=True), "'truth' is no"),
        ("notes", Condition("notes"), "'notes' is yes"),
        (" scores.a/b >= 5 ", Condition("scores.a/b", ">=", 5), "'scores.a/b' is at least 5"),
        ("x<57%", Condition("x", "<", 0.57, percent=True), "'x' is under 0.57"),
        ("x==TRUE", Condition("x", "==", 1), "'x' is 1"),
        ("a!=b c", Condition("a", "!=", OtherColumn("b c")), "'a' is not the row's 'b c'"),
        ('d=="a>=""b"""', Condition("d", "==", 'a>="b"'), "'d' is the text 'a>=\"b\"'"),
        ("d==='7'", Condition("d", "===", "7"), "'d' is exactly the text '7'"),
        ("d==“yes”", Condition("d", "==", "yes"), "'d' is the text 'yes'"),
        ('d!=""', Condition("d", "!=", ""), "'d' is not blank"),
        ("`k=1`>`2`", Condition("k=1", ">", OtherColumn("2")), "'k=1' is over the row's '2'"),
    ],
)
def test_a_condition_and_its_words(text, condition, words):
    assert (parse_condition(text), condition.words()) == (condition, words)


@pytest.mark.parametrize("text", ["", "a=1", "a>", "a=>1", "1<a<2", 'a>"b"', 'a=="b', "a>1e999", "a" * 2000])
def test_what_is_no_condition_is_refused(text):
    with pytest.raises(TouchstoneError):
        parse_condition(text)


def test_names():
    named = [parse_named(text)[0] for text in ("ok", "a==b", "same=a~=b", "high = x>=5", "ok=scores.ok")]
    assert named == ["ok", "correct", "same", "high", "ok"]
    with pytest.raises(TouchstoneError, match="passed=x>=5"):
        parse_named("x>=5")


@settings(derandomize=True, max_examples=200)
@given(st.text(" not=<>!~`\"'a1", min_size=1, max_size=8))
def test_any_heading_can_be_written(heading):
    assert parse_named(column_text(heading)) == (heading, Condition(heading))
