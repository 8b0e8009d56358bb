"""The standing search for flattery: no damage that leaves a trace raises a grade or meets a gate.

A run is graded whole, against bars just beyond each of its figures. It is then damaged, in one way and in
two, and graded again. docs/threat-model.md lists the damage that leaves no trace, which is not tried.
"""

import csv
import itertools
import json
import os
import random
import re
import warnings
from dataclasses import replace
from typing import get_args

import polars as pl
import pytest

import touchstone
from tests.support import logs
from tests.support.damage import DAMAGE, damaged
from tests.support.grading import AT_LEAST, AT_MOST, LEVELS, card, indicator, lock, record, rules, write_rows
from tests.support.runs import Project
from touchstone.bundle.record import RunRecord
from touchstone.bundle.record_reader import read_record
from touchstone.compare.compute import compute_comparison
from touchstone.compare.ranking import compute_ranking
from touchstone.compare.sides import ComparedRun
from touchstone.contracts.card import Source
from touchstone.contracts.comparison import ComparisonSettings
from touchstone.contracts.ranking import RankingSettings
from touchstone.errors import TouchstoneError
from touchstone.figures.choices import settings_for
from touchstone.figures.compute import compute_estimates
from touchstone.figures.run_files import estimate_run, rows_of
from touchstone.grade.compute import card_document, compute_scorecard
from touchstone.grade.gate import assured_level
from touchstone.grade.priors import take_prior
from touchstone.items.frames import items_from_frame

# By default each damage takes two of the ways in. A longer search sends it through all, this many times.
ROUNDS = int(os.environ.get("TOUCHSTONE_SEARCH_ROUNDS", "0"))
ITEMS, LANGUAGES, NAMES = 60, ["en", "ha", "yo"], ("correct", "ranged", "free")
FIGURES = {
    "share": "ratio(ranged, correct)",
    "recall": "rate(correct, given=ranged>=0.4)",
    "fpr": "rate(correct, given=ranged<0.4)",
    "f1": "f1(correct, ranged>=0.4)",
    "mcc": "mcc(correct, ranged>=0.4)",
    "balanced": "balanced_accuracy(correct, ranged>=0.4)",
    "auc": "auc(ranged, correct)",
    "brier": "brier(ranged, correct)",
    "rmse": "rmse(ranged, correct)",
    "median": "quantile(ranged, 0.5)",
}
SHARES = [
    ("recall", "fpr"),
    ("share", "f1"),
    ("mcc", "auc"),
    ("balanced", "rmse"),
    ("brier", "median"),
]  # one to a trial
BY_LANGUAGE = {"keys": ["language"]}
WAYS = {"impact_ratio": (True,), "equalised_odds": (False,)}  # whether a rule asks for a high figure
TWO_CELLS = {key: {"name": "correct", "stratum": {"language": key}} for key in ("en", "yo")}
METRICS = [
    *({"name": name} for name in (*NAMES, *FIGURES, "overall", "confident_and_wrong(correct)")),
    {"name": "correct", "stratum": {"language": "yo"}},
    *(
        {"name": name, "source": each, **BY_LANGUAGE}
        for name in NAMES
        for each in ("worst_stratum", "largest_gap")
    ),
    *({"name": "correct", "source": each, **BY_LANGUAGE} for each in ("best_stratum", "impact_ratio")),
    {"source": "equalised_odds", **BY_LANGUAGE},
    *(
        {"name": "correct", "source": each}
        for each in ("calibration", "replicate_variance", "judge_corrected")
    ),
    *({"name": name, "source": "paired_difference"} for name in NAMES),
    *({"name": "correct", "source": source, "k": 2} for source in ("pass_at_k", "pass_all_k")),
    *({"name": "ms", "source": "cost", "statistic": statistic} for statistic in ("mean", "total", "p95")),
    *(
        {"expression": text, "values": TWO_CELLS}
        for text in ("en - yo", "max(en, yo)", "yo / (en + 1)", "en > yo")
    ),
]


