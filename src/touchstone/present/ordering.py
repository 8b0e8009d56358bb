"""What a reader is shown first, where there is no room for everything."""

from touchstone.contracts.comparison import Difference


def worst_first(each: Difference) -> tuple[bool, bool, float]:
    """The whole sample, then the cells that are shown to be worse, each by how much it lost."""
    gain = (each.point or 0) * (-1 if each.higher_is_better is False else 1)
    return bool(each.stratum), each.finding != "worse", gain
