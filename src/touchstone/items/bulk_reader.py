"""A block's lines read in bulk, wherever a layout vouches for them. The rest take the exact path."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import polars as pl

from touchstone.contracts import limits
from touchstone.items.blocks import Block
from touchstone.items.fields import NUMERIC, Part, kind_of, typed
from touchstone.items.layout import (
    NUMBER,
    QUOTELESS,
    SPACE,
    Fixed,
    Key,
    Loose,
    Place,
    Shape,
    column_of,
    for_ascii,
    key_pattern,
    shape_of,
)
from touchstone.items.line_reader import read_exactly

# Below this many bytes, learning a layout costs more than it saves.
WORTH_A_LAYOUT = 24_000
_USES = 6  # that a layout is expected to have, in a file of several blocks
_MOST_LAYOUTS = 6
_MOST_WIDENINGS = 8
_WIDENINGS_IN_ORDER = 2
_MOST_KEYS_IN_ANY_ORDER = 400  # beyond this, a line takes time as the square of its keys
_LEAST_SHARE = 10  # a layout is worth keeping if it takes one line in this many
_SAMPLE_LINES = 32
_SAMPLE_BYTES = 100_000
# A quote that follows none of these characters closes a string, so the NaN is a value and not text.
_NAN = rf'([^\s:,\[{{\\]"{SPACE}:{SPACE})NaN'


class BlockReader:
    """Tries first the layouts that served the last block. Which path a line takes never shows in the result."""

    def __init__(self) -> None:
        self._recent: list[Fixed | Loose] = []
        self._uniform = False  # one layout took all of that block

    def __call__(self, block: Block) -> list[Part]:
        text, recent = block.text(), self._recent
        suited = for_ascii if block.content.isascii() else lambda layout: layout
        if self._uniform and recent and (whole := _read_whole(suited(recent[0]), block, text)):
            return [whole]
        lines = rest = block.lines(text)
        parts: list[Part] = []
        waiting, served = list(recent), []
        for _ in range(len(waiting) + _MOST_LAYOUTS):
            if not _worth_a_layout(rest["text"], uses=1 if block.first_line == 1 else _USES):
                break
            remembered = bool(waiting)
            if not (layout := waiting.pop(0) if waiting else _learn(rest["text"])):
                break
            part, others = _read_matching(suited(layout), rest, block.content if rest is lines else None)
            if part:
                parts.append(part)
            if (rest.height - others.height) * _LEAST_SHARE >= rest.height:
                served.append(layout)
            elif not remembered:
                rest = others
                break
            rest = others
        self._recent, self._uniform = served[:_MOST_LAYOUTS], len(parts) == 1 and rest.is_empty()
        return parts + read_exactly(rest.iter_rows())


def _read_whole(layout: Fixed | Loose, block: Block, text: pl.Series) -> Part | None:
    """The usual case, in which every line matches and none need be cut out of the block."""
    if isinstance(layout, Loose) and not layout.in_order:
        return None
    try:
        if not text.str.contains(f"^(?:{layout.pattern}\n)+$").item():
            return None
        raw = _columns(layout, text, block.content)
    except pl.exceptions.PolarsError:
        return None
    frame, problems = typed(raw.with_row_index("line", block.first_line))
    return None if problems else Part(frame, [], set(layout.unknown))


def _read_matching(
    layout: Fixed | Loose, lines: pl.DataFrame, content: bytes | None
) -> tuple[Part | None, pl.DataFrame]:
    """The rows that the layout vouches for, and the other lines. `content` is all the lines, if at hand."""
    try:
        matches = layout.matches(lines["text"])
        if not matches.any():
            return None, lines
        matching, content = (lines, content) if matches.all() else (lines.filter(matches), None)
        raw = _columns(layout, matching["text"], content)
    except pl.exceptions.PolarsError:
        return None, lines
    frame, problems = typed(raw.with_columns(matching["line"]))
    if problems:  # the exact path quotes a value as it was written
        bad = pl.col("line").is_in([problem.line for problem in problems])
        again = read_exactly(matching.filter(bad).iter_rows())
        problems = [problem for part in again for problem in part.problems] or problems
    return Part(frame, problems, set(layout.unknown)), lines.filter(~matches)


def _learn(lines: pl.Series) -> Fixed | Loose | None:
    if not (sample := _sample(lines)):
        return None
    outlines = [_outline(shape) for _, shape in sample]
    commonest, times = Counter(outlines).most_common(1)[0]
    if times * 2 >= len(sample) and (fixed := Fixed.of(*sample[outlines.index(commonest)])):
        with suppress(pl.exceptions.PolarsError):  # the pattern is too large
            if fixed.matches(pl.Series([line for line, _ in sample])).sum() * 2 >= len(sample):
                return fixed
    return _widened([shape for _, shape in sample], lines)


def _widened(shapes: list[Shape], lines: pl.Series) -> Loose | None:
    """Learns from the lines left out too, since one wide layout is read faster than several narrow ones."""
    layout = Loose.of(shapes, try_order=True)
    with suppress(pl.exceptions.PolarsError):  # the pattern has grown too large
        for tries in range(_MOST_WIDENINGS):
            if _too_wide(layout):
                break
            rest = lines.filter(~layout.matches(lines))
            if not _worth_a_layout(rest) or (tries and len(rest) == len(lines)):
                break
            lines = rest
            shapes += [shape for _, shape in _sample(lines)]
            # A few rows do not settle the order of many optional keys.
            layout = Loose.of(shapes, try_order=tries < _WIDENINGS_IN_ORDER)
    return None if _too_wide(layout) else layout


def _too_wide(layout: Loose) -> bool:
    return not layout.in_order and len(layout.kinds) > _MOST_KEYS_IN_ANY_ORDER


def _worth_a_layout(lines: pl.Series, uses: int = 1) -> bool:
    return _size(lines) * uses >= WORTH_A_LAYOUT


def _size(lines: pl.Series) -> int:
    return int(lines.str.len_bytes().sum())


def _sample(lines: pl.Series) -> list[tuple[str, Shape]]:
    wanted = max(4, min(_SAMPLE_LINES, _SAMPLE_BYTES * len(lines) // _size(lines)))
    # Steps of the golden ratio do not fall in with a period in the rows.
    picked = sorted({int(n * 0.6180339887 % 1 * len(lines)) for n in range(wanted)})
    return [(line, shape) for line in lines.gather(picked) if (shape := shape_of(line))]


def _outline(shape: Shape) -> Shape:
    alike = {"whole": "number", "nan": "number"}
    return tuple((key, alike.get(kind, kind)) for key, kind in shape)


def _joined(lines: pl.Series) -> bytes:
    content: bytes = lines.str.join("\n").cast(pl.Binary).item()
    return content


def _columns(layout: Fixed | Loose, lines: pl.Series, whole: bytes | None) -> pl.DataFrame:
    """Of lines that match. `whole` is the same lines, if at hand."""
    return _cut_at_quotes(layout, lines, whole) if isinstance(layout, Fixed) else _parse(layout, lines, whole)


def _cut_at_quotes(layout: Fixed, lines: pl.Series, whole: bytes | None) -> pl.DataFrame:
    """Each value is in the same piece of every line, and the CSV reader cuts far faster than JSON parses."""
    if layout.text_ahead and (whole is None or b"\\" in whole):
        lines, whole = lines.str.replace_many(QUOTELESS), None
    content, wanted = whole or _joined(lines), sorted(place.piece for place in layout.places.values())
    pieces = pl.read_csv(
        content,
        has_header=False,
        separator='"',
        quote_char=None,
        infer_schema=False,
        columns=wanted,
        truncate_ragged_lines=True,
    )
    pieces.columns = [str(at) for at in wanted]
    raw = pieces.select(_piece(column, place) for column, place in layout.places.items())
    if b"\\" not in content:
        return raw
    texts = pl.col([column for column, place in layout.places.items() if place.kind == "text"])
    escaped = [each.name for each in raw.select(texts.str.contains("\\", literal=True).any()) if each[0]]
    return raw.with_columns(
        ('"' + pl.col(name) + '"').str.json_decode(pl.String).alias(name) for name in escaped
    )


@lru_cache(maxsize=limits.ROW_NAMES)
def _piece(column: str, place: Place) -> pl.Expr:
    piece, kind = pl.col(str(place.piece)), place.kind
    token = piece.str.slice(len(place.before))
    # The CSV reader may have taken a CR for a part of the line's end.
    token = (
        token.str.strip_chars_end(place.after) if "\r" in place.after else token.str.head(-len(place.after))
    )
    if kind == "text":
        value = piece.fill_null("")
    elif kind == "flag":
        value = pl.when(~piece.str.starts_with(f"{place.before}n")).then(
            piece.str.starts_with(f"{place.before}t")
        )
    elif kind_of(column) in NUMERIC:
        value = token.cast(pl.Float64, strict=False)
    else:
        value = pl.when(~token.is_in(["null", "NaN"])).then(token)
    return value.alias(column)


def _parse(layout: Loose, lines: pl.Series, whole: bytes | None) -> pl.DataFrame:
    columns = {key: column for key in layout.kinds if (column := column_of(key))}
    dtypes = {key: _dtype(column, layout.kinds[key]) for key, column in columns.items()}
    for pattern, replacement in _rewrites(layout, dtypes):
        lines, whole = lines.str.replace_all(pattern, replacement), None
    schema = {key[0]: dtype for key, dtype in dtypes.items() if len(key) == 1}
    for field in {key[0] for key in dtypes if len(key) == 2}:
        schema[field] = pl.Struct({key[1]: dtype for key, dtype in dtypes.items() if key[0] == field})
    rows = pl.read_ndjson(whole or _joined(lines), schema=schema)
    maps = {field: rows[field].struct.unnest() for field, dtype in schema.items() if dtype == pl.Struct}
    return pl.DataFrame(
        {
            column: (maps[key[0]] if len(key) == 2 else rows).get_column(key[-1])
            for key, column in columns.items()
        }
    )


def _dtype(column: str, kinds: frozenset[str]) -> pl.DataType:
    observed = kinds - {"null", "nan"}
    if observed <= {"flag"}:
        return pl.Boolean()
    return pl.Float64() if kind_of(column) in NUMERIC and observed <= {"whole", "number"} else pl.String()


def _rewrites(layout: Loose, dtypes: dict[Key, pl.DataType]) -> Iterator[tuple[str, str]]:
    """Polars refuses NaN, and would respell a fraction that is wanted as text."""
    if any("nan" in kinds for kinds in layout.kinds.values()):
        yield _NAN, "${1}null"
    for key, dtype in dtypes.items():
        if dtype == pl.String and "number" in layout.kinds[key]:
            yield f"({key_pattern(key[-1])}{SPACE}:{SPACE})({NUMBER})", '${1}"${2}"'
