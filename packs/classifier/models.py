"""The classifiers that a plan can name, and one that it gives."""

import warnings
from pathlib import Path

import joblib
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

ESTIMATORS = {
    "logistic_regression": LogisticRegression,
    "random_forest": RandomForestClassifier,
    "gradient_boosting": GradientBoostingClassifier,
    "decision_tree": DecisionTreeClassifier,
    "naive_bayes": GaussianNB,
    "nearest_neighbours": KNeighborsClassifier,
}


def unfitted(params: dict, seed: int):
    name = params.get("estimator")
    if name not in ESTIMATORS:
        raise SystemExit(
            f"Give the input `model`, or set the system's `estimator` to one of {', '.join(ESTIMATORS)}."
        )
    estimator = ESTIMATORS[name]()
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed % 2**32)
    return make_pipeline(StandardScaler(), estimator.set_params(**params.get("settings", {})))


def load(path: Path):
    try:
        # Under another version a model may load, and then predict something else.
        with warnings.catch_warnings(action="error", category=InconsistentVersionWarning):
            model = joblib.load(path)
    except InconsistentVersionWarning as saved:
        raise SystemExit(
            f"The model was saved by scikit-learn {saved.original_sklearn_version}, and this is "
            f"{saved.current_sklearn_version}. Install scikit-learn=={saved.original_sklearn_version}."
        ) from None
    except Exception as error:  # Unpickling can raise anything.
        raise SystemExit(
            f"The `model` input cannot be loaded: {error!r}. Save it with joblib.dump, and install what it imports."
        ) from None
    if not hasattr(model, "classes_"):
        raise SystemExit(f"The `model` input is a {type(model).__name__}, and not a fitted classifier.")
    return model


def categories(part, columns=()) -> dict[str, list]:
    """By column, the values that the encoders anywhere inside a fitted model have learned."""
    if isinstance(part, list | tuple):
        inside = part
    elif hasattr(part, "predict") or hasattr(part, "predict_proba") or hasattr(part, "transform"):
        # A step that is fed an array takes its names from the pipeline around it.
        columns = getattr(part, "feature_names_in_", columns)
        if len(learned := getattr(part, "categories_", ())) == len(columns) > 0:
            return {name: values.tolist() for name, values in zip(columns, learned, strict=True)}
        inside = getattr(part, "__dict__", {}).values()
    else:
        return {}
    return {name: values for each in inside for name, values in categories(each, columns).items()}
