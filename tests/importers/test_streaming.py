import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.logs import inspect_log, sample, write
from touchstone.errors import TouchstoneError
from touchstone.importers import json_stream
from touchstone.importers.inspect_files import read_log

TEXT = st.text(st.sampled_from('a"\\,]}{[:\n é😀ud83'), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


def split(path):
    elements = []
    rest = json_stream.around_list(path, "rows", elements.append)
    return json.loads(rest), list(map(json.loads, elements))


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(VALUES, st.lists(VALUES, max_size=4), st.sampled_from([None, 0, 2]), st.integers(3, 40), st.data())
def test_any_layout_and_block_size_give_what_json_gives(tmp_path_factory, other, rows, indent, block, data):
    document = {"a": other, "rows": {"rows": rows}, "z": other}
    path = write(tmp_path_factory.getbasetemp() / "streamed.json", document, indent=indent)
    expected = json.loads(path.read_bytes(), parse_constant=lambda _: None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_BLOCK", block)
        assert split(path) == (expected | {"rows": {"rows": []}}, expected["rows"]["rows"])
        path.write_bytes(path.read_bytes()[: data.draw(st.integers(1, path.stat().st_size - 1))])
        with pytest.raises(TouchstoneError):
            split(path)


def test_half_an_emoji_is_replaced_and_a_whole_one_kept(tmp_path):
    rows = ["\ud83d", "\ud83d\ud83d\ude00", "\ude00", "\\ud83d"]
    assert split(write(tmp_path / "a.json", rows))[1] == ["\ufffd", "\ufffd😀", "\ufffd", "\\ud83d"]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('{"rows": [\n{},\n{"a": oops}\n]}', 3, "invalid character"),
        ('{"rows": [\n{}\n{}]}', 3, "expected ',' or ']'"),
        ('{"rows": [],\n1: 2}', 2, "keys must be strings"),
        ('{"rows": []}\n\n{}', 3, "trailing characters"),
        ('{"rows": [\n1.', 2, "cut off"),
        ('{"rows": [\n{"a": "b},\n{"a": "c"}]}', 2, "invalid character"),
        ('{"rows": [\n{"a": [1}}]}', 2, "expected ',' or ']'"),
        (" \n", None, "empty"),
        ("", None, "empty"),
    ],
)
def test_what_is_not_json_is_named_at_its_line(tmp_path, monkeypatch, text, line, words):
    monkeypatch.setattr(json_stream, "_BLOCK", 4)
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(TouchstoneError, match=words) as caught:
        split(tmp_path / "a.json")
    assert caught.value.problems[0].line == line


def test_a_sample_that_does_not_fit_is_named_by_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "_BLOCK", 64)
    path = write(tmp_path / "log.json", inspect_log([sample(1), sample(2.5)], ids=[1, 2]), indent=2)
    with pytest.raises(TouchstoneError) as caught:
        read_log(path, id)
    assert path.read_text().splitlines()[caught.value.problems[0].line] == '      "id": 2.5,'


def test_a_log_on_one_line_is_not_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "_BLOCK", 1 << 16)
    path = write(tmp_path / "log.json", inspect_log([sample(n, input="x" * 20_000) for n in range(500)]))
    samples = []
    tracemalloc.start()
    read_log(path, lambda each: samples.append(each.id))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(samples), peak < path.stat().st_size / 5) == (500, True)
