"""One question's way to its row: the system's reply, its mark, and the trace of both."""

import json

from failures import Failure, Hopeless, Kind
from judge import judge_messages, read_verdict, rubric_for
from provider import CUT_OFF, Provider, Said, read_completion, request_for, request_options
from scoring import is_correct
from stored import StoredReplies

SHORT_ANSWERS = "Reply with the answer alone."
BLOCKED = Said("(The provider's filter blocked this request.)", declined=True)


class Examiner:
    def __init__(self, systems, settings, questions, inputs, output):
        self._settings, self._output = settings, output
        certificates = inputs / "certificates" if (inputs / "certificates").exists() else None
        params = {role: system.get("params", {}) for role, system in systems.items()}
        self._options = request_options(params["system_under_test"])
        self._stored = self._judge = self.why_stopped = None
        self._system = Provider(
            "the system", params["system_under_test"], settings, certificates, beside=params.get("judge")
        )
        if (inputs / "replies").exists():
            run = inputs / "replies"
            self._stored = StoredReplies(run, params["system_under_test"], settings.replicate, questions)
        if settings.judged:
            self._judge = Provider(
                "the judge", params["judge"], settings, certificates, beside=params["system_under_test"]
            )
        (output / "traces").mkdir(exist_ok=True)

    def stop(self, why):
        """The system is asked nothing more. The replies that it has given are still marked."""
        self.why_stopped = self.why_stopped or why
        self._system.stop(why)

    def examine(self, position, question):
        """The question's row, and the failure that left it without a mark, if one did. None once stopped."""
        try:
            return None if self.why_stopped else self._examine(position, question)
        except Hopeless as error:
            self.stop(error)
            return None

    def _examine(self, position, question):
        messages = self._messages(question)
        reply = self._stored.reply_to(question.id, messages) if self._stored else self._system.ask(messages)
        row = question.identity | {"cost": dict(reply.cost)}
        trace = {"item_id": question.id, "prompt": _transcript(question.messages), "reply": None}
        details = {
            "accepted": question.references,
            "request": request_for(self._options, messages),
            "response": reply.body,
            "failed_attempts": [str(each) for each in reply.failures],
        }
        if not reply.answered and reply.failures[-1].kind is Kind.BLOCKED:
            details["blocked"] = True
        said, failure = self._what_was_said(reply)
        if said:
            trace["reply"] = said.text
            if self._judge:
                failure = self._ask_the_judge(question, said, row, details)
            else:
                row["outcome"] = {"correct": is_correct(self._settings.match, said, question)}
        confidential = "questions" in self._settings.confidential
        if failure and "outcome" not in row:
            # What the server said may repeat the question.
            row["error"] = str(failure).partition(":")[0] if confidential else str(failure)
            if failure.final:
                row["error"] += " (final)"  # so that Touchstone does not ask again on resuming
        if not confidential:
            row["trace_ref"] = f"traces/{position:06d}.json"
            (self._output / row["trace_ref"]).write_text(_by_line(trace | details))
        return row, failure

    def _messages(self, question):
        prompt = self._settings.system_prompt
        if prompt is None:
            # It depends on the question alone, so that stored replies can be marked in another way.
            short = question.answers and not question.rubric and question.messages[0]["role"] == "user"
            prompt = SHORT_ANSWERS if short else ""
        return [{"role": "system", "content": prompt}, *question.messages] if prompt else question.messages

    def _what_was_said(self, reply):
        if not reply.answered:
            failure = reply.failures[-1]
            scored = failure.kind is Kind.BLOCKED and self._settings.score_blocked
            return (BLOCKED, None) if scored else (None, failure)
        said = read_completion(reply.body)
        # The rest of it might have been right or wrong, and a baseline marked wrong would flatter its rival.
        if said.cut_off and not self._settings.score_cut_off:
            return None, Failure(CUT_OFF, Kind.UNMARKABLE)
        return said, None

    def _ask_the_judge(self, question, said, row, details):
        """Marks the row. A reply without a verdict stays unmarked: asking the system again would be a second try."""
        settings = self._settings
        messages = judge_messages(question, said.text, settings)
        try:
            answer = self._judge.ask(messages)
        except Hopeless as error:
            self.stop(Hopeless(f"The judge cannot go on. {error}"))
            return Failure(f"the judge was not reached: {str(error).splitlines()[0]}", Kind.QUESTION)
        row["cost"] |= {f"judge_{name}": amount for name, amount in answer.cost.items()}
        details["rubric"] = rubric_for(question, settings.rubric)
        details["judge"] = {
            "request": request_for(self._judge.options, messages),
            "response": answer.body,
            "failed_attempts": [str(each) for each in answer.failures],
        }
        if not answer.answered and not answer.failures[-1].about_the_question:
            return Failure(f"the judge did not answer: {answer.failures[-1]}")
        verdict = read_verdict(answer.body, settings.scale) if answer.answered else None
        row["outcome"] = {"correct": verdict}
        if settings.scale:
            row["score"] = {"rating": verdict}
            row["outcome"]["correct"] = None if verdict is None else verdict >= settings.pass_mark
        if verdict is not None:
            return None
        if not answer.answered:
            return Failure(f"the judge gave no verdict: {answer.failures[-1]}", Kind.QUESTION)
        return Failure("the judge's reply did not end with a verdict; it may need a larger max_tokens")


def _by_line(trace):
    """A line for each field, which is several times quicker to write than indented JSON."""
    return "{" + ",\n ".join(f'"{name}": {json.dumps(value)}' for name, value in trace.items()) + "}\n"


def _transcript(messages):
    if len(messages) == 1:
        return messages[0]["content"]
    return "\n\n".join(f"{each['role']}: {each['content']}" for each in messages)
