"""Every flag and bound, in every output."""

import csv
import itertools
import random
import re
import subprocess

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

import touchstone as api
from tests.reporting.test_report import Page
from tests.support.grading import AT_LEAST, AT_MOST, card, indicator, rules, write_rows
from touchstone.bundle.record import RunRecord
from touchstone.contracts.figure import Bounds, Limits
from touchstone.figures.findings import CATALOGUE, INFORMS, WIDENS, Finding
from touchstone.present.dossier import Dossier
from touchstone.present.outline import comparison_report, run_report
from touchstone.present.plain import lines
from touchstone.present.renderers import RENDERERS
from touchstone.present.sections.differences import comparison_digest
from touchstone.present.sections.overview import estimates_digest
from touchstone.present.sections.verdicts import scorecard_digest
from touchstone.text import interval

OUTPUTS = ["terminal", "notebook", ".html", ".md", pytest.param(".pdf", marks=pytest.mark.outside_tools)]
FIGURES = {"wer": "ratio(errors, words)"}
VARIABLES = {name: {"name": "correct", "stratum": {"language": name}} for name in ("yo", "en")}
CARD = card(
    indicator(id="accuracy"),
    indicator({"source": "worst_stratum", "name": "correct", "keys": ["language"]}, id="worst"),
    indicator({"source": "cost", "name": "tokens"}, rules(AT_MOST, 500), id="cheap"),
    indicator({"expression": "yo / en", "values": VARIABLES}, rules(AT_LEAST, 0.8), id="parity"),
)


def untidy(seed):
    """Two replicates, a language with five items, errors, a score with no range and a cost with an outlier."""
    chance = random.Random(seed)
    for item, replicate in itertools.product(range(60), range(2)):
        row = {
            "item_id": f"q{item}",
            "replicate": replicate,
            "cost": {"tokens": 9000 if item == 7 else 9 + item},
        }
        row["stratum"] = {"language": "ha" if item < 5 else "yo" if item % 2 else "en"}
        answer = {
            "outcome": {"correct": chance.random() < 0.8},
            "score": {"quality": chance.gauss(5, 2), "errors": chance.randrange(4), "words": 5 + item % 9},
            "confidence": chance.random(),
        }
        yield row | ({"error": "timed out"} if item % 14 == 3 and replicate else answer)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("flags")
    base, run = (write_rows(root / f"run{seed}", untidy(seed)) for seed in (1, 2))
    (root / "gold.csv").write_text(
        "item_id,correct\n" + "".join(f"q{n},{n % 3 > 0}\n" for n in range(0, 60, 4))
    )
    (root / "card.yaml").write_text(CARD)
    comparison = api.compare(base, run, by="language", figures=FIGURES)
    estimates = api.estimate(
        run, by="language", calibrate="correct", gold=root / "gold.csv", csv=True, figures=FIGURES
    )
    return estimates, api.grade(run, root / "card.yaml"), comparison, run


def shown(output, estimates=None, scorecard=None, comparison=None):
    """The text that a reader gets, with no white space, since each format breaks its lines differently."""
    if output == "terminal":
        digest = (
            comparison_digest(comparison)
            if comparison
            else scorecard_digest(scorecard)
            if scorecard
            else estimates_digest(estimates)
        )
        return squeezed("".join(lines(digest)))
    if output == "notebook":
        return squeezed(Page((comparison or scorecard or estimates)._repr_html_()).text)
    dossier = Dossier(
        name="run", signed_as=None, verification=None, record=RunRecord(), estimates=estimates,
        scorecard=scorecard, comparison=comparison, compared=(None, None),
    )  # fmt: skip
    report = (
        comparison_report(dossier, comparison) if comparison else run_report(dossier, estimates, None, [])
    )
    content = RENDERERS[output](report).content
    if output == ".pdf":
        done = subprocess.run(["pdftotext", "-raw", "-", "-"], input=content, capture_output=True, check=True)
        return squeezed(done.stdout.decode())
    page = (
        MarkdownIt("commonmark").enable("table").render(content.decode())
        if output == ".md"
        else content.decode()
    )
    return squeezed(Page(page).text)


def squeezed(text):
    return re.sub(r"\s", "", text)


def absent(expected, text):
    return [each for each in expected if squeezed(each) not in text]


def displayed(estimates):
    """The lowest and the highest cell are shown as cells."""
    return [each for what, each in estimates.figures() if what not in ("lowest", "highest")]


def flags_of(each):
    return [CATALOGUE[code].message for code in each.flags if code != "values_missing"]


def limits_of(each):
    if not each.missing:
        return []
    return [interval(each.bounds.low, each.bounds.high, rate=each.is_rate) if each.bounds else "unbounded"]


@pytest.mark.parametrize("output", OUTPUTS)
def test_real_figures_keep_their_flags_and_bounds(results, output):
    estimates, scorecard, comparison, _ = results
    assert estimates.costs and estimates.judged and estimates.calibration and estimates.extremes
    for figures, text in (
        (displayed(estimates), shown(output, estimates)),
        (comparison.differences, shown(output, comparison=comparison)),
    ):
        expected = {
            words for each in figures for words in (*flags_of(each), *limits_of(each), each.reason or "")
        }
        assert "unbounded" in expected and CATALOGUE["few_clusters"].message in expected
        assert absent(expected, text) == []
    measured = [each for verdict in scorecard.indicators for each in verdict.measured]
    expected = [words for each in measured for words in flags_of(each)]
    assert absent(expected, shown(output, estimates, scorecard)) == []


