"""`init --chat`: a plan and a score card for putting a file of questions to a chat model."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from jinja2 import StrictUndefined, Template

from touchstone.authoring.question_files import as_json_lines
from touchstone.backends.sandbox import INPUT_VARIABLE
from touchstone.contracts.credentials import holds_a_credential
from touchstone.contracts.destinations import is_address, is_loopback, parse_endpoint
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.shipped_packs import shipped_pack
from touchstone.text import count, listing

_QUESTIONS = "questions.jsonl"
_TEMPLATES = Path(__file__).parent / "chat_starter"
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]{0,127}")
# Most providers name their variable after their domain, as api.groq.com does GROQ_API_KEY.
_KEY_OWNERS = {"googleapis": "GEMINI", "azure": "AZURE_OPENAI"}
_MISTAKE = re.compile(r"questions, line (\d+): (.*)")
_OWN_WORDS = ("chatbot", "judge", "qa", "match", "rubric", "scale")


class Chat(NamedTuple):
    url: str
    model: str
    key_env: str | None = None  # "none" for no key


class ChatProject(NamedTuple):
    systems: Sequence[Chat]
    questions: Path
    judge: Chat | None = None
    match: str | None = None
    rubric: str | None = None
    scale: tuple[float, float] | None = None
    sheet: str | None = None
    encoding: str | None = None


class Drafted(NamedTuple):
    files: dict[str, bytes]
    questions: int
    secrets: list[str]


def draft_project(project: ChatProject, directory: Path) -> Drafted:
    models = [each.model for each in project.systems]
    packs = {name: name for name in _pack_ids(models)} if models[1:] else {"qa": "chatbot"}
    systems = dict(zip(packs.values(), map(_system, project.systems), strict=True))
    systems |= {"judge": _system(project.judge)} if project.judge else {}
    secrets = sorted({each["key"] for each in systems.values() if each["key"]})
    scale = project.scale and [int(end) if end == int(end) else end for end in project.scale]
    params = {"match": project.match, "rubric": project.rubric, "scale": scale}
    params = {name: value for name, value in params.items() if value is not None}
    lines = as_json_lines(project.questions, project.sheet, project.encoding)
    roster = _listed(lines, project, params)
    in_place = project.questions.resolve() == (directory / _QUESTIONS).resolve()
    values = {
        "name": f"{count(len(models), 'model') if models[1:] else models[0]} on {project.questions.name}",
        "packs": packs,
        "systems": systems,
        "has_secrets": bool(secrets),
        "params": params,
        "scale": scale,
        "judged": project.judge is not None,
        "by": [key for key in roster[0]["stratum"] if all(key in item["stratum"] for item in roster)],
        "questions": _QUESTIONS,
    }
    files = {path.name: _filled(path, values) for path in sorted(_TEMPLATES.iterdir(), reverse=True)}
    questions = "".join(f"{line}\n" for line in lines if line.strip()).encode()
    return Drafted(files | ({} if in_place else {_QUESTIONS: questions}), len(roster), secrets)


def _pack_ids(models: Sequence[str]) -> list[str]:
    """As like the models' names as an id can be. Names that would come out alike are all numbered."""
    ids = [re.sub(r"[^a-z0-9]+", "_", name.lower())[-32:].strip("_") for name in models]
    if len({*ids} - {"", "judge"}) == len(ids):
        return ids
    return [f"{name[:27]}_{at}" for at, name in enumerate(ids, 1)]


