"""The rows to classify: a data set that ships with scikit-learn."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets


class Table(NamedTuple):
    name: str
    features: Any  # an array, or a data frame
    labels: np.ndarray  # text, and "" where it is not known
    groups: dict[str, np.ndarray]
    # For messages about a row: where it is, and what may be wrong with its features.
    place: Callable[[int], str] = "Row {}".format
    suspects: Callable[[int], str] = lambda _: ""
    cells: np.ndarray | None = (
        None  # all that the file says of each row but its label, whichever the features are
    )

    def fingerprints(self) -> np.ndarray:
        return hashed(self.features if self.cells is None else self.cells)


def hashed(rows) -> np.ndarray:
    texts = ("\0".join(map(str, row)) for row in np.asarray(rows).tolist())
    return np.array([hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts])


def breast_cancer() -> Table:
    """Wolberg, Mangasarian, Street and Street (1995), grouped by the mean radius of the cell nuclei."""
    data = datasets.load_breast_cancer()
    sizes = np.array(["small", "medium", "large"])[np.digitize(data.data[:, 0], [12, 15])]
    return Table("breast_cancer", data.data, data.target_names[data.target], {"group": sizes})


def diabetes() -> Table:
    """Efron, Hastie, Johnstone and Tibshirani (2004): was the year's progression above the median?"""
    data = datasets.load_diabetes(scaled=False)
    labels = np.where(data.target > np.median(data.target), "fast", "slow")
    groups = [f"sex_{sex:.0f}_{'under_50' if age < 50 else '50_plus'}" for age, sex in data.data[:, :2]]
    return Table("diabetes", data.data, labels, {"group": np.array(groups)})


def digits() -> Table:
    """Alpaydin and Kaynak (1998), grouped by how much ink the writer used."""
    data = datasets.load_digits()
    ink = data.data.sum(axis=1)
    weights = np.where(ink > np.median(ink), "heavy", "light")
    return Table("digits", data.data, data.target.astype(str), {"group": weights})


SHIPPED = {load.__name__: load for load in (breast_cancer, diabetes, digits)}


def shipped(name: str) -> Table:
    if name not in SHIPPED:
        raise SystemExit(f"`dataset` must be one of {', '.join(SHIPPED)}.")
    return SHIPPED[name]()
