"""The questions file: one JSON object on each line."""

import hashlib
import json
from typing import NamedTuple

STRATA = ("language", "topic", "category", "difficulty")
SHAPE = 'Each line is like {"id": "q1", "question": "What is 2 + 2?", "answer": "4"}.'


class Question(NamedTuple):
    id: str
    text: str
    answers: list
    stratum: dict
    cluster: str | None


def read_questions(path, groups, check_answer):
    """Every mistake is found before the first request is paid for."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError:
        raise SystemExit("There is no questions file. In the plan, add inputs: {questions: FILE}.") from None
    except UnicodeDecodeError:
        raise SystemExit("The questions file is not UTF-8 text. Save it as UTF-8.") from None
    questions, first_line, mistakes = [], {}, []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                question = _question(line, groups)
                for answer in question.answers:
                    check_answer(answer)
                if first_line.setdefault(question.id, number) != number:
                    raise ValueError(f"it has the same id as line {first_line[question.id]}")
                questions.append(question)
        except (ValueError, RecursionError) as error:
            mistakes.append(f"questions, line {number}: {error}.")
    if mistakes or not questions:
        raise SystemExit("\n".join([*(mistakes[:10] or ["The questions file is empty."]), SHAPE]))
    return questions


def _question(line, groups):
    try:
        # Numbers stay as typed: 1.10 is not 1.1 to whoever wrote it.
        fields = json.loads(line, parse_float=str, parse_int=str, object_pairs_hook=_each_key_once)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg}, column {error.colno})") from None
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    text, answer = _text(fields.get("question"), "question"), fields.get("answer")
    stratum = fields.get("stratum") or {}
    if not isinstance(stratum, dict):
        raise ValueError("stratum must be an object")
    stratum = {key: fields.get(key) for key in (*STRATA, *groups)} | stratum
    return Question(
        id=_text(fields.get("id", hashlib.sha256(text.encode()).hexdigest()[:16]), "id"),
        text=text,
        answers=[
            _text(each, "answer") for each in (answer if answer and isinstance(answer, list) else [answer])
        ],
        stratum={key: _text(value, key) for key, value in stratum.items() if value not in (None, "")},
        cluster=None if fields.get("cluster") in (None, "") else _text(fields["cluster"], "cluster"),
    )


def _each_key_once(pairs):
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


def _text(value, name):
    if isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{name} must be text that is not empty")
    return value
