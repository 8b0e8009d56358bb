"""How edition 1 read a pack's rows, kept to verify what it stored."""

from functools import cached_property

import polars as pl

from touchstone.estimators.intervals import Floats, Ints
from touchstone.figures.pack_rows import PackRows


class FirstRows(PackRows):
    """It took ids and strata as they were spelt, knew no fingerprints or weights, and took holes for sampling."""

    revised_checks = False

    @property
    def may_sample(self) -> bool:
        return True

    @property
    def fingerprints(self) -> pl.Series | None:
        return None

    @property
    def weight(self) -> Floats | None:
        return None

    @cached_property
    def copies(self) -> Ints | None:
        return None

    @property
    def sorted_by_result(self) -> bool:
        return False

    def one_spelling(self, key: str, codes: Ints, values: list[str | None]) -> Ints:
        return codes

    def one_name(self, cluster: Ints) -> Ints | None:
        return cluster
