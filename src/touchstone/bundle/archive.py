"""A bundle, its signature and its timestamp in one ZIP file."""

import shutil
import stat
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from touchstone.bundle.manifest import path_problems
from touchstone.contracts import limits, names
from touchstone.errors import TouchstoneError, raise_errors
from touchstone.files.copies import make_folders
from touchstone.files.json_documents import GET_IT_AGAIN
from touchstone.text import listing

# Fixed, so that the archive's bytes do not depend on what the directory is called.
_ROOT = "bundle"
_UNIX = 3
_DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_UNICODE_PATH = 0x7075
_FINDER_METADATA = "__MACOSX/"


def write_archive(
    stream: BinaryIO,
    directory: Path,
    own: Mapping[str, bytes],
    paths: Iterable[str],
    detached: Mapping[str, bytes],
) -> None:
    """`own` has the manifest and any WITHHELD.json. `detached` is by suffix. No time, owner or mode is kept."""
    with ZipFile(stream, "w") as archive:
        for suffix, content in sorted(detached.items()):
            archive.writestr(_member(_ROOT + suffix, len(content)), content)
        for name, content in sorted(own.items()):
            archive.writestr(_member(f"{_ROOT}/{name}", len(content)), content)
        for path in paths:
            member = _member(f"{_ROOT}/{path}", (directory / path).stat().st_size)
            with (directory / path).open("rb") as source, archive.open(member, "w") as target:
                shutil.copyfileobj(source, target, limits.MIB)


def _member(name: str, size: int) -> ZipInfo:
    member = ZipInfo(name)
    member.compress_type, member.file_size = ZIP_DEFLATED, size
    member.create_system, member.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
    return member


def archives(path: Path, own: Mapping[str, bytes]) -> bool:
    """Whether `path` is an archive of this same bundle that withholds the same, which is safe to replace."""
    try:
        with ZipFile(path) as archive:
            for name in (names.MANIFEST, names.WITHHELD):
                if f"{_ROOT}/{name}" in archive.namelist():
                    with archive.open(f"{_ROOT}/{name}") as member:
                        if member.read(len(own.get(name, b"")) + 1) != own.get(name):
                            return False
                elif name in own:
                    return False
            return True
    except _DAMAGE:
        return False


def extract_archive(path: Path, scratch: Path) -> Path:
    """The bundle's directory under `scratch`. Every member is checked before any is expanded."""
    try:
        with ZipFile(path) as archive:
            members = archive.infolist()
            _check_sizes(members, path, scratch)
            _check_kinds(members, path)
            files = [
                each for each in members if not (each.is_dir() or each.filename.startswith(_FINDER_METADATA))
            ]
            root = _root([member.filename for member in files], path)
            destination = scratch / "expanded"
            make_folders(destination, (member.filename for member in files))
            for member in files:
                with archive.open(member) as source, (destination / member.filename).open("xb") as target:
                    shutil.copyfileobj(source, target, limits.MIB)
    except _DAMAGE as error:
        cause = f"This is not a whole bundle archive: {error}."
        remedy = (
            f"Give a bundle's directory or its {names.ARCHIVE_SUFFIX} file. If this is one, get it again."
        )
        raise TouchstoneError.of("archive_malformed", cause, remedy, path=path) from None
    except (FileExistsError, NotADirectoryError):
        raise _refusal("path_repeated", "Two members would be expanded to one place.", path) from None
    return destination / root


def _check_sizes(members: list[ZipInfo], path: Path, scratch: Path) -> None:
    """zipfile never expands a member past the size that it declares."""
    expanded = sum(member.file_size for member in members)
    if len(members) > limits.ARCHIVE_MEMBERS or expanded > limits.ARCHIVE_BYTES:
        limit = f"{limits.ARCHIVE_BYTES // limits.GIB} GiB and {limits.ARCHIVE_MEMBERS:,} files"
        raise _refusal("too_large", f"This archive expands past the limit of {limit}.", path)
    if not all(_fits(member.filename.encode()) for member in members):
        raise _refusal("too_large", "A member's path is too long, or too many directories deep.", path)
    size = path.stat().st_size
    if sum(member.compress_size for member in members) > size or not all(
        0 <= member.header_offset < size for member in members
    ):
        raise _refusal("archive_malformed", "This archive's members overlap or are cut short.", path)
    if expanded > shutil.disk_usage(scratch).free:
        cause = f"This archive expands to {expanded // limits.MIB:,} MiB, and {scratch.parent} has less free."
        raise TouchstoneError.of("too_large", cause, "Set TMPDIR to a place with room.", path=path)


def _fits(name: bytes) -> bool:
    parts = name.split(b"/")
    return (
        len(name) <= limits.ARCHIVE_PATH_BYTES
        and len(parts) <= limits.ARCHIVE_PATH_DEPTH
        and max(map(len, parts)) <= limits.OUTPUT_NAME_BYTES
    )


def _check_kinds(members: list[ZipInfo], path: Path) -> None:
    raise_errors(path_problems([member.orig_filename.removesuffix("/") for member in members], str(path)))
    if twofold := [
        each.orig_filename for each in members if {*_names(each)} != {each.orig_filename.encode()}
    ]:
        cause = f"These members have a second name, which some programs would use: {listing(twofold)}."
        raise _refusal("archive_malformed", cause, path)
    plain = (0, stat.S_IFREG, stat.S_IFDIR)
    if special := [each.filename for each in members if stat.S_IFMT(each.external_attr >> 16) not in plain]:
        raise _refusal("symlink", f"These members are links or special files: {listing(special)}.", path)
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise _refusal("archive_malformed", "A member is neither stored nor deflated.", path)


def _names(member: ZipInfo) -> Iterator[bytes]:
    """`unzip`, and Python from 3.12, prefer the name in an extra field."""
    yield member.filename.encode()
    start = 0
    while start + 4 <= len(member.extra):
        kind, size = struct.unpack_from("<HH", member.extra, start)
        if kind == _UNICODE_PATH and size > 5:
            yield member.extra[start + 9 : start + 4 + size]  # after a version and a checksum
        start += 4 + size


def _root(files: list[str], path: Path) -> str:
    """One folder and its detached files, or a bundle's own files at the top, as people also zip them."""
    if names.MANIFEST in files:
        return ""
    roots = [name.split("/")[0] for name in files if name.split("/")[1:] == [names.MANIFEST]]
    if not roots:
        raise _refusal("archive_malformed", f"This archive holds no {names.MANIFEST}.", path)
    detached = {roots[0] + suffix for suffix in (names.SIGNATURE_SUFFIX, names.TIMESTAMP_SUFFIX)}
    if outside := [name for name in files if not name.startswith(f"{roots[0]}/") and name not in detached]:
        raise _refusal(
            "path_outside_bundle", f"These members lie outside the bundle: {listing(outside)}.", path
        )
    return roots[0]


def _refusal(code: str, cause: str, path: Path) -> TouchstoneError:
    return TouchstoneError.of(code, cause, GET_IT_AGAIN, path=path)
