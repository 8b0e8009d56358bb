"""A YAML file as a model, with every mistake in it reported at once and by line."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from msgspec import inspect

from touchstone.errors import Problem, TouchstoneError
from touchstone.files.yaml_nodes import Mapping, Node, Scalar, Sequence, compose
from touchstone.files.yaml_problems import At, Reporter, Severity, dotted
from touchstone.files.yaml_scalars import Mismatch, free_value, is_null, old_boolean, typed_value
from touchstone.text import suggestion

T = TypeVar("T")

_COLLECTIONS = (inspect.StructType, inspect.DictType, inspect.VarTupleType, inspect.TupleType)
_UNREADABLE: Any = object()
_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


@dataclass(frozen=True)
class Document(Generic[T]):
    value: T
    problems: list[Problem]  # errors that did not stop the reading, such as an unknown key
    root: Node
    reporter: Reporter

    def problem(self, at: At, code: str, message: str, remedy: str, severity: Severity = "error") -> Problem:
        """A problem placed at `at`, or as near to it as the file goes."""
        return self.reporter.report(self._find(at)[0].place, at, code, message, remedy, severity)

    def placed(self, at: At, problems: Iterable[Problem]) -> list[Problem]:
        """Problems that were found in a value alone, at that value's place."""
        return [self.problem(at, each.code, each.message, each.remedy or "") for each in problems]

    def read_as(self, at: At, kind: Any) -> tuple[Any, list[Problem]]:
        """Read a free-form value again, now that its type is known."""
        before = len(self.reporter.errors)
        value = _Reader(self.reporter).read(self._find(at)[1], _type_info(kind), at)
        return (None if value is _UNREADABLE else value), list(self.reporter.errors)[before:]

    def text_at(self, at: At) -> str:
        """A single value as it was typed."""
        node = self._find(at)[1]
        return node.text if isinstance(node, Scalar) else ""

    def doubtful_words(self, at: At) -> Iterator[Problem]:
        """Warnings for a free-form value, where nothing says whether `no` means false or Norwegian."""
        for place, scalar in _scalars(self._find(at)[1], at):
            if (meant := old_boolean(scalar)) is not None:
                word = str(meant).lower()
                cause = f"{dotted(place)} is passed as the text {scalar.text!r}, not as {word}."
                remedy = f"Write `{word}` if you mean that, or put quotes around the text."
                yield self.problem(place, "text_not_boolean", cause, remedy, "warning")

    def _find(self, at: At) -> tuple[Node, Node]:
        place = node = self.root
        for step in at:
            if isinstance(node, Mapping) and step in node.entries:
                place, node = node.entries[str(step)]
            elif isinstance(node, Sequence) and isinstance(step, int) and step < len(node.items):
                place = node = node.items[step]
            else:
                break
        return place, node


def parse_yaml(text: str, model: type[T], path: Path | str) -> Document[T]:
    reporter = Reporter(str(path))
    root = compose(text, reporter)
    value = _Reader(reporter).read(root, _type_info(model), ())
    problems = sorted(reporter.errors, key=lambda problem: problem.line or 0)
    if value is _UNREADABLE:
        raise TouchstoneError(*problems)
    return Document(value, problems, root, reporter)


def _scalars(node: Node, at: At) -> Iterator[tuple[At, Scalar]]:
    if isinstance(node, Scalar):
        yield at, node
    elif isinstance(node, Sequence):
        for index, child in enumerate(node.items):
            yield from _scalars(child, (*at, index))
    elif isinstance(node, Mapping):
        for name, (_, child) in node.entries.items():
            yield from _scalars(child, (*at, name))


def _bare(kind: inspect.Type) -> inspect.Type:
    return kind.type if isinstance(kind, inspect.Metadata) else kind


