"""How many items would settle a question."""

from collections.abc import Sequence
from contextlib import ExitStack

from touchstone.contracts.arguments import Location
from touchstone.contracts.power import SampleSize
from touchstone.figures.editions import current
from touchstone.power import answers
from touchstone.power.looks import with_looks
from touchstone.power.pilots import pilot_of
from touchstone.power.request import PowerQuestion, refused


def sample_size(
    request: PowerQuestion, pilots: Sequence[Location], pack: str | None, metric: str | None
) -> SampleSize:
    if len(pilots) > 2:
        raise refused("There are more than two pilots.", "Give one, or a base and a candidate.")
    if not pilots and (metric or pack):
        raise refused("--metric and --pack choose from a pilot run.", "Name one, or leave them out.")
    if not pilots:
        return with_looks(request, answers.from_rates)
    from touchstone.workflows.verify import opened

    with ExitStack() as stack:
        first, *others = (stack.enter_context(opened(path)) for path in pilots)
        pilot = pilot_of(first.record, first.estimates_under(current()), pack, metric)
        if not others:
            return with_looks(request, lambda each: answers.from_pilot(each, pilot))
        second = pilot_of(others[0].record, others[0].estimates_under(current()), pack, pilot.figure.metric)
        rows = (first.items, others[0].items)
        return with_looks(request, lambda each: answers.from_two_pilots(each, pilot, second, rows))