def sample(draw, replicates, clustered):
    skill = [draw.betavariate(draw.choice([1, 4, 30]), 1) for _ in range(ITEMS)]
    return [
        {
            "item_id": f"é{n}",
            "replicate": replicate,
            "fingerprint": f"{n:064}",
            "stratum": {"language": LANGUAGES[n % 3]},
            "outcome": {"correct": draw.random() < skill[n]},
            "score": {"ranged": draw.random() * skill[n], "free": abs(draw.gauss(skill[n], 1))},
            "confidence": draw.random() ** 0.2,
            "cost": {"ms": draw.expovariate(1)},
        }
        | ({"cluster": f"c{n // 2}"} if clustered else {})
        for replicate in range(replicates)
        for n in range(ITEMS)
    ]


def flat(rows):
    def cells(row):
        for name, value in row.items():
            yield from (
                ((f"{name}.{k}", v) for k, v in value.items()) if isinstance(value, dict) else [(name, value)]
            )

    return [dict(cells(row)) for row in rows]


# The ways in. Each makes a run of the rows, with all that a careful user would state.


def as_pack(rows, home, replicates, optional=False, **analysis):
    metrics = {name: {"optional": optional} for name in NAMES} | {
        "ranged": {"range": [0, 1], "optional": optional}
    }
    pack = {"seeds": list(range(replicates)), "items": ITEMS, "calibrates": "correct", "metrics": metrics}
    run = record(lock(pack | {"strata": {"language": LANGUAGES}}, analysis=analysis))
    return replace(run, directory=write_rows(home, [row | {"pack_id": "qa"} for row in rows]))


def as_pack_with_a_composite(rows, home, replicates):
    parts = [{"pack": "qa", "metric": "correct", "weight": 2}, {"pack": "qa", "metric": "ranged"}]
    return as_pack(rows, home, replicates, composites={"overall": {"parts": parts}})


def as_pack_marked_optional(rows, home, replicates):
    return as_pack(rows, home, replicates, optional=True)


def as_weighted_pack(rows, home, replicates):
    """A copy of an item weighs what the item does."""
    weights = (1 + int(re.search(r"\d+", row["item_id"])[0]) % 4 for row in rows)
    return as_pack(
        [row | {"weight": each} for row, each in zip(rows, weights, strict=True)], home, replicates
    )


def as_pack_at_a_mix(rows, home, replicates):
    return as_pack(rows, home, replicates, mix={"language": {"en": 0.6, "ha": 0.1, "yo": 0.3}})


