"""What every estimator of the current edition must do. A new one needs only a line in EXAMPLES."""

import html
import random
from functools import cache

import pytest
from pytest import approx

import touchstone
from tests.support.estimating import assert_alike, planned
from tests.support.grading import AT_LEAST, AT_MOST, card, estimated, indicator, rules, write_rows
from touchstone.contracts.definitions import parse_definition
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.figures.editions import current
from touchstone.figures.findings import CATALOGUE
from touchstone.figures.parameters import PARAMETERS

EXAMPLES = {
    "rate": "rate(correct)",
    "mean": "mean(quality)",
    "ratio": "ratio(errors, words)",
    "scoring_rate": "scoring_rate(quality)",
    "conditional_rate": "rate(correct, given=quality>=0.4)",
    "f1": "f1(correct, quality>=0.4)",
    "balanced_accuracy": "balanced_accuracy(correct, quality>=0.4)",
    "mcc": "mcc(correct, quality>=0.4)",
    "macro_f1": "macro_f1(correct, quality>=0.4)",
    "auc": "auc(quality, correct)",
    "gini": "gini(quality, correct)",
    "brier": "brier(quality, correct)",
    "calibration_error": "calibration_error(quality, correct)",
    "observed_to_expected": "observed_to_expected(quality, correct)",
    "rmse": "rmse(quality, confidence)",
    "quantile": "quantile(quality, 0.6)",
    "bleu": "bleu(grams)",
    "chrf": "chrf(grams)",
    "confident_and_wrong": "confident_and_wrong(correct)",
    "calibration": "calibration(correct)",
    "pass_at_k": "pass_at_k(correct, 2)",
    "pass_all_k": "pass_all_k(correct, 2)",
    "judge_corrected": "judge_corrected(correct)",
    "judge_corrected_mean": "judge_corrected_mean(quality)",
}
RANGES = {"quality": (0, 1), "errors": (0, 30), "words": (1, 30)}
ITEMS = 120

each_estimator = pytest.mark.parametrize("function", sorted(current().functions))


def grams(words, rng):
    share = rng.random()
    counts = {
        "matched": lambda n: int(words * share**n),
        "written": lambda _: words,
        "reference": lambda n: words + n,
    }
    return {f"grams.{part}_{n}": count(n) for part, count in counts.items() for n in range(1, 7)}


