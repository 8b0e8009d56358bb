"""`view`."""

from touchstone.contracts.arguments import Location, path_list
from touchstone.workflows.view import Viewed, write_view


def view(
    run: Location,
    other: Location | None = None,
    *,
    out: Location | None = None,
    pack: str | None = None,
    base_pack: str | None = None,
    candidate_pack: str | None = None,
) -> Viewed:
    """Write one offline page for browsing the items of `run`, beside those of `other` if that is given.

    `out` is an .html file outside the runs, by default RUN.items.html. A bundle that fails `verify` is refused.
    """
    return write_view(
        path_list([run] if other is None else [run, other]), out, pack, base_pack, candidate_pack
    )
