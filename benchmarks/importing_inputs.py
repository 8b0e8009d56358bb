"""python -m benchmarks.importing_inputs FORMAT ROWS DIRECTORY: a large file, laid out as its tool writes it."""

import json
import random
import sys
from pathlib import Path

import polars as pl

from tests.support.logs import STAMP, write, write_lines, write_workbook

chance = random.Random(0)
VOCABULARY = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(3000)]
TEXTS = [" ".join(chance.choices(VOCABULARY, k=60)) for _ in range(997)]


def text(row):
    return TEXTS[row % len(TEXTS)]


def frame(rows):
    row = pl.int_range(rows, dtype=pl.Int64)
    mixed = row * 2654435761 % 2**32
    return pl.select(
        id="q" + row.cast(pl.String).str.zfill(7),
        language=pl.format("l{}", mixed % 11),
        topic=pl.format("t{}", mixed % 7),
        correct=mixed % 5 != 0,
        quality=(mixed % 9973 / 100).round(2),
        confidence=(mixed % 997 / 997).round(4),
    )


def csv(rows, home):
    frame(rows).write_csv(home / "table.csv")


def parquet(rows, home):
    frame(rows).write_parquet(home / "table.parquet")


def jsonl(rows, home):
    frame(rows).write_ndjson(home / "table.jsonl")


def xlsx(rows, home):
    table = frame(rows)
    write_workbook(home / "table.xlsx", Results=[table.columns, *table.rows()])


def lm_eval(rows, home):
    def sample(n):
        doc = {"question": text(n), "subject": f"s{n % 57}", "choices": list("ABCD"), "answer": n % 4}
        answers = [[str(-chance.random()), "False"] for _ in "ABCD"]
        return {
            "doc_id": n,
            "doc": doc,
            "target": str(n % 4),
            "arguments": {f"gen_args_{at}": {"arg_0": text(n), "arg_1": " A"} for at in range(4)},
            "resps": [[each] for each in answers],
            "filtered_resps": answers,
            "filter": "none",
            "metrics": ["acc", "acc_norm"],
            **dict.fromkeys(("doc_hash", "prompt_hash", "target_hash"), f"{n:064x}"),
            **dict.fromkeys(("acc", "acc_norm"), float(n % 2)),
        }

    write_lines(home / f"samples_quiz_{STAMP}.jsonl", map(sample, range(rows)))
    results = {
        "results": {"quiz": {"acc,none": 0.5, "acc_norm,none": 0.5}},
        "n-samples": {"quiz": {"original": rows, "effective": rows}},
    }
    write(home / f"results_{STAMP}.json", results, indent=2)


def promptfoo(rows, home):
    def test(n):
        assertion = {"type": "equals", "value": str(n)}
        return {"vars": {"q": text(n)}, "metadata": {"topic": f"t{n % 7}"}, "assert": [assertion]}

    def result(n, column):
        verdict = {"pass": n % 2 == 1, "score": n % 2, "reason": "As asserted"}
        tokens = dict.fromkeys(("total", "prompt", "completion", "cached", "numRequests"), 9)
        parts = [verdict | {"assertion": test(n)["assert"][0]}]
        return {
            "cost": 0.001,
            "gradingResult": verdict | {"namedScores": {}, "tokensUsed": tokens, "componentResults": parts},
            "latencyMs": n % 900,
            "namedScores": {"exact": n % 2},
            "prompt": {"raw": text(n), "label": "{{q}}"},
            "promptIdx": column,
            "provider": {"id": f"m{column}", "label": ""},
            "response": {"output": text(n + 1), "tokenUsage": tokens},
            "score": n % 2,
            "success": n % 2 == 1,
            "testCase": test(n),
            "testIdx": n,
            "vars": test(n)["vars"],
            "failureReason": 1 - n % 2,
        }

    tests, counts = range(rows // 2), {"testPassCount": rows // 4, "testFailCount": rows // 4}
    summary = {
        "version": 3,
        "prompts": [{"provider": f"m{column}", "label": "{{q}}", "metrics": counts} for column in (0, 1)],
        "results": [result(n, column) for n in tests for column in (0, 1)],
    }
    output = {"evalId": "e", "results": summary, "config": {"tests": list(map(test, tests))}}
    write(home / "out.json", output, indent=2)


def helm(rows, home):
    def stat(name, value):
        spread = {"count": 1, "sum_squared": value**2, "variance": 0.0, "stddev": 0.0}
        return (
            {"name": {"name": name, "split": "test"}}
            | dict.fromkeys(("sum", "min", "max", "mean"), value)
            | spread
        )

    metrics = [f"{how}exact_match{at}" for how in ("", "quasi_", "prefix_") for at in ("", "@5")]
    counts = ["num_prompt_tokens", "num_output_tokens", *(f"num_things_{n}" for n in range(18))]
    entries = [[stat(name, value) for name in (*metrics, *counts)] for value in (0.0, 1.0)]
    shape = [json.dumps([{"instance_id": "%s", "stats": each}], indent=2)[1:-2] for each in entries]
    with (home / "per_instance_stats.json").open("w") as stream:
        stream.writelines(("," if n else "[") + shape[n % 2] % f"id{n}" for n in range(rows))
        stream.write("\n]")
    write(home / "stats.json", [stat("num_instances", rows), *(stat(name, 0.5) for name in metrics)])


if __name__ == "__main__":
    writers = {each.__name__: each for each in (csv, parquet, jsonl, xlsx, lm_eval, promptfoo, helm)}
    writers[sys.argv[1]](int(sys.argv[2]), Path(sys.argv[3]))
