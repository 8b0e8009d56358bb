"""How many items would settle a question."""

from contextlib import ExitStack

from touchstone.api.arguments import Location
from touchstone.contracts.power import SampleSize
from touchstone.power import answers
from touchstone.power.pilots import pilot_of
from touchstone.power.request import Request, refused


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
    metric: str | None = None,
    pack: str | None = None,
) -> SampleSize:
    """The items needed to clear `threshold`, or to see a difference between a base and a candidate.

    Rates are stated, or taken from a pilot run or bundle. Two pilots are a base and a candidate.
    With `items`, the answer also gives the chance that so many would do.
    """
    request = Request(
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
    )
    if len(pilots) > 2:
        raise refused("There are more than two pilots.", "Give one, or a base and a candidate.")
    if not pilots and (metric or pack):
        raise refused("--metric and --pack choose from a pilot run.", "Name one, or leave them out.")
    if not pilots:
        return answers.from_rates(request)
    from touchstone.api.verify import opened

    with ExitStack() as stack:
        first, *others = (stack.enter_context(opened(path)) for path in pilots)
        pilot = pilot_of(first.record, first.estimates, pack, metric)
        if not others:
            return answers.from_pilot(request, pilot)
        second = pilot_of(others[0].record, others[0].estimates, pack, pilot.figure.metric)
        return answers.from_two_pilots(request, pilot, second, (first.items, others[0].items))
