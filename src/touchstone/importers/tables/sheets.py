"""What a workbook's XML shows and its reader does not: how far each sheet reaches, and where errors are."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile, ZipInfo

import polars as pl

from touchstone.contracts import limits
from touchstone.importers.archives import member_blocks, opened_archive
from touchstone.tables.grid import check_size

_PLACE = r"""\sr\s*=\s*["']"""
_CELL = r"<(?:\w+:)?c"
# The place of a row or a cell that holds something. One that is only formatted ends in "/>".
_USED = _PLACE + r"""[A-Za-z]*\d+["'](?:[^<>]*[^<>/])?>"""
# With no match, every cell names a place within 26 columns and a million rows, which is under the limit.
_MAY_BE_FAR = _PLACE + r"(?:[A-Za-z]{2}|[A-Za-z]?\d{7})|" + _CELL + r"(?:[/>]|\s+[^r\s]|\s+r[^=])"
_ERROR = _CELL + r"""\s[^<>]*\bt=["']e["'][^<>]*"""
_LONGEST_TAG = 1024


def survey(path: Path) -> dict[str, set[int]]:
    """Each sheet of cells by name, with its rows that hold an error. Raises if one is too large to load."""
    with opened_archive(path, most=limits.TABLE_BYTES, most_each=limits.TABLE_BYTES) as archive:
        errors = {member.filename.lower(): _scan(archive, member, path) for member in archive.infolist()}
        targets = {
            link.get("Id"): link.get("Target", "") for link in _xml(archive, "_rels/workbook.xml.rels")
        }
        parts = {
            sheet.get("name", ""): PurePosixPath("/xl", targets.get(link, "").removeprefix("xl/"))
            for sheet in _xml(archive, "workbook.xml").iterfind("{*}sheets/{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
    return {
        name: errors.get(str(part)[1:].lower(), set())
        for name, part in parts.items()
        if part.parent.name != "chartsheets"
    }


def _xml(archive: ZipFile, name: str) -> ElementTree.Element:
    try:
        with archive.open(f"xl/{name}") as stream:
            return ElementTree.fromstring(stream.read(limits.ROW_BYTES))
    except (LookupError, ValueError, ElementTree.ParseError):
        raise BadZipFile(f"it has no readable xl/{name}") from None


def _texts(archive: ZipFile, member: ZipInfo) -> Iterator[pl.Series]:
    carried = b""
    for block in member_blocks(archive, member):
        yield pl.Series([(carried + block).decode("latin-1")])
        carried = block[-_LONGEST_TAG:]


def _scan(archive: ZipFile, member: ZipInfo, path: Path) -> set[int]:
    rows: set[int] = set()
    may_be_far = False
    for text in _texts(archive, member):
        may_be_far = may_be_far or text.str.contains(_MAY_BE_FAR)[0]
        if text.str.contains_any(['t="e"', "t='e'"])[0]:
            numbers = text.str.extract_all(_ERROR)[0].str.extract(_PLACE + r"""[A-Za-z]+([0-9]{1,9})["']""")
            rows.update(numbers.drop_nulls().cast(pl.Int64))
    if may_be_far:
        _check_extent(archive, member, path)
    return rows


def _check_extent(archive: ZipFile, member: ZipInfo, path: Path) -> None:
    """The reader sets aside room for every cell up to the last one that is used, whatever size is stated."""
    rows = columns = unplaced = 0
    for text in _texts(archive, member):
        tags, by_row = text.str.extract_all(_USED)[0], text.str.split("row>")[0].str
        # A cell that names no place comes after the one before it.
        following = by_row.count_matches(_CELL + r"[\s/>]") - by_row.count_matches(
            _CELL + r"\s(?:[^<>]*\s)?r\s*="
        )
        unplaced = max([unplaced, *following.top_k(1)])
        letters = tags.str.extract(r"""["']([A-Za-z]*)""").unique()
        numbers = tags.str.extract(r"(\d{1,15})").cast(pl.Int64)
        rows, columns = max([rows, *numbers.top_k(1)]), max([columns, *map(_column_number, letters)])
    check_size(path, rows, columns + unplaced, limits.WORKBOOK_CELLS)


def _column_number(letters: str) -> int:
    return int(sum((ord(each) - 64) * 26**at for at, each in enumerate(reversed(letters[:8].upper()))))
