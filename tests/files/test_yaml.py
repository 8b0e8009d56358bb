import json
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from touchstone.contracts.manifest import Manifest
from touchstone.errors import TouchstoneError
from touchstone.files.reader import read_text
from touchstone.files.yaml_documents import parse_yaml


def read(text, model=dict[str, Any]):
    return parse_yaml(text, model, "file.yaml").value


def refusal(text, model=dict[str, Any]):
    with pytest.raises(TouchstoneError) as caught:
        read(text, model)
    return caught.value.problems[-1]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *((text, text) for text in ("no", "on", "12:30", "2026-01-01", "010", "2026_01", "1,5")),
        *(("1e3", 1000.0), ("0x10", 16), ("-3", -3), ("0.5", 0.5), ("TRUE", True), ("~", None)),
        *(("'3'", "3"), ("!!str 3", "3"), ("1_000", 1000)),
    ],
)
def test_free_values_follow_yaml_1_2_and_keep_leading_zeros(typed, value):
    assert repr(read(f"a: {typed}")["a"]) == repr(value)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text("aé:# 1\n"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab<"), inner, max_size=3),
)


@given(JSON)
def test_json_reads_as_itself(value):
    assert read(json.dumps({"a": value})) == {"a": value}


def test_anchors_and_merges_work():
    assert read("a: &base {x: 1, y: 2}\nb:\n  <<: *base\n  y: 3\n")["b"] == {"x": 1, "y": 3}


def test_typed_fields_take_the_spellings_that_existing_files_use():
    manifest = read(
        "name: 7\nversion: 1.10\nemits_items: no\nlocale: en\nresources: {pids: '32'}\nstrata:\n", Manifest
    )
    assert (manifest.name, manifest.version, manifest.emits_items) == ("7", "1.10", False)
    assert (manifest.locale, manifest.resources.pids, manifest.strata) == (("en",), 32, ())


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 400))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        pytest.param(BOMB, "too_large", id="aliases that multiply"),
        pytest.param(CHAIN, "too_deep", id="aliases that nest"),
        pytest.param("a: " + "[" * 500, "too_deep", id="brackets"),
        ("a: &loop [*loop]", "yaml_syntax"),
        ("a: !!python/object/apply:os.getcwd []", "yaml_syntax"),
        ("a: 1\n---\nb: 2", "yaml_syntax"),
        ("a: \x00", "yaml_syntax"),
        ("[a]: 1", "yaml_syntax"),
        ("a: 1e999", "value_invalid"),
        ("# nothing\n", "file_empty"),
        ("- a", "value_invalid"),
    ],
)
def test_what_cannot_be_read_is_refused_with_a_line(text, code):
    problem = refusal(text)
    assert (problem.code, problem.path) == (code, "file.yaml")
    assert problem.line


def test_a_syntax_error_does_not_quote_the_line():
    assert "hunter22" not in repr(refusal("password: hunter22: x"))


def test_text_that_is_not_utf8_is_refused_with_its_line(tmp_path):
    (tmp_path / "plan.yaml").write_bytes("a: 1\nb: café\n".encode("cp1252"))
    with pytest.raises(TouchstoneError) as caught:
        read_text(tmp_path / "plan.yaml")
    assert (caught.value.problems[0].code, caught.value.problems[0].line) == ("not_utf8", 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\n```\n", "Markdown fence"),
        ("a: 1\nb:\xa02\nc: 3\n", "no-break space"),
        ("params:\n\xa0\xa0model: m\n", "no-break space"),
        ("params:\n  model: m\xa0\n", "no-break space"),
    ],
)
def test_what_comes_along_from_a_web_page_is_named(text, cause):
    problem = refusal(text)
    assert cause in problem.message and problem.line == 2
