"""Results that turn into frames, and show as their commands print them in a notebook or at a prompt."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from touchstone.contracts.base import Cell, Model
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.figure import Figure
from touchstone.text import cell_label

if TYPE_CHECKING:
    import pandas
    import polars


class Tabular(Model, frozen=True, kw_only=True):
    caveats: tuple[Caveat, ...] = ()

    def rows(self) -> list[dict[str, Any]]:
        """One flat record for each figure."""
        raise NotImplementedError

    def remarks(self) -> list[str]:
        """What must be read with the table, beside the caveats."""
        return []

    def to_polars(self) -> "polars.DataFrame":
        """The rows as a frame. The caveats stay here, in `.caveats`."""
        import polars

        return polars.DataFrame(self.rows(), infer_schema_length=None)

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows as a frame. The caveats stay here, in `.caveats`."""
        import pandas

        return pandas.DataFrame(self.rows())

    def __repr__(self) -> str:
        from touchstone.present import notebook

        return notebook.text(self)

    def _repr_html_(self) -> str:
        from touchstone.present import notebook

        return notebook.html(self)


def figure_rows(
    figures: Sequence[Figure], before: Sequence[str], after: Sequence[str]
) -> list[dict[str, Any]]:
    """The named fields on either side of the cell, and then the bounds and flags that go with any figure."""
    keys = {key: f"stratum.{key}" for each in figures for key in each.stratum}
    return [
        {name: getattr(each, name) for name in before}
        | {"cell": cell_label(each.stratum)}
        | {column: _value(each.stratum, key) for key, column in keys.items()}
        | {name: getattr(each, name) for name in after}
        | {f"{end}_with_missing": getattr(each.bounds, end, None) for end in ("low", "high")}
        | {"flags": " ".join(each.flags)}
        for each in figures
    ]


def _value(cell: Cell, key: str) -> str | None:
    return "(unset)" if key in cell and cell[key] is None else cell.get(key)
