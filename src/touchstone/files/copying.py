"""Copying many files."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path


def copy_files(
    source: Path, destination: Path, paths: Sequence[str], copy: Callable[[str, str], object] = shutil.copy
) -> None:
    """`paths` are relative to `source`, as `walk` gives them."""
    for folder in {"", *(path.rpartition("/")[0] for path in paths)}:
        (destination / folder).mkdir(parents=True, exist_ok=True)
    for path in paths:
        copy(f"{source}/{path}", f"{destination}/{path}")