@pytest.fixture
def stamp(monkeypatch):
    """Gives a figure a flag, a count, bounds and deciding limits that no other has, and notes their words."""

    def stamped(each, effect=WIDENS):
        n = len(stamped.expected) + 1
        monkeypatch.setitem(CATALOGUE, f"f{n}", Finding(f"f{n}", {1: effect}, f"doubt number {n} applies"))
        low, high = n / 1000, 0.5 + n / 1000
        deciding = Limits(method="m/1", point=0.4, point_low=0.4, point_high=0.4, low=low, high=high + 0.2)
        ends = (interval(low, end, rate=each.is_rate) for end in (high, high + 0.2))
        stamped.expected.append((f"doubt number {n} applies", f"{7000 + n:,}", *ends))
        bounds = Bounds.of(low, high, low, high)
        return replace(each, flags=(f"f{n}",), missing=7000 + n, bounds=bounds, deciding=deciding)

    stamped.expected = []
    return stamped


@pytest.mark.parametrize("output", OUTPUTS)
def test_no_sort_of_figure_can_lose_a_flag_a_count_or_a_limit(results, stamp, output):
    estimates, _, comparison, _ = results
    [repeats] = estimates.replicate_variance
    tries = [
        replace(at, any_passes=stamp(at.any_passes), all_pass=stamp(at.all_pass)) for at in repeats.pass_at_k
    ]
    lists = {name: getattr(estimates, name) for name in ("estimates", "judged", "costs", "calibration")}
    lists["extremes"] = [each for each in estimates.extremes if each.which == "gap"]
    estimates = replace(
        estimates,
        replicate_variance=(replace(repeats, pass_at_k=tuple(tries)),),
        **{name: tuple(map(stamp, figures)) for name, figures in lists.items()},
    )
    comparison = replace(comparison, differences=tuple(map(stamp, comparison.differences)))
    text = shown(output, estimates) + shown(output, comparison=comparison)
    assert len(stamp.expected) > 25
    assert absent(itertools.chain(*stamp.expected), text) == []


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_verdict_keeps_its_flags_and_defines_each_variable(results, stamp, output):
    estimates, scorecard, _, _ = results
    *plain, parity = scorecard.indicators
    plain = [replace(verdict, measured=(stamp(verdict.measured[0]),)) for verdict in plain]
    variables = [
        replace(stamp(each), variable=f"v{at}", definition=f"the share in group {at}", items=4321 + at)
        for at, each in enumerate(parity.measured)
    ]
    scorecard = replace(scorecard, indicators=(*plain, replace(parity, measured=tuple(variables))))
    # A verdict's own interval is the one that allows for missing values.
    expected = [words for flag, missing, _, deciding in stamp.expected for words in (flag, missing, deciding)]
    expected += [bounds for _, _, bounds, _ in stamp.expected[len(plain) :]]
    expected += [
        "where v0 is",
        "the share in group 0",
        "4,321",
        "where v1 is",
        "the share in group 1",
        "4,322",
    ]
    assert absent(expected, shown(output, estimates, scorecard)) == []


def test_folded_rows_keep_their_flags_and_bounds(results, stamp):
    estimates = results[0]
    cell = next(each for each in estimates.estimates if each.stratum)
    cells = tuple(stamp(replace(cell, stratum={"language": str(n)})) for n in range(50))
    text = shown(".html", replace(estimates, estimates=cells))
    assert squeezed("The other 30") in text and absent(itertools.chain(*stamp.expected), text) == []


def test_deciding_limits_are_shown_only_where_a_flag_widens_them(results, stamp):
    estimates = results[0]
    quiet = stamp(estimates.estimates[0], INFORMS)
    assert "decidinglimits" not in shown(
        "terminal",
        replace(
            estimates,
            estimates=(quiet,),
            extremes=(),
            judged=(),
            costs=(),
            calibration=(),
            replicate_variance=(),
        ),
    )


def test_frames_have_the_flags(results, stamp):
    estimates, scorecard, comparison, _ = results
    verdict = scorecard.indicators[0]
    stamped = (
        replace(estimates, estimates=(stamp(estimates.estimates[0]),)),
        replace(comparison, differences=(stamp(comparison.differences[0]),)),
        replace(scorecard, indicators=(replace(verdict, measured=(stamp(verdict.measured[0]),)),)),
    )
    found = [each.to_polars().select("flags", "missing").row(0) for each in stamped]
    assert found == [("f1", 7001), ("f2", 7002), ("f3", 7003)]


def test_the_spreadsheet_has_every_figure_with_its_flags_and_bounds(results):
    estimates, _, _, run = results
    with (run / "estimates.csv").open(encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream))
    assert any("few_clusters" in row["flags"] for row in rows)
    for row, (_, each) in zip(rows, estimates.figures(), strict=True):
        ends = [float(row[name]) for name in ("low_with_missing", "high_with_missing") if row[name]]
        assert (tuple(row["flags"].split()), int(row["missing"])) == (each.flags, each.missing)
        assert ends == ([each.bounds.low, each.bounds.high] if each.bounds else [])


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_defined_figure_shows_with_its_definition(results, output):
    estimates, scorecard, comparison, _ = results
    [facts] = (each for each in estimates.metrics if each.metric == "wer")
    wer = next(each for each in estimates.estimates if each.metric == "wer")
    change = next(each for each in comparison.differences if each.metric == "wer")
    assert "errors" in facts.definition and "errors" in change.definition
    expected = [facts.definition, interval(wer.low, wer.high), "wer by language"]
    assert absent(expected, shown(output, estimates)) == []
    assert absent([change.definition], shown(output, comparison=comparison)) == []
    variables = scorecard.indicators[-1].measured
    assert all(each.variable in each.definition for each in variables)
    expected = [f"where {each.variable} is" for each in variables] + [each.definition for each in variables]
    assert absent(expected, shown(output, estimates, scorecard)) == []
