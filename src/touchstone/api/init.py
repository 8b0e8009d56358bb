"""`init` and `pack init`."""

from pathlib import Path
from typing import Any

from touchstone.authoring.scaffold import EXAMPLE, pack_files, start_project, write_new_files
from touchstone.contracts.arguments import Location


def init(directory: Location = ".", **chat: Any) -> list[Path]:
    """Write a working plan, score card and pack. Nothing is overwritten. `chat` takes the command's options."""
    return start_project(Path(directory), **chat).files


def init_pack(directory: Location, *, template: str = EXAMPLE) -> list[Path]:
    """Copy one of the shipped packs, and name it after its directory. Nothing is overwritten."""
    return write_new_files(Path(directory), pack_files(template, Path(directory).resolve().name))
