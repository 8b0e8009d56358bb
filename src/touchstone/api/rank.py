"""`rank` and `trend`."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias

from touchstone.contracts.arguments import Location, Ranges
from touchstone.contracts.definitions import Definitions
from touchstone.contracts.ranking import Ranking
from touchstone.contracts.trend import Trend
from touchstone.errors import warn_caller
from touchstone.workflows.compare import rank_in_full, trend_in_full

if TYPE_CHECKING:
    from touchstone.contracts.arguments import Frame

    Runs: TypeAlias = Location | Frame | Iterable[Location | Frame] | Mapping[str, Location | Frame]


def rank(
    runs: "Runs",
    *,
    out: Location | None = None,
    metric: str | None = None,
    packs: Iterable[str] = (),
    cost: str | None = None,
    margin: float | None = None,
    higher_is_better: Iterable[str] = (),
    lower_is_better: Iterable[str] = (),
    optional: Iterable[str] = (),
    figures: Definitions = (),
    ranges: Ranges = (),
    unpaired: bool = False,
) -> Ranking:
    """Every pack of the runs is a system, and they are paired on item ids. A mapping gives the runs their names.

    `out` is a new directory, which gets ranking.json and is sealed. With `margin`, each system's
    `within_margin` says whether it is shown to be that close to the best.
    """
    done = rank_in_full(
        runs,
        out,
        metric=metric,
        packs=packs,
        cost=cost,
        margin=margin,
        higher_is_better=higher_is_better,
        lower_is_better=lower_is_better,
        optional=optional,
        figures=figures,
        ranges=ranges,
        unpaired=unpaired,
    )
    warn_caller(done.warnings)
    return done.document


def trend(
    runs: "Runs",
    *,
    out: Location | None = None,
    pack: str | None = None,
    by: Iterable[str] = (),
    metrics: Iterable[str] = (),
    margin: float | None = None,
    require: Literal["no-worse", "better"] | None = None,
    higher_is_better: Iterable[str] = (),
    lower_is_better: Iterable[str] = (),
    optional: Iterable[str] = (),
    figures: Definitions = (),
    ranges: Ranges = (),
    unpaired: bool = False,
) -> Trend:
    """Each later run is compared with the first, in the order given. `require` gates the last, as `compare` would.

    `out` is a new directory, which gets trend.json and is sealed.
    """
    done = trend_in_full(
        runs,
        out,
        pack,
        by=by,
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
