"""What `bundle` wrote."""

from touchstone.contracts.base import Model
from touchstone.contracts.caveats import Caveat
from touchstone.errors import Problem


class Sealed(Model, frozen=True, kw_only=True):
    path: str
    files: int
    sha256: str  # the bundle hash, for `verify --expect`
    already_sealed: bool = False  # only signed, stamped, archived or copied this time
    withheld: tuple[str, ...] = ()  # the kinds of file that this copy leaves out
    signature: str | None = None  # this and the next two are paths
    timestamp: str | None = None
    archive: str | None = None
    caveats: tuple[Caveat, ...] = ()
    problems: tuple[Problem, ...] = ()  # warnings
