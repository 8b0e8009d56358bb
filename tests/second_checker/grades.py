"""From deciding limits and a card's rules to a verdict."""

import operator

from tests.second_checker.card_text import NotCovered

# Each condition's comparison, and the two ends that it is tried on.
INTERVAL, POINT = ("low", "high"), ("point_low", "point_high")
CONDITIONS = {
    "greater_equal_ci_lower": (operator.ge, INTERVAL),
    "less_equal_ci_upper": (operator.le, INTERVAL),
    "greater_equal": (operator.ge, POINT),
    "greater_than": (operator.gt, POINT),
    "less_equal": (operator.le, POINT),
    "less_than": (operator.lt, POINT),
}


def holds(rule, limits):
    """True, False, or None if the rule is open."""
    if rule["condition"] not in CONDITIONS:
        raise NotCovered(rule["condition"])
    compare, ends = CONDITIONS[rule["condition"]]
    results = {compare(round(limits[end], 12), round(rule["threshold"], 12)) for end in ends}
    return results.pop() if len(results) == 1 else None


def reachable(rules, limits):
    """The best level that is open or holds, and the best that holds. None stands for no level."""
    results = [(rule["level"], holds(rule, limits)) for rule in rules]
    best = next((level for level, result in results if result is not False), None)
    return best, next((level for level, result in results if result), None)


def verdict(best, earned, levels, ceiling):
    best, earned = (level and max(level, ceiling or level, key=levels.index) for level in (best, earned))
    if best is None:
        return {"verdict": "ungraded", "level": None, "between": []}
    if best == earned:
        return {"verdict": "graded", "level": earned, "between": []}
    return {"verdict": "indeterminate", "level": None, "between": [best, earned] if earned else [best]}


def gate(verdicts, levels, requirement):
    enough = levels[: levels.index(requirement) + 1]
    possible = [each["between"] or [each["level"]] for each in verdicts]
    if any(each[0] not in enough for each in possible):
        return "not_met"
    earned = [each["level"] or [*each["between"], None][1] for each in verdicts]
    return "met" if all(level in enough for level in earned) else "inconclusive"
