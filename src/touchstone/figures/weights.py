"""Each item's weight, from the field `weight` of its rows."""

import numpy as np

from touchstone.errors import TouchstoneError
from touchstone.estimators.clusters import power_of_two
from touchstone.estimators.intervals import Bools, Floats, Ints
from touchstone.items.fields import brief
from touchstone.items.table import Items
from touchstone.text import count

_GIVE = "Give every item one weight, a number from 0 up. If the field means something else, rename it."


def item_weights(items: Items, item: Ints, only_errors: Bools) -> Floats:
    """The largest is about 1. NaN for an item that has only errors, and no weight on any of them."""
    frame = items.frame
    by_row, stated = frame["weight"].to_numpy(), frame["weight"].is_not_null().to_numpy()
    weight = np.full(len(only_errors), np.nan)
    weight[item[stated][::-1]] = by_row[stated][::-1]
    for faulty, what in (
        (stated & np.isnan(by_row), "has a weight that is not a number from 0 up"),
        (stated & (by_row != weight[item]), "has different weights on its rows"),
        ((np.isnan(weight) & ~only_errors)[item], "has no weight, and other items have one"),
    ):
        if faulty.any():
            line, item_id = frame.select("line", "item_id").row(int(faulty.argmax()))
            others = len(np.unique(item[faulty])) - 1
            more = f" The same goes for {count(others, 'other')}." if others else ""
            message = f"Item {brief(item_id)} {what}.{more}"
            raise TouchstoneError.of("weight_invalid", message, _GIVE, path=items.path, line=line)
    largest = np.fmax.reduce(weight, initial=0)
    if not largest:
        raise TouchstoneError.of("weight_invalid", "Every weight is 0.", _GIVE, path=items.path)
    return np.asarray(weight / power_of_two(largest))
