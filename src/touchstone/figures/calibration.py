"""How far stated confidence is from accuracy."""

import numpy as np

from touchstone.contracts.estimates import Bin, Calibration
from touchstone.estimators.calibration import BINS, EDGES, calibration
from touchstone.figures.figures import number
from touchstone.figures.measures import CONFIDENCE, Measure
from touchstone.figures.missing import PackRows


def calibration_figure(pack: PackRows, outcome: str, confident_and_wrong: Measure) -> Calibration:
    """Both figures need an outcome and a confidence, so they lack the same rows."""
    passed, confidence = pack.column(f"outcome.{outcome}"), pack.column(CONFIDENCE)
    found = calibration(
        passed,
        confidence,
        item=pack.item if len(pack.rows) < len(pack.item) else None,
        cluster=None if pack.cluster is None else pack.cluster[pack.item],
    )
    return Calibration(
        metric=outcome,
        pack_id=pack.pack_id,
        estimator=found.ece.method.estimator,
        method=found.ece.method.id,
        reference=found.ece.method.reference,
        parameters={"confidence": 0.95, "bins": BINS},
        reason=found.ece.reason.value if found.ece.reason else None,
        n=int(found.rows.sum()),
        items=found.items,
        missing=pack.missing(confident_and_wrong.tally),
        unscored=int((np.isnan(confidence) & ~np.isnan(passed)).sum()),
        ece=number(found.ece.point),
        low=number(found.ece.low),
        high=number(found.ece.high),
        noise_floor=number(found.noise_floor),
        bins=tuple(
            Bin(
                low=float(EDGES[at]),
                high=float(EDGES[at + 1]),
                n=int(found.rows[at]),
                mean_confidence=number(found.confidence[at]),
                accuracy=number(found.accuracy[at]),
            )
            for at in np.flatnonzero(found.rows)
        ),
    )
