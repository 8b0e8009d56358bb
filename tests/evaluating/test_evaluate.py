import json
import shutil

import pytest

import touchstone as api
from tests.support.command import BIN, envelope, touchstone
from touchstone.api.init import init


@pytest.fixture
def project(tmp_path):
    init(tmp_path)
    return tmp_path


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_demo_seals_a_bundle_and_labels_its_stand_in_in_every_output(tmp_path):
    printed = touchstone("demo", cwd=tmp_path).stdout
    assert printed.splitlines()[-1] == "Report: touchstone-demo.html"
    bundle = tmp_path / "touchstone-demo"
    files = (tmp_path / "touchstone-demo.html", bundle / "estimates.json", bundle / "scorecard.json")
    for output in (printed, touchstone("verify", bundle).stdout, *(path.read_text() for path in files)):
        assert "describe no real system" in output
    assert not (bundle / "plan.origin.json").exists()
    again = envelope("demo", cwd=tmp_path)["result"]
    assert (again["path"], again["level"], again["items"]) == ("touchstone-demo-2", "recomputed", 400)


def test_the_demo_runs_without_bubblewrap_or_docker_and_says_so(tmp_path):
    result = envelope("demo", cwd=tmp_path, env={"PATH": str(BIN)})["result"]
    assert "uncontained" in {caveat["code"] for caveat in result["caveats"]}


def test_init_overwrites_nothing_and_writes_all_or_none(tmp_path):
    (tmp_path / "plan.yaml").write_text("mine")
    assert envelope("init", tmp_path, expect=1)["problems"][0]["code"] == "file_exists"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"plan.yaml": "mine"}


def test_one_command_gives_what_the_steps_give(project):
    whole = api.evaluate(project / "plan.yaml", project / "whole")
    for step in ("validate plan.yaml", "freeze plan.yaml -o lock", "run lock -o steps", "estimate steps"):
        assert envelope(*step.split(), cwd=project)["ok"]
    for step in ("grade", "bundle", "verify", "report"):
        assert envelope(step, "steps", cwd=project)["command"] == step
    assert (project / "steps/items.jsonl").read_bytes() == (project / "whole/items.jsonl").read_bytes()
    graded = json.loads((project / "steps/scorecard.json").read_text())["indicators"]
    assert [each["level"] for each in graded] == [each.level for each in whole.scorecard.indicators]


@pytest.mark.parametrize(("level", "code"), [("C", 0), ("A", 3)])
def test_a_required_level_decides_the_exit_code_and_the_bundle_is_sealed_either_way(project, level, code):
    touchstone("evaluate", "plan.yaml", "-o", "out", "--require", level, cwd=project, expect=code)
    assert api.verify(project / "out").level == "recomputed"


@pytest.mark.parametrize(
    "ending", ["    raise SystemExit(1)", "    open('/output/items.jsonl', 'w').close()"]
)
def test_a_failed_unit_gives_no_grade_and_the_report_says_so(project, ending):
    change(project / "packs/example_pack/manifest.yaml", "selectable: true", "")
    change(project / "packs/example_pack/run.py", "\n    main()", f"\n    main()\n{ending}")
    failed = envelope("evaluate", "plan.yaml", "-o", "out", cwd=project, expect=1)
    assert failed["problems"][-1]["code"] == "run_incomplete"
    assert [each["code"] for each in failed["problems"]].count("run_incomplete") == 1
    assert not {"scorecard.json", "MANIFEST.json"} & {path.name for path in (project / "out").iterdir()}
    assert "is incomplete" in (project / "out.html").read_text()

    sealed = api.evaluate(project / "out", allow_incomplete=True, require="C")
    assert {each.verdict for each in sealed.scorecard.indicators} == {"ungraded"}
    assert sealed.scorecard.gate.result == "inconclusive"
    assert "incomplete" in {caveat.code for caveat in api.verify(project / "out").caveats}


@pytest.mark.parametrize(
    "options",
    [
        {"require": "Z"},
        {"sign": "absent"},
        {"report": "out/report.html"},
        {"report": "r.docx"},
        {"audit": "card.yaml"},
    ],
)
def test_a_mistake_in_a_late_step_costs_no_run(project, monkeypatch, options):
    monkeypatch.chdir(project)
    with pytest.raises(api.TouchstoneError):
        api.evaluate("plan.yaml", "out", **options)
    assert not (project / "out").exists()


def test_a_directory_with_other_files_never_becomes_the_bundle(project):
    before = sorted(project.rglob("*"))
    with pytest.raises(api.TouchstoneError, match="other files"):
        api.evaluate(project / "plan.yaml", project)
    assert sorted(project.rglob("*")) == before


def test_a_directory_of_rows_is_graded_with_a_card_that_is_labelled_late(project):
    api.evaluate(project / "plan.yaml", project / "first")
    (project / "rows").mkdir()
    shutil.copy(project / "first/items.jsonl", project / "rows")
    done = api.evaluate(project / "rows", score_card=project / "card.yaml", calibrate=["correct"])
    assert not done.scorecard.score_card_frozen
    assert "chosen after the run" in done.report.read_text()
    assert done.verification.level == "intact"


def test_a_plan_without_a_card_is_estimated_and_sealed(project):
    change(project / "plan.yaml", "score_card: card.yaml", "")
    assert "no score card" in touchstone("evaluate", "plan.yaml", "-o", "out", cwd=project).stdout
    assert api.verify(project / "out").level == "recomputed"


def test_many_cells_are_left_to_the_report_when_there_are_grades_to_show(tmp_path):
    (tmp_path / "card.yaml").write_text(
        "score_card_name: c\nlevels: [A, B]\nindicators:\n  - id: accuracy\n    metric: {name: correct}\n"
        "    assessment: [{level: A, condition: greater_equal, threshold: 0}]\n"
    )
    rows = (
        f'{{"item_id": {n}, "stratum": {{"shop": {n % 25}}}, "outcome": {{"correct": true}}}}\n'
        for n in range(50)
    )
    (tmp_path / "run").mkdir()
    (tmp_path / "run/items.jsonl").write_text("".join(rows))
    printed = touchstone("evaluate", "run", "--by", "shop", "-s", "card.yaml", cwd=tmp_path).stdout
    assert "Not shown: 25 figures by stratum" in printed and "shop=13" not in printed
    assert "shop=13" in (tmp_path / "run.html").read_text()


def test_an_import_meets_a_required_level_only_where_that_is_allowed(tmp_path):
    (tmp_path / "answers.csv").write_text("id,correct\n1,true\n2,false\n")
    api.import_results(tmp_path / "answers.csv", tmp_path / "run", id="id", outcome="correct")
    verify = ("verify", api.evaluate(tmp_path / "run").path, "--require", "recomputed")
    assert "add --allow-imported" in touchstone(*verify, expect=3).stderr
    touchstone(*verify, "--allow-imported")
