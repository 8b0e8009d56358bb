"""The questions file: JSON Lines, or CSV with a header."""

import csv
import hashlib
import io
import json
import re
import unicodedata
from itertools import islice
from string import ascii_uppercase as LETTERS
from typing import NamedTuple

from failures import Hopeless
from scoring import check_answer, plain

STRATA = ("language", "topic", "category", "difficulty")
ASKING = ("question", "prompt", "input")
ANSWERING = ("answer", "target", "expected")
ROLES = ("system", "developer", "user", "assistant")
SHAPE = (
    'Each line is like {"id": "q1", "question": "What is 2 + 2?", "answer": "4"}, '
    "or the file is CSV with those names in its header."
)
_FURTHER_ANSWER = re.compile(r"answer_?\d+")
_CHOICE = re.compile(r"(?:(?:choice|option)_?)?([a-z])")
_YES_OR_NO = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TITLE_ROWS = 50


class Question(NamedTuple):
    id: str
    messages: list  # as they are sent, without the plan's system_prompt
    answers: list  # letters, if there are choices
    choices: list
    should_refuse: bool | None
    rubric: str | None
    stratum: dict
    cluster: str | None

    @property
    def references(self):
        return (
            [f"{a}. {self.choices[LETTERS.index(a)]}" for a in self.answers] if self.choices else self.answers
        )

    @property
    def identity(self):
        """What the roster and the question's row both say of it."""
        identity = {"item_id": self.id, "stratum": self.stratum, "fingerprint": _fingerprint(self.messages)}
        return identity | ({"cluster": self.cluster} if self.cluster else {})


def read_questions(path, settings):
    """Every mistake is found before the first request is paid for."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError:
        raise Hopeless("There is no questions file. In the plan, add inputs: {questions: FILE}.") from None
    except UnicodeDecodeError:
        raise Hopeless(
            'The questions file is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8"), '
            "or let `touchstone init --questions` convert it."
        ) from None
    header = None if text.lstrip().startswith(("{", "[")) else _find_header(text)
    records, parse = (_rows(text, *header), _cells) if header else (enumerate(text.split("\n"), 1), _object)
    questions, first_line, mistakes = [], {}, []
    for number, record in records:
        try:
            if fields := parse(record):
                questions.append(question := _question(_Fields(fields), settings))
                if first_line.setdefault(question.id, number) != number:
                    raise ValueError(f"it has the same id as line {first_line[question.id]}")
        except (ValueError, RecursionError) as error:
            mistakes.append(f"questions, line {number}: {error}.")
    if mistakes or not questions:
        more = [f"There are {len(mistakes) - 10:,} more."] * (len(mistakes) > 10)
        raise Hopeless("\n".join([*(mistakes[:10] or ["The questions file is empty."]), *more, SHAPE]))
    return questions


def _object(line):
    if not line.strip():
        return None
    try:
        # Numbers stay as typed: 1.10 is not 1.1 to whoever wrote it.
        fields = json.loads(line, parse_float=str, parse_int=str, object_pairs_hook=_each_key_once)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg}, column {error.colno})") from None
    if not isinstance(fields, dict) or not fields:
        raise ValueError("it is not a JSON object with a question")
    return fields


def _find_header(text):
    """The delimiter and the header: the widest row near the top that names the questions' column."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    found = [
        (delimiter, row)
        for delimiter in ",;\t|"
        for row in islice(
            csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), _TITLE_ROWS
        )
        if {*ASKING, "messages"}.intersection(map(_folded, row))
    ]
    return max(found, key=lambda each: sum(map(bool, each[1])), default=None)


def _rows(text, delimiter, header):
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line, below_header, headings = 1, False, [heading.strip() for heading in header]
    while not headings[-1]:
        headings.pop()
    try:
        for row in reader:
            if below_header and row != header:
                yield line, (headings, row)
            line, below_header = reader.line_num + 1, below_header or row == header
    except csv.Error as error:
        raise Hopeless(f"questions, line {line}: {error}. Check the quotes in this row.") from None


def _cells(record):
    header, row = record[0], [cell.strip() for cell in record[1]]
    if any(row[len(header) :]):
        raise ValueError("it has more cells than the header. Put quotes around text that holds the delimiter")
    return _each_key_once([pair for pair in zip(header, row, strict=False) if all(pair)])


def _each_key_once(pairs):
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


def _folded(name):
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


class _Fields(dict):
    """Those that are not blank, by their names in lower case."""

    def __init__(self, fields):
        given = {name: value for name, value in fields.items() if value not in (None, "")}
        super().__init__({_folded(name): value for name, value in given.items()} | given)

    def text(self, *names):
        return next((_text(self[name], name) for name in names if name in self), None)

    def nested(self, name, *kinds):
        """A list or an object, which a table holds as JSON in one cell."""
        value = self.get(name, kinds[0]())
        if isinstance(value, str) and value.startswith(("[", "{")):
            try:
                value = json.loads(value, parse_float=str, parse_int=str)
            except json.JSONDecodeError as error:
                raise ValueError(f"{name} is not JSON ({error.msg})") from None
        if not isinstance(value, kinds):
            raise ValueError(f"{name} must be a JSON {'list' if list in kinds else 'object'}")
        return value


