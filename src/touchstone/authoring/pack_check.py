"""`pack check`."""

from os import fspath

from touchstone.authoring.contract import Point, check_contract
from touchstone.authoring.subjects import subject_of
from touchstone.authoring.trials import bench_for
from touchstone.contracts.arguments import Location


def check_pack(target: Location, *, pack: str | None = None, engine: str = "docker") -> list[Point]:
    """Run an image, a directory, or a plan's pack up to three times, and judge each point of the contract."""
    with bench_for(subject_of(fspath(target), pack, engine), engine) as bench:
        return check_contract(bench)
