import json

import polars as pl
import pytest

from touchstone.authoring.question_files import as_json_lines


@pytest.mark.parametrize("kind", ["json", "parquet"])
def test_lists_stay_lists_and_no_column_is_passed_over(tmp_path, kind):
    question = {f"extra{n}": "x" for n in range(70)}
    question |= {
        "question": "[1]",
        "answer": ["Paris", "paris"],
        "rubric": "Be brief.",
        "context": ["a", "b"],
    }
    getattr(pl.DataFrame([question]), f"write_{kind}")(path := tmp_path / f"questions.{kind}")
    assert list(map(json.loads, as_json_lines(path, None, None))) == [question]
