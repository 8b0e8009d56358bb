"""The replies that an earlier run stored, to be marked again without asking the system."""

import json
import re

from failures import Failure, Hopeless, Kind
from provider import Reply, read_completion, request_for, request_options


class StoredReplies:
    def __init__(self, run, params, replicate, questions):
        """Refuses unless that run put these questions, and no others, to this system."""
        self._options = request_options(params)
        try:
            traces = _standing_traces(run, _pack_that_asked(run, params), replicate)
        except (OSError, ValueError, LookupError, TypeError):
            raise Hopeless(
                "The input `replies` must be the directory of an earlier run of this pack."
            ) from None
        if not traces:
            raise Hopeless(
                f"The run in `replies` holds no reply for replicate {replicate}. Plan no more replicates than it "
                "has. A run whose questions were confidential, or whose traces were withheld, holds none."
            )
        if left_out := sorted(traces.keys() - {question.id for question in questions}):
            raise Hopeless(
                f"The run in `replies` asked {len(left_out)} questions that this plan leaves out, such as "
                f"{left_out[0]!r}. Mark all of its replies."
            )
        self._traces = traces

    def reply_to(self, item_id, messages):
        """The system's costs stay with the run that paid them."""
        if item_id not in self._traces:
            return Reply({}, [Failure("the earlier run stored no reply", Kind.QUESTION)], {}, False)
        trace = json.loads(self._traces[item_id].read_bytes())
        if trace["request"] != request_for(self._options, messages):
            raise Hopeless(
                f"The run in `replies` sent another request for {item_id!r}. Keep its questions and its "
                "system_prompt, or remove `replies` to ask the system again."
            )
        try:
            read_completion(trace["response"])
        except Failure as failure:
            kind = Kind.BLOCKED if trace.get("blocked") or failure.kind is Kind.BLOCKED else Kind.QUESTION
            cause = (trace["failed_attempts"] or [failure])[-1]
            return Reply(trace["response"], [Failure(f"in the earlier run, {cause}", kind)], {}, False)
        return Reply(trace["response"], [], {}, True)


def _pack_that_asked(run, params):
    lock = json.loads((run / "plan.lock.json").read_bytes())
    found = [
        pack["id"]
        for pack in lock["packs"]
        if (name := pack["systems"].get("system_under_test")) and lock["systems"][name]["params"] == params
    ]
    if len(found) != 1:
        raise Hopeless(
            f"{len(found)} packs of the run in `replies` questioned a system with these params, and one must. "
            "Give system_under_test the params that it had then."
        )
    return found[0]


def _standing_traces(run, pack_id, replicate):
    """By item: the trace of its first answer, or else of its last error."""
    named = re.compile(rf"{re.escape(pack_id)}-{replicate}(?:-look\d+)?(?:-s\d+)?(?:\.attempt-(\d+))?")
    attempts = [(found, each) for each in (run / "runs").iterdir() if (found := named.fullmatch(each.name))]
    answers, errors = {}, {}
    for _, directory in sorted(attempts, key=lambda each: float(each[0][1] or "inf")):
        path = directory / "items.jsonl"
        whole_lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        for row in map(json.loads, filter(None, whole_lines)):
            trace = directory / row.get("trace_ref", "")
            if trace.is_file() and row.get("error"):
                errors[row["item_id"]] = trace
            elif trace.is_file():
                answers.setdefault(row["item_id"], trace)
    return errors | answers
