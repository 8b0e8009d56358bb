"""The classifier pack puts to the model exactly the cases that a CSV file was saved from."""

import json
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

from tests.support.command import ROOT

FEATURES = ["income", "age", "purpose", "branch", "rooms", "owner"]


@pytest.fixture(scope="module")
def loans():
    chance = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "income": chance.normal(size=90).round(3),
            "age": chance.uniform(18, 80, 90).round(1),
            "purpose": np.array([" car", "None", "NA", "two\nlines", np.nan] * 18, dtype=object),
            "branch": chance.choice(["001", "002", "010"], 90),
            "rooms": chance.integers(1, 4, 90),
            "owner": chance.random(90) < 0.5,
        }
    )
    return table.assign(label=chance.integers(0, 2, 90))


@pytest.fixture(scope="module")
def model(loans):
    lenient = {"handle_unknown": "ignore"}
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder(**lenient)), ["purpose"]),
        (OneHotEncoder(**lenient), ["branch", "rooms"]),
        (KBinsDiscretizer(3, strategy="uniform"), ["age"]),
        remainder="passthrough",
    )
    wrapped = CalibratedClassifierCV(make_pipeline(columns, LogisticRegression()), cv=2)
    return wrapped.fit(loans[FEATURES], loans["label"])


@pytest.fixture
def put(tmp_path, model):
    """The rows, or else what the pack said."""
    joblib.dump(model, tmp_path / "model")

    def run(text, **params):
        (tmp_path / "data").write_bytes(text if isinstance(text, bytes) else text.encode())
        out = tmp_path.with_suffix(".out")
        argv = [sys.executable, "-B", ROOT / "packs/classifier/run.py", "--output-dir", out]
        argv += ["--systems-params", "{}", "--test-params", json.dumps(params)]
        done = subprocess.run(argv, env={"TOUCHSTONE_INPUT_DIR": tmp_path}, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        if done.returncode:
            return done.stderr
        return [json.loads(line) for line in (out / "items.jsonl").read_text().splitlines()]

    return run


def as_a_spreadsheet(table):
    shouted = table.assign(owner=table["owner"].astype(str).str.upper(), label=table["label"].astype(float))
    return "\ufeff" + shouted.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")


@pytest.mark.parametrize(
    ("save", "params"), [(pd.DataFrame.to_csv, {}), (as_a_spreadsheet, {"decimal": ","})]
)
def test_the_model_is_as_sure_of_each_row_as_of_the_frame(put, loans, model, save, params):
    rows = put(save(loans), **params)
    assert [row["confidence"] for row in rows] == pytest.approx(
        model.predict_proba(loans[FEATURES]).max(axis=1)
    )
    assert [row["outcome"]["correct"] for row in rows] == list(
        model.predict(loans[FEATURES]) == loans["label"]
    )


@pytest.mark.parametrize(
    ("column", "value", "said"),
    [
        ("income", "12k", "the model cannot take this row. income is '12k'."),
        ("income", "", "the model cannot take this row. income is blank."),
        ("rooms", "?", "rooms is '?', which is no number."),
        ("label", "n/a", "the label is 'n/a', and the model's classes are ['0', '1']."),
    ],
)
def test_a_bad_value_is_named_with_its_line(put, loans, column, value, said):
    table = loans.astype(object)
    table.loc[5, column] = value
    # Below the header, a blank line and a row of two lines.
    assert f"data, line 9: {said}" in put(table.to_csv(index=False).replace("\n", "\n\n", 1))


@pytest.mark.parametrize(
    ("save", "said"),
    [
        (as_a_spreadsheet, 'add the parameter decimal: ","'),
        (lambda table: table.to_csv().encode("utf-16"), 'Save it as "CSV UTF-8"'),
        (lambda table: table.to_csv() + "90,1,200,30,None,001,1,True,1\n", "no row longer"),
        (lambda table: table[:0].to_csv(), "no rows"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(put, loans, save, said):
    assert said in put(save(loans))


def test_a_model_from_another_version_is_refused(put, loans, model, tmp_path, monkeypatch):
    monkeypatch.setattr(sklearn.base, "__version__", "0.24.2")
    joblib.dump(model, tmp_path / "model")
    assert "Install scikit-learn==0.24.2." in put(loans.to_csv())


def test_the_columns_of_a_model_that_names_none_are_not_guessed(put, loans, tmp_path):
    joblib.dump(
        LogisticRegression().fit(loans[["age", "income"]].to_numpy(), loans["label"]), tmp_path / "model"
    )
    assert "List them, in its order, in `features`" in put(
        loans[["income", "age", "label"]].to_csv(index=False)
    )


def test_a_parameter_left_empty_takes_its_default(put, loans):
    assert len(put(loans.to_csv(), groups=None, label=None, decimal=None, features=None)) == len(loans)


@pytest.mark.parametrize("own_ids", [False, True])
def test_copies_of_a_row_stay_on_one_side_of_the_split(tmp_path, own_ids):
    """No model can learn the toss of a coin, unless it has seen the very row."""
    chance = np.random.default_rng(1)
    once = pd.DataFrame(chance.normal(size=(200, 2)), columns=["a", "b"]).assign(
        label=chance.integers(0, 2, 200)
    )
    thrice = pd.concat([once] * 3, ignore_index=True)
    thrice.to_csv(tmp_path / "data", index=own_ids, index_label="id")
    systems = {"system_under_test": {"params": {"estimator": "decision_tree"}}}
    argv = [sys.executable, "-B", ROOT / "packs/classifier/run.py", "--output-dir", tmp_path / "out"]
    argv += ["--systems-params", json.dumps(systems), "--test-params", '{"features": ["a", "b"]}']
    subprocess.run(argv, env={"TOUCHSTONE_INPUT_DIR": tmp_path}, check=True)
    rows = [json.loads(line) for line in (tmp_path / "out/items.jsonl").read_text().splitlines()]
    assert (len(rows), len({row["fingerprint"] for row in rows})) == (300, 300 if own_ids else 100)
    assert sum(row["outcome"]["correct"] for row in rows) < 0.65 * 300
