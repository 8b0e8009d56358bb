"""`label`."""

from collections.abc import Sequence

from touchstone.contracts.arguments import Location
from touchstone.contracts.labelling import Labelling
from touchstone.workflows.label import label_run


def label(
    run: Location,
    out: Location | None = None,
    *,
    n: int = 100,
    metrics: Sequence[str] = (),
    pack: str | None = None,
) -> Labelling:
    """Draw `n` items of each pack at random into the CSV or xlsx sheet `out`, for a person to label.

    The filled sheet is then the `gold` of `estimate` or `evaluate`. The result says how many labels are needed.
    """
    return label_run(run, out, n, metrics, pack)
