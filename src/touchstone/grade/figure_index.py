"""One run's estimates, indexed once, so that a large card costs little to look up."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal, TypeVar

from touchstone.cards import bars, references
from touchstone.cards.references import CardMistake, Range, Use
from touchstone.cards.scope import UNSET
from touchstone.contracts.base import Cell
from touchstone.contracts.estimates import Estimate, Estimates, Extreme, ReplicateVariance
from touchstone.contracts.figure import Figure, PackFigure
from touchstone.contracts.item import TIMES
from touchstone.contracts.scorecard import UngradedCause
from touchstone.figures import editions
from touchstone.figures.findings import BLOCKS, OF_ONE_FIGURE, QUALIFIES, Finding, Topic, bears_on
from touchstone.text import cell_label, count, listing, normal_form, suggestion

Named = TypeVar("Named", bound=PackFigure | ReplicateVariance)
CellKey = tuple[tuple[str, str | None], ...]
Which = Literal["lowest", "highest", "gap"]


class FigureIndex:
    def __init__(
        self, estimates: Estimates, *, prior_to: "FigureIndex | None" = None, directory: str = "DIR"
    ) -> None:
        self.estimates = estimates
        self._later = prior_to
        self.run = "the prior run" if prior_to else "this run"
        self.facts = {(each.pack_id, each.metric): each for each in estimates.metrics}
        self.edition = editions.numbered(estimates.edition)
        self._codes: defaultdict[str | None, list[str]] = defaultdict(list)  # of the caveats, by pack
        for caveat in estimates.caveats:
            self._codes[caveat.pack_id].append(caveat.code)
        for name, packs in estimates.composites.items():  # what bears on a part bears on the whole
            self._codes[name] += [code for pack in packs for code in self._codes[pack]]
        self._directory = directory
        self._groups: dict[tuple[str | None, str, tuple[str, ...]], list[Estimate]] = {}
        for each in estimates.estimates:
            self._groups.setdefault((each.pack_id, each.metric, tuple(sorted(each.stratum))), []).append(each)
        self._indexes: dict[int, dict[CellKey, Estimate]] = {}
        self._named: dict[str, Any] = {}
        self._extremes = {(e.pack_id, e.metric, frozenset(e.keys), e.which): e for e in estimates.extremes}

    @cached_property
    def packs(self) -> set[str | None]:
        found = self.estimates
        with_figures = (*(key[0] for key in self._groups), *(each.pack_id for each in found.costs))
        return {*found.packs, *found.unfinished_packs, *with_figures} - {*found.composites}

    def pack(self, use: Use) -> str | None:
        if use.name in self.estimates.composites and use.ref.pack_id in (None, use.name):
            return use.name
        if self._later and len(self._later.packs) == 1 and use.ref.pack_id in (None, *self._later.packs):
            # Two plans may give their only pack different ids.
            (pack,) = self.packs if len(self.packs) == 1 else self._later.packs
            if pack in self.packs:
                return pack
        return references.pack_of(use, self.packs)

    def flaws(self, pack: str | None, metric: str) -> Iterator[tuple[UngradedCause, str]]:
        """What makes a figure no evidence at all."""
        run = self.run
        if pack in self.estimates.unfinished_packs and "incomplete_bounded" not in self._codes[pack]:
            yield (
                "unfinished",
                f"The pack {pack} did not finish in {run}, and a part of a test earns no grade.",
            )
        if "rows_altered" in self._codes[None]:
            yield "rows_altered", f"The rows of {run} have been changed since they were recorded."
        if (facts := self.facts.get((pack, metric))) and facts.outside_range:
            values = count(facts.outside_range, "value")
            yield "outside_range", f"In {run}, {metric} has {values} outside its declared range."

    def labels_awaited(self, use: Use) -> str | None:
        """What to do, if `use` is for the correction of a metric that has no labels yet."""
        if use.ref.source != "judge_corrected" or self._later:
            return None
        key = (self.pack(use), use.name)
        if key not in self.facts or any((each.pack_id, each.metric) == key for each in self.estimates.judged):
            return None
        draw = shlex.join(["touchstone", "label", self._directory, "-o", "labels.xlsx"])
        return f"This waits for your labels on a sample of {use.name}. Draw it with `{draw}`, which says what follows."

    def blockers(self, use: Use, figure: Figure) -> tuple[Finding, ...]:
        """The findings, of the figure or of its run, that keep a rule on it from being awarded."""
        of_run = (
            code for code in (*self._codes[None], *self._codes[self.pack(use)]) if code not in OF_ONE_FIGURE
        )
        topics = self._topics(use)
        return self.edition.findings((*figure.flags, *(c for c in of_run if bears_on(c, topics))), BLOCKS)

    def _topics(self, use: Use) -> dict[Topic, bool]:
        facts, source = self.facts.get((self.pack(use), use.name)), use.ref.source
        undirected = source != "cost" and not (facts and facts.higher_is_better is not None)
        # An expression may turn its variables round.
        low = bool(use.variable) or any(rule.direction <= 0 for rule in use.indicator.assessment)
        return {
            "repeats": source == "replicate_variance" or (use.ref.k or 1) > 1,
            "time": use.name in TIMES,
            "low": undirected and low,
        }

    def is_optional(self, use: Use) -> bool:
        facts = self.facts.get((self.pack(use), use.name))
        return use.name in self.estimates.settings.optional or bool(facts and facts.optional)

    def qualifications(self, use: Use) -> tuple[Finding, ...]:
        return self.edition.findings((*self._codes[None], *self._codes[self.pack(use)]), QUALIFIES)

    def metric_range(self, use: Use) -> Range | None:
        key = (self.pack(use), use.name)
        return self.facts[key].range if key in self.facts else None

    def is_share(self, use: Use) -> bool:
        """With no range to tell, a ratio is taken for one, and so is a figure that is at most 1 overall."""
        if (declared := bars.is_share(use, self.metric_range(use))) is not None:
            return declared
        overall = self._groups.get((self.pack(use), use.name, ()), ())
        return all(each.kind == "ratio" or abs(each.point or 0) <= 1 for each in overall)

    def group(self, use: Use) -> list[Estimate]:
        """All the cells that have the keys which `use` asks for."""
        pack, keys = self.pack(use), references.keys_of(use, self.estimates.grouped_by)
        if found := self._groups.get((pack, use.name, keys)):
            return found
        known = {metric for owner, metric, _ in self._groups if owner == pack}
        if use.name not in known:
            raise self._not_found(use, "outcome or score", known, "")
        if self._groups[pack, use.name, ()][0].summary_only:
            cause = f"{use.name!r} is a summary, which has no cells."
            raise use.mistake("name", "metric_not_found", cause, "Read it by `name` alone.")
        if any(grouped == keys for _, _, grouped in self._groups):
            cause = f"No row with {use.name!r} in {self.run} has the stratum {listing(keys)}."
            raise use.mistake("name", "metric_not_found", cause, "Check the pack and the keys.")
        cause = f"The estimates of {self.run} are not grouped by {listing(keys)}."
        raise use.mistake(
            "keys" if use.ref.reads_cells else "stratum",
            "grouping_not_estimated",
            cause,
            self.estimate_again("--also-by", ",".join(keys)),
        )

    def cell(self, use: Use) -> Estimate:
        group = self.group(use)
        cells = self._index(group)
        typed = {normal_form(key): value and normal_form(value) for key, value in use.ref.stratum.items()}
        unset = {key: None if value == UNSET else value for key, value in typed.items()}
        quoted = {key: UNSET if value == f'"{UNSET}"' else value for key, value in typed.items()}
        if unset != typed and cell_key(unset) in cells and cell_key(typed) in cells:
            cause = f"Some rows lack this key and others have the value {UNSET!r}, so it is unclear which are meant."
            remedy = f"""Write null for the rows without the key, or '"{UNSET}"' for the value."""
            raise use.mistake("stratum", "stratum_ambiguous", cause, remedy)
        for spelling in (typed, unset, quoted):
            if found := cells.get(cell_key(spelling)):
                return found
        folded = [
            cell for key, cell in cells.items() if str(key).casefold() == str(cell_key(typed)).casefold()
        ]
        if len(folded) == 1:  # values that differ only in case are one cell, under the commonest spelling
            return folded[0]
        cause = f"No row of {self.run} has {use.name!r} in the cell {cell_label(typed)}."
        remedy = suggestion(cell_label(typed), (cell_label(each.stratum) for each in group[:200]))
        raise use.mistake("stratum", "metric_not_found", cause, remedy)

    def _index(self, group: list[Estimate]) -> dict[CellKey, Estimate]:
        if id(group) not in self._indexes:
            self._indexes[id(group)] = {cell_key(each.stratum): each for each in group}
        return self._indexes[id(group)]

    def extreme(self, use: Use, which: Which) -> Extreme:
        cell = self.group(use)[0]
        return self._extremes[cell.pack_id, cell.metric, frozenset(cell.stratum), which]

    def among(self, use: Use, figures: Iterable[Named], kind: str, hint: str = "") -> Named:
        pack = self.pack(use)
        if kind not in self._named:
            self._named[kind] = {(each.pack_id, each.metric): each for each in figures}
        named: dict[tuple[str | None, str], Named] = self._named[kind]
        if (pack, use.name) not in named:
            raise self._not_found(use, kind, (name for owner, name in named if owner == pack), hint)
        return named[pack, use.name]

    def estimate_again(self, *options: str) -> str:
        if self._later:
            return "Give `--prior` a run that has this figure."
        command = shlex.join(["touchstone", "estimate", self._directory, *options])
        return f"Run `{command}`, with any options that you gave it before."

    def _not_found(self, use: Use, kind: str, known: Iterable[str], hint: str) -> CardMistake:
        pack, names = self.pack(use), list(known)
        cause = f"There is no {kind} {use.name!r} in {f'the pack {pack!r} of ' if pack else ''}{self.run}."
        remedy = " ".join(filter(None, (suggestion(use.name, names) if names or not hint else "", hint)))
        return use.mistake("name", "metric_not_found", cause, remedy)


def cell_key(cell: Cell) -> CellKey:
    return tuple(sorted(cell.items()))
