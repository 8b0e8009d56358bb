"""A project whose rows are as untidy as real ones: free text, errors, gaps, clusters and replicates."""

import json
import random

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


def write_project(directory, rows, seed):
    for name in ("pack", "rows"):
        (directory / name).mkdir(parents=True)
    files = {"plan.yaml": PLAN.format(items=rows // 2), "card.yaml": CARD}
    for name, text in (files | {"pack/manifest.yaml": MANIFEST, "pack/run.py": PACK}).items():
        (directory / name).write_text(text)
    for replicate in range(2):
        with (directory / f"rows/{replicate}.jsonl").open("w") as out:
            out.writelines(_lines(rows // 2, random.Random(2 * seed + replicate)))


def _lines(items, rng):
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
