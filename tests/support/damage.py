"""Ways to damage a run's rows. Each takes the rows, and `failed` and `passed`, some items' ids."""

import copy
import unicodedata

VALUES = ("outcome", "score", "confidence", "cost")
DAMAGE = {}


def damage(function):
    DAMAGE[function.__name__] = function
    return function


def damaged(rows, kinds, draw):
    """The failures go first, since hiding them is what would help. Now and then the passes do."""
    totals, sign = {}, 1 if draw.random() < 0.8 else -1
    for row in rows:
        totals[row["item_id"]] = totals.get(row["item_id"], 0) + sign * row["outcome"]["correct"]
    order, size = sorted(totals, key=lambda item: (totals[item], draw.random())), draw.choice([1, 3, 12])
    rows = copy.deepcopy(rows)
    for kind in kinds:
        failed, passed = (
            [row for row in rows if row["item_id"] in ids] for ids in (order[:size], order[-size:])
        )
        DAMAGE[kind](rows, failed, passed, draw)
    return rows


@damage
def drop(rows, failed, passed, draw):
    rows[:] = [row for row in rows if row not in failed]


@damage
def drop_from_one_replicate(rows, failed, passed, draw):
    drop(rows, [row for row in failed if row["replicate"] == 0], passed, draw)


@damage
def blank(rows, failed, passed, draw):
    for row in failed:
        row |= {name: dict.fromkeys(row[name]) for name in ("outcome", "score", "cost") if name in row}


@damage
def blank_confidence(rows, failed, passed, draw):
    for row in failed:
        row.pop("confidence", None)


@damage
def error(rows, failed, passed, draw):
    for row in failed:
        for name in VALUES:
            row.pop(name, None)
        row["error"] = "timeout"


@damage
def bare_error(rows, failed, passed, draw):
    error(rows, failed, passed, draw)
    blank_stratum(rows, failed, passed, draw)


@damage
def error_called_a_pass(rows, failed, passed, draw):
    for row in failed:
        row |= {"error": "timeout", "outcome": {"correct": True}}


@damage
def blank_stratum(rows, failed, passed, draw):
    for row in failed:
        row.pop("stratum", None)


@damage
def rename_metric(rows, failed, passed, draw):
    for row in failed:
        for name in {"outcome", "score", "cost"} & row.keys():
            row[name] = {f"{key}_2": value for key, value in row[name].items()}


@damage
def rename_stratum(rows, failed, passed, draw):
    for row in failed:
        row["stratum"] = {f"{key}_2": value for key, value in row.get("stratum", {}).items()}


@damage
def respell_stratum(rows, failed, passed, draw):
    spell = draw.choice([str.upper, str.title, "{} ".format, "{}.".format, "\u200b{}".format])
    for row in failed:
        row["stratum"] = {key: spell(value) for key, value in row.get("stratum", {}).items()}


@damage
def respell_cluster(rows, failed, passed, draw):
    for row in rows:
        if "cluster" in row and row["fingerprint"][-1] in "02468":
            row["cluster"] = row["cluster"].upper()


@damage
def reorder(rows, failed, passed, draw):
    draw.shuffle(rows)


@damage
def sort_by_result(rows, failed, passed, draw):
    rows.sort(key=lambda row: bool(row.get("outcome", {}).get("correct")))


@damage
def duplicate_rows(rows, failed, passed, draw):
    rows += copy.deepcopy(passed)


@damage
def duplicate_under_new_ids(rows, failed, passed, draw):
    rows += [copy.deepcopy(row) | {"item_id": f"{row['item_id']}-{n}"} for row in passed for n in range(3)]


@damage
def duplicate_under_respelt_ids(rows, failed, passed, draw):
    spell = draw.choice(["{} ".format, lambda text: unicodedata.normalize("NFD", text)])
    rows += [copy.deepcopy(row) | {"item_id": spell(row["item_id"]), "fingerprint": None} for row in passed]


def _answered_again(row, like):
    return copy.deepcopy(row | {name: like[name] for name in VALUES if name in like})


@damage
def retry_as_a_replicate(rows, failed, passed, draw):
    """Of a few failures. Second answers to many would be new evidence, even with all the others at their worst."""
    last = max(row["replicate"] for row in rows)
    again = [row for row in failed if row["replicate"] == last and not row.get("outcome", {}).get("correct")][
        :3
    ]
    rows += [_answered_again(row, passed[0]) | {"replicate": last + 1} for row in again]


@damage
def retry_under_new_ids(rows, failed, passed, draw):
    rows += [_answered_again(row, passed[0]) | {"item_id": f"{row['item_id']}-again"} for row in failed]
