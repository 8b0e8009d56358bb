import json
import shutil

import joblib
import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import touchstone as api
from tests.support.command import ROOT, envelope, environment, touchstone
from tests.support.images import pack_image
from tests.support.scientific_image import scikit_learn_image

PACK = ROOT / "packs/classifier"
MODELS = {"logistic_regression": LogisticRegression, "naive_bayes": GaussianNB}


def own_accuracy(estimator):
    data = load_breast_cancer()
    labels = data.target_names[data.target]
    train, test, train_labels, test_labels = train_test_split(
        data.data, labels, test_size=0.5, random_state=0, stratify=labels
    )
    return make_pipeline(StandardScaler(), estimator()).fit(train, train_labels).score(test, test_labels)


def write_plan(directory, systems, packs):
    plan = directory / "plan.yaml"
    plan.write_text(
        f"plan_name: p\naccess_tier: t\nanalysis: {{by: [class]}}\nsystems:\n{systems}packs:\n{packs}"
    )
    return plan


def accuracies(estimates):
    return {e["pack_id"]: e["point"] for e in estimates if e["metric"] == "correct" and not e["stratum"]}


def evaluated(plan):
    touchstone("evaluate", plan, "-o", plan.parent / "out")
    return json.loads((plan.parent / "out/estimates.json").read_text())


@pytest.mark.parametrize("source", ["path", pytest.param("image", marks=pytest.mark.containers)])
def test_two_real_models_get_scikit_learns_own_accuracy_in_a_bundle_that_shows_any_change(tmp_path, source):
    where = PACK if source == "path" else pack_image(PACK, base=scikit_learn_image())
    systems = "".join(
        f"  {name}: {{type: sklearn_classifier, params: {{estimator: {name}}}}}\n" for name in MODELS
    )
    packs = "".join(
        f"  - {{id: {name}, {source}: '{where}', items: 285, systems: {{system_under_test: {name}}}}}\n"
        for name in MODELS
    )
    estimates = evaluated(write_plan(tmp_path, systems, packs))
    expected = {name: own_accuracy(estimator) for name, estimator in MODELS.items()}
    assert len(set(expected.values())) == 2
    assert accuracies(estimates["estimates"]) == pytest.approx(expected, abs=1e-12)
    assert {each["pack_id"] for each in estimates["calibration"]} == set(MODELS)

    bundle = tmp_path / "out"
    touchstone("verify", bundle, "--require", "recomputed")
    for path in (path for path in bundle.rglob("*") if path.is_file() and path.name != "MANIFEST.json"):
        content = path.read_bytes()
        path.write_bytes(content[:-2] + bytes([content[-2] ^ 1]) + content[-1:])
        assert not api.verify(bundle).ok, path
        path.write_bytes(content)


def test_a_fitted_model_and_a_table_come_in_as_inputs(tmp_path):
    data = load_diabetes(as_frame=True, scaled=False).frame
    data["label"] = np.where(data.pop("target") > 140, "fast", "slow")
    features = data.drop(columns=["label", "sex"]).to_numpy()
    model = GaussianNB().fit(features[:200], data["label"][:200])
    joblib.dump(model, tmp_path / "model.joblib")
    data[200:].to_csv(tmp_path / "held_out.csv", index=False)
    shutil.copytree(PACK, tmp_path / "pack")
    pack = (
        "  - {id: own, path: pack, systems: {system_under_test: m}, params: {groups: [sex],\n"
        "     features: [age, bmi, bp, s1, s2, s3, s4, s5, s6]},\n"
        "     inputs: {model: model.joblib, data: {path: held_out.csv, confidential: true}}}\n"
    )
    estimates = evaluated(write_plan(tmp_path, "  m: {type: sklearn_classifier}\n", pack))
    assert accuracies(estimates["estimates"]) == pytest.approx(
        {"own": model.score(features[200:], data["label"][200:])}
    )
    assert [path.name for path in (tmp_path / "out/inputs/own").iterdir()] == ["model"]
    assert set(envelope("pack", "check", tmp_path / "plan.yaml")["result"]["points"].values()) == {"passed"}


@pytest.fixture
def patients(tmp_path, monkeypatch):
    """Held-out rows, with a pipeline that was fitted on named columns, one of them text."""
    monkeypatch.setenv("PATH", environment()["PATH"])
    data = load_diabetes(as_frame=True, scaled=False).frame
    data["label"] = np.where(data.pop("target") > 140, "fast", "slow")
    data["region"] = np.where(data["age"] < 50, "None of these", "South")
    columns = make_column_transformer((OneHotEncoder(), ["region"]), remainder=StandardScaler())
    model = make_pipeline(columns, LogisticRegression())
    joblib.dump(
        model.fit(data[["bmi", "region", "bp"]][:200], data["label"][:200]), tmp_path / "model.joblib"
    )
    return data[200:].assign(flagged=model.predict(data[200:]) == "fast")


def own_estimates(directory, data, **spelling):
    data.to_csv(directory / "held_out.csv", index=False, **spelling)
    pack = (
        f"  - {{id: own, path: '{PACK}', systems: {{system_under_test: m}},\n"
        "     params: {groups: [sex, region], positive: fast}, inputs: {model: model.joblib, data: held_out.csv}}\n"
    )
    plan = write_plan(directory, "  m: {type: sklearn_classifier}\n", pack)
    found = api.evaluate(plan, directory / "out", by=["region"]).estimates.estimates
    return {(each.metric, each.stratum.get("region")): each for each in found if "class" not in each.stratum}


def test_the_fairness_rates_are_those_of_the_model_on_its_own_columns(tmp_path, patients):
    found = own_estimates(tmp_path, patients)
    for region, rows in patients.groupby("region"):
        by_label = rows.groupby("label")["flagged"].mean()
        rates = [found[name, region].point for name in ("selection_rate", "recall", "fpr")]
        assert rates == pytest.approx([rows["flagged"].mean(), by_label["fast"], by_label["slow"]])
    api.report(tmp_path / "out", out=tmp_path / "examples.html", examples=True)
    report = (tmp_path / "examples.html").read_text()
    assert "ROC curves by region" in report and "correct was false on" in report and "truth was" not in report


def test_a_row_without_a_label_is_missing_and_an_empty_row_is_no_row(tmp_path, patients):
    patients.loc[200:204, "label"] = ""
    untidy = patients.reindex(range(198, 442)).rename(columns={"label": " label "})
    found = own_estimates(tmp_path, untidy, sep=";")
    assert {(found[name, None].items, found[name, None].missing) for name in ("correct", "brier")} == {
        (237, 5)
    }


def test_a_model_without_probabilities_gets_its_rates_and_nothing_is_missing(tmp_path, patients):
    model = make_pipeline(StandardScaler(), LinearSVC()).fit(patients[["bmi", "bp"]], patients["label"])
    joblib.dump(model, tmp_path / "model.joblib")
    found = own_estimates(tmp_path, patients)
    assert found["correct", None].point == pytest.approx(
        model.score(patients[["bmi", "bp"]], patients["label"])
    )
    assert not any(each.missing for each in found.values())
