"""Zipped logs and workbooks: their size is checked before anything is expanded."""

import copy
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.files.zip_members import ZIP_ZSTANDARD, opened_member, zstd
from touchstone.importers.documents import COPY_AGAIN


@contextmanager
def opened_archive(path: Path, *, most: int, most_each: int) -> Iterator[ZipFile]:
    try:
        archive = ZipFile(path)
    except (BadZipFile, NotImplementedError, ValueError):
        cause = "This file is cut off, locked with a password, or not the ZIP archive that its name says."
        raise TouchstoneError.of("log_cut_off", cause, COPY_AGAIN, path=path) from None
    with archive:
        if any(member.header_offset < 0 for member in archive.infolist()):
            cause = "This archive is damaged: its index points outside it."
            raise TouchstoneError.of("log_malformed", cause, COPY_AGAIN, path=path)
        sizes = [member.file_size for member in archive.infolist()]
        if sum(sizes) > most or max(sizes, default=0) > most_each or len(sizes) > limits.ARCHIVE_MEMBERS:
            cause = (
                f"This archive expands past the limit of {most // limits.MIB:,} MiB in all, "
                f"{most_each // limits.MIB:,} MiB for one member and {limits.ARCHIVE_MEMBERS:,} members."
            )
            raise TouchstoneError.of("too_large", cause, "Check that it is the file you meant.", path=path)
        try:
            yield archive
        except (BadZipFile, zlib.error, zstd.ZstdError, EOFError, RuntimeError, UnicodeDecodeError) as error:
            cause = f"This archive is damaged: {error}."
            raise TouchstoneError.of("log_malformed", cause, COPY_AGAIN, path=path) from None


def member_blocks(archive: ZipFile, member: ZipInfo) -> Iterator[bytes]:
    """Raises if the member holds more than it declares, which a reader other than zipfile would expand."""
    longer = copy.copy(member)
    longer.file_size += 1
    with archive.open(longer) as stream:
        yield from iter(lambda: stream.read(4 * limits.MIB), b"")
        if stream.tell() > member.file_size:
            raise BadZipFile(f"{member.filename!r} is larger than it declares")


def read_member(archive: ZipFile, member: ZipInfo) -> bytes:
    """Never more than the size that the member declares."""
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED, ZIP_ZSTANDARD):
        raise BadZipFile(f"compression method {member.compress_type} is none of stored, deflate and zstd")
    with opened_member(archive, member) as stream:
        content: bytes = stream.read(member.file_size + 1)
    if len(content) != member.file_size or zlib.crc32(content) != member.CRC:
        raise BadZipFile(f"{member.filename!r} does not match its checksum")
    return content
