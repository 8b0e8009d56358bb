import random

import pytest

from tests.support.estimating import assert_alike, cell, estimated, planned, row
from touchstone.contracts.manifest import MetricDeclaration

LANGUAGES = ("en", "ha", "yo")
DESIGNS = ("single", "replicated", "clustered", "clustered replicates", "resampled", "undeclared")


def sample(rng, design):
    """Rows, and the record of the plan that expected just those."""
    items, replicates = (
        rng.choice([6, 20, 45]),
        1 if design in ("single", "clustered") else rng.choice([2, 3, 6]),
    )
    level, clusters = rng.choice([0.05, 0.5, 0.9, 0.99]), rng.choice([2, 5, 12])
    ease = [rng.choice([level, level, rng.random()]) for _ in range(clusters)]
    pool = [
        (rng.choice(LANGUAGES), rng.randrange(clusters))
        for _ in range(items * (2 if design == "resampled" else 1))
    ]
    rows = []
    for replicate in range(replicates):
        # The first replicates share no item, so no loss can make the samples look the same.
        apart = design == "resampled" and replicate < 2
        for at in (
            range(replicate * items, (replicate + 1) * items)
            if apart
            else rng.sample(range(len(pool)), items)
        ):
            language, cluster = pool[at]
            made = row(at, rng.random() < ease[cluster], language=language, replicate=replicate)
            made["score"] = {
                "quality": 1 + sum(rng.random() < ease[cluster] for _ in range(4)),
                "free": rng.random(),
            }
            made |= {"confidence": rng.choice([0.3, 0.95]), "cost": {"tokens": rng.randrange(99)}}
            rows.append(made | ({"cluster": str(cluster)} if "clustered" in design else {}))
    record = planned(
        replicates,
        items=items,
        by=["language"],
        calibrates="correct",
        metrics={"quality": MetricDeclaration(range=(1, 5))},
        strata={} if design == "undeclared" else {"language": LANGUAGES},
    )
    return rows, record


def spoil(rng, rows):
    """Blank, turn into errors or drop some rows: at random, or the failures of one item or language."""
    victim = rng.choice(rows)
    chosen = rng.choice(
        [
            lambda each: each is victim,
            lambda each: each["item_id"] == victim["item_id"],
            lambda each: rng.random() < 0.1,
            lambda each: (
                each.get("stratum") == victim.get("stratum") and each.get("outcome") == victim.get("outcome")
            ),
        ]
    )
    harm = rng.choice(
        [
            lambda each: [each | {"outcome": {"correct": None}, "score": {"quality": None}}],
            lambda each: [each | {"confidence": None}],
            lambda each: [each | {"error": "timeout"}],
            lambda each: [
                {key: each[key] for key in ("item_id", "pack_id", "replicate")} | {"error": "timeout"}
            ],
            lambda each: [],
        ]
    )
    return [made for each in rows for made in (harm(each) if chosen(each) else [each])]


def limits(estimates, design):
    """What a grade would be held against, for each figure that has a range."""
    figures = {(each.metric, str(each.stratum)): each for each in estimates.estimates}
    figures |= {(each.metric, each.which): each for each in estimates.extremes}
    for repeats in estimates.replicate_variance:
        figures |= {("any", each.k): each.any_passes for each in repeats.pass_at_k}
        figures |= {("all", each.k): each.all_pass for each in repeats.pass_at_k}
    found = {}
    for key, each in figures.items():
        if bounds := each.bounds:
            found[key] = [bounds.low, bounds.point_low, -bounds.point_high, -bounds.high]
        elif not each.missing and None not in (each.point, each.low):
            found[key] = [each.low, each.point, -each.point, -each.high]
    return {key: ends for key, ends in found.items() if key[0] != "free"}


def worsening(seed, design):
    rng = random.Random(f"{design} {seed}")
    rows, record = sample(rng, design)
    before = limits(estimated(rows, record), design)
    for _ in range(3):
        rows = spoil(rng, rows)
        if not rows or (
            design == "resampled" and len({each["item_id"] for each in rows}) <= record.lock.packs[0].items
        ):
            return
        after = limits(estimated(rows, record), design)
        yield from ((key, before[key], after[key]) for key in before.keys() & after.keys())
        before = after


@pytest.mark.parametrize("design", DESIGNS)
def test_losing_values_never_raises_a_lower_bound_or_lowers_an_upper_one(design):
    compared = [(seed, *each) for seed in range(6) for each in worsening(seed, design)]
    assert len(compared) > 100
    for seed, key, before, after in compared:
        assert all(now <= then + 1e-12 for then, now in zip(before, after, strict=True)), (seed, key)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_bounds_hold_the_figures_from_before_some_items_lost_their_stratum(design):
    for seed in range(4):
        rng = random.Random(seed)
        rows, record = sample(rng, design)
        lost = {each["item_id"] for each in rng.sample(rows, 4)}
        bare = [each | {"stratum": {}} if each["item_id"] in lost else each for each in rows]
        before, after = (limits(estimated(each, record), design) for each in (rows, bare))
        for key in before.keys() & after.keys():
            assert all(now <= then + 1e-12 for then, now in zip(before[key], after[key], strict=True)), (
                seed,
                key,
            )


@pytest.mark.parametrize("design", DESIGNS)
def test_row_order_changes_nothing(design):
    for seed in range(3):
        rng = random.Random(seed)
        rows, record = sample(rng, design)
        rows = spoil(rng, rows)
        assert_alike(estimated(rows, record), estimated(rng.sample(rows, len(rows)), record))


@pytest.mark.parametrize("design", DESIGNS)
def test_relabelling_items_and_clusters_changes_no_figure(design):
    rows, record = sample(random.Random(0), design)
    renamed = [
        each | {key: f"{each[key][::-1]}x" for key in ("item_id", "cluster") if key in each} for each in rows
    ]
    one, other = estimated(rows, record), estimated(renamed, record)
    for figures in ("estimates", "extremes", "calibration", "replicate_variance", "costs"):
        assert_alike(getattr(one, figures), getattr(other, figures))


@pytest.mark.parametrize("seed", range(5))
def test_copying_a_run_as_further_replicates_never_narrows_an_interval(seed):
    rows, _ = sample(random.Random(seed), "single")
    copies = [each | {"replicate": number} for number in range(4) for each in rows]
    once, copied = estimated(rows, calibrate=["correct"]), estimated(copies, calibrate=["correct"])
    for one, other in zip(
        once.estimates + once.calibration, copied.estimates + copied.calibration, strict=True
    ):
        assert (one.low, one.high) == pytest.approx((other.low, other.high))


def test_one_failure_among_replicated_passes_lowers_the_bound():
    rows = [row(at, True, replicate=each) for at in range(20) for each in range(10)]
    assert cell(estimated([row(0, False), *rows[1:]])).low < cell(estimated(rows)).low
