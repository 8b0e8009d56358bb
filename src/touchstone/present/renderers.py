"""A report as HTML, PDF or Markdown. In each of them, text from a bundle stays text."""

import math
import re
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from touchstone.errors import Problem, warning
from touchstone.present.model import Report, Text
from touchstone.text import inert

TEMPLATES = Path(__file__).with_name("templates")
_LONGEST_TEXT = 2500
# GitHub refuses a comment of more than 65,536 characters.
_LONGEST_MARKDOWN = 60_000
_MARKDOWN_ACTIVE = re.compile(
    r"[\\`*_\[\]<>|~&$#]|^[=+-]|(?<=www)\.|:(?=[/a-z+-])|(?<=\d)[.)](?=\s)", re.IGNORECASE
)


class Rendered(NamedTuple):
    content: bytes
    warnings: tuple[Problem, ...] = ()


def html(report: Report) -> Rendered:
    return Rendered(template("report.html", escaped=True).render(_plain(report)).encode())


def markdown(report: Report) -> Rendered:
    short, parts = template("report.md", escaped=False), _plain(report)
    # Tables are cut shorter until it fits; the verdicts go last, never for the cover's sake, and the caveats never.
    for rows, verdicts in ((25, 200), (5, 200), (0, 200), (0, 100), (0, 20)):
        counted = parts if rows else parts | {"cover": None}
        if len(short.render(counted, most_rows=rows, most_verdicts=verdicts)) <= _LONGEST_MARKDOWN:
            break
    return Rendered(short.render(parts, most_rows=rows, most_verdicts=verdicts).encode())


def pdf(report: Report) -> Rendered:
    import typst

    # As data, the report's text is never read as Typst markup.
    parts = _plain(report) | {"logo": list(b64decode(report.cover.logo)) if report.cover else []}
    inputs = {"report": msgspec.json.encode(parts).decode()}
    source = (TEMPLATES / "report.typ").read_bytes()
    try:
        return Rendered(typst.compile(source, sys_inputs=inputs, pdf_standards="a-2b"))
    except typst.TypstError as error:
        # Only the archival standard reports a character that no font has; plain PDF draws a box.
        if "font" not in error.message:
            raise
    cause = "No font on this machine has some of the report's characters, so the PDF shows boxes for them."
    note = warning("font_missing", cause, "Install the Noto fonts, or use the HTML report.")
    return Rendered(typst.compile(source, sys_inputs=inputs), (note,))


RENDERERS: dict[str, Callable[[Report], Rendered]] = {".html": html, ".pdf": pdf, ".md": markdown}


def _plain(report: Report) -> Any:
    return _tamed(msgspec.to_builtins(report, enc_hook=lambda worded: Text(*worded.stacked())))


def _tamed(value: Any, longest: float = _LONGEST_TEXT) -> Any:
    if isinstance(value, str):
        clipped = value if len(value) <= longest else value[:_LONGEST_TEXT] + "…"
        return clipped if clipped.isprintable() else "\n".join(map(inert, clipped.split("\n")))
    if isinstance(value, dict):
        # A cover has limits of its own, and what its author signs is never cut.
        return {
            key: child if key == "markup" else _tamed(child, math.inf if key == "cover" else longest)
            for key, child in value.items()
        }
    return list(map(_tamed, value)) if isinstance(value, list | tuple) else value


def _markdown_text(text: str) -> str:
    # GitHub turns @name and #12 into notifications even after a backslash, but not after a word joiner.
    escaped = _MARKDOWN_ACTIVE.sub(r"\\\g<0>", text.strip())
    return escaped.replace("@", "@&#8288;").replace("\\#", "\\#&#8288;").replace("\n", "<br>")


def template(name: str, *, escaped: bool) -> Any:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=escaped,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["md"] = _markdown_text
    return environment.get_template(name)
