"""A register's address and entries, and what they show of one run."""

import re
from typing import Annotated

from msgspec import Meta

from touchstone.contracts.base import Model, Sha256

_HOST = r"(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])"
_USER = r"(?:\w[\w.-]*@)?"
# Whatever git would take as an option, a program to run or a credential has none of these forms.
_ADDRESS = re.compile(
    rf"(?:(?:https?|git)://|ssh://{_USER}){_HOST}(?::\d+)?/[^\s?#@]*"
    rf"|{_USER}{_HOST}:(?!//)[\w/~.][^\s?#@:]*"
    r"|(?:file://)?/.*"
)
ADDRESS_FORMS = (
    "Write it like https://git.example.org/runs.git, git@example.org:runs.git or /srv/runs.git. "
    "Keep a user name or token for https in git's credential helper."
)

Short = Annotated[str, Meta(max_length=200)]


def is_address(text: str) -> bool:
    return len(text) <= 2000 and text.isprintable() and bool(_ADDRESS.fullmatch(text))


class StartEntry(Model, frozen=True, kw_only=True, tag_field="event", tag="started"):
    """Pushed before a run begins, and again before each resumption."""

    nonce: Short
    utc: Short
    resumes: Sha256 | None  # the entry that the run's ledger named last
    ledger: Sha256 | None  # how far that ledger had got
    plan_sha256: Sha256
    plan_name: Short
    systems: tuple[Sha256, ...]
    packs: tuple[Sha256, ...]


class StopEntry(Model, frozen=True, kw_only=True, tag_field="event", tag="stopped"):
    start: Sha256
    ledger: Sha256 | None


class SealEntry(Model, frozen=True, kw_only=True, tag_field="event", tag="sealed"):
    start: Sha256
    items_sha256: Sha256 | None
    bundle_sha256: Sha256


class Receipt(Model, frozen=True, kw_only=True):
    """What a run keeps of its entry. The commit fixes all that the register held before it."""

    entry: Sha256
    commit: Annotated[str, Meta(pattern=r"^[0-9a-f]{40}$(?!\n)")]


class AnnouncedRun(Model, frozen=True, kw_only=True):
    number: int | None  # among the runs of this plan; None for a run that is only related to it
    this: bool  # it is the run that was asked about
    utc: str  # as its operator stated
    plan_name: str
    plan_sha256: str
    shares: tuple[str, ...]  # "plan", or some of "name", "system", "pack" and "signer"
    signer: str | None  # the fingerprint of the key that signed its entries
    bundles: tuple[str, ...]  # the hash of each bundle that was sealed from it


class RunStanding(Model, frozen=True, kw_only=True):
    """Of one run whose plan names a register."""

    subject: str  # "run", or its role in a comparison or a grade
    statement: str
    place: str | None = None  # such as "run 3 of 10"
    alone: bool = False  # the register was read, and it holds no other run of this plan
    runs: tuple[AnnouncedRun, ...] = ()
