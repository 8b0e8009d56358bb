"""prior.json: what a grade took from an earlier run, so that it can be redone without that run."""

from typing import Literal

from touchstone.contracts.base import Model
from touchstone.contracts.comparison import Difference
from touchstone.contracts.estimates import Estimates


class Movement(Model, frozen=True, kw_only=True):
    """This run minus the prior one."""

    pack_id: str | None
    difference: Difference
    optional: bool = False  # with the metric's blanks excused


class Prior(Model, frozen=True, kw_only=True):
    prior_format: Literal[1]
    plan_sha256: str | None
    bundle_sha256: str | None  # None for an unsealed run
    compared_with: str | None  # the hash of this run's rows
    estimates: Estimates  # of the metrics that the card reads
    movements: tuple[Movement, ...] = ()
