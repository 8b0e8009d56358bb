"""Working files to start from."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from touchstone.contracts import names
from touchstone.contracts.arguments import Location
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.atomic import write_bytes
from touchstone.files.pins import pinned_files
from touchstone.files.shipped_packs import shipped_pack
from touchstone.text import suggestion

EXAMPLE = "example_pack"
_HERE = Path(__file__).parent


class Started(NamedTuple):
    files: list[Path]
    questions: int = 0
    secrets: Sequence[str] = ()  # the variables that must hold keys


def start_project(
    directory: Path,
    *,
    card: str | None = None,
    chat: str | None = None,
    model: str | Sequence[str] | None = None,
    questions: Location | None = None,
    key_env: str | None = None,
    judge_model: str | None = None,
    judge_chat: str | None = None,
    judge_key_env: str | None = None,
    **marking: Any,
) -> Started:
    """`marking` holds the other fields of a ChatProject."""
    judging = (judge_chat, judge_key_env, marking.get("rubric"), marking.get("scale"))
    if not any((chat, model, questions, key_env, judge_model, *judging, *marking.values())):
        return Started(write_new_files(directory, _starter_card(card) if card else project_files()))
    if card:
        remedy = "Run `init` once with --card and once with the rest, and name the card in the plan."
        raise TouchstoneError.of("usage", "--card writes a card alone.", remedy)
    if not (chat and model and questions):
        remedy = "For example: --chat http://127.0.0.1:11434/v1 --model llama3.2 --questions questions.csv"
        raise TouchstoneError.of("usage", "--chat, --model and --questions go together.", remedy)
    if any(judging) and not judge_model:
        raise TouchstoneError.of("usage", "There is no judge for these options.", "Add --judge-model NAME.")
    from touchstone.authoring.chat_project import Chat, ChatProject, draft_project

    # The system's key goes to the judge only on the same server.
    judge_key = judge_key_env or (key_env if judge_chat in (None, chat) else None)
    judge = Chat(judge_chat or chat, judge_model, judge_key) if judge_model else None
    systems = [
        Chat(chat, name, key_env) for name in dict.fromkeys([model] if isinstance(model, str) else model)
    ]
    drafted = draft_project(ChatProject(systems, Path(questions), judge, **marking), directory)
    return Started(write_new_files(directory, drafted.files), drafted.questions, drafted.secrets)


def pack_files(template: str, name: str) -> dict[str, bytes]:
    files = _contents(shipped_pack(template))
    renamed = files[names.PACK_MANIFEST].replace(template.encode(), json.dumps(name).encode(), 1)
    return files | {names.PACK_MANIFEST: renamed}


def project_files() -> dict[str, bytes]:
    pack = {f"packs/{EXAMPLE}/{name}": content for name, content in _contents(shipped_pack(EXAMPLE)).items()}
    return _contents(_HERE / "starter") | pack


def _starter_card(name: str) -> dict[str, bytes]:
    cards = {path.stem: path for path in (_HERE / "starter_cards").iterdir()}
    if name not in cards:
        raise TouchstoneError.of("usage", f"There is no starter card {name!r}.", suggestion(name, cards))
    return {cards[name].name: cards[name].read_bytes()}


def write_new_files(directory: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Writes all of them, or none if any is in the way."""
    paths = [directory / name for name in files]
    remedy = "Move it away, or name another directory."
    if taken := [path for path in paths if path.exists() or path.is_symlink()]:
        raise TouchstoneError(
            *(Problem("file_exists", "This already exists.", remedy, path=str(at)) for at in taken)
        )
    for path, content in zip(paths, files.values(), strict=True):
        write_bytes(path, content)
    return paths


def _contents(directory: Path) -> dict[str, bytes]:
    return {name: (directory / name).read_bytes() for name in pinned_files(directory)}
