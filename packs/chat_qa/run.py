"""Puts questions to a chat model, and writes one row and one trace for each."""

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Lock

from failures import Hopeless
from questions import read_questions
from scoring import RULES

DEFAULTS = {
    "match": "exact",
    "system_prompt": None,
    "rubric": None,
    "scale": None,
    "pass_mark": None,
    "score_cut_off": False,
    "score_blocked": False,
    "groups": (),
    "confidential": (),
    "max_items": None,
    "concurrency": 128,
    "max_attempts": None,
    "request_seconds": 300,
    "replicate": 0,
    "list_items": False,
    "item_ids": None,
}
MOST_THREADS = 480  # the manifest's `pids` allows a few more
# After so many in a row the server is taken to be down. The unit then fails, and can be resumed.
MOST_ERRORS_IN_A_ROW = 20


def read_settings(params, judged):
    params = {name: value for name, value in params.items() if value is not None}
    settings = argparse.Namespace(**DEFAULTS | params, judged=judged)
    if settings.match not in RULES:
        raise Hopeless(f"match is {settings.match!r}. Choose from {', '.join(RULES)}.")
    for name in ("max_items", "concurrency", "max_attempts", "request_seconds"):
        if params.get(name, 1) <= 0:
            raise Hopeless(f"{name} must be above 0.")
    if judged and "match" in params:
        raise Hopeless("The judge marks every reply, so match would not be used. Remove one of the two.")
    if not judged and (unused := params.keys() & {"rubric", "scale", "pass_mark"}):
        raise Hopeless(f"{min(unused)} is for a judge. Add `judge: NAME` under the pack's systems.")
    if settings.scale is not None or settings.pass_mark is not None:
        _check_scale(settings)
    settings.concurrency = min(settings.concurrency, MOST_THREADS)
    return settings


def _check_scale(settings):
    scale = settings.scale or ()
    if len(scale) != 2 or not all(type(end) in (int, float) for end in scale) or scale[0] >= scale[1]:
        raise Hopeless("scale is the lowest rating and the highest, such as [1, 5].")
    if settings.pass_mark is None:
        settings.pass_mark = scale[0] + 0.75 * (scale[1] - scale[0])
    if not scale[0] < settings.pass_mark <= scale[1]:
        raise Hopeless(f"pass_mark must be above {scale[0]}, and at most {scale[1]}.")


def write_rows(examiner, share, threads, path):
    """Each row as it comes. When the run must stop, the replies that are under way are still kept.

    Gives the last failure, if no question was answered.
    """
    answered, in_a_row, failure = 0, 0, None
    writing = Lock()

    def examine(position, question):
        # Written before this thread asks again, so that a kill loses only the requests in flight.
        if found := examiner.examine(position, question):
            with writing:
                print(json.dumps(found[0]), file=rows, flush=True)
        return found

    with path.open("w", encoding="utf-8") as rows, ThreadPoolExecutor(threads) as pool:
        try:
            under_way = as_completed([pool.submit(examine, *each) for each in share])
            for _, failure in filter(None, (each.result() for each in under_way)):
                answered += failure is None
                in_a_row = 0 if failure is None or failure.about_the_question else in_a_row + 1
                if in_a_row == MOST_ERRORS_IN_A_ROW:
                    examiner.stop(
                        Hopeless(f"{in_a_row} questions in a row got no answer. The last: {failure}")
                    )
        except BaseException:
            examiner.stop(Hopeless("Stopped."))
            raise
    if examiner.why_stopped:
        raise examiner.why_stopped
    return None if answered else failure


def evaluate(systems, params, inputs, output):
    settings = read_settings(params, "judge" in systems)
    questions = read_questions(inputs / "questions", settings)[: settings.max_items]
    output.mkdir(parents=True, exist_ok=True)
    if settings.list_items:
        roster = "".join(json.dumps(question.identity) + "\n" for question in questions)
        (output / "roster.jsonl").write_text(roster)
        return
    from examiner import Examiner  # a listing need not wait for HTTP and TLS to load

    share = {question.id: (position, question) for position, question in enumerate(questions, 1)}
    wanted = json.loads((inputs / settings.item_ids).read_bytes()) if settings.item_ids else list(share)
    examiner = Examiner(systems, settings, questions, inputs, output)
    failure = write_rows(examiner, map(share.get, wanted), settings.concurrency, output / "items.jsonl")
    if failure and len(wanted) == len(questions):
        raise Hopeless(f"No question got an answer. The last: {failure}")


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
