"""Frames of a classifier's answers, and the figures that are defined on them."""

import numpy as np
import polars as pl

import touchstone


def frame(**columns):
    """NaN is a blank."""
    made = pl.DataFrame({name: pl.Series(values, nan_to_null=True) for name, values in columns.items()})
    return made if "item_id" in made else made.with_columns(item_id=shuffled_ids(made.height))


def shuffled_ids(n):
    return pl.Series(np.random.default_rng(n).permutation(n)).cast(pl.String)


def table(tp, fn, fp, tn):
    counts = [tp, fn, fp, tn]
    return {"truth": np.repeat([1.0, 1, 0, 0], counts), "predicted": np.repeat([1.0, 0, 1, 0], counts)}


def figure(definition, **columns):
    found = touchstone.estimate(frame(**columns), figures={"it": definition})
    return next(each for each in found.estimates if each.metric == "it")


def change(definition, base, candidate):
    found = touchstone.compare(frame(**base), frame(**candidate), figures={"it": definition})
    return next(each for each in found.differences if each.metric == "it")


def limits(found):
    return found.limits().low, found.limits().high


def scored(n, seed=0, prevalence=0.3, separation=1.4):
    rng = np.random.default_rng(seed)
    truth = np.random.default_rng(n).random(n) < prevalence
    risk = (1 / (1 + np.exp(0.8 - separation * truth - rng.normal(size=n)))).round(2)
    return {"truth": truth * 1.0, "risk": risk, "predicted": (risk >= 0.5) * 1.0}
