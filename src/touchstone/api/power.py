"""`power`."""

from touchstone.contracts.arguments import Location
from touchstone.contracts.power import SampleSize
from touchstone.power.request import PowerQuestion
from touchstone.workflows.power import sample_size


def power(
    *pilots: Location,
    threshold: float | None = None,
    rate: float | None = None,
    base: float | None = None,
    candidate: float | None = None,
    difference: float | None = None,
    margin: float = 0.0,
    paired: bool | None = None,
    discordant: float | None = None,
    lower_is_better: bool | None = None,
    replicates: int | None = None,
    correlation: float | None = None,
    power: float = 0.8,
    items: int | None = None,
    looks: int = 1,
    metric: str | None = None,
    pack: str | None = None,
) -> SampleSize:
    """The items needed to clear `threshold`, or to see a difference between a base and a candidate.

    Rates are stated, or taken from a pilot run or bundle. Two pilots are a base and a candidate.
    With `items`, the answer also gives the chance that so many would do. With `looks`, it is the
    most that a run which may stop early would ask.
    """
    request = PowerQuestion(
        threshold=threshold,
        rate=rate,
        base=base,
        candidate=candidate,
        difference=difference,
        margin=margin,
        paired=paired,
        discordant=discordant,
        lower_is_better=lower_is_better,
        replicates=replicates,
        correlation=correlation,
        power=power,
        items=items,
        looks=looks,
    )
    return sample_size(request, pilots, pack, metric)
