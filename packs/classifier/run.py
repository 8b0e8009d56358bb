"""Writes one row for each held-out example that a scikit-learn classifier is asked about."""

import argparse
import json
import math
import os
import re
import unicodedata
from bisect import bisect_left
from pathlib import Path

import csv_file
import data
import models
import numpy as np
from sklearn.model_selection import train_test_split

INPUTS = Path(os.environ.get("TOUCHSTONE_INPUT_DIR", "/input"))
# With fewer combinations of features than this, rows that share one are taken for different cases.
FEWEST_TO_MEMORISE = 20
MOST_CLASSES = 200  # that Touchstone takes by name


def training_rows(table: data.Table) -> np.ndarray:
    """The numbers of half of the labelled rows."""
    labelled = np.flatnonzero(table.labels != "")
    # The split ignores the seed, so that every run holds out the same items and runs can be paired.
    keys = data.hashed(table.features)
    if len(set(keys)) < FEWEST_TO_MEMORISE:
        keys = table.fingerprints()
    distinct = labelled[np.sort(np.unique(keys[labelled], return_index=True)[1])]
    try:
        half, _ = train_test_split(distinct, test_size=0.5, random_state=0, stratify=table.labels[distinct])
    except ValueError:
        raise SystemExit(
            "The data has too few different rows of each class to split. "
            "If rows that are alike are different cases, add a column of ids and list the `features`."
        ) from None
    # A row's copies go where it goes, or the model would be tested on what it was taught.
    copies = np.setdiff1d(labelled[np.isin(keys[labelled], keys[half])], half)
    return np.concatenate([half, copies])


def trained(table: data.Table, train: np.ndarray, system: dict, seed: int):
    model = models.unfitted(system.get("params", {}), seed)
    try:
        model.fit(table.features[train], table.labels[train])
    except ValueError as error:
        row = next((row for row in train if table.suspects(row)), None)
        where = "" if row is None else f"{table.place(row)}:{table.suspects(row)} "
        raise SystemExit(f"{where}The estimator cannot be fitted: {str(error).splitlines()[0]}") from None
    return model


def true_classes(table: data.Table, classes: list[str]) -> list[str]:
    """Each label as the model spells it: a spreadsheet writes TRUE for True, and pandas 1.0 for 1."""

    def loosely(label: str) -> str:
        return re.sub(r"[.,]0+$", "", unicodedata.normalize("NFC", label).strip().casefold())

    exact, loose = {"", *classes}, {loosely(name): name for name in classes}
    labels = [each if each in exact else loose.get(loosely(each)) for each in table.labels.tolist()]
    if None in labels:
        row = labels.index(None)
        raise SystemExit(
            f"{table.place(row)}: the label is {str(table.labels[row])!r}, and the model's classes are "
            f"{classes}. Correct it, or leave it blank to count the row as missing."
        )
    return labels


def predicted(table: data.Table, model, held_out: np.ndarray) -> np.ndarray:
    def refusal(rows: int) -> Exception | None:
        try:
            model.predict(table.features.take(held_out[: rows + 1], axis=0))
        except (TypeError, ValueError) as error:
            return error
        return None

    try:
        return model.predict(table.features.take(held_out, axis=0)).astype(str)
    except (TypeError, ValueError):
        first = bisect_left(range(len(held_out) - 1), True, key=lambda rows: refusal(rows) is not None)
    row, said = held_out[first], " ".join(str(refusal(first)).split())[:160]
    raise SystemExit(
        f"{table.place(row)}: the model cannot take this row.{table.suspects(row)}\nIt says: {said}"
    )


def outcomes(label: str, prediction: str, positive: str | None, classes: int) -> dict:
    found = {"correct": prediction == label}
    if positive is not None:
        return found | {"truth": label == positive, "predicted": prediction == positive}
    return found | (
        {f"truth={label}": True, f"predicted={prediction}": True} if classes <= MOST_CLASSES else {}
    )


