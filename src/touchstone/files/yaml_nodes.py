"""YAML text as a tree that remembers where each value stands and how it was typed.

libyaml reads the syntax only. What a scalar means is decided later, by the field that it fills.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import yaml

from touchstone.contracts import limits
from touchstone.files.yaml_problems import Place, Reporter

_STANDARD_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", f"{_STANDARD_TAG}str")
_KNOWN_TAGS = (
    None,
    *_TEXT_TAGS,
    *(_STANDARD_TAG + name for name in ("int", "float", "bool", "null", "seq", "map")),
)

_QUOTE = "Put quotes around text that starts with {!r}."
# What YAML makes a key of in `{top_p: 0,9}` and in `{top_p:0.9}`.
_SPLIT = re.compile(r"^\d+$|[:=]")
# What comes along when YAML is copied from a web page.
_PASTED = re.compile(r"(?P<fence>^```)|^ *-?\xa0|[:,]\xa0|\xa0:?$", re.MULTILINE)
_NO_BREAK = ("a no-break space stands where an ordinary one should", "Type the spaces on this line again.")


@dataclass(slots=True)
class Node:
    place: Place
    size: int  # values, with aliases expanded
    depth: int


@dataclass(slots=True)
class Scalar(Node):
    text: str
    plain: bool  # typed without quotes


@dataclass(slots=True)
class Sequence(Node):
    items: list[Node]


@dataclass(slots=True)
class Mapping(Node):
    entries: dict[str, tuple[Scalar, Node]]


def compose(text: str, reporter: Reporter) -> Node:
    """A key that stands twice is reported, and does not stop the reading."""
    composer = _Composer(yaml.parse(text, Loader=yaml.CSafeLoader), reporter)
    place: Place
    try:
        return composer.document()
    except yaml.MarkedYAMLError as error:
        # The library's own text would quote the line, which may hold a credential.
        mark = error.problem_mark
        place = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        cause = " ".join(filter(None, (error.problem, error.context)))
        if "nesting depth" in cause:  # libyaml looks ahead, and so may meet its own limit first
            composer.check_limits(place, 0, limits.NESTING)
        remedy = "Indent with spaces, and put quotes around text that holds ': ' or starts with a symbol."
        if pasted := _PASTED.search(text):
            place = (text.count("\n", 0, pasted.start()) + 1, None)
            cause, remedy = ("it holds a Markdown fence", "Remove it.") if pasted["fence"] else _NO_BREAK
    except yaml.reader.ReaderError as error:
        place = (text.encode().count(b"\n", 0, error.position) + 1, None)
        cause, remedy = "it holds a control character", "Remove it, and save the file as UTF-8."
    return composer.malformed(place, cause, remedy)


class _Composer:
    def __init__(self, events: Iterator[Any], reporter: Reporter) -> None:
        self._events = events
        self._reporter = reporter
        self._anchors: dict[str, Node] = {}

    def document(self) -> Node:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        roots = [self._node(next(self._events), 0) for _ in starts]
        filled = [root for root in roots if not isinstance(root, Scalar) or root.text]
        if not filled:
            self._reporter.stop((1, 1), "file_empty", "This file is empty.", "Check that it was saved.")
        if len(filled) > 1:
            self.malformed(filled[1].place, "a second document starts here", "Remove the '---' line.")
        return filled[0]

    def _node(self, event: Any, depth: int) -> Node:
        place = (event.start_mark.line + 1, event.start_mark.column + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                self.malformed(place, "this alias names no finished anchor above it", _QUOTE.format("*"))
            return self._anchors[event.anchor]
        if event.tag not in _KNOWN_TAGS:
            self.malformed(place, "tags are not read", _QUOTE.format("!"))
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            plain = not event.style and event.tag not in _TEXT_TAGS
            node = Scalar(place, 1 + len(event.value) // 100, 0, event.value, plain)
            if not event.style and _PASTED.search(event.value):
                self.malformed(place, *_NO_BREAK)
        else:
            node = self._collection(event, place, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, place: Place, depth: int) -> Node:
        self.check_limits(place, 0, depth)
        children: list[Node] = []
        size, below = 1, 0
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(child := self._node(event, depth + 1))
            size, below = size + child.size, max(below, child.depth)
            self.check_limits(place, size, depth + below)
        if isinstance(start, yaml.SequenceStartEvent):
            return Sequence(place, size, below + 1, children)
        return Mapping(place, size, below + 1, self._entries(children, start.flow_style))

    def _entries(self, children: list[Node], in_braces: bool) -> dict[str, tuple[Scalar, Node]]:
        sources: list[Mapping] = []
        own: dict[str, tuple[Scalar, Node]] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Scalar):
                self.malformed(key.place, "a key must be text", _QUOTE.format("{"))
            valueless = isinstance(value, Scalar) and value.plain and not value.text
            if in_braces and valueless and _SPLIT.search(key.text):
                cause = "This is read as a key with no value."
                remedy = "Put a space after each colon, and write numbers with a decimal point and no comma."
                self._reporter.report(key.place, (), "yaml_syntax", cause, remedy)
            if key.text == "<<" and key.plain:
                for source in value.items if isinstance(value, Sequence) else [value]:
                    if not isinstance(source, Mapping):
                        self.malformed(key.place, "'<<' merges mappings only", "Give it an alias of one.")
                    sources.append(source)
            elif key.text in own:
                cause = f"{key.text!r} is already set on line {own[key.text][0].place[0]}."
                self._reporter.report(key.place, (), "duplicate_key", cause, "Keep one of the two.")
            else:
                own[key.text] = (key, value)
        return {name: entry for each in reversed(sources) for name, entry in each.entries.items()} | own

    def check_limits(self, place: Place, size: int, depth: int) -> None:
        if depth >= limits.NESTING:
            cause = f"This nests more than {limits.NESTING} levels deep."
            self._reporter.stop(place, "too_deep", cause, "Flatten it.")
        if size > limits.YAML_VALUES:
            cause = f"With its aliases expanded, this holds more than {limits.YAML_VALUES:,} values."
            self._reporter.stop(place, "too_large", cause, "Give large data to a pack through `inputs`.")

    def malformed(self, place: Place, cause: str, remedy: str) -> NoReturn:
        self._reporter.stop(place, "yaml_syntax", f"This is not valid YAML: {cause}.", remedy)
