"""Each cost's total, mean and quantiles."""

import numpy as np
from msgspec.structs import asdict

from touchstone.contracts.estimates import Cost, Settings
from touchstone.contracts.figure import PackFigure
from touchstone.figures.cells import Grouping
from touchstone.figures.figures import cell_estimates, number
from touchstone.figures.measures import measure
from touchstone.figures.missing import PackRows

_QUANTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "max": 1.0}


def cost_figure(pack: PackRows, name: str, whole: Grouping, settings: Settings) -> Cost:
    """The mean weighs each item alike; the total and the quantiles are over rows, errors included."""
    cost = measure(pack, name, "mean", f"cost.{name}", settings)
    mean = asdict(cell_estimates(pack, cost, whole, settings)[0])
    shared = {field: mean[field] for field in PackFigure.__struct_fields__}
    if errors := pack.errors_with(cost.values):
        shared["parameters"]["error_rows"] = errors
    # Sorting makes the total the same in any row order, and puts the blanks last.
    ordered = np.sort(cost.values)[: mean["n"]]
    if len(ordered) == 0:
        return Cost(**shared, total=None, quantiles={})
    position = np.array(list(_QUANTILES.values())) * (len(ordered) - 1)
    below, above, part = (
        ordered[position.astype(np.intp)],
        ordered[np.ceil(position).astype(np.intp)],
        position % 1,
    )
    quantiles = np.clip(below * (1 - part) + above * part, below, above)
    with np.errstate(over="ignore", invalid="ignore"):
        total = number(ordered.sum())
    return Cost(**shared, total=total, quantiles=dict(zip(_QUANTILES, quantiles.tolist(), strict=True)))
