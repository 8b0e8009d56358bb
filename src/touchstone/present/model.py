"""What is shown, before it has a format. Every string is plain text, except a plot's markup."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from touchstone.present.wording import DETAILS, Worded

Tone = Literal["plain", "good", "unsettled", "bad"]


class _Part(Struct, frozen=True, tag_field="type", tag=str.lower):
    """A template tells the parts apart by their `type`."""


class Plot(_Part, frozen=True):
    markup: str  # SVG elements whose x coordinates are percentages, so that it fits any width
    height: int
    description: str


class Text(_Part, frozen=True):
    text: str
    note: str = ""  # a quieter line below


class Badge(_Part, frozen=True):
    """Its text carries the meaning; the tone only draws the eye."""

    text: str
    tone: Tone = "plain"
    term: str = ""  # for a terminal, where it should match the word in the JSON


_TONES: dict[str, Tone] = {
    **dict.fromkeys(("met", "passed", "consistent", "better"), "good"),
    **dict.fromkeys(("not met", "failed", "violated", "worse"), "bad"),
    **dict.fromkeys(("inconclusive", "not checked", "unsettled"), "unsettled"),
}


def badge(result: str) -> Badge:
    """For a result as the JSON spells it."""
    term = result.replace("_", " ")
    # In an audit, "violated" would be read as being of a law.
    words = {"unsettled": "Not settled", "violated": "Does not hold"}
    return Badge(words.get(term, term.capitalize()), _TONES.get(term, "plain"), term)


Row = Sequence[_Part | Worded]


class TableColumn(Struct, frozen=True):
    title: str
    kind: Literal["text", "short", "number", "figure", "plot"] = "text"
    axis: Plot | None = None


class TextGrid(NamedTuple):
    """A table with one line of text in each cell."""

    header: list[str]
    rows: list[list[str]]
    numbers: list[int]  # the columns that hold them
    asides: list[str]  # what goes below each row


class Table(_Part, frozen=True):
    columns: Sequence[TableColumn]
    rows: Sequence[Row]
    title: str = ""
    notes: Sequence[str] = ()
    folded: Sequence[Row] = ()  # further rows, for a format that can hide them until asked
    footnotes: Sequence[str] = ()

    def __post_init__(self) -> None:
        """The notes on its figures become its footnotes, so a figure cannot be shown without them."""
        numbers: dict[str, int] = {}
        for value in (value for row in (*self.rows, *self.folded) for value in row):
            if isinstance(value, Worded):
                value.marks = "".join(
                    f"[{numbers.setdefault(note, len(numbers) + 1)}]" for note in value.notes
                )
        structs.force_setattr(self, "footnotes", [f"[{number}] {note}" for note, number in numbers.items()])

    def cut(self, most: int) -> "Table":
        if len(self.rows) <= most:
            return self
        note = f"Not shown: {len(self.rows) - most:,} more. estimates.json holds them all."
        return Table(self.columns, self.rows[:most], self.title, [*self.notes, note])

    def grid(self) -> TextGrid:
        """Each detail of a figure has a column, and a column that is empty in every row is left out."""
        header, numbers = [], {"items", "missing"}
        for column in self.columns:
            header += [column.title.lower(), *(DETAILS if column.kind == "figure" else ())]
            numbers |= {column.title.lower()} if column.kind in ("number", "figure") else set()
        rows = [list(self._texts(row)) for row in self.rows]
        kept = [at for at in range(len(header)) if any(row[at] for row in rows)]
        return TextGrid(
            [header[at] for at in kept],
            [[row[at] for at in kept] for row in rows],
            [place for place, at in enumerate(kept) if header[at] in numbers],
            [row[0].note if isinstance(row[0], Text) else "" for row in self.rows],
        )

    def _texts(self, row: Row) -> Iterator[str]:
        for at, (column, value) in enumerate(zip(self.columns, row, strict=True)):
            if isinstance(value, Worded):
                yield from (value.point, *value.details())
            elif isinstance(value, Badge):
                yield value.term or value.text
            elif isinstance(value, Text):
                yield f"{value.text} {value.note}" if at and value.note else value.text
                yield from [""] * len(DETAILS) if column.kind == "figure" else ()


Digest = Iterator[str | Table]  # a result on one screen


class Paragraph(_Part, frozen=True):
    text: str


class Diagram(_Part, frozen=True):
    plot: Plot
    caption: str
    wide: bool = False


class Listing(_Part, frozen=True):
    title: str
    text: str


Block = Table | Paragraph | Diagram | Listing


class Section(Struct, frozen=True):
    title: str
    blocks: Sequence[Block]  # less any table that has no rows
    legend: str = ""  # how to read its plots, for the formats that draw them
    in_brief: bool = True  # False keeps it out of the short form that goes into a pull request

    def __post_init__(self) -> None:
        structs.force_setattr(
            self, "blocks", [each for each in self.blocks if not isinstance(each, Table) or each.rows]
        )


class Cover(Struct, frozen=True, kw_only=True):
    title: str = ""
    system: str = ""
    period: str = ""
    author: str = ""
    date: str = ""
    scope: str = ""
    opinion: str = ""
    sign_off: str = ""
    logo: str = ""  # a PNG, in base 64


class Report(Struct, frozen=True, kw_only=True):
    kind: str
    title: str
    cover: Cover | None
    facts: list[tuple[str, str]]
    caveats: list[str]
    verdicts: Section
    sections: list[Section]
    level: Badge
    conclusion: str
    footer: str