class _Reader:
    def __init__(self, reporter: Reporter) -> None:
        self._report = reporter.report

    def read(self, node: Node, kind: inspect.Type, at: At) -> Any:
        try:
            return self._value(node, kind, at)
        except Mismatch as mismatch:
            # The value itself is never repeated: it may be a credential in the wrong place.
            cause = f"{dotted(at) or 'The file'} must be {mismatch.expected}."
            self._report(
                node.place, at, "value_invalid", cause, mismatch.remedy or "Correct the value on this line."
            )
            return _UNREADABLE

    def _value(self, node: Node, kind: inspect.Type, at: At) -> Any:
        match _bare(kind):
            case inspect.AnyType():
                return self._free(node, kind, at)
            case inspect.UnionType(types=members) as union:
                if union.includes_none and is_null(node):
                    return None
                return self._value(node, _member_for(node, members), at)
            case inspect.StructType() as struct:
                return self._struct(node, struct, at)
            case inspect.DictType(key_type=key_kind, value_type=value_kind, min_length=least):
                if len(_entries(node)) < (least or 0):
                    raise Mismatch(f"a mapping of at least {least}", "Add the missing entries.")
                return self._dict(node, key_kind, value_kind, at)
            case inspect.VarTupleType(item_type=item, min_length=least):
                return self._list(node, item, least or 0, at)
            case inspect.TupleType(item_types=kinds):
                if not isinstance(node, Sequence) or len(node.items) != len(kinds):
                    raise Mismatch(f"a list of {len(kinds)} values")
                return self._items(node.items, kinds, at)
        notes = (
            (kind.extra_json_schema or {}) | (kind.extra or {}) if isinstance(kind, inspect.Metadata) else {}
        )
        return typed_value(node, _bare(kind), notes.get("description"), percent="percent" in notes)

    def _free(self, node: Node, anything: inspect.Type, at: At) -> Any:
        if isinstance(node, Scalar):
            return free_value(node)
        if isinstance(node, Sequence):
            items = self._list(node, anything, 0, at)
            return items if items is _UNREADABLE else list(items)
        return self._dict(node, inspect.StrType(), anything, at)

    def _list(self, node: Node, kind: inspect.Type, least: int, at: At) -> Any:
        if isinstance(node, Mapping):
            raise Mismatch("a list", "Start each entry with '- '.")
        items = node.items if isinstance(node, Sequence) else [] if is_null(node) else [node]
        if len(items) < least:
            raise Mismatch(f"a list of at least {least}", "Add the missing entries.")
        return self._items(items, (kind,) * len(items), at)

    def _items(self, nodes: list[Node], kinds: tuple[inspect.Type, ...], at: At) -> Any:
        values = tuple(self.read(node, kinds[index], (*at, index)) for index, node in enumerate(nodes))
        return _UNREADABLE if _UNREADABLE in values else values

    def _dict(self, node: Node, key_kind: inspect.Type, value_kind: inspect.Type, at: At) -> Any:
        pairs = [
            (self.read(key, key_kind, (*at, name)), self.read(value, value_kind, (*at, name)))
            for name, (key, value) in _entries(node).items()
        ]
        return _UNREADABLE if any(_UNREADABLE in pair for pair in pairs) else dict(pairs)

    def _struct(self, node: Node, kind: inspect.StructType, at: At) -> Any:
        entries, fields = _entries(node), {each.encode_name: each for each in kind.fields}
        values, readable = {}, True
        for name, (key, child) in entries.items():
            if (known := fields.get(name)) is None:
                cause = f"{name!r} is not a key of {dotted(at) or 'this file'}."
                self._report(key.place, (*at, name), "key_unknown", cause, suggestion(name, fields))
            elif (value := self.read(child, known.type, (*at, name))) is not _UNREADABLE:
                values[known.name] = value
            elif known.required or not isinstance(child, Scalar) or known.default is None:
                # Going on without this value would only produce errors that are not there.
                readable = False
        for name in (name for name, known in fields.items() if known.required and name not in entries):
            cause = f"{dotted(at) or 'This file'} lacks {name!r}."
            self._report(node.place, (*at, name), "key_missing", cause, f"Add `{name}:` with its value.")
            readable = False
        return kind.cls(**values) if readable else _UNREADABLE


def _entries(node: Node) -> dict[str, tuple[Scalar, Node]]:
    if isinstance(node, Mapping):
        return node.entries
    if is_null(node):
        return {}
    raise Mismatch("a mapping", "Write it as `key: value` lines, with a space after each colon.")


def _member_for(node: Node, members: tuple[inspect.Type, ...]) -> inspect.Type:
    candidates = [member for member in members if not isinstance(member, inspect.NoneType)]
    wanted = not isinstance(node, Scalar)
    fitting = (member for member in candidates if isinstance(_bare(member), _COLLECTIONS) == wanted)
    return next(fitting, candidates[0])
