"""Whether the labelled items look like a random sample of the judged ones."""

from collections.abc import Iterator

import numpy as np

from touchstone.contracts.estimates import Assumption
from touchstone.estimators.interface import Labels
from touchstone.estimators.intervals import Bools, Floats, z_for
from touchstone.figures.assumptions import FALSE_ALARM, verdict
from touchstone.figures.measures import Measure
from touchstone.figures.pack_rows import PackRows

_FEWEST_LABELS = 10


def check_sample(pack: PackRows, measure: Measure, labels: Labels) -> Assumption:
    """A random sample is like the other items in everything that is known of them all."""
    judged = measure.tally.observed > 0
    chosen = (labels.given + labels.blank > 0)[judged]
    if chosen.all():
        return verdict("random_gold_sample", measure.facts, False, "Every judged item is labelled.")
    if labels.drawn:
        finding = "The labelled items are those that `touchstone label` draws for this run."
        return verdict(
            "random_gold_sample", measure.facts, False, finding, drawn=True, left_out=labels.left_out
        )
    if min(chosen.sum(), (~chosen).sum()) < _FEWEST_LABELS:
        return verdict("random_gold_sample", measure.facts, None, "There are too few items to compare.")
    found = list(_imbalances(pack, measure, judged, chosen))
    what, distance = max(found, key=lambda each: round(each[1], 6))
    tests = len(found) + sum(len(pack.stratum(key)[1]) for key in pack.items.strata)
    unlike = distance > z_for(FALSE_ALARM / (2 * tests))
    finding = (
        f"The labelled items differ from the rest in {what}, so the correction may be biased."
        if unlike
        else "The labelled items are like the rest in verdict, confidence, strata and place among the ids."
    )
    return verdict("random_gold_sample", measure.facts, unlike, finding, false_alarm=FALSE_ALARM)


def _imbalances(
    pack: PackRows, measure: Measure, judged: Bools, chosen: Bools
) -> Iterator[tuple[str, float]]:
    """In standard errors of sampling without replacement."""
    n, everyone = int(chosen.sum()), len(chosen)
    factor = n * (everyone - n) / (everyone - 1)
    place = np.empty(len(judged))
    place[pack.id_order] = np.arange(len(judged))
    confidence = np.nan_to_num(pack.tally(pack.column("confidence")).mean, nan=0.5)
    traits = {
        "the judge's verdict": measure.tally.mean,
        "their place among the ids": place,
        "confidence": confidence,
    }
    for what, trait in traits.items():
        values = trait[judged]
        if values.std() > 1e-9:
            yield what, _distance(values[chosen].sum() - n * values.mean(), factor * values.var())
    for key in pack.items.strata:
        codes = pack.stratum(key)[0][judged]
        share = np.bincount(codes) / everyone
        excess = np.bincount(codes[chosen], minlength=len(share)) - n * share
        yield key, _distance(excess, factor * share * (1 - share))


def _distance(excess: Floats, variance: Floats) -> float:
    # The allowances keep a rare value, whose count is far from normal, from raising a false alarm.
    return float(((np.abs(excess) - 0.5) / np.sqrt(variance + 1)).max())
