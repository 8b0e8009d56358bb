"""`init` and `pack init`."""

from pathlib import Path

from touchstone.authoring.scaffold import EXAMPLE, pack_files, project_files, write_new_files
from touchstone.contracts.arguments import Location


def init(directory: Location = ".") -> list[Path]:
    """Write a working plan, score card and pack. Nothing is overwritten."""
    return write_new_files(Path(directory), project_files())


def init_pack(directory: Location, *, template: str = EXAMPLE) -> list[Path]:
    """Copy one of the shipped packs, and name it after its directory. Nothing is overwritten."""
    return write_new_files(Path(directory), pack_files(template, Path(directory).resolve().name))
