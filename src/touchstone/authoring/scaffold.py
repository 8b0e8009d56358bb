"""Working files to start from."""

import json
from collections.abc import Mapping
from pathlib import Path

from touchstone.contracts import names
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.atomic import write_bytes
from touchstone.files.pins import pinned_files
from touchstone.text import suggestion

EXAMPLE = "example_pack"
_HERE = Path(__file__).parent
# A wheel carries the packs beside this module; a checkout keeps them at its top.
_PACKS = _HERE / "packs" if (_HERE / "packs").is_dir() else _HERE.parents[2] / "packs"


def shipped_packs() -> list[str]:
    return sorted(manifest.parent.name for manifest in _PACKS.glob(f"*/{names.PACK_MANIFEST}"))


def pack_files(template: str, name: str) -> dict[str, bytes]:
    if template not in shipped_packs():
        cause = f"Touchstone ships no pack named {template!r}."
        raise TouchstoneError.of("pack_unknown", cause, suggestion(template, shipped_packs()))
    files = _contents(_PACKS / template)
    renamed = files[names.PACK_MANIFEST].replace(template.encode(), json.dumps(name).encode(), 1)
    return files | {names.PACK_MANIFEST: renamed}


def project_files() -> dict[str, bytes]:
    pack = {f"packs/{EXAMPLE}/{name}": content for name, content in _contents(_PACKS / EXAMPLE).items()}
    return _contents(_HERE / "starter") | pack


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
