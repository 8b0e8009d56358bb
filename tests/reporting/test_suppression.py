import json
import random
import re

import numpy as np
import pytest

import touchstone as api
from tests.reporting.test_report import Page
from tests.support.command import envelope, touchstone
from tests.support.grading import AT_LEAST, AT_MOST, card, indicator, rules, write_rows
from touchstone.present.suppression import SmallCells

KEYS = {"keys": ["group"]}
METRICS = {
    "cell": {"name": "ok", "stratum": {"group": "tiny"}},
    "worst": {"source": "worst_stratum", "name": "ok", **KEYS},
    "best": {"source": "best_stratum", "name": "ok", **KEYS},
    "gap": {"source": "largest_gap", "name": "ok", **KEYS},
    "ratio": {"source": "impact_ratio", "name": "ok", **KEYS},
    "sum": {
        "expression": "a + b",
        "values": {"a": {"name": "ok", "stratum": {"group": "tiny"}}, "b": {"name": "ok"}},
    },
}
CARD = card(
    *(
        indicator(each, rules(AT_MOST if id == "gap" else AT_LEAST, 0.8), id=id)
        for id, each in METRICS.items()
    )
)


def run(directory, tiny, sizes=(("large", 400, 240), ("other", 300, 150), ("next", 60, 33))):
    """`tiny` is how many of the 7 in the small group are true."""
    rows = [
        {"stratum": {"group": name}, "outcome": {"ok": n < true}}
        for name, size, true in (*sizes, ("tiny", 7, tiny))
        for n in range(size)
    ]
    random.Random(1).shuffle(rows)
    return write_rows(directory, [row | {"item_id": n} for n, row in enumerate(rows)])


def graded(tmp_path, tiny):
    (tmp_path / "card.yaml").write_text(CARD)
    return api.evaluate(
        run(tmp_path / f"run{tiny}", tiny), score_card=tmp_path / "card.yaml", disparities=["ok"]
    )


def texts(bundle, suffix, **options):
    return (
        api.report(bundle, bundle.with_suffix(suffix), suppress_below=n, **options).path.read_text()
        for n in (0, 10)
    )


@pytest.mark.parametrize("suffix", [".html", ".md"])
@pytest.mark.parametrize(
    ("tiny", "secrets"),
    [  # its rate, its interval, the gap or difference to it, and a ratio to it
        (1, ["14.3%", "2.6%", "51.3%", "45.7%", "0.2381"]),
        (6, ["85.7%", "48.7%", "97.4%", "35.7%", "25.7%", "0.5833"]),
    ],
)
def test_a_small_groups_figures_are_printed_nowhere_and_every_grade_stands(tmp_path, suffix, tiny, secrets):
    full, printed = texts(graded(tmp_path, tiny).path, suffix)
    printed = re.sub(r'\b[c]?x\d?="[\d.]+%"', "", printed)
    for secret in (*secrets, " 7 items"):
        assert secret in full and not re.search(rf"(?<![\d.]){re.escape(secret.strip())}", printed), secret
    grades = r'class="badge \w+">([^<]+)' if suffix == ".html" else r"\| \*\*(.+?)\*\* \|"
    assert re.findall(grades, printed) == re.findall(grades, full) and "No grade" in printed
    assert all(each in printed for each in ("60.0%", "50.0%", "fewer than 10 items", "changes no grade"))


def test_a_failure_of_a_large_group_is_still_named(tmp_path):
    _, printed = texts(graded(tmp_path, 1).path, ".html")
    opening = Page(printed.split("<nav")[0]).text
    assert (
        "the worst is group=other at 50.0%" in opening
        and "lowest ratio is 0.8333, for group=other" in opening
    )


def test_a_small_groups_confusion_matrix_and_curve_are_left_out(tmp_path):
    chance = random.Random(1)
    rows = (f"{n},{'tiny' if n < 9 else n % 2},{n % 3 > 0},{chance.random()}" for n in range(400))
    (tmp_path / "t.csv").write_text("\n".join(["id,group,truth,risk", *rows]))
    roles = {"truth": "truth", "predicted": "risk>0.5", "risk": "risk"}
    api.import_results(tmp_path / "t.csv", tmp_path / "run", stratum=["group"], **roles)
    full, printed = texts(api.evaluate(tmp_path / "run", by=["group"]).path, ".html")
    assert "tiny, 9 items" in full and "tiny, 9 items" not in printed
    rows = [Page(row).text.partition("group=tiny")[2] for row in printed.split("<tr>") if "group=tiny" in row]
    assert len(rows) > 10 and all(re.match(r"(suppressed( \[1\])?)+\s", row) for row in rows)


@pytest.mark.parametrize("command", ["compare", "trend"])
def test_a_comparison_keeps_its_finding_and_its_gate(tmp_path, command):
    gate = ["--require", "no-worse", "--margin", "0.05", "--higher-is-better", "ok", "--by", "group"]
    rows = [json.loads(line) for line in (run(tmp_path / "a", 7) / "items.jsonl").read_text().splitlines()]
    more = [{"item_id": f"m{n}", "stratum": {"group": "tiny"}, "outcome": {"ok": True}} for n in range(2)]
    base = write_rows(tmp_path / "base", rows + more)
    lost = [
        row | {"outcome": {"ok": False}} if row["stratum"]["group"] == "tiny" else row for row in rows + more
    ]
    touchstone(command, base, write_rows(tmp_path / "new", lost), *gate, "-o", tmp_path / "change", expect=3)
    full, printed = (Page(each).text for each in texts(tmp_path / "change", ".html"))
    assert "100.0%" in full and "100.0%" not in printed and "Not met" in printed
    assert re.search(r"ok, group=tinyWorse,\nbeyond marginsuppressed", printed)


@pytest.mark.parametrize("seed", range(12))
def test_no_sum_of_printed_figures_gives_a_small_groups(tmp_path, seed):
    chance = random.Random(seed)
    sizes = {(a, b): chance.choice([3, 12, 15, 20, 25, 30]) for a in "fmx" for b in "pqrs"}
    sizes |= {(a, "s"): 2 for a in "fmx" if seed % 2}
    groups = [{"a": a, "b": b} for (a, b), size in sizes.items() for _ in range(size)]
    rows = [{"item_id": n, "stratum": each, "outcome": {"ok": n % 3 > 0}} for n, each in enumerate(groups)]
    found = api.estimate(write_rows(tmp_path, rows), by=["a", "b"])

    def parts(cell):
        return [cell.stratum.items() <= {"a": a, "b": b}.items() for a, b in sizes]

    printed = [parts(each) for each in SmallCells(found, 10).estimates().estimates if each.point is not None]
    rank = np.linalg.matrix_rank(np.array(printed, float))
    small = [each for each in found.estimates if each.items < 10]
    assert small and len(printed) > 4
    assert all(np.linalg.matrix_rank(np.array([*printed, parts(each)], float)) > rank for each in small)


def test_a_lone_small_group_takes_the_next_smallest_with_it(tmp_path):
    for name, size, codes in (("alone", 80, ["suppression_widened"]), ("among", 8, [])):
        directory = run(
            tmp_path / name, 1, (("large", 400, 240), ("few", size, size * 3 // 8), (None, 20, 9))
        )
        said = envelope("evaluate", directory, "--by", "group", "--suppress-below", "10")
        assert [each["code"] for each in said["problems"]] == codes
        page = Page(directory.with_suffix(".html").read_text()).text
        assert "60.0%" in page and "37.5%" not in page
    with pytest.raises(api.TouchstoneError, match="Leave out one"):
        api.report(directory, suppress_below=10, examples=True)
