"""From a pack's rows to the rate of each cell, and to the lowest and the highest cell."""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.second_checker.card_text import NotCovered
from tests.second_checker.intervals import (
    TAIL,
    beta_quantile,
    effective_n,
    mirrored,
    point,
    printed_low,
    worst_case_low,
)

BLANK = "blank"


@dataclass(eq=False)
class Item:
    stratum: dict = field(default_factory=dict)
    cluster: str | None = None
    rows: dict = field(default_factory=dict)


def outcome(row, name):
    """1 or 0; None for an error or no row; BLANK for a row that leaves it out."""
    if row is None or row.get("error"):
        return None
    value = (row.get("outcome") or {}).get(name)
    if value not in (True, False, None):
        raise NotCovered("another spelling of an outcome")
    return BLANK if value is None else int(value)


def hosts(clusters):
    """The places of the clusters in which missing items are tried."""
    places, p = range(len(clusters)), point(clusters)
    if len(clusters) <= 12:
        return places
    sizes = [(len(each), round(len(each) * (p - point([each])), 9)) for each in clusters]
    return max(places, key=lambda i: sizes[i]), max(places, key=lambda i: sizes[i][::-1])


class Pack:
    def __init__(self, declared, rows, edition, optional):
        if any("weight" in row or "fingerprint" in row for row in rows):
            raise NotCovered("weights and fingerprints")
        if declared.get("selectable"):
            raise NotCovered("a roster")
        self.declared, self.edition = declared, edition
        self.optional = {*optional, *(n for n, m in declared.get("metrics", {}).items() if m["optional"])}
        items = defaultdict(Item)
        for row in rows:
            item = items[str(row["item_id"])]
            item.stratum |= {k: v for k, v in (row.get("stratum") or {}).items() if v is not None}
            item.cluster = row.get("cluster", item.cluster)
            item.rows[row.get("replicate", 0)] = row
        self.items = [*items.values(), *(Item() for _ in range((declared.get("items") or 0) - len(items)))]
        planned = declared.get("replicates") or len(declared.get("seeds", ()))
        self.replicates = max(planned, len({row.get("replicate", 0) for row in rows}))
        self.outcomes = {name for row in rows for name in row.get("outcome") or ()}

    def values(self, item, name, excused):
        found = [outcome(row, name) for row in item.rows.values()]
        found += [None] * (self.replicates - len(found))
        return [None if value == BLANK else value for value in found if not (excused and value == BLANK)]

    def members(self, name, cell, excused):
        """The items of a cell, with all the unanswered that lack a key; and the answered that may be in it."""
        own, may = [], []
        for item in self.items:
            values = [item.stratum.get(key) for key in cell]
            if values == [*cell.values()] or (None in values and not self.clusters([item], name, excused)):
                own.append(item)
            elif all(value in (wanted, None) for value, wanted in zip(values, cell.values(), strict=True)):
                may.append(item)
        return own, may

    def clusters(self, items, name, excused, fill=None):
        found = defaultdict(list)
        for item in items:
            values = [fill if value is None else value for value in self.values(item, name, excused)]
            if kept := [value for value in values if value is not None]:
                found[item.cluster or item].append(kept)
        return list(found.values())

    def trials(self, name, cell, excused, fill):
        """Each way to fill in a cell that is tried for one end, mirrored for the upper end."""

        def filled(items):
            found = self.clusters(items, name, excused, fill)
            return mirrored(found) if fill else found

        own, may = self.members(name, cell, excused)
        if may and (len(cell) > 1 or self.replicates > 1):
            raise NotCovered("answered items that lack a key, with several keys or replicates")
        clustered = any(item.cluster for item in self.items)
        loose = [item for item in own if not item.cluster or not cell.keys() <= item.stratum.keys()]
        loose = [item for item in loose if not self.clusters([item], name, excused)]
        placed, added = filled([item for item in own if item not in loose]), filled(loose)
        failures = len(may) if clustered else sum(point([each]) == 0 for each in filled(may))
        failures = max(failures, bool(may) and not own)
        added += [[[0]]] * failures
        ways = [placed + added, placed + added + [[[1]]] * (len(may) - failures)]
        if clustered and placed and added:
            together = [item for cluster in added for item in cluster]
            ways += [[*placed[:i], placed[i] + together, *placed[i + 1 :]] for i in hosts(placed)]
        return [way for way in ways if way]

    def ends(self, name, cell, excused, limit):
        low, high = (min(map(limit, self.trials(name, cell, excused, fill)), default=0) for fill in (0, 1))
        return low, 1 - high

    def limits(self, name, cell, excused, limit):
        ends = (*self.ends(name, cell, excused, point), *self.ends(name, cell, excused, limit))
        return dict(zip(("point_low", "point_high", "low", "high"), ends, strict=True))

    def rate(self, name, cell):
        if name not in self.outcomes:
            raise NotCovered("not the rate of an outcome")
        excused = name in self.optional
        own, may = self.members(name, cell, excused)
        seen = self.clusters(own, name, excused)
        values = [value for cluster in seen for item in cluster for value in item]
        missing = len(may) + sum(self.values(item, name, excused).count(None) for item in own)
        found = {"n": len(values), "k": sum(values), "items": sum(map(len, seen)), "missing": missing}
        found |= {"point": None, "low": None, "high": None}
        if seen:
            found |= {"point": point(seen), "low": printed_low(seen), "high": 1 - printed_low(mirrored(seen))}
        bounds = self.limits(name, cell, excused, printed_low)
        return found | {"bounds": bounds if missing else None}

    def deciding(self, name, cell, excused=False):
        if self.edition == 1:
            return self.limits(name, cell, name in self.optional, printed_low)
        return self.limits(name, cell, excused, worst_case_low)

    def extreme(self, name, key, lowest, excused=False):
        """The deciding limits of the lowest or the highest cell."""
        declared = (self.declared.get("strata") or {}).get(key)
        values = {item.stratum.get(key) for item in self.items} | {*(declared or ())}
        cells = [{key: value} for value in values if value is not None or not declared]
        excused = excused or (self.edition == 1 and name in self.optional)
        unset = [item for item in self.items if not declared and key not in item.stratum]
        hidden = sum(self.values(item, name, excused).count(None) for item in unset)
        if self.clusters([item for item in self.items if key not in item.stratum], name, excused):
            raise NotCovered("the lowest or highest cell, where an answered item lacks the key")
        tail = TAIL / (len(cells) + max(hidden - 1, 0))

        def exact(clusters):
            if self.edition > 1:
                return worst_case_low(clusters, tail)
            p, n = point(clusters), effective_n(clusters)
            return beta_quantile(tail, p * n, n - p * n + 1) if p else 0

        far = "high" if lowest else "low"
        each = [
            self.deciding(name, cell, excused) | {far: self.ends(name, cell, excused, exact)[lowest]}
            for cell in cells
        ]
        return {end: (min if lowest else max)(limits[end] for limits in each) for end in each[0]}