def rows(seed=0):
    rng, made = random.Random(seed), []
    for item in range(ITEMS):
        words = random.Random(item).randint(5, 30)
        made += [
            {
                "item_id": f"i{item:03d}",
                "replicate": replicate,
                "stratum": {"language": "ab"[item % 2]},
                "outcome": {"correct": rng.random() < 0.7},
                "score": {"quality": rng.random(), "errors": rng.randint(0, words // 3), "words": words}
                | grams(words, rng),
                "confidence": rng.random(),
            }
            for replicate in (0, 1)
        ]
    return made


def gold(records):
    quality = {each["item_id"]: round(0.8 * each["score"]["quality"], 2) for each in rows()[::6]}
    chosen = (each for each in records if each["item_id"] in quality and each["replicate"] == 0)
    return "item_id,correct,quality\n" + "".join(
        f"{each['item_id']},{int(each['item_id'][1:]) % 5 > 0},{quality[each['item_id']]}\n"
        for each in chosen
    )


def figures(function, records, **choices):
    record = planned(2, metrics={name: MetricDeclaration(range=span) for name, span in RANGES.items()})
    found = estimated(records, record, gold(records), figures={"it": EXAMPLES[function]}, **choices)
    return [figure for _, figure in found.figures() if figure.metric == "it"]


@cache
def plain(function):
    return figures(function, rows(), by="language")


@each_estimator
def test_it_has_cells_and_extremes_in_words_and_in_the_catalogue(function):
    whole, a, b, lowest, highest, gap = plain(function)
    assert [each.stratum for each in (whole, a, b)] == [{}, {"language": "a"}, {"language": "b"}]
    assert (lowest.point, highest.point) == (min(a.point, b.point), max(a.point, b.point))
    assert gap.point == approx(abs(a.point - b.point))
    for figure in plain(function):
        limits = figure.limits()
        assert figure.low <= figure.point <= figure.high
        assert limits.low <= limits.point <= limits.high
        assert figure.definition
        assert set(figure.flags) <= set(CATALOGUE)
        assert set(figure.parameters) <= set(PARAMETERS)


# A scoring rate is held against the median of all the rows.
@pytest.mark.parametrize("function", sorted(current().functions.keys() - {"scoring_rate"}))
def test_a_cell_is_the_figure_of_its_rows_alone(function):
    (alone,) = figures(function, [each for each in rows() if each["stratum"]["language"] == "a"])
    assert alone.point == approx(plain(function)[1].point)


@each_estimator
def test_the_order_of_the_rows_does_not_matter(function):
    assert_alike(
        plain(function), figures(function, random.Random(0).sample(rows(), 2 * ITEMS), by="language")
    )


@each_estimator
def test_copies_in_one_cluster_add_little_certainty(function):
    def copies(**fields):
        return [
            each | {"item_id": "x" * copy + each["item_id"]} | {k: each[v] for k, v in fields.items()}
            for each in rows()
            for copy in range(6)
        ]

    (apart,), (together,) = figures(function, copies()), figures(function, copies(cluster="item_id"))
    assert together.high - together.low > apart.high - apart.low


@each_estimator
@pytest.mark.parametrize("absent", [False, True])
def test_what_is_missing_never_narrows_the_limits(function, absent):
    records = rows()
    for at in (3, 17, 65, 101):
        records[at] = {key: records[at][key] for key in ("item_id", "replicate", "stratum")} | {
            "error": "timeout"
        }
    damaged = figures(function, [each for each in records if not (absent and "error" in each)], by="language")
    assert damaged[0].missing == 4
    for whole, lacking in zip(plain(function), damaged, strict=True):
        before, after = whole.limits(), lacking.limits()
        assert after.low is None or after.low <= before.low + 1e-9
        assert after.high is None or after.high >= before.high - 1e-9


@each_estimator
def test_it_is_compared_graded_verified_and_reported(function, tmp_path):
    base, candidate = (
        write_rows(tmp_path / name, rows(seed)) for seed, name in enumerate(("base", "candidate"))
    )
    (tmp_path / "labels.csv").write_text(gold(rows()))
    worst = {"name": "it", "source": "worst_stratum", "keys": ["language"], "higher_is_better": True}
    low, high = plain(function)[3].limits().low, plain(function)[0].limits().high
    (tmp_path / "card.yaml").write_text(
        card(
            indicator("it", rules(AT_MOST, high)),
            indicator(worst, rules(AT_LEAST, low - abs(low) / 2), id="worst"),
        )
    )
    defined = {"figures": {"it": EXAMPLES[function]}}
    # These labels refute the judge, which rightly holds back a figure that they cannot correct.
    made = current().estimator(parse_definition("it", EXAMPLES[function]))
    labels = tmp_path / "labels.csv" if made.reads_labels or made.correction else None
    options = {"score_card": tmp_path / "card.yaml", "gold": labels, "ranges": RANGES, **defined}
    done = [touchstone.evaluate(run, **options) for run in (base, candidate)]
    assert [each.level for each in done[0].scorecard.indicators] == ["A", "A"]
    assert done[0].verification.checks[2].result == "passed"
    assert plain(function)[0].definition in html.unescape(done[0].report.read_text())
    comparison = touchstone.compare(base, candidate, by="language", out=tmp_path / "comparison", **defined)
    found = [each for each in comparison.differences if each.metric == "it"]
    assert len(found) == 3
    assert found[0].base == approx(plain(function)[0].point)
    assert found[0].items <= plain(function)[0].items
    assert all(each.low < each.point == approx(each.candidate - each.base) for each in found)
    assert touchstone.verify(tmp_path / "comparison", inputs=[base, candidate]).level == "recomputed"