def _system(chat: Chat) -> dict[str, Any]:
    parts = urlsplit(chat.url) if parse_endpoint(chat.url.partition("?")[0]) else None
    if parts is None or holds_a_credential(chat.url):
        raise TouchstoneError.of(
            "endpoint_invalid",
            "A chat endpoint is an http:// or https:// address, with no key or password in it.",
            "Write it like https://api.openai.com/v1, or http://127.0.0.1:11434/v1 for a server on this machine.",
        )
    host, tls = str(parts.hostname), parts.scheme == "https"
    key = (
        _usual_key(host) if chat.key_env is None and tls else None if chat.key_env == "none" else chat.key_env
    )
    if key is not None and (not _VARIABLE.fullmatch(key) or holds_a_credential(key)):
        remedy = "Give a name in capitals, such as MY_API_KEY, and set that variable when you run."
        raise TouchstoneError.of("usage", "--key-env takes the name of a variable, and not the key.", remedy)
    in_clear = not tls and not is_loopback(host)
    if key and in_clear:
        remedy = (
            "Use https://. Or leave out --key-env, and add the secret with `cleartext: true` in the plan."
        )
        raise TouchstoneError.of("secret_in_cleartext", "Plain http:// would carry the key in clear.", remedy)
    return {
        "base_url": parts._replace(path=parts.path.rstrip("/") or "/v1").geturl(),
        "model": chat.model,
        "endpoint": f"{parts.scheme}://{parts.netloc}",
        "key": key,
        "in_clear": in_clear,
    }


def _usual_key(host: str) -> str | None:
    """Never another provider's variable, since its key would then be sent to this one."""
    if is_address(host) or "." not in host:
        return None
    # Elsewhere the name before the ending may be anyone's: bank.co.uk would get Cohere's CO_API_KEY.
    owner = host.split(".")[-2] if host.endswith((".com", ".ai")) else host
    return re.sub(r"\W|^(?=\d)", "_", _KEY_OWNERS.get(owner, owner).upper()) + "_API_KEY"


def _listed(lines: list[str], project: ChatProject, params: dict[str, Any]) -> list[dict[str, Any]]:
    """The pack reads the questions itself, so what passes here will run."""
    roles: dict[str, object] = {"system_under_test": {}} | ({"judge": {}} if project.judge else {})
    with TemporaryDirectory(prefix="touchstone-") as scratch:
        (Path(scratch) / "questions").write_text("\n".join(lines), encoding="utf-8")
        argv = [sys.executable, "-B", str(shipped_pack("chat_qa") / "run.py"), "--output-dir", scratch]
        argv += [
            "--systems-params",
            json.dumps(roles),
            "--test-params",
            json.dumps(params | {"list_items": True}),
        ]
        environment = {INPUT_VARIABLE: scratch, "PYTHONUTF8": "1"}
        done = subprocess.run(argv, env=environment, capture_output=True, encoding="utf-8")
        if done.returncode == 0:
            return list(map(json.loads, (Path(scratch) / "roster.jsonl").read_text().splitlines()))
    places: dict[str, list[int]] = {}
    for line, said in _MISTAKE.findall(done.stderr):
        places.setdefault(f"{said[0].upper()}{said[1:]}", []).append(int(line))
    if not places:
        raise TouchstoneError.of("question_invalid", done.stderr.strip(), "Check the file and the options.")
    mistakes: list[Problem] = []
    for said, (first, *others) in places.items():
        also = f" The same goes for {'lines' if others[1:] else 'line'} {', '.join(map(str, others))}."
        remedy = None if mistakes else _about_headings(lines[first - 1])
        message = said + also * bool(others)
        mistakes.append(Problem("question_invalid", message, remedy, path=str(project.questions), line=first))
    raise TouchstoneError(*mistakes)


def _about_headings(line: str) -> str:
    found = ""
    with suppress(ValueError, AttributeError, RecursionError):  # not a JSON object
        found = f" This one has {listing(json.loads(line).keys())}."
    return (
        f"Each question needs the headings `question` and `answer`.{found} "
        "For replies with no one right answer, add --judge-model and --rubric."
    )


def _filled(template: Path, values: dict[str, Any]) -> bytes:
    """Every value of the user's is written as JSON, which YAML reads back as it was."""
    text = template.read_text(encoding="utf-8")
    options: dict[str, Any] = {
        "trim_blocks": True,
        "keep_trailing_newline": True,
        "undefined": StrictUndefined,
    }
    made = Template(
        text,
        finalize=lambda each: each if each in _OWN_WORDS else json.dumps(each, ensure_ascii=False),
        **options,
    )
    return str(made.render(values)).encode()
