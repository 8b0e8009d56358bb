"""`estimate`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from touchstone.contracts.arguments import Location, Ranges
from touchstone.contracts.definitions import Definitions
from touchstone.contracts.estimates import Estimates
from touchstone.errors import warn_caller
from touchstone.workflows.estimate import estimate_in_full

if TYPE_CHECKING:
    from touchstone.contracts.arguments import Frame


def estimate(
    source: "Location | Frame",
    *,
    by: Iterable[str] | None = None,
    also_by: Iterable[Iterable[str]] = (),
    calibrate: Iterable[str] = (),
    optional: Iterable[str] = (),
    figures: Definitions = (),
    ranges: Ranges = (),
    disparities: Sequence[str] = (),
    reference: Mapping[str, str] | Sequence[str] = (),
    exclude: Sequence[str] = (),
    exclude_below: float = 0.0,
    gold: Location | None = None,
    seed: int = 0,
    resamples: int | None = None,
    out: Location | None = None,
    csv: bool = False,
) -> Estimates:
    """Estimate from a directory that holds items.jsonl, or from a Polars or pandas frame.

    estimates.json goes to `out`, by default the directory itself; for a frame nothing is written unless
    `out` is given. `by` defaults to the grouping that the plan froze. `gold` is a CSV file of trusted
    labels for a random sample of the items. `figures` defines more, as in {"wer": "ratio(errors, words)"}.
    `disparities` names the metrics whose groups are compared: against `reference`, as in {"sex": "Male"}, or
    else the best, and without the groups named in `exclude` or smaller than the share `exclude_below`.
    """
    chosen: dict[str, Any] = {"by": by, "also_by": also_by, "calibrate": calibrate, "optional": optional}
    chosen |= {
        "disparities": disparities,
        "reference": reference,
        "exclude": exclude,
        "exclude_below": exclude_below,
    }
    done = estimate_in_full(
        source,
        figures=figures,
        ranges=ranges,
        gold=gold,
        out=out,
        csv=csv,
        seed=seed,
        resamples=resamples,
        **chosen,
    )
    warn_caller(done.warnings)
    return done.estimates
