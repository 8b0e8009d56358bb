"""Copying many files."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def make_folders(root: Path, paths: Iterable[str]) -> None:
    """`root`, and each folder that one of the files lies in, once."""
    for folder in {"", *(path.rpartition("/")[0] for path in paths)}:
        (root / folder).mkdir(parents=True, exist_ok=True)


def copy_files(
    source: Path, destination: Path, paths: Sequence[str], copy: Callable[[str, str], object] = shutil.copy
) -> None:
    """`paths` are relative to `source`, as `walk` gives them."""
    make_folders(destination, paths)
    for path in paths:
        copy(f"{source}/{path}", f"{destination}/{path}")
