"""The report, before it has a format. Every string is plain text, except a plot's markup."""

from typing import Literal

from msgspec import Struct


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
    tone: Literal["plain", "good", "unsettled", "bad"] = "plain"


Value = Text | Badge | Plot


class Column(Struct, frozen=True):
    title: str
    kind: Literal["text", "short", "number", "plot"] = "text"
    axis: Plot | None = None


class Table(_Part, frozen=True):
    columns: list[Column]
    rows: list[list[Value]]
    title: str = ""
    note: str = ""
    folded: list[list[Value]] = []  # further rows, for a format that can hide them until asked


class Paragraph(_Part, frozen=True):
    text: str


class Diagram(_Part, frozen=True):
    plot: Plot
    caption: str


class Listing(_Part, frozen=True):
    title: str
    text: str


Block = Table | Paragraph | Diagram | Listing


class Section(Struct, frozen=True):
    title: str
    blocks: list[Block]
    legend: str = ""  # how to read its plots, for the formats that draw them
    in_brief: bool = True  # False keeps it out of the short form that goes into a pull request


class Report(Struct, frozen=True, kw_only=True):
    kind: str
    title: str
    facts: list[tuple[str, str]]
    caveats: list[str]
    verdicts: Section
    sections: list[Section]
    level: Badge
    conclusion: str
    footer: str
