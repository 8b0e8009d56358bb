"""Puts questions to a chat model, and writes one row and one trace for each."""

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from provider import Failure, Hopeless, Provider
from questions import read_questions
from scoring import RULES, check_answer, is_correct

DEFAULTS = {
    "match": "exact",
    "system_prompt": "Reply with the answer alone.",
    "score_cut_off": False,
    "groups": (),
    "confidential": (),
    "max_items": None,
    "concurrency": 4,
    "max_attempts": 6,
    "request_seconds": 300,
    "shard": 0,
    "shards": 1,
}
TOKENS = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}
CUT_OFF = "the reply was cut off; raise max_tokens, or set score_cut_off to score it as it stands"
# After so many in a row the server is taken to be down. The unit then fails, and can be resumed.
MOST_ERRORS_IN_A_ROW = 20


def read_settings(params):
    params = {name: value for name, value in params.items() if value is not None}
    settings = argparse.Namespace(**DEFAULTS | params)
    if settings.match not in RULES:
        raise Hopeless(f"match is {settings.match!r}. Choose from {', '.join(RULES)}.")
    for name in ("max_items", "concurrency", "max_attempts", "request_seconds"):
        if params.get(name, 1) <= 0:
            raise Hopeless(f"{name} must be above 0.")
    return settings


def examine(provider, settings, output, position, question):
    """The question's row, and the failure that left it unanswered, if one did."""
    system = [{"role": "system", "content": settings.system_prompt}] if settings.system_prompt else []
    request = provider.request_for([*system, {"role": "user", "content": question.text}])
    try:
        reply = provider.ask(request)
    except Hopeless as error:
        provider.stop(error)
        raise
    row = {"item_id": question.id, "stratum": question.stratum}
    if question.cluster:
        row["cluster"] = question.cluster
    failure = why_unanswered(reply, settings)
    if reply.text is not None:
        row["cost"] = {"latency_ms": round(reply.seconds * 1000, 1), **tokens(reply.body.get("usage"))}
    if failure is None:
        row["outcome"] = {"correct": is_correct(settings.match, reply.text, question.answers)}
    else:
        row["error"] = str(failure)
    if "questions" in settings.confidential:
        if failure:
            row["error"] = row["error"].partition(":")[0]  # What the server said may repeat the question.
        return row, failure
    row["trace_ref"] = f"traces/{position:06d}.json"
    trace = {
        "item_id": question.id,
        "request": request,
        "response": reply.body,
        "accepted": question.answers,
        "failed_attempts": [str(failure) for failure in reply.failures],
    }
    (output / row["trace_ref"]).write_text(json.dumps(trace, indent=1))
    return row, failure


def why_unanswered(reply, settings):
    if reply.text is None:
        return reply.failures[-1]
    # The rest of it might have been right or wrong, and a baseline marked wrong would flatter its rival.
    if reply.body["choices"][0].get("finish_reason") == "length" and not settings.score_cut_off:
        return Failure(CUT_OFF, about_the_question=True)
    return None


def tokens(usage):
    """A count that the server does not give is left out, never taken as 0."""
    counts = {name: usage.get(field) for name, field in TOKENS.items()} if isinstance(usage, dict) else {}
    return {name: count for name, count in counts.items() if type(count) is int}


def write_rows(results, path):
    answered = in_a_row = 0
    with path.open("w", encoding="utf-8") as rows:
        for row, failure in results:
            print(json.dumps(row), file=rows, flush=True)
            answered += failure is None
            in_a_row = 0 if failure is None or failure.about_the_question else in_a_row + 1
            if in_a_row == MOST_ERRORS_IN_A_ROW:
                raise Hopeless(f"{in_a_row} questions in a row got no answer. The last: {failure}")
    if not answered:
        raise Hopeless(f"No question got an answer. The last: {failure}")


def evaluate(systems, params, inputs, output):
    settings = read_settings(params)
    questions = read_questions(inputs / "questions", settings.groups, partial(check_answer, settings.match))
    share = list(enumerate(questions[: settings.max_items], 1))[settings.shard :: settings.shards]
    if not share:
        raise Hopeless("The plan has more shards than there are questions.")
    provider = Provider(
        systems["system_under_test"].get("params", {}),
        max_attempts=settings.max_attempts,
        request_seconds=settings.request_seconds,
        certificates=inputs / "certificates" if (inputs / "certificates").exists() else None,
    )
    (output / "traces").mkdir(parents=True, exist_ok=True)
    pool = ThreadPoolExecutor(settings.concurrency)
    try:
        write_rows(
            pool.map(lambda each: examine(provider, settings, output, *each), share), output / "items.jsonl"
        )
    finally:
        provider.stop(Hopeless("Stopped."))
        pool.shutdown(cancel_futures=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--systems-params", type=json.loads, required=True)
    parser.add_argument("--test-params", type=json.loads, required=True)
    parser.add_argument("--output-dir", type=Path, default=Path("/output"))
    arguments = parser.parse_args()
    inputs = Path(os.environ.get("TOUCHSTONE_INPUT_DIR", "/input"))
    try:
        evaluate(arguments.systems_params, arguments.test_params, inputs, arguments.output_dir)
    except Hopeless as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
