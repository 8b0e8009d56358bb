"""MANIFEST.json, in exactly the shape that touchstone-dqi reads and writes."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import msgspec

from touchstone import __version__
from touchstone.contracts import names
from touchstone.contracts.base import Model
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.digest import FileEntry, sha256_entries
from touchstone.files.json_documents import GET_IT_AGAIN, decode_json, refuse_repeated_keys

BUNDLE_FORMAT = 1


class BundleManifest(Model, frozen=True, kw_only=True):
    """`sha256` covers `files` alone. Only a signature or a timestamp covers the other fields."""

    bundle_format: int = BUNDLE_FORMAT
    files: tuple[FileEntry, ...]
    run_ledger: Literal["complete", "absent"] | None = None  # "complete" says only that the ledger ends
    sealed_utc: str
    sha256: str
    touchstone_version: str


class _Version(msgspec.Struct):
    bundle_format: object = BUNDLE_FORMAT


def new_manifest(entries: Sequence[FileEntry]) -> BundleManifest:
    return BundleManifest(
        files=tuple(entries),
        run_ledger="complete" if any(entry.path == names.LEDGER for entry in entries) else "absent",
        sealed_utc=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        sha256=sha256_entries(entries),
        touchstone_version=__version__,
    )


def encode_manifest(manifest: BundleManifest) -> bytes:
    return msgspec.json.format(msgspec.json.encode(manifest), indent=2) + b"\n"


def decode_manifest(content: bytes) -> BundleManifest:
    version = decode_json(content, _Version, names.MANIFEST).bundle_format
    if version != BUNDLE_FORMAT:
        raise TouchstoneError.of(
            "bundle_format_unknown",
            f"The bundle's format is {version!r}, and this version of Touchstone reads {BUNDLE_FORMAT}.",
            "Upgrade Touchstone.",
            path=names.MANIFEST,
        )
    refuse_repeated_keys(content, names.MANIFEST)
    manifest = decode_json(content, BundleManifest, names.MANIFEST)
    raise_errors(path_problems([entry.path for entry in manifest.files], names.MANIFEST))
    return manifest


def stays_inside(path: str) -> bool:
    """Relative, `/`-separated, and with one spelling only."""
    return "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))


def path_problems(paths: Sequence[str], source: str) -> list[Problem]:
    leaving = [
        Problem(
            "path_outside_bundle",
            f"{path!r} is not a plain path inside the bundle.",
            GET_IT_AGAIN,
            path=source,
        )
        for path in paths
        if not stays_inside(path)
    ]
    repeated = [
        Problem("path_repeated", f"{path!r} is listed more than once.", GET_IT_AGAIN, path=source)
        for path, times in Counter(paths).items()
        if times > 1
    ]
    return leaving + repeated
