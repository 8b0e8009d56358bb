import csv
import json
import shutil
import subprocess
import sys

import pandas
import polars
import pytest

from tests.support.command import envelope, shared, touchstone
from tests.support.estimating import assert_alike, cell, codes, estimated, passes, planned, row
from tests.support.rows import write_rows
from touchstone.api.estimate import estimate
from touchstone.api.seal import seal
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.present import plain
from touchstone.present.sections.overview import estimates_digest

ROWS = [*passes(9, 10, language="en"), *passes(2, 10, 10, language="yo")]


@pytest.fixture
def run(tmp_path):
    return write_rows(tmp_path / "run/items.jsonl", ROWS).parent


def test_the_command_prints_a_table_and_ends_with_the_caveats(run):
    lines = [
        " ".join(line.split()) for line in touchstone("estimate", run, "--by", "language").stdout.splitlines()
    ]
    assert "language=yo 20.0% 5.7% to 51.0% 10" in lines
    assert lines[-2] == "- Grouping by 'language' was chosen after the run."


def test_the_envelope_and_the_file_keep_the_existing_keys(run):
    result = envelope("estimate", run)["result"]
    assert [result[key] for key in ("path", "estimates", "items", "packs")] == [
        f"{run}/estimates.json",
        1,
        20,
        ["qa"],
    ]
    (stored,) = json.loads((run / "estimates.json").read_text())["estimates"]
    assert [stored[key] for key in ("metric", "stratum", "n", "k", "estimator")] == [
        "correct",
        {},
        20,
        11,
        "wilson",
    ]


def test_rates_need_none_of_the_slow_imports(run):
    script = (
        "import sys; from touchstone.cli.main import main\n"
        "try: main(['estimate', sys.argv[1], '--by', 'language'])\n"
        "finally: print(sorted({'scipy.stats', 'rich', 'yaml', 'pandas', 'numpy.f2py.f2py2e'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script, run], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[]"


def test_the_number_of_threads_changes_nothing(tmp_path):
    rows = [
        row(at // 2, at % 3, quality=at**3 % 101 / 7, language=at // 2 % 9, replicate=at % 2)
        for at in range(3000)
    ]
    run, found = write_rows(tmp_path / "items.jsonl", rows).parent, []
    for threads in "14":
        touchstone(
            "estimate", run, "-b", "language", env={"POLARS_MAX_THREADS": threads, "OMP_NUM_THREADS": threads}
        )
        found.append(json.loads((run / "estimates.json").read_text()))
    assert_alike(*found)


@pytest.mark.parametrize("version", ["0.0.1", "0.3.0"])
def test_a_bundle_of_touchstone_dqi(tmp_path, version):
    estimates = estimate(shared(f"data/bundles/golden-{version}"), out=tmp_path)
    correct = [each for each in estimates.estimates if each.metric == "correct"]
    assert (sum(each.k for each in correct), sum(each.n for each in correct), estimates.pooled) == (
        80,
        120,
        False,
    )


def test_a_sealed_bundle_is_read_and_never_written(run, tmp_path):
    estimate(run)
    seal(run)
    before = {path: path.read_bytes() for path in run.iterdir()}
    for inside in (None, run / "again"):
        with pytest.raises(TouchstoneError, match="sealed"):
            estimate(run, by=["language"], out=inside)
    assert cell(estimate(run, by=["language"], out=tmp_path / "again"), language="yo").k == 2
    assert {path: path.read_bytes() for path in run.iterdir()} == before
    write_rows(run / "items.jsonl", ROWS[:9])
    with pytest.raises(TouchstoneError, match="not the rows that the bundle was sealed with"):
        estimate(run, out=tmp_path / "again")


def test_estimates_never_go_into_another_run(run, tmp_path):
    with pytest.raises(TouchstoneError, match="another run"):
        estimate(run, out=shutil.copytree(run, tmp_path / "other"))


def test_nothing_made_from_earlier_estimates_is_left_looking_current(run):
    estimate(run, csv=True)
    (run / "scorecard.json").write_text("{}")
    estimate(run)
    assert (run / "scorecard.json").exists()
    with pytest.warns(match="has been removed"):
        estimate(run, by=["language"])
    assert not (run / "scorecard.json").exists()
    assert "language=yo" in (run / "estimates.csv").read_text()


@pytest.mark.parametrize(
    ("content", "choices", "said"),
    [
        (None, {}, "no items.jsonl"),
        ([], {}, "no rows"),
        ([row(0)], {}, "No row has an outcome, a score or a cost"),
        (ROWS, {"resamples": 0}, "resamples"),
        (ROWS, {"seed": -1}, "seed"),
        (ROWS, {"calibrate": ["correct"]}, "gives a confidence"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, content, choices, said):
    if content is not None:
        write_rows(tmp_path / "items.jsonl", content)
    with pytest.raises(TouchstoneError, match=said):
        estimate(tmp_path, **choices)
    assert not (tmp_path / "estimates.json").exists()


@pytest.mark.parametrize("library", [polars, pandas])
def test_a_frame_gives_what_its_file_gives(run, library):
    estimates = estimate(library.DataFrame(ROWS), by="language")
    assert estimates.estimates == estimate(run, by=["language"]).estimates
    assert estimates.to_polars()["point"].to_list() == [0.55, 0.9, 0.2]
    assert "unknown_origin" in codes(estimates)


def test_names_are_inert_in_a_spreadsheet(tmp_path):
    rows = [row(at, pack_id="@x", stratum={"+k": "a;=1+1"}, score={"=cmd()": -at}) for at in range(9)]
    estimate(write_rows(tmp_path / "items.jsonl", rows).parent, by=["+k"], csv=True)
    with (tmp_path / "estimates.csv").open(encoding="utf-8-sig") as lines:
        found = list(csv.DictReader(lines))[1]
    assert [found[key] for key in ("pack_id", "metric", "point")] == ["'@x", "'=cmd()", "-4.0"]
    assert found["cell"] == "'+k=\"a;'=1+1\"" and "unknown_origin" in found["caveats"]


def test_many_cells_print_as_the_worst_and_a_count():
    rows = [row(at, at != 1234, language=f"v{at}") for at in range(3000)]
    record = planned(by=["language"], metrics={"correct": MetricDeclaration(higher_is_better=True)})
    lines = list(plain.lines(estimates_digest(estimated(rows, record))))
    assert len(lines) < 25 and "language=v1234" in lines[3]
    assert any("2,990 more, none worse" in line for line in lines)


def test_the_table_shows_missing_values_and_scores_as_they_are():
    rows = [row(at, True, quality=801 + at % 2 * 2) for at in range(40)]
    lines = [
        " ".join(line.split()) for line in plain.lines(estimates_digest(estimated(rows, planned(items=100))))
    ]
    assert lines[2] == "correct (all) 100.0% 91.2% to 100.0% 40 60 30.9% to 100.0%"
    assert lines[3].startswith("quality (all) 802 ") and lines[3].endswith("60 unbounded [1]")
