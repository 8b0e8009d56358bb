"""`compare`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from touchstone.contracts.arguments import Location, Ranges, optional_path
from touchstone.contracts.comparison import Comparison, ComparisonSettings
from touchstone.contracts.definitions import Definitions, by_name
from touchstone.errors import warn_caller
from touchstone.figures.choices import by_metric, normal_names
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
    settings = ComparisonSettings(
        by=normal_names(by or ()),
        base_pack=base_pack,
        candidate_pack=candidate_pack,
        metrics=normal_names(metrics),
        margin=margin,
        require=require,
        higher_is_better=normal_names(higher_is_better),
        lower_is_better=normal_names(lower_is_better),
        optional=normal_names(optional),
        figures=by_name(figures),
        ranges=by_metric(ranges),
        unpaired=unpaired,
    )
    done = compare_in_full(base, candidate, settings, optional_path(out))
    warn_caller(done.warnings)
    return done.comparison
