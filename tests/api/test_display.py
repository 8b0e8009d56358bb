import re

import polars as pl

import touchstone


def test_a_large_result_prints_a_screenful_with_every_metric_and_caveat():
    size = 3000
    frame = pl.DataFrame(
        {
            "item_id": range(size),
            "customer": [f"{number:0200d}" for number in range(size)],
            "correct": [True] * size,
            "safe": [False] * size,
        }
    )
    estimates = touchstone.estimate(frame, by="customer")
    lines = repr(estimates).splitlines()
    assert len(lines) < 30
    assert max(map(len, lines)) < 250
    assert [line.split()[0] for line in lines if "(all)" in line] == ["correct", "safe"]
    assert "Not shown: 5,992 figures" in str(estimates)
    assert "Not shown: 5,980 figures" in estimates._repr_html_()
    assert all(f"- {caveat.message}" in lines for caveat in estimates.caveats)
    assert len(estimates.to_pandas()) == 6002


def test_a_value_is_shown_and_never_obeyed():
    frame = pl.DataFrame({"item_id": [1], "<b>": ["<script>\x1b[2J"], "correct": [True]})
    estimates = touchstone.estimate(frame, by="<b>")
    page = estimates._repr_html_()
    assert "&lt;b&gt;=&lt;script&gt;\\x1b[2J" in page
    assert not any(active in page for active in ("<b>", "<script>", "\x1b"))
    assert "\x1b" not in repr(estimates)


def test_missing_values_are_shown_and_almost_all_is_not_rounded_to_all():
    frame = pl.DataFrame({"item_id": range(50_001), "correct": [True] * 49_999 + [False, None]})
    header, row = (re.split(r"  +", line) for line in repr(touchstone.estimate(frame)).splitlines()[2:4])
    shown = dict(zip(header, row, strict=True))
    assert (shown["estimate"], shown["missing"]) == ("99.998%", "1")
    for column in ("95% interval", "allowing for missing"):
        assert all(float(end.rstrip("%")) < 100 for end in shown[column].split(" to "))


def test_an_evaluation_shows_its_grades_its_gate_and_all_its_caveats(evaluation):
    for shown in repr(evaluation), evaluation._repr_html_():
        assert "worst_language" in shown
        assert "Required B: met" in shown
        assert "stand-in" in shown
        assert len(shown) < 4000
    assert all(caveat.message in repr(evaluation) for caveat in evaluation.caveats)
    assert evaluation.verification.conclusion in repr(evaluation.verification)
    assert len(repr(evaluation.run)) < 300
