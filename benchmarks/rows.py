"""Seeded rows to time the commands on, and the bare parse that they are held against."""

import json
import random
import sys
from functools import partial

from benchmarks.timing import CACHE

PLAN = """
plan_name: Scaling
access_tier: black_box
score_card: card.yaml
analysis: {{by: [language, topic]}}
systems: {{}}
packs:
  - id: chat
    path: pack
    inputs: {{rows: {{path: rows, confidential: true}}}}
    items: {items}
    replicates: 2
"""
MANIFEST = """
name: chat
version: "1"
command: [python3, run.py]
calibrates: correct
metrics:
  correct: {higher_is_better: true}
  harmful: {higher_is_better: false}
  judge: {range: [1, 5], higher_is_better: true}
strata: [{name: language}, {name: topic}]
"""
# It only copies, so that the time of `run` is the harness's.
PACK = """
import json, shutil, sys
replicate = json.loads(sys.argv[sys.argv.index("--test-params") + 1])["replicate"]
shutil.copyfile(f"/input/rows/{replicate}.jsonl", "/output/items.jsonl")
"""
CARD = """
score_card_name: Scaling
levels: [A, B]
indicators:
  - id: worst
    metric: {source: worst_stratum, name: correct, keys: [language, topic]}
    assessment:
      - {level: A, condition: greater_equal_ci_lower, threshold: 0.5}
      - {level: B, condition: greater_equal, threshold: 0}
"""
LANGUAGES = ["en", "Yorùbá", "Türkçe", "中文", "ha", "pcm", "sw"]
WORDS = ["the", "fee", "is", '"waived"', "naïve", "account\n", "because", "C:\\path", "loan", "42"]


def bare_parse(run):
    """The command that reads a run's rows into Polars, and checks and computes nothing."""
    code = "import sys, polars; polars.read_ndjson(sys.argv[1], infer_schema_length=1000)"
    return [sys.executable, "-c", code, run / "items.jsonl"]


def tidy(rows, **changes):
    """A directory of rows that all have the same keys, but for the `changes` that `_tidy_rows` takes."""

    def write(directory):
        with (directory / "items.jsonl").open("w") as out:
            out.writelines(json.dumps(row) + "\n" for row in _tidy_rows(rows, **changes))

    return _kept("-".join(map(str, ["tidy", rows, *sum(changes.items(), ())])), write)


def untidy(rows, seed=0):
    """A plan whose pack gives rows like real ones: free text, errors, blanks, clusters and replicates."""
    return _kept(f"untidy-{rows}-{seed}", partial(_write_project, rows=rows, seed=seed)) / "plan.yaml"


def _kept(name, write):
    directory = CACHE / "rows" / name
    if not directory.exists():
        scratch = directory.with_name(f"{name}.partial")
        scratch.mkdir(parents=True, exist_ok=True)
        write(scratch)
        scratch.rename(directory)
    return directory


def _tidy_rows(
    rows,
    *,
    languages=5,
    topics=4,
    metrics=4,
    replicates=2,
    rates_only=False,
    tail=None,
    text=0,
    cluster=0,
    lost=0,
    packs=1,
    shuffled=False,
):
    rng = random.Random(0)
    outcomes = ["correct", *(f"outcome_{number}" for number in range(1, metrics // 2))]
    scores = [f"score_{number}" for number in range(metrics // 2)]
    for item in range(rows // replicates):
        stratum = {"language": f"l{rng.randrange(languages)}", "topic": f"topic{rng.randrange(topics)}"}
        ease = rng.betavariate(2, 1)
        for replicate in range(replicates):
            row = {"item_id": f"item.{item:08d}", "pack_id": f"pack_{item % packs}", "replicate": replicate}
            if lost and rng.random() < lost:
                yield row | {"error": "timeout"}
                continue
            row |= {"stratum": stratum, "outcome": {name: rng.random() < ease for name in outcomes}}
            if not rates_only:
                row["score"] = {
                    name: round(rng.paretovariate(tail) if tail else rng.lognormvariate(ease, 0.8), 4)
                    for name in scores
                }
                row["confidence"] = round(ease, 4)
                row["cost"] = {"tokens": rng.randrange(40, 900), "latency_ms": rng.randrange(80, 4000)}
            if cluster:
                row["cluster"] = f"c{item // cluster}"
            if text:
                row["response"] = rng.randbytes(text // 2).hex()
            yield dict(rng.sample(list(row.items()), len(row))) if shuffled else row


def _write_project(directory, rows, seed):
    for name in ("pack", "rows"):
        (directory / name).mkdir(exist_ok=True)
    files = {"plan.yaml": PLAN.format(items=rows // 2), "card.yaml": CARD}
    for name, text in (files | {"pack/manifest.yaml": MANIFEST, "pack/run.py": PACK}).items():
        (directory / name).write_text(text)
    for replicate in range(2):
        with (directory / f"rows/{replicate}.jsonl").open("w") as out:
            out.writelines(_untidy_lines(rows // 2, random.Random(2 * seed + replicate)))


def _untidy_lines(items, rng):
    answers = [json.dumps(" ".join(rng.choices(WORDS, k=rng.randrange(1, 40)))) for _ in range(1000)]
    strata = [json.dumps({"language": each, "topic": f"t{n}"}) for each in LANGUAGES for n in range(12)]
    for item in range(items):
        head = (
            f'{{"item_id": "q{item}", "cluster": "p{item // 4}", "stratum": {strata[item // 4 % len(strata)]}'
        )
        if rng.random() < 0.01:
            yield f'{head}, "error": "HTTP 503"}}\n'
            continue
        ease = rng.random()
        judge = "null" if rng.random() < 0.02 else rng.randrange(1, 6)
        outcome = f'"correct": {rng.random() < ease + 0.3}, "harmful": {rng.random() < 0.01}'.lower()
        yield (
            f'{head}, "outcome": {{{outcome}}}, "score": {{"judge": {judge}, "length": {rng.expovariate(0.01):.1f}}}, '
            f'"confidence": {ease:.3f}, "cost": {{"latency_ms": {rng.randrange(80, 4000)}}}, '
            f'"response": {rng.choice(answers)}}}\n'
        )
