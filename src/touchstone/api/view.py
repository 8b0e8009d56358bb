"""`view`."""

from pathlib import Path

from touchstone.contracts.arguments import Location, optional_path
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
    return write_view(Path(run), optional_path(other), out, pack, base_pack, candidate_pack)
