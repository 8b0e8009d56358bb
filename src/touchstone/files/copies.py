"""Copying many files."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from touchstone.errors import TouchstoneError
from touchstone.files.atomic import refuse_sealed


def refuse_in_use(out: Path, code: str) -> None:
    refuse_sealed(out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise TouchstoneError.of(
            code, "This is not an empty directory.", "Choose a new one with -o.", path=out
        )


@contextmanager
def new_directory(out: Path, code: str = "directory_not_empty") -> Iterator[None]:
    """`out` is absent or empty, and is removed again unless the block ends well."""
    refuse_in_use(out, code)
    try:
        yield
    except BaseException:
        shutil.rmtree(out, ignore_errors=True)
        raise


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
