"""A judged rate, corrected with trusted labels."""

import numpy as np

from studies.coverage_study.trials import awards, chances, column, sample_for, study
from touchstone.estimators.interface import Labels
from touchstone.estimators.judge import JudgeCorrected

# The chance that the judge passes a true pass, and that it passes a true failure.
JUDGES = {
    "sharp": (0.97, 0.03),
    "lenient": (0.98, 0.4),
    "harsh": (0.75, 0.05),
    "useless": (0.7, 0.7),
    "never harsh": (1, 0.15),
}


def labels_of(truth, chosen):
    truth, chosen = truth.ravel(), chosen.ravel()
    return Labels(true=1 * (truth & chosen), given=1 * chosen, blank=0 * chosen, rows=chosen)


def judged(rng, runs, items, labels, rate, judge, cluster_size=1):
    cluster = np.arange(items) // cluster_size
    chance = chances(rng, rate, 0.4 * (cluster_size > 1), (runs, cluster[-1] + 1))[:, cluster]
    truth = rng.random(chance.shape) < chance
    verdict = rng.random(truth.shape) < np.where(truth, *JUDGES[judge])
    chosen = rng.permuted(np.broadcast_to(np.arange(items) < labels, truth.shape), axis=1)
    estimator = JudgeCorrected(column(verdict, labels=labels_of(truth, chosen)))
    return awards(
        estimator.estimate(sample_for(estimator, runs, cluster if cluster_size > 1 else None)), rate
    )


_RATES = {"rate": [0.55, 0.85, 0.97], "judge": list(JUDGES)}
STUDIES = [
    study("Judge-corrected rate", judged, 500, items=[600], labels=[40, 200], **_RATES),
    study("Judge-corrected rate, small cells", judged, 500, items=[100], labels=[4, 12, 30], **_RATES),
    study(
        "Judge-corrected rate, clusters", judged, 300, items=[600], labels=[150], **_RATES, cluster_size=[20]
    ),
]
