"""Which figures rest on different items, so that a card may combine their limits as independent."""

from collections.abc import Iterable

import numpy as np

from touchstone.figures.pack_rows import PackRows
from touchstone.items.codes import first_rows
from touchstone.items.table import Items


def packs_apart(items: Items) -> tuple[str, ...]:
    """The packs that share no id, fingerprint or cluster with another. Ids alike by chance only cost width."""
    if len(items.packs) < 2:
        return ()
    frame, linked = items.frame, set[str | None]()
    pack = frame["pack_id"].to_physical().to_numpy()
    for name in ("item_id", "fingerprint", "cluster"):
        if name in frame and frame[name].count():
            first = first_rows(frame.select(name))
            crossing = np.flatnonzero((pack != pack[first]) & frame[name].is_not_null().to_numpy())
            linked.update(frame["pack_id"].gather(np.append(crossing, first[crossing])).unique())
    return tuple(each for each in items.packs if each and each not in linked)


def keys_apart(pack: PackRows, keys: Iterable[str]) -> tuple[str, ...]:
    """The keys of which no cluster holds two values."""

    def apart(key: str) -> bool:
        if pack.cluster is None:
            return True
        codes, values = pack.stratum(key)
        chosen = (pack.cluster >= 0) & (codes < len(values) - 1)
        cluster, codes = pack.cluster[chosen], codes[chosen]
        value = np.zeros(int(cluster.max(initial=0)) + 1, np.intp)
        value[cluster] = codes
        return bool((value[cluster] == codes).all())

    return tuple(filter(apart, sorted(set(keys))))