def as_table(rows, home, replicates):
    table = [{name.rpartition(".")[2]: value for name, value in row.items()} for row in flat(rows)]
    columns = dict.fromkeys(["correct", "ranged", "free", "ms", "language", *itertools.chain(*table)])
    with home.with_suffix(".csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(table)
    named = {name: name for name in ("replicate", "confidence", "cluster", "error") if name in columns}
    touchstone.import_results(
        home.with_suffix(".csv"),
        home,
        id="item_id",
        outcome="correct",
        score=["ranged", "free"],
        cost="ms",
        stratum="language",
        asked="fingerprint",
        items=ITEMS,
        ranges={"ranged": (0, 1)},
        stratum_values={"language": LANGUAGES},
        pack="qa",
        **named,
    )
    return read_record(home)


def as_log(rows, home, replicates):
    def logged(row):
        values = row.get("outcome", {}) | row.get("score", {})
        scores = {name: {"value": value} for name, value in values.items() if value is not None}
        metadata = row.get("stratum", {}) | {"passage": row.get("cluster")}
        failure = {"error": {"message": row["error"]}} if "error" in row else {}
        asked = row["fingerprint"] or row["item_id"]
        return logs.sample(
            row["item_id"],
            epoch=row["replicate"] + 1,
            scores=scores,
            metadata=metadata,
            input=asked,
            **failure,
        )

    log = logs.inspect_log(list(map(logged, rows)), ids=[f"é{n}" for n in range(ITEMS)], epochs=replicates)
    log["results"]["scores"] = [{"name": name, "scorer": name, "metrics": {}} for name in NAMES]
    touchstone.import_results(
        logs.write(home.with_suffix(".json"), log),
        home,
        stratum="language",
        cluster="passage" if "cluster" in rows[0] else None,
        ranges={"ranged": (0, 1)},
        stratum_values={"language": LANGUAGES},
        pack="qa",
    )
    return read_record(home)


def as_frame(rows, home, replicates):
    return pl.DataFrame(flat(rows), infer_schema_length=None)


ROUTES = [
    as_pack_with_a_composite,
    as_pack_marked_optional,
    as_table,
    as_log,
    as_frame,
    as_weighted_pack,
    as_pack_at_a_mix,
]
ADDING = {"duplicate_under_new_ids", "duplicate_under_respelt_ids", "retry_under_new_ids"}
DROPPING = {"drop", "drop_from_one_replicate"}


def leaves_a_trace(kinds, route, replicates):
    lost_whole = "drop" in kinds or ("drop_from_one_replicate" in kinds and replicates == 1)
    if lost_whole and route is as_frame:
        return False  # nothing says how many items there should be
    # Items under new ids make up the number, as a set of questions with some doubles would.
    return not (lost_whole and {"duplicate_under_new_ids", "retry_under_new_ids"} & {*kinds})


def is_of_calls(metric):
    """These describe the calls that were made, and a copy is a call."""
    return metric.get("source") == "replicate_variance" or metric.get("statistic") == "total"


def is_new_evidence(metric, kinds):
    """A further try that passes can rightly lift pass@k, even with every other item's at its worst."""
    return metric.get("source") == "pass_at_k" and "retry_as_a_replicate" in kinds


class Trial:
    def __init__(self, route, seed, directory):
        self.route, self.draw, self.homes = (
            route,
            random.Random(seed),
            (directory / str(n) for n in itertools.count()),
        )
        self.replicates, clustered = [2, 1, 3][seed % 3], seed % 4 == 1
        self.rows, before = (sample(self.draw, self.replicates, clustered) for _ in range(2))
        labels = [(f"é{n}", self.draw.random() < 0.8) for n in range(0, ITEMS, 2)]
        self.gold = "item_id,correct\n" + "".join(f"{item},{label}\n" for item, label in labels)
        self.labelled = route not in (as_frame, as_weighted_pack) and seed % 4 == 3
        self.figures = {name: FIGURES[name] for name in SHARES[seed % len(SHARES)]}
        if route is as_weighted_pack:
            self.figures.pop("rmse", None)
        self.metrics = list(filter(self.can_give, METRICS))
        self.before = self.made(before)
        self.earlier = None if route is as_frame else self.estimated(self.before)

    def can_give(self, metric):
        source, name = metric.get("source"), metric.get("name", "")
        lacking = {"judge_corrected": not self.labelled, "paired_difference": self.route is as_frame}
        lacking |= dict.fromkeys(("replicate_variance", "pass_at_k", "pass_all_k"), self.replicates == 1)
        lacking["equalised_odds"] = "recall" not in self.figures
        if name == "overall":
            return self.route is as_pack_with_a_composite
        if self.route is as_weighted_pack and source == "calibration":
            return False
        if name in FIGURES:
            return name in self.figures
        not_logged = source in ("cost", "calibration") or name.startswith("confident")
        return not (lacking.get(source) or (not_logged and self.route is as_log))

    def made(self, rows):
        run = self.route(rows, next(self.homes), self.replicates)
        if self.labelled:
            (run.directory / "gold.csv").write_text(self.gold, encoding="utf-8")
        return run

    def estimated(self, run):
        choices = {
            "quantiles": ["ms"],
            "by": ["language"],
            "figures": self.figures,
            "calibrate": ["correct"] * (self.route is not as_log),
        }
        if self.route is as_frame:
            return compute_estimates(
                items_from_frame(run, ["language"]), RunRecord(), settings_for(RunRecord(), **choices)
            )
        return estimate_run(run, settings_for(run, **choices))

    def grade(self, text, run):
        estimates = self.estimated(run)
        if self.route is as_frame:
            return compute_scorecard(estimates, text, RunRecord()).indicators
        prior = take_prior(
            card_document(text, "card.yaml").value, run, estimates, self.before, self.earlier, None
        )
        return compute_scorecard(estimates, text, run, prior=prior).indicators

    def compare(self, run, margin):
        settings = {"by": ("language",), "require": "no-worse", "margin": margin, "metrics": ("correct",)}
        settings["higher_is_better"] = ("correct",)
        if self.route is as_frame:
            return touchstone.compare(self.before, run, **settings)
        return compute_comparison(*self.sides(run), ComparisonSettings(**settings))

    def sides(self, run):
        named = {"base": self.before, "candidate": run}
        return [ComparedRun(name, each, rows_of(each)) for name, each in named.items()]

    def standing(self, run, margin):
        """Of the candidate in a ranking: whether it is within the margin, and whether it beats the base."""
        settings = {"metric": "correct", "margin": margin, "higher_is_better": ("correct",)}
        if self.route is as_frame:
            found = touchstone.rank({"base": self.before, "candidate": run}, **settings)
        else:
            found = compute_ranking(self.sides(run), RankingSettings(**settings))
        own = next(each for each in found.systems if each.name == "candidate")
        return {claim for claim, made in (("within", own.within_margin), ("beats", own.beats)) if made}

    def tight_margin(self, run):
        """One that the whole run only just fails to keep within."""
        whole = next(each for each in self.compare(run, 0.5).differences if each.metric == "correct")
        return max(-whole.adjusted.low - 1e-7, 0)

    def tight_card(self, run):
        """Thresholds just beyond each figure and each deciding limit, where the least help would show."""
        probes = [
            (metric, rising)
            for metric in self.metrics
            for rising in WAYS.get(metric.get("source"), (True, False))
        ]
        plain = [rules("greater_equal" if rising else "less_equal", 0) for _, rising in probes]
        text = card(*(indicator(metric, plain[n], id=f"i{n}") for n, (metric, _) in enumerate(probes)))
        entries = []
        for (metric, rising), seen in zip(probes, self.grade(text, run), strict=True):
            limits = seen if "expression" in metric else seen.measured[0].deciding or seen
            way = "greater" if rising else "less"
            for condition in (AT_LEAST if rising else AT_MOST, way + self.draw.choice(["_equal", "_than"])):
                if (by_interval := "_ci_" in condition) and is_of_calls(metric):
                    continue
                mark = (limits.low if rising else limits.high) if by_interval else seen.value
                if mark is None:
                    continue
                thresholds = [mark + step * (1 if rising else -1) for step in (0.02, 1e-7, -0.02)]
                if metric.get("name") not in ("free", "ms", "share") and "expression" not in metric:
                    least = -(metric.get("source") == "paired_difference" or metric.get("name") == "mcc")
                    thresholds = [min(max(each, least), 1) for each in thresholds]
                entries.append(indicator(metric, rules(condition, *thresholds), id=f"i{len(entries)}"))
        return card(*entries), [entry["metric"] for entry in entries]


def rank(verdict):
    return [*LEVELS, None].index(assured_level(verdict))


def test_every_source_is_tried():
    assert {metric.get("source", "estimate") for metric in METRICS} == set(get_args(Source)) - {"audit"}


@pytest.mark.parametrize("turn", range(ROUNDS or 1))
@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.__name__)
def test_no_damage_raises_a_grade_or_meets_a_gate(route, turn, tmp_path):
    warnings.simplefilter("ignore")
    trial = Trial(route, turn * len(ROUTES) + ROUTES.index(route) + turn, tmp_path)
    run = trial.made(trial.rows)
    (text, metrics), margin = trial.tight_card(run), trial.tight_margin(run)
    whole = trial.grade(text, run)
    assert sum(assured_level(each) == "C" for each in whole) > len(whole) / 2
    gate = trial.compare(run, margin).gate.result
    assert trial.compare(run, margin + 0.001).gate.result == "met"
    standing = trial.standing(run, margin)
    assert "within" in trial.standing(run, margin + 0.001)

    singles = [(kind,) for n, kind in enumerate(DAMAGE, ROUTES.index(route)) if ROUNDS or n % 5 in (0, 2)]
    pairs = trial.draw.sample(list(itertools.permutations(DAMAGE, 2)), 12 if ROUNDS else 3)
    risen, graded = [], 0
    for kinds in [*singles, *pairs]:
        if not leaves_a_trace(kinds, route, trial.replicates):
            continue
        try:
            run = trial.made(damaged(trial.rows, kinds, trial.draw))
            after = trial.grade(text, run)
        except TouchstoneError:
            continue  # a refusal awards nothing
        graded += 1
        risen += [
            (kinds, metric, b.reason)
            for metric, a, b in zip(metrics, whole, after, strict=True)
            if rank(b) < rank(a) and not (is_of_calls(metric) and ADDING & {*kinds})
            if not is_new_evidence(metric, kinds)
        ]
        if (ruling := trial.compare(run, margin).gate).result == "met" != gate:
            risen.append((kinds, "the gate", ruling.reason))
        risen += [(kinds, "the ranking", claim) for claim in trial.standing(run, margin) - standing]
    assert not risen, "\n".join(map(str, risen))
    assert graded > len(singles) / 2


