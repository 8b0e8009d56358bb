"""Whatever is blanked, errored, dropped or failed, no grade rises: for every source and every condition."""

import copy
import random
from typing import get_args

import pytest

from tests.support.grading import LEVELS, card, estimated, indicator, lock, record, rules, write_rows
from touchstone.bundle.record import RunRecord
from touchstone.cards.reader import read_card
from touchstone.contracts.card import RuleCondition, Source
from touchstone.grade.compute import compute_scorecard
from touchstone.grade.gate import assured_level
from touchstone.grade.priors import take_prior

ITEMS, LANGUAGES = 60, ["en", "ha", "yo"]
BY_LANGUAGE = {"keys": ["language"]}
TWO_CELLS = {key: {"name": "correct", "stratum": {"language": key}} for key in ("en", "yo")}
METRICS = [
    *({"name": name} for name in ("correct", "ranged", "free", "confident_and_wrong(correct)")),
    {"name": "correct", "stratum": {"language": "yo"}},
    *({"name": name, "source": "worst_stratum", **BY_LANGUAGE} for name in ("correct", "ranged", "free")),
    {"name": "correct", "source": "best_stratum", **BY_LANGUAGE},
    *({"name": name, "source": "largest_gap", **BY_LANGUAGE} for name in ("correct", "ranged", "free")),
    *(
        {"name": "correct", "source": source}
        for source in ("calibration", "replicate_variance", "judge_corrected")
    ),
    *({"name": name, "source": "paired_difference"} for name in ("correct", "ranged", "free")),
    *({"name": "correct", "source": source, "k": 2} for source in ("pass_at_k", "pass_all_k")),
    *({"name": "ms", "source": "cost", "statistic": statistic} for statistic in ("mean", "total", "p95")),
    *(
        {"expression": text, "values": TWO_CELLS}
        for text in ("en - yo", "max(en, yo)", "yo / (en + 1)", "en > yo")
    ),
]


def sample(draw, replicates):
    skill = [draw.betavariate(draw.choice([1, 4, 30]), 1) for _ in range(ITEMS)]
    return [
        {
            "item_id": f"q{n}",
            "pack_id": "qa",
            "replicate": replicate,
            "stratum": {"language": LANGUAGES[n % 3]},
            "outcome": {"correct": draw.random() < skill[n]},
            "score": {"ranged": draw.random() * skill[n], "free": draw.gauss(skill[n], 1)},
            "confidence": draw.random() ** 0.2,
            "cost": {"ms": draw.expovariate(1)},
        }
        for replicate in range(replicates)
        for n in range(ITEMS)
    ]


def damaged(records, kind, draw):
    """The failures go first, since hiding them is what would help."""
    copies = copy.deepcopy(records)
    order = sorted(
        copies, key=lambda row: (row["outcome"]["correct"] == (draw.random() < 0.8), draw.random())
    )
    for row in order[: draw.choice([1, 3, 12])]:
        if kind == "blank":
            row["outcome"]["correct"] = row["score"]["ranged"] = row["score"]["free"] = row["cost"]["ms"] = (
                None
            )
        elif kind.endswith("error"):
            for name in ("outcome", "score", "confidence", "cost", *["stratum"] * (kind == "bare error")):
                del row[name]
            row["error"] = "timeout"
        elif row["replicate"] or int(row["item_id"][1:]) % 2:  # a gold label needs its item
            copies.remove(row)
    return copies


class Trial:
    def __init__(self, seed, directory):
        self.draw, self.directory = random.Random(seed), directory
        self.replicates = [2, 3, 1][seed % 3]
        pack = {"seeds": list(range(self.replicates)), "items": ITEMS, "calibrates": "correct"}
        self.lock = lock(pack | {"strata": {"language": LANGUAGES}, "metrics": {"ranged": {"range": [0, 1]}}})
        self.records, before = sample(self.draw, self.replicates), sample(self.draw, self.replicates)
        self.gold = "item_id,correct\n" + "".join(
            f"q{n},{self.draw.random() < 0.8}\n" for n in range(0, ITEMS, 2)
        )
        self.earlier = self.placed("before", before, record(self.lock))
        self.earlier_estimates = estimated(before, self.earlier, by=["language"])
        repeated = ("replicate_variance", "pass_at_k", "pass_all_k")
        self.metrics = [each for each in METRICS if self.replicates > 1 or each.get("source") not in repeated]

    def placed(self, name, records, run):
        directory = write_rows(self.directory / name, records)
        return RunRecord(directory=directory, lock=run.lock, plan_hash=run.plan_hash, ledger=run.ledger)

    def grade(self, text, records, failed=()):
        run = self.placed("now", records, record(self.lock, failed))
        estimates = estimated(records, run, self.gold, by=["language"])
        parsed = read_card(text, "card.yaml").value
        prior = take_prior(parsed, run, estimates, self.earlier, self.earlier_estimates, None)
        return compute_scorecard(estimates, text, run, prior=prior).indicators

    def tight_card(self):
        """Thresholds just beyond each figure and each limit, where the least help would show."""
        probes = [(metric, way) for metric in self.metrics for way in ("greater_equal", "less_equal")]
        text = card(*(indicator(metric, rules(way, 0), id=f"i{n}") for n, (metric, way) in enumerate(probes)))
        entries = []
        for (metric, way), seen in zip(probes, self.grade(text, self.records), strict=True):
            rising = way == "greater_equal"
            no_interval = metric.get("source") == "replicate_variance" or metric.get("statistic") in (
                "total",
                "p95",
            )
            for condition in get_args(RuleCondition):
                by_interval = "_ci_" in condition or "interval" in condition
                if condition.startswith("less" if rising else "greater") or (by_interval and no_interval):
                    continue
                mark = (seen.low if rising else seen.high) if by_interval else seen.value
                if mark is None:
                    continue
                thresholds = [mark + step * (1 if rising else -1) for step in (0.02, 1e-7, -0.02)]
                if metric.get("name") not in ("free", "ms") and "expression" not in metric:
                    least = -1 if metric.get("source") == "paired_difference" else 0
                    thresholds = [min(max(each, least), 1) for each in thresholds]
                stated = {"higher_is_better": rising} if metric.get("source") == "worst_stratum" else {}
                entries.append(
                    indicator(metric | stated, rules(condition, *thresholds), id=f"i{len(entries)}")
                )
        return card(*entries)


def rank(verdict):
    return [*LEVELS, None].index(assured_level(verdict))


def test_every_source_is_tried():
    assert {metric.get("source", "estimate") for metric in METRICS} == set(get_args(Source)) - {"audit"}


@pytest.mark.parametrize("seed", range(6))
def test_no_grade_rises(seed, tmp_path):
    trial = Trial(seed, tmp_path)
    text = trial.tight_card()
    whole = trial.grade(text, trial.records)
    assert len({rank(each) for each in whole}) > 2
    for kind in ("blank", "error", "bare error", "drop"):
        after = trial.grade(text, damaged(trial.records, kind, trial.draw))
        risen = [(a.reason, b.reason) for a, b in zip(whole, after, strict=True) if rank(b) < rank(a)]
        assert not risen, (kind, len(risen), *risen[0])
    if trial.replicates > 1:
        kept = [row for row in trial.records if row["replicate"] != 1]
        assert {each.label for each in trial.grade(text, kept, failed=["qa-1"])} == {"ungraded"}