def certainty(label: str, prediction: str, chances: dict[str, float], positive: str | None) -> dict:
    """Rounded, since the last bits differ between processors."""
    squared_error = sum(((name == label) - chance) ** 2 for name, chance in chances.items())
    return {
        "score": {
            "brier": round(squared_error / 2, 9),
            "log_loss": round(abs(math.log(max(chances[label], 1e-15))), 9),
            **({} if positive is None else {"risk": min(float(f"{chances[positive]:.9g}"), 1)}),
        },
        "confidence": round(chances[prediction], 9),
    }


def describe(table: data.Table, number: int, label: str, fingerprints) -> dict:
    """What is known of an item before the model is asked."""
    stratum = {"class": label} | {name: str(values[number]) for name, values in table.groups.items()}
    return {
        "item_id": f"{table.name}.{number:05d}",
        "stratum": {k: v for k, v in stratum.items() if v},
        "fingerprint": str(fingerprints[number]),
    }


def rows(table: data.Table, model, held_out: np.ndarray, positive: str | None):
    classes = model.classes_.astype(str).tolist()
    if positive not in (None, *classes):
        raise SystemExit(f"`positive` is {positive!r}, and the model's classes are {classes}.")
    labels, predictions = true_classes(table, classes), predicted(table, model, held_out).tolist()
    chances = None
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(table.features.take(held_out, axis=0)).tolist()
    fingerprints = table.fingerprints()
    for at, number in enumerate(held_out):
        label = labels[number]
        row = describe(table, number, label, fingerprints)
        if not label:
            yield row | {"error": "The row has no label."}
            continue
        row["outcome"] = outcomes(label, predictions[at], positive, len(classes))
        if chances:
            row |= certainty(label, predictions[at], dict(zip(classes, chances[at], strict=True)), positive)
        yield row


def model_and_table(params: dict):
    """The model is None unless the plan gives one."""
    given = {path.name for path in INPUTS.glob("*")} - {params.get("item_ids")}
    if unknown := sorted(given - {"model", "data"}):
        raise SystemExit(f"The plan gives the input {unknown[0]!r}. This pack takes `model` and `data`.")
    model = models.load(INPUTS / "model") if "model" in given else None
    if "data" not in given:
        if model is not None and "dataset" not in params:
            raise SystemExit("Give the input `data`, with the rows to put to the model.")
        return model, data.shipped(params.get("dataset", "breast_cancer"))
    fitted_on = list(getattr(model, "feature_names_in_", []))
    params["features"] = [str(name) for name in params.get("features", ())]  # a column may be called 2024
    if model is not None and not fitted_on and not params["features"]:
        raise SystemExit("The model does not name its columns. List them, in its order, in `features`.")
    known = models.categories(model, fitted_on or params["features"])
    return model, csv_file.read_table(INPUTS / "data", params, fitted_on, known)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--systems-params", type=json.loads, required=True)
    parser.add_argument("--test-params", type=json.loads, required=True)
    parser.add_argument("--output-dir", type=Path, default=Path("/output"))
    arguments = parser.parse_args()
    params = {name: value for name, value in arguments.test_params.items() if value is not None}

    model, table = model_and_table(params)
    train = training_rows(table) if model is None else np.arange(0)
    held_out = np.setdiff1d(np.arange(len(table.labels)), train)
    arguments.output_dir.mkdir(parents=True, exist_ok=True)

    if params.get("list_items"):
        labels = (
            table.labels.tolist()
            if model is None
            else true_classes(table, model.classes_.astype(str).tolist())
        )
        fingerprints = table.fingerprints()
        with (arguments.output_dir / "roster.jsonl").open("w", encoding="utf-8") as out:
            out.writelines(
                json.dumps(describe(table, number, labels[number], fingerprints)) + "\n"
                for number in held_out
            )
        return
    if "item_ids" in params:
        wanted = json.loads((INPUTS / params["item_ids"]).read_bytes())
        held_out = np.array([int(item_id.rpartition(".")[2]) for item_id in wanted])
    if model is None:
        model = trained(table, train, arguments.systems_params["system_under_test"], params.get("seed", 0))
    with (arguments.output_dir / "items.jsonl").open("w", encoding="utf-8") as out:
        out.writelines(json.dumps(row) + "\n" for row in rows(table, model, held_out, params.get("positive")))


if __name__ == "__main__":
    main()
