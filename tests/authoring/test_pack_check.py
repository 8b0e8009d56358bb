import pytest

from tests.support.command import ROOT, envelope, touchstone
from tests.support.images import pack_image
from touchstone.api.init import init, init_pack
from touchstone.authoring.pack_check import check_pack
from touchstone.errors import TouchstoneError

START = "    arguments = parser.parse_args()\n"


@pytest.fixture
def pack(tmp_path):
    init_pack(tmp_path / "my pack")
    return tmp_path / "my pack"


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def flagged(points):
    assert all(point.remedy for point in points if point.cause)
    return {point.code: point.result for point in points if point.cause}


@pytest.mark.parametrize("template", sorted(path.parent.name for path in ROOT.glob("packs/*/manifest.yaml")))
def test_every_shipped_pack_can_be_copied(tmp_path, template):
    written = init_pack(tmp_path / "ours", template=template)
    assert (tmp_path / "ours/run.py").read_bytes() == (ROOT / "packs" / template / "run.py").read_bytes()
    assert (tmp_path / "ours/manifest.yaml").read_text().startswith('name: "ours"\n')
    assert not any("__pycache__" in path.parts for path in written)


def test_an_unknown_pack_is_answered_with_the_nearest(tmp_path):
    done = touchstone("pack", "init", "ours", "--from", "chatqa", cwd=tmp_path, expect=1)
    assert "Did you mean 'chat_qa'?" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_new_pack_meets_every_point(tmp_path):
    touchstone("pack", "init", "fresh", cwd=tmp_path)
    assert 'name: "fresh"' in (tmp_path / "fresh/manifest.yaml").read_text()
    result = envelope("pack", "check", "fresh", cwd=tmp_path)
    assert (result["command"], set(result["result"]["points"].values())) == ("pack check", {"passed"})


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('"--test-params"', '"--params"', "exit"),
        ("rows.write(json.dumps(row)", "print(json.dumps(row)", "results"),
        ('"confidence": confidence', '"confidence": 1.7', "results"),
        ('{"language": question["language"]}', '{"language": question["language"], "kind": "sum"}', "strata"),
        ('{"language": question["language"]}', '{"language": "xx"}', "strata"),
        ('"item_id": question["id"]', '"item_id": str(random.random())', "stable_ids"),
        (START, START + '    arguments.output_dir = Path("/output")\n', "output_dir"),
        (START, START + '    print(__import__("os").environ)\n', "credentials"),
        ('"responder": "stand-in"', '"key": __import__("os").environ["OPENAI_API_KEY"]', "credentials"),
        ('"confidence": confidence,', "", "declarations"),
        (
            "            rows.write(",
            '            row["trace_ref"] = "absent"\n            rows.write(',
            "traces",
        ),
    ],
)
def test_each_breach_fails_its_own_point(pack, old, new, code):
    change(pack / "manifest.yaml", "selectable: true", "")
    change(pack / "run.py", old, new)
    assert flagged(check_pack(pack)) == {code: "failed"}


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('params.get("list_items")', "False", "roster"),
        ("in wanted:", "in by_id:", "selection"),
        ("in wanted:", "in list(by_id)[: len(wanted)]:", "selection"),
        ("in wanted:", "in wanted[1:]:", "selection"),
        ("row = describe(question) | {", 'row = describe(question) | {"fingerprint": "other",', "as_listed"),
        ("for q in by_id.values()", 'for q in list(by_id.values())[params["seed"] % 2 :]', "stable_ids"),
    ],
)
def test_each_breach_of_a_selectable_pack_fails_its_own_point(pack, old, new, code):
    change(pack / "run.py", old, new)
    assert flagged(check_pack(pack)) == {code: "failed"}


def test_ids_that_follow_the_seed_are_only_doubtful(pack):
    change(pack / "manifest.yaml", "selectable: true", "")
    change(
        pack / "run.py",
        "            rows.write(",
        '            row["item_id"] += str(params["seed"])\n            rows.write(',
    )
    assert flagged(check_pack(pack)) == {"stable_ids": "doubtful"}


def test_a_failure_exits_1_with_the_end_of_the_log_and_the_fix(pack):
    change(pack / "run.py", START, START + '    raise SystemExit("no model here")\n')
    done = touchstone("pack", "check", pack, expect=1)
    assert "| no model here" in done.stderr and "check a plan" in done.stderr
    assert "not checked" in done.stdout


def test_the_operators_own_keys_are_not_handed_to_a_pack_without_a_plan(pack, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-real-one")
    guard = '    assert __import__("os").environ.get("OPENAI_API_KEY", "canary").startswith("canary")\n'
    change(pack / "run.py", START, START + guard)
    assert flagged(check_pack(pack)) == {}


def test_a_pack_with_a_required_parameter_is_checked_through_a_plan(tmp_path):
    init(tmp_path)
    change(tmp_path / "packs/example_pack/manifest.yaml", "required: false", "required: true")
    with pytest.raises(TouchstoneError, match="Write a small plan"):
        check_pack(tmp_path / "packs/example_pack")
    assert flagged(check_pack(tmp_path / "plan.yaml")) == {}


@pytest.mark.containers
@pytest.mark.parametrize(
    ("added", "expected"), [("", {}), ("RUN chmod 600 /app/run.py\n", {"any_user": "failed"})]
)
def test_an_image_must_work_for_a_user_who_is_not_root(pack, added, expected):
    change(pack / "Dockerfile", "ENTRYPOINT", added + "ENTRYPOINT")
    assert flagged(check_pack(pack_image(pack, f"localhost/touchstone-test-check:{len(added)}"))) == expected


def test_an_import_has_nothing_to_check(tmp_path):
    plan = tmp_path / "plan.yaml"
    plan.write_text("{plan_name: p, access_tier: t, packs: [{id: a, import: {file: a.csv, outcome: ok}}]}")
    with pytest.raises(TouchstoneError, match="is an import"):
        check_pack(plan)
