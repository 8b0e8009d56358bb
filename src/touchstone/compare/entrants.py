"""The systems of a ranking or a trend: their names, their own figures and their caveats."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

from touchstone.compare.metrics import Comparable
from touchstone.compare.sides import ComparedRun
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import ComparisonSettings
from touchstone.contracts.definitions import Definition
from touchstone.contracts.estimates import Settings
from touchstone.contracts.figure import PackFigure
from touchstone.figures.caveats import about_clusters
from touchstone.figures.cell_figures import shared_fields
from touchstone.figures.cells import grouping
from touchstone.figures.editions import Edition
from touchstone.figures.findings import caveat
from touchstone.figures.pack_figures import PackFigures
from touchstone.figures.pack_rows import PackRows
from touchstone.text import listing


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    run: ComparedRun
    pack: PackRows

    def comparable(self, settings: ComparisonSettings, edition: Edition) -> Comparable:
        """The figures that it has by itself."""
        return Comparable([self.pack] * 2, settings, edition)

    def figures(
        self, definitions: Iterable[Definition], settings: ComparisonSettings, edition: Edition, *, among: int
    ) -> list[PackFigure]:
        """As `estimate` gives them. `among` is how many items its pairing shows there to be: the rest are missing."""
        pack = copy(self.pack)
        pack.shortfall = replace(pack.shortfall, items=max(pack.shortfall.items, among - len(pack.rows)))
        chosen, whole = Settings(optional=settings.optional), [grouping(pack, ())]
        figures = PackFigures(pack, whole, chosen, self.run.labels(pack, edition), edition)
        return [PackFigure(**shared_fields(figures.whole(figures.measure(each))[0])) for each in definitions]

    def caveats(self) -> list[Caveat]:
        found = [*self.run.caveats(self.pack), *(Caveat(*said) for said in about_clusters(self.pack))]
        return found if self.pack.size_is_stated else [*found, caveat("items_unstated")]

    @property
    def finished(self) -> bool:
        return {self.pack.pack_id, *self.pack.sources}.isdisjoint(self.run.record.unfinished_packs)


def distinct(names: Sequence[str]) -> list[str]:
    """Two runs in different directories may have one name."""
    counts = Counter(names)
    return [f"{name} ({at})" if counts[name] > 1 else name for at, name in enumerate(names, 1)]


def gathered(names: Sequence[str], said: Sequence[Iterable[Caveat]]) -> Iterator[Caveat]:
    """Each finding once, after the names of those it is true of, so that fifty systems do not say it fifty times."""
    found: dict[str, dict[str, list[str]]] = {}
    for name, caveats in zip(names, said, strict=True):
        for each in caveats:
            found.setdefault(each.code, {}).setdefault(name, []).append(each.message)
    for code, holders in found.items():
        (first, messages), *others = holders.items()
        message, who = " ".join(dict.fromkeys(messages)), listing(holders, 5)
        if any(each != messages for _, each in others):
            named = message if f" {first} " in message else f"{first!r}: {message}"
            yield Caveat(code, f"{named} The same kind of caveat holds for {listing(list(holders)[1:], 5)}.")
        else:
            yield Caveat(code, message if len(holders) == len(names) else f"{who}: {message}")