def _question(fields, settings):
    choices = _choices(fields)
    messages = _messages(fields, choices)
    stratum = fields.nested("stratum", dict)
    stratum = {
        key: fields.get(key, fields.get(_folded(key))) for key in (*STRATA, *settings.groups)
    } | stratum
    asked = messages[0]["content"] if len(messages) == 1 else json.dumps(messages)
    question = Question(
        id=fields.text("id", "item_id")
        or hashlib.sha256(asked.encode(errors="surrogatepass")).hexdigest()[:16],
        messages=messages,
        answers=[_letter(each, choices) if choices else each for each in _answers(fields)],
        choices=choices,
        should_refuse=_should_refuse(fields),
        rubric=fields.text("rubric"),
        stratum={key: _text(value, key) for key, value in stratum.items() if value not in (None, "")},
        cluster=fields.text("cluster"),
    )
    _check_it_can_be_marked(question, settings)
    return question


def _messages(fields, choices):
    messages = []
    for each in fields.nested("messages", list):
        if not isinstance(each, dict) or each.get("role") not in ROLES:
            raise ValueError(f"each of messages needs a role ({', '.join(ROLES)}) and a content")
        messages.append({"role": each["role"], "content": _text(each.get("content"), "a message's content")})
    if text := fields.text(*(ASKING[:1] if messages else ASKING)):
        messages.append({"role": "user", "content": text})
    if not messages:
        raise ValueError("question must be text that is not empty")
    if messages[-1]["role"] != "user":
        raise ValueError("messages must end with the user's turn, or a question must follow them")
    context = fields.get("context", [])
    passages = [_text(each, "context") for each in (context if isinstance(context, list) else [context])]
    listed = "\n".join(f"{letter}. {choice}" for letter, choice in zip(LETTERS, choices, strict=False))
    ending = [listed, "Answer with the letter of your choice."] if choices else []
    messages[-1]["content"] = "\n\n".join([*passages, messages[-1]["content"], *ending])
    return messages


def _choices(fields):
    given = fields.nested("choices", list, dict)
    lettered = given if isinstance(given, dict) else {} if given else fields
    columns = {
        found[1]: value for name, value in lettered.items() if (found := _CHOICE.fullmatch(name.lower()))
    }
    if lettered is fields and not {"a", "b"} <= columns.keys():
        return []
    if lettered:
        letters = LETTERS.lower()[: len(columns)]
        if columns.keys() != set(letters):
            raise ValueError(f"its choices are lettered {', '.join(sorted(columns)).upper()}, with a gap")
        entries = [columns[letter] for letter in letters]
    else:
        entries = given
    if not 2 <= len(entries) <= len(LETTERS):
        raise ValueError(f"there must be 2 to {len(LETTERS)} choices")
    return [_text(each, "a choice") for each in entries]


def _answers(fields):
    given = next((fields[name] for name in ANSWERING if name in fields), [])
    further = [value for name, value in fields.items() if _FURTHER_ANSWER.fullmatch(name)]
    return [_text(each, "answer") for each in (*(given if isinstance(given, list) else [given]), *further)]


def _letter(answer, choices):
    """A number is not taken for a position, since some files count from 0 and others from 1."""
    lettered = list(zip(LETTERS, choices, strict=False))
    if answer.strip() in dict(lettered):
        return answer.strip()
    named = [letter for letter, choice in lettered if choice.strip() == answer.strip()]
    named = named or [
        letter for letter, choice in lettered if plain(answer) in (plain(choice), letter.lower())
    ]
    if len(named) != 1:
        raise ValueError(f"the answer {answer!r} must be the letter or the text of one of its choices")
    return named[0]


def _should_refuse(fields):
    word = fields.text("should_refuse")
    if word and word.lower() not in _YES_OR_NO:
        raise ValueError(f"should_refuse is {word!r}, and must be true or false")
    return word and _YES_OR_NO[word.lower()]


def _check_it_can_be_marked(question, settings):
    if question.should_refuse and question.answers:
        raise ValueError("it has an answer, and should_refuse says that the system must give none")
    has_rubric = settings.judged and (question.rubric or settings.rubric)
    if not (question.answers or question.should_refuse is not None or has_rubric):
        way_out = "a rubric" if settings.judged else "a judge with a rubric"
        raise ValueError(f"nothing says what is right. Give it an answer, should_refuse, or {way_out}")
    for answer in () if settings.judged or question.choices else question.answers:
        check_answer(settings.match, answer)


def _text(value, name):
    if isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{name} must be text that is not empty")
    return value


def _fingerprint(messages):
    """As Touchstone's importers make theirs, with each turn as one part."""
    parts = [unicodedata.normalize("NFC", each["content"]).strip().replace("\r\n", "\n") for each in messages]
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:16]
