"""The calibration error."""

import numpy as np
from scipy.stats import beta

from studies.coverage_study.trials import Awards, awards_by, study
from touchstone.estimators.calibration import BINS, calibration

_CONFIDENCE = {"flat": (1, 1), "high": (6, 2), "near 1": (15, 1)}
_CURVE = {
    "calibrated": lambda c: c,
    "overconfident": lambda c: 0.85 * c,
    "underconfident": lambda c: c**0.6,
    "crossing": lambda c: 0.35 + 0.5 * c,
}


def calibrated(rng, runs, items, confidence, curve, design, rule):
    population = beta.ppf((np.arange(5000) + 0.5) / 5000, *_CONFIDENCE[confidence])
    errors = np.bincount((population * BINS).astype(int), _CURVE[curve](population) - population)
    index = np.arange(items if design != "replicates" else 3 * items)
    codes = {"plain": {}, "replicates": {"item": index // 3}, "clusters": {"cluster": index // 5}}[design]
    group = next(iter(codes.values()), index)
    found = []
    for _ in range(runs):
        stated = rng.beta(*_CONFIDENCE[confidence], group[-1] + 1)[group]
        luck = np.where(
            rng.random(len(group)) < 0.7, rng.random(group[-1] + 1)[group], rng.random(len(group))
        )
        found.append(calibration(luck < _CURVE[curve](stated), stated, **codes).ece[1:3])
    shares = awards_by(np.transpose(found), np.abs(errors).sum() / len(population))
    return Awards(None, shares.at_most) if rule == "at most" else Awards(shares.at_least, None)


_AXES = {"items": [100, 600], "confidence": list(_CONFIDENCE), "design": ["plain", "replicates", "clusters"]}
STUDIES = [
    study("Calibration error", calibrated, 300, **_AXES, curve=list(_CURVE)[1:], rule=["at most"]),
    study(
        "Calibration error, shown to be above 0",
        calibrated,
        600,
        **_AXES,
        curve=["calibrated"],
        rule=["at least"],
        exception=True,
    ),
]
