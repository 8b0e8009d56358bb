import pytest
from hypothesis import given
from hypothesis import strategies as st

from touchstone.text import cell_label, figure, inert, interval, spreadsheet_text


@pytest.mark.parametrize(
    ("value", "rate", "shown"),
    [
        *((0.8, True, "80.0%"), (1.0, True, "100.0%"), (0.99996, True, "99.996%"), (0.00002, True, "0.002%")),
        *(
            (802, False, "802"),
            (1.234e-5, False, "0.00001234"),
            (1e200, False, "1e+200"),
            (123456.7, False, "123,457"),
        ),
        (None, True, "n/a"),
    ],
)
def test_figures_are_legible_and_never_round_to_all_or_none(value, rate, shown):
    assert figure(value, rate=rate) == shown


@given(st.integers(1, 10**8))
def test_one_failure_never_prints_as_none_or_all(items):
    assert float(figure(1 / items, rate=True).rstrip("%")) > 0
    assert float(figure(1 - 1 / items, rate=True).rstrip("%")) < 100


def test_a_narrow_interval_never_prints_as_a_point():
    assert interval(1000.001, 1000.002) == "1000.001 to 1000.002"


CELLS = st.dictionaries(
    st.sampled_from("ab"), st.none() | st.sampled_from(["(unset)", "x", "x, b=y", "y", '"x"', ""])
)


@given(CELLS, CELLS)
def test_different_cells_never_print_alike(one, other):
    assert one == other or cell_label(one) != cell_label(other)


def test_active_text_is_shown_and_not_obeyed():
    assert inert("\x1b[2JYorùbá 中文\u202e") == "\\x1b[2JYorùbá 中文\\u202e"
    assert spreadsheet_text("=1+1") == "'=1+1"