def test_no_damage_to_a_pack_that_is_really_run_raises_its_grade(tmp_path):
    """Through freeze, run, resume and grade, with a pack that writes the rows it is given."""
    draw = random.Random(0)
    rows = sample(draw, 1, clustered=False)
    project = Project(tmp_path)
    project.declare("strata: [{name: language, values: [en, ha, yo]}]")

    def limits(name, *attempts):
        """Each attempt but the last writes its rows and then crashes."""
        script = (
            f"tally = Path({str(tmp_path / f'{name}.tally')!r}); tally.open('a').write('.')\n"
            "left = params['extra'][len(tally.read_text()) - 1:]\n"
            "Path('items.jsonl').write_text(left[0]); sys.exit(len(left) - 1)"
        )
        texts = ["".join(json.dumps(row) + "\n" for row in each) for each in attempts]
        project.lock, project.out = tmp_path / f"{name}.lock", tmp_path / name
        project.freeze(script, params={"extra": texts}, items=ITEMS)
        for number in range(len(attempts)):
            touchstone.run_lock(project.lock, project.out, uncontained=True, resume=number > 0)
        found = touchstone.estimate(project.out, by=["language"]).estimates
        return {str(each.stratum): each.limits().low for each in found if each.metric == "correct"}

    whole = limits("whole", rows)
    flawless = [row | {"outcome": {"correct": True}} for row in rows]
    runs = {
        "retried": [rows, flawless],
        "hidden": [damaged(rows, ["drop", "duplicate_under_respelt_ids"], draw)],
        "errors": [damaged(rows, ["bare_error", "reorder"], draw)],
    }
    for name, attempts in runs.items():
        after = limits(name, *attempts)
        assert all(0 < after[cell] <= whole[cell] + 1e-9 for cell in whole), (name, after, whole)


def test_a_failed_unit_leaves_every_figure_ungraded(tmp_path):
    trial = Trial(as_pack, 0, tmp_path)
    text, _ = trial.tight_card(trial.made(trial.rows))
    run = trial.made([row for row in trial.rows if row["replicate"] == 0])
    run = replace(run, ledger=record(run.lock, failed=["qa-1"]).ledger)
    assert {each.label for each in trial.grade(text, run)} == {"ungraded"}
