"""The packs that come with Touchstone."""

from pathlib import Path

from touchstone.contracts import names
from touchstone.contracts.lock import LockedPack
from touchstone.errors import TouchstoneError
from touchstone.files.pins import sha256_path
from touchstone.text import suggestion

# These run nothing but their own code and Python's. The others load models, tasks or libraries.
_SELF_CONTAINED = ("chat_qa", "example_pack")
_COMMAND = ("python3", "run.py")
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the packs inside the package; a checkout keeps them at its top.
_PACKS = _PACKAGE / "packs" if (_PACKAGE / "packs").is_dir() else _PACKAGE.parents[1] / "packs"


def shipped_packs() -> list[str]:
    return sorted(manifest.parent.name for manifest in _PACKS.glob(f"*/{names.PACK_MANIFEST}"))


def shipped_pack(name: str) -> Path:
    if name not in shipped_packs():
        cause = f"Touchstone ships no pack named {name!r}."
        raise TouchstoneError.of("pack_unknown", cause, suggestion(name, shipped_packs()))
    return _PACKS / name


def runs_only_our_code(pack: LockedPack) -> bool:
    """Whether the pack may do without a sandbox. A lock can be edited, so its word for that is not taken."""
    return (
        pack.builtin in _SELF_CONTAINED
        and pack.command == _COMMAND
        and pack.directory is not None
        and pack.directory.sha256 == sha256_path(shipped_pack(pack.builtin))
    )
