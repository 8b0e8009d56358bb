"""The cover: what a report's author says in their own words.

The file looks like YAML, and is read more gently, since it is prose. A colon, a # or a quote in a sentence is text.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import dedent

import yaml

from touchstone.contracts import limits
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.reader import read_bytes, read_text
from touchstone.files.yaml_documents import parse_yaml
from touchstone.present.model import Cover
from touchstone.text import closest, suggestion

_LINES = ("title", "system", "period", "author", "date", "logo")
_PASSAGES = ("scope", "opinion", "sign_off")
_FIELDS = (*_LINES, *_PASSAGES)
_LABEL = re.compile(r"([A-Za-z][A-Za-z_ -]{0,19}?)\s*:(?!//)(.*)")
_BLOCK_MARK = re.compile(r"\A[|>][-+\d]{0,2}[ \t]*\n")
_WRAP = re.compile(r"(?<=\S)\n(?![\n*•-]|\d+[.)] )")
_INDENT = "If it belongs to the text above, start the line with a space."
_JPEG_MARKER = re.compile(rb"\xff([^\x00\xff])")
_EMBEDDED = re.compile(rb"""data:image/[\w+]+;base64,([^"')]*)""")
_LOGO_PAGE = (
    b"#set page(width: auto, height: auto, margin: 0pt, fill: none)\n"
    b'#let logo = image("logo", height: 16mm)\n'
    b'#context if measure(logo).width > 48mm { image("logo", width: 48mm) } else { logo }'
)


def read_cover(path: Path) -> Cover:
    text, problems = read_text(path, limits.COVER_BYTES), list[Problem]()
    if text.lstrip().startswith("{"):
        text = yaml.safe_dump(parse_yaml(text, dict[str, str], path).value)
    fields: dict[str, str] = {}
    for line, name, typed in _entries(text):
        words = _tidied(name, typed)
        longest = limits.COVER_PASSAGE if name in _PASSAGES else limits.COVER_LINE
        if not name:
            fault = ("key_missing", "This text belongs to no field.", "Start it with one, as in `title: `.")
        elif name not in _FIELDS:
            cause = f"{name!r} is not a field of a cover."
            fault = ("key_unknown", cause, f"{suggestion(name, _FIELDS)} {_INDENT}")
        elif name in fields:
            fault = ("duplicate_key", f"{name!r} is given twice.", f"Keep one. {_INDENT}")
        elif len(words) > longest:
            cause = f"{name!r} has {len(words):,} characters, and the limit is {longest:,}."
            fault = ("too_large", cause, "Shorten it.")
        else:
            fields[name] = words
            continue
        problems.append(Problem(*fault, path=str(path), line=line))
    raise_errors(problems[: limits.YAML_ERRORS])
    if not any(fields.values()):
        raise TouchstoneError.of("file_empty", "This cover is empty.", "Check that it was saved.", path=path)
    if logo := fields.get("logo"):
        fields["logo"] = _pixels(path.parent / logo.replace("\\", "/"))
    return Cover(**fields)


def _entries(text: str) -> Iterator[tuple[int, str, str]]:
    """Each field's line, name and text. The text runs on until the next field."""
    start, name, lines = 1, "", list[str]()
    for number, line in enumerate([*dedent(text).splitlines(), "end:"], 1):
        label = _LABEL.fullmatch(line)
        if label and (found := _field(label[1], name)):
            # Comments and YAML's --- stand between fields.
            while lines[bool(name) :] and re.match(r"#+(\s|$)|---\s*$|\s*$", lines[-1]):
                lines.pop()
            if lines:
                yield start, name, "\n".join(lines)
            start, name, lines = number, found, []
            line = label[2]
        lines.append(line)


def _field(label: str, above: str) -> str | None:
    """None for the "Note:" that starts a sentence of a passage. A misspelt field is not taken for one."""
    name = re.sub(r"sign[ -]?off", "sign_off", label.lower())
    is_prose = (
        above in _PASSAGES and (label[0].isupper() or " " in label) and not closest(name, _FIELDS, 0.85)
    )
    return None if is_prose else name


def _tidied(name: str, typed: str) -> str:
    text = _BLOCK_MARK.sub("", typed.strip() + "\n").strip()
    if typed.lstrip()[:1] in ("'", '"') and text[0] == text[-1]:
        with suppress(yaml.YAMLError, ValueError, OverflowError):  # then the quotes are part of the text
            text = quoted if isinstance(quoted := yaml.load(text, yaml.BaseLoader), str) else text
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in text.splitlines())).strip()
    if name not in _PASSAGES:
        return " ".join(text.split())
    return text if name == "sign_off" else _WRAP.sub(" ", text)


def _pixels(logo: Path) -> str:
    """Drawn as a PNG, in a directory that holds nothing else, so no script, link or metadata comes through."""
    import typst

    cause = "This logo is not a PNG, JPEG or SVG image, or is damaged, or refers to another file."
    invalid = TouchstoneError.of("logo_invalid", cause, "Save it as a PNG.", path=logo)
    try:
        area = _area(content := read_bytes(logo, limits.LOGO_BYTES))
    except ValueError:
        raise invalid from None
    if area > limits.LOGO_PIXELS:
        cause = f"This logo has {area:,} pixels, and the limit is {limits.LOGO_PIXELS:,}."
        raise TouchstoneError.of("too_large", cause, "Save it about 1,000 pixels wide.", path=logo)
    with TemporaryDirectory() as empty:
        Path(empty, "logo").write_bytes(content)
        (page := Path(empty, "page.typ")).write_bytes(_LOGO_PAGE)
        try:
            return b64encode(typst.compile(page, root=Path(empty), format="png", ppi=400)).decode()
        except typst.TypstError:
            raise invalid from None


def _area(image: bytes) -> int:
    """The pixels that its header declares, or for an SVG those of the images in it. ValueError for other formats."""
    if image.startswith(b"\x89PNG"):
        return int.from_bytes(image[16:20]) * int.from_bytes(image[20:24])
    if image.startswith(b"\xff\xd8"):
        at = 2
        while marker := _JPEG_MARKER.search(image, at):
            at = marker.end()
            if marker[1] in b"\xc0\xc1\xc2":  # a frame: its length, precision, height and width
                return int.from_bytes(image[at + 3 : at + 5]) * int.from_bytes(image[at + 5 : at + 7])
            at += int.from_bytes(image[at : at + 2])
    elif b"<svg" in image:
        parts = (re.sub(rb"&#\w+;", b"", each) for each in _EMBEDDED.findall(image))
        return sum(_area(b64decode(each + b"==")) for each in parts)
    raise ValueError
