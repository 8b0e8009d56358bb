"""Reading a member of a ZIP archive, where zipfile alone would stop short or expand it all at once."""

import bz2
import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import ZIP_BZIP2, ZIP_STORED, ZipFile, ZipInfo

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

ZIP_ZSTANDARD = 93
# Inspect splits a large member into several zstd frames, and zipfile would stop after the first.
_OPENERS: dict[int, Any] = {ZIP_ZSTANDARD: zstd.open, ZIP_BZIP2: bz2.open}


@contextmanager
def opened_member(archive: ZipFile, member: ZipInfo) -> Iterator[Any]:
    """A zstd or bzip2 member is held neither to the size nor to the checksum that it declares."""
    if opener := _OPENERS.get(member.compress_type):
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = ZIP_STORED, member.compress_size
        del packed.CRC
        with archive.open(packed) as stream, opener(stream) as expanding:
            yield expanding
    else:
        with archive.open(member) as stream:
            yield stream
