"""A complete pack, in the standard library alone. Copy it, and replace ask() and questions()."""

import argparse
import hashlib
import json
import os
import random
from functools import cache
from pathlib import Path

PROMPTS = {
    "en": "What is {} + {}?",
    "pcm": "Wetin be {} + {}?",
    "ha": "Nawa ne {} + {}?",
    "yo": "Kí ni {} + {}?",
    "ig": "Gịnị bụ {} + {}?",
}
STAND_IN_SKILL = {"en": 0.95, "pcm": 0.9, "ha": 0.86, "yo": 0.78, "ig": 0.84}


def questions(count):
    """The same questions under the same ids in every run, so that runs can be paired."""
    languages = list(PROMPTS)
    for number in range(count):
        source = random.Random(number)
        left, right = source.randrange(10, 500), source.randrange(10, 500)
        language = languages[number % len(languages)]
        prompt = PROMPTS[language].format(left, right)
        yield {"id": f"example.{number + 1:03d}", "language": language, "prompt": prompt, "sum": left + right}


def ask(system, question, params):
    """The answer and a confidence. A STAND-IN gives them: no model is questioned."""
    return stand_in(system["params"].get("skill"), params["seed"], params["max_items"])[question["id"]]


@cache
def stand_in(skill, seed, count):
    """It knows every answer, and misses at a set rate, whichever questions are put to it."""
    chance, replies = random.Random(seed), {}
    for question in questions(count):
        ease = random.Random(question["id"]).random()
        confidence = ease ** (1 / (STAND_IN_SKILL[question["language"]] if skill is None else skill) - 1)
        slip = 0 if chance.random() < confidence else chance.choice([-100, -10, -1, 1, 10, 100])
        replies[question["id"]] = question["sum"] + slip, round(confidence, 3)
    return replies


def describe(question):
    """What is known of an item before it is asked."""
    fingerprint = hashlib.sha256(question["prompt"].encode()).hexdigest()[:16]
    return {
        "item_id": question["id"],
        "stratum": {"language": question["language"]},
        "fingerprint": fingerprint,
    }


def examine(system, question, params, output):
    answer, confidence = ask(system, question, params)
    row = describe(question) | {
        "outcome": {"correct": answer == question["sum"]},
        "score": {"closeness": max(0, 1 - abs(answer - question["sum"]) / 100)},
        "confidence": confidence,
        "cost": {"characters": len(question["prompt"]) + len(str(answer))},
    }
    if answer != question["sum"]:
        row["trace_ref"] = f"traces/{question['id']}.json"
        trace = {"prompt": question["prompt"], "response": answer, "responder": "stand-in"}
        (output / row["trace_ref"]).write_text(json.dumps(trace, ensure_ascii=False), encoding="utf-8")
    return row


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--systems-params", type=json.loads, required=True)
    parser.add_argument("--test-params", type=json.loads, required=True)
    parser.add_argument("--output-dir", type=Path, default=Path("/output"))
    arguments = parser.parse_args()
    params, output = {"seed": 0, "max_items": 200} | arguments.test_params, arguments.output_dir
    (output / "traces").mkdir(parents=True, exist_ok=True)
    by_id = {question["id"]: question for question in questions(params["max_items"])}

    if params.get("list_items"):  # with no network and no secrets
        (output / "roster.jsonl").write_text("".join(json.dumps(describe(q)) + "\n" for q in by_id.values()))
        return
    inputs = Path(os.environ.get("TOUCHSTONE_INPUT_DIR", "/input"))
    wanted = json.loads((inputs / params["item_ids"]).read_bytes()) if "item_ids" in params else by_id
    system = {"params": {}} | arguments.systems_params["system_under_test"]
    # Line by line, so that a stop loses no answer.
    with (output / "items.jsonl").open("w", buffering=1, encoding="utf-8") as rows:
        for item_id in wanted:
            row = examine(system, by_id[item_id], params, output)
            rows.write(json.dumps(row) + "\n")


if __name__ == "__main__":
    main()
