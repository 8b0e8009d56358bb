"""`init` and `pack init`."""

from pathlib import Path
from typing import Any

from touchstone.authoring.scaffold import EXAMPLE, pack_files, start_project, write_new_files
from touchstone.contracts.arguments import Location


def init(directory: Location = ".", *, card: str | None = None, **chat: Any) -> list[Path]:
    """Write a working plan, score card and pack, or only the starter card that `card` names.

    Nothing is overwritten. `chat` takes the command's other options.
    """
    return start_project(Path(directory), card=card, **chat).files


def init_pack(directory: Location, *, template: str = EXAMPLE) -> list[Path]:
    """Copy one of the shipped packs, and name it after its directory. Nothing is overwritten."""
    return write_new_files(Path(directory), pack_files(template, Path(directory).resolve().name))
