"""Files of rows, and a slow, obvious reader to check the real one against."""

import json
import math
import unicodedata

from touchstone.contracts.lock import LockedPack, Unit

MAPS = ("stratum", "outcome", "score", "cost")


def write_rows(path, rows):
    """Each row is a dict, or a line as it is to be written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def unit(pack_id="qa", replicate=0, shard=0, **declared):
    pack = LockedPack(id=pack_id, image="sha256:" + "0" * 64, seeds=(1, 2, 3), **declared)
    return Unit(pack, replicate, shard)


def observed(items):
    """Items as `slow_read` gives them."""
    rows = items.frame.drop("item", "cluster_code").to_dicts()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def slow_read(path):
    """A dict for each row, without its missing values. Raises ValueError on a bad file."""
    lines = enumerate((line.strip(" \t\r\ufeff") for line in path.read_bytes().decode().split("\n")), 1)
    rows = [{"line": number} | _row(line) for number, line in lines if line]
    if len({(row.get("pack_id"), row["item_id"], row["replicate"]) for row in rows}) < len(rows):
        raise ValueError("duplicate")
    stated = {}
    for row in rows:
        shared = stated.setdefault((row.get("pack_id"), row["item_id"]), {})
        for name in row:
            if name == "cluster" or name.startswith("stratum."):
                shared.setdefault(name, set()).add(row[name])
    _require(len({"pack_id" in row for row in rows}) < 2)
    names = {(row.get("pack_id"), name) for row in rows for name in row}
    _require(
        not any(
            (pack, name.replace("outcome.", "score.")) in names for pack, name in names if "outcome." in name
        )
    )
    varying = {name for shared in stated.values() for name in shared if len(shared[name]) > 1}
    if "cluster" in varying:
        raise ValueError("cluster")
    for row in rows:
        row |= {name: min(values) for name, values in stated[row.get("pack_id"), row["item_id"]].items()}
    return [{name: row[name] for name in row if name not in varying} for row in rows]


class _Object(dict):
    def __init__(self, pairs):
        super().__init__(pairs)
        self.repeats = len(self) < len(pairs)


def _row(line):
    constants = {"NaN": None, "Infinity": "Infinity", "-Infinity": "-Infinity"}
    given = json.loads(
        line, object_pairs_hook=_Object, parse_int=str, parse_float=str, parse_constant=constants.get
    )
    _require(isinstance(given, dict) and not given.repeats)
    row = {name: _text(given.get(name)) or None for name in ("item_id", "pack_id", "cluster")}
    row |= {name: _label(row[name]) for name in ("pack_id", "cluster")}
    row["error"] = bool(given.get("error")) and given["error"] not in ("false", "False", "0", "0.0")
    row["replicate"] = _number(given.get("replicate")) or 0
    row["confidence"] = _number(given.get("confidence"))
    _require(row["item_id"] and 0 <= row["replicate"] < 2**32 and row["replicate"] % 1 == 0)
    _require(0 <= (row["confidence"] or 0) <= 1)
    for field, read in zip(MAPS, (lambda value: _label(value) or None, _flag, _number, _number), strict=True):
        if given.get(field) not in (None, []):
            _require(isinstance(given[field], dict) and not given[field].repeats)
            values = {f"{field}.{_label(name)}": read(value) for name, value in given[field].items()}
            _require(len(values) == len(given[field]) and f"{field}." not in values)
            row |= values
    lost = ("outcome.", "score.", "confidence") if row["error"] else ()
    return {name: value for name, value in row.items() if value is not None and not name.startswith(lost)}


def _require(condition):
    if not condition:
        raise ValueError("invalid")


def _text(value):
    _require(not isinstance(value, list | dict))
    text = json.dumps(value) if isinstance(value, bool) else value
    return text and text.encode().decode()


def _label(value):
    return None if value is None else unicodedata.normalize("NFC", _text(value)).strip()


def _float(text):
    _require(text == text.strip())
    return float(text)


def _number(value):
    if value is None:
        return None
    number = _float({"true": "1", "false": "0"}.get(_text(value), value))
    _require(not math.isinf(number))
    return None if math.isnan(number) else number


def _flag(value):
    if value is None:
        return None
    words = dict.fromkeys(["true", "yes", "y", "t", "on"], 1) | dict.fromkeys(
        ["false", "no", "n", "f", "off"], 0
    )
    number = words[word] if (word := _text(value).lower()) in words else _float(word)
    _require(number in (0, 1))
    return bool(number)
