"""A judge's mean score, corrected with trusted labels."""

import numpy as np

from studies.coverage_study.trials import awards, column, sample_for, study
from touchstone.estimators.interface import Labels
from touchstone.estimators.judged_mean import JudgeCorrectedMean

# The chances of the true ratings 0 to 4.
RATINGS = {
    "middling": [0.1, 0.2, 0.4, 0.2, 0.1],
    "high": [0.02, 0.02, 0.06, 0.2, 0.7],
    "rare failures": [0.03, 0, 0, 0.97, 0],
}
JUDGES = {
    "close": lambda rng, truth: truth + rng.choice([-1, 0, 1], truth.shape, p=[0.1, 0.8, 0.1]),
    "lenient": lambda rng, truth: truth + rng.integers(0, 3, truth.shape),
    "useless": lambda rng, truth: rng.integers(0, 5, truth.shape),
}


def judged(rng, runs, items, labels, ratings, judge, cluster_size=1):
    cluster = np.arange(items) // cluster_size
    own, shared = (rng.choice(5, (runs, items), p=RATINGS[ratings]) for _ in range(2))
    truth = np.where(rng.random(own.shape) < 0.6, shared[:, cluster], own)
    chosen = rng.permuted(np.broadcast_to(np.arange(items) < labels, truth.shape), axis=1).ravel()
    given = Labels(true=1.0 * truth.ravel() * chosen, given=1 * chosen, blank=0 * chosen, rows=chosen)
    verdict = np.clip(JUDGES[judge](rng, truth), 0, 4)
    estimator = JudgeCorrectedMean(column(verdict, span=(0, 4), labels=given))
    found = estimator.estimate(sample_for(estimator, runs, cluster if cluster_size > 1 else None))
    return awards(found, float(np.dot(RATINGS[ratings], range(5))))


_KINDS = {"ratings": list(RATINGS), "judge": list(JUDGES)}
STUDIES = [
    study("Judge-corrected mean", judged, 300, items=[400], labels=[30, 200], **_KINDS),
    study(
        "Judge-corrected mean, clusters", judged, 200, items=[400], labels=[100], **_KINDS, cluster_size=[20]
    ),
]
