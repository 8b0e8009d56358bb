"""`compare`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from touchstone.contracts.arguments import Location, Ranges
from touchstone.contracts.comparison import Comparison
from touchstone.contracts.definitions import Definitions
from touchstone.errors import warn_caller
from touchstone.workflows.compare import compare_in_full

if TYPE_CHECKING:
    from touchstone.contracts.arguments import Frame


def compare(
    base: "Location | Frame",
    candidate: "Location | Frame",
    *,
    out: Location | None = None,
    by: Iterable[str] | None = None,
    base_pack: str | None = None,
    candidate_pack: str | None = None,
    metrics: Iterable[str] = (),
    margin: float | None = None,
    require: Literal["no-worse", "better"] | None = None,
    higher_is_better: Iterable[str] = (),
    lower_is_better: Iterable[str] = (),
    optional: Iterable[str] = (),
    figures: Definitions = (),
    ranges: Ranges = (),
    unpaired: bool = False,
) -> Comparison:
    """Differences are candidate minus base, paired on item ids. A bundle that fails `verify` is refused.

    `out` is a new directory, which gets comparison.json and is sealed. `by` adds to the grouping that
    the plans froze. `metrics` picks what `require` gates, by default every outcome and score; a gate
    that is not met is a result, in `.gate`.
    """
    done = compare_in_full(
        base,
        candidate,
        out,
        by=by,
        base_pack=base_pack,
        candidate_pack=candidate_pack,
        metrics=metrics,
        margin=margin,
        require=require,
        higher_is_better=higher_is_better,
        lower_is_better=lower_is_better,
        optional=optional,
        figures=figures,
        ranges=ranges,
        unpaired=unpaired,
    )
    warn_caller(done.warnings)
    return done.document
