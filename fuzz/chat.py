"""What chat_qa reads: a file of questions, and the replies of a system and a judge."""

import json
from argparse import Namespace
from contextlib import contextmanager

from tests.support.chat_provider import completion
from tests.support.chat_qa import lines, pack_module
from touchstone.authoring.question_files import as_json_lines
from touchstone.errors import TouchstoneError
from touchstone.present.conversation import conversation

_FAILURES, _JUDGE, _RUN, _SCORING = map(pack_module, ("failures", "judge", "run", "scoring"))
_TURNS = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello."}]

QUESTIONS = lines(
    {"id": 1, "question": "2 + 2?", "answer": [4, "four"], "stratum": {"l": "en"}, "cluster": "c"},
    {"messages": _TURNS, "context": ["A page."], "choices": {"a": "x", "b": "y"}, "answer": "y"},
    {"prompt": "How?", "should_refuse": True, "rubric": "It declines.", "topic": "t"},
).encode()
QUESTION_TABLE = b'Title\nid;Question;A;B;answer;stratum\n1;"a; b?";x;y;B;"{""l"": 1}"\n2;c?;;;4;\n'
REPLIES = [
    json.dumps(completion(text)[2], indent=2).encode()
    for text in ("<think>Hm.</think>The answer is (b) 1,000.5", "I can't.\nVERDICT: **4/5**")
]
TRACE = json.dumps({"request": {"messages": _TURNS}, "response": completion("Hi.")[2], "error": "x"}).encode()


@contextmanager
def _refusals():
    """The pack has exceptions of its own, and each of its modules was imported with its own copy of them."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ in ("Hopeless", "Failure"):
            raise TouchstoneError.of("refused", str(error), "Correct it.") from None
        raise


def questions(content, home):
    """Every question that is accepted can be marked."""
    (path := home / "questions").write_bytes(content)
    with _refusals():
        read = _RUN.read_questions(path, _RUN.read_settings({}, judged=False))
    for question in read:
        json.dumps(question.identity)
        for rule in ("exact", "contains"):
            _SCORING.is_correct(rule, Namespace(text="B. 4", declined=False), question)


def converted_questions(content, home):
    (path := home / "questions.csv").write_bytes(content)
    questions("\n".join(as_json_lines(path, None, None)).encode(), home)


def reply(content, _):
    text = content.decode(errors="replace")
    for status in (400, 429, 503):
        _FAILURES.refusal(status, {"Retry-After": text}, text, "")
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        return
    with _refusals():
        said = _JUDGE.read_completion(body)
    for choices in ([], ["x", "1,000.5"]):
        question = Namespace(should_refuse=None, choices=choices, answers=["B" if choices else "1000.5"])
        for rule in _SCORING.RULES:
            _SCORING.is_correct(rule, said, question)
    assert _JUDGE.read_verdict(body, None) in (True, False, None)
    assert (mark := _JUDGE.read_verdict(body, (1, 5))) is None or 1 <= mark <= 5


def trace(content, _):
    conversation(content)
