"""A judged rate corrected with trusted labels, and whether those look like a random sample."""

from collections.abc import Iterator

import numpy as np

from touchstone.contracts.estimates import Assumption, Judged
from touchstone.contracts.figure import Bounds
from touchstone.estimators.intervals import Bools, Floats, z_for
from touchstone.estimators.judge import corrected_bounds, judge_corrected
from touchstone.figures.assumptions import FALSE_ALARM, verdict
from touchstone.figures.figures import number
from touchstone.figures.labels import Labels
from touchstone.figures.measures import Measure
from touchstone.figures.missing import PackRows

_FEWEST_LABELS = 10


def judged_figure(pack: PackRows, measure: Measure, labels: Labels) -> tuple[Judged, Assumption]:
    tally = measure.tally
    # Where the file names the response that was labelled, the label is held against that one's verdict.
    on_labelled = pack.tally(np.where(labels.rows, measure.values, np.nan)).mean
    verdicts = np.where(np.isnan(on_labelled), tally.mean, on_labelled)
    found = judge_corrected(verdicts, labels.mean(), cluster=pack.cluster)
    check = _check_sample(pack, measure, ~np.isnan(labels.mean()) | (labels.blank > 0))
    missing = pack.missing(tally) + int(labels.blank[tally.expected > 0].sum())
    not_random = "the labelled items do not look like a random sample" if check.result == "violated" else None
    figure = Judged(
        metric=measure.facts.metric,
        pack_id=pack.pack_id,
        estimator=found.rate.method.estimator,
        method=found.rate.method.id,
        reference=found.rate.method.reference,
        parameters={"confidence": 0.95, "effective_n": number(found.effective), "judge_weight": found.weight},
        reason=found.rate.reason.value if found.rate.reason else not_random,
        n=int(tally.observed.sum()),
        items=found.items,
        missing=missing,
        point=number(found.rate.point),
        low=number(found.rate.low),
        high=number(found.rate.high),
        bounds=_bounds(pack, measure, labels) if missing else None,
        unreliable=not_random is not None,
        judged_rate=float(np.nanmean(tally.mean)),
        gold_items=found.gold_items,
        agreement=found.agreement,
        kappa=number(found.kappa),
    )
    return figure, check


def _bounds(pack: PackRows, measure: Measure, labels: Labels) -> Bounds | None:
    """None where a missing value would also change how much the other items are worth."""
    if pack.cluster is not None or pack.shortfall.stray:
        return None
    tally, named = measure.tally, pack.count(labels.rows) > 0
    on_labelled = pack.tally(np.where(labels.rows, measure.values, np.nan), excused=~labels.rows)
    verdicts = np.array([np.where(named, on_labelled.filled(end), tally.filled(end)) for end in (0, 1)])
    # A label left blank could have been for any one of its item's responses.
    widest = [np.floor(tally.filled(0)), np.ceil(tally.filled(1))]
    verdicts = np.where(labels.blank > 0, widest, verdicts)
    applies, gold = tally.expected > 0, np.array([labels.mean(0), labels.mean(1)])
    return Bounds.of(*corrected_bounds(verdicts[:, applies], gold[:, applies], pack.shortfall.items))


def _check_sample(pack: PackRows, measure: Measure, sampled: Bools) -> Assumption:
    """A random sample is like the other items in everything that is known of them all."""
    judged = measure.tally.observed > 0
    chosen = sampled[judged]
    if chosen.all():
        return verdict("random_gold_sample", measure.facts, False, "Every judged item is labelled.")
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
