import hashlib
import shutil
import venv

import pytest

from touchstone.api.plan import freeze
from touchstone.errors import TouchstoneError


@pytest.mark.parametrize("typed", ["no", "on", "12:30", "2026-01-01", "1.10", "010", "true", "1e3"])
def test_a_string_parameter_is_the_text_as_typed(project, typed):
    project.add(f"    params:\n      label: {typed}")
    assert project.lock().packs[0].params == {"label": typed}


def test_other_parameters_take_their_declared_types(project):
    project.add("    params: {max_items: '30', strict: yes, anything: [no, 1.5, {a: ~}]}")
    assert project.lock().packs[0].params == {
        "max_items": 30,
        "strict": True,
        "anything": ["no", 1.5, {"a": None}],
    }


def test_the_manifest_is_pinned_into_the_lock(project):
    project.add("calibrates: correct", project.manifest)
    project.add("    replicates: 2\n    strata: {language: [no, en]}")
    (pack,) = project.lock().packs
    assert (pack.version, pack.calibrates) == ("1.0", "correct")
    assert (pack.strata, pack.narrowed) == ({"language": ("no", "en")}, ("language",))
    assert pack.seeds[0] == 4429099725718122 != pack.seeds[1]


def test_any_listed_type_fits_and_types_are_free_form(project):
    project.change("llm_local", "phone tree", project.manifest)
    project.change("type: llm_api", "type: phone tree")
    assert project.lock().systems["chatbot"].type == "phone tree"


def test_endpoints_reach_only_a_pack_that_asks_for_them(project):
    project.set_on_system("endpoints: ['https://llm.example:8443']")
    frozen = freeze(project.plan, project.root / "lock")
    assert frozen.lock.packs[0].destinations == ()
    assert [note.code for note in frozen.warnings] == ["endpoints_unused"]


def test_the_same_plan_gives_the_same_bytes_wherever_and_however_it_is_saved(project, tmp_path_factory):
    first = freeze(project.plan, project.root / "lock")
    elsewhere = shutil.copytree(project.root, tmp_path_factory.mktemp("moved") / "project")
    (elsewhere / "plan.yaml").write_bytes(b"\xef\xbb\xbf" + project.plan.read_bytes().replace(b"\n", b"\r\n"))
    (elsewhere / "packs/qa/__pycache__").mkdir()
    (elsewhere / "packs/qa/__pycache__/run.pyc").write_bytes(b"compiled")
    assert freeze(elsewhere / "plan.yaml", elsewhere / "a/b").path.read_bytes() == first.path.read_bytes()
    digest = hashlib.sha256(first.path.read_bytes()).hexdigest()
    assert (project.root / "lock/PLAN.sha256").read_text() == f"{digest}  plan.lock.json\n"


def test_pins_follow_the_pack_and_its_inputs(project):
    (project.root / "q.txt").write_text("one")
    project.add("    inputs: {questions: {path: q.txt, confidential: true}}")
    before = project.lock().packs[0]
    assert before.inputs["questions"].sha256 == hashlib.sha256(b"one").hexdigest()
    assert before.inputs["questions"].confidential
    (project.manifest.parent / "run.py").write_text("pass")
    assert project.lock().packs[0].directory.sha256 != before.directory.sha256


def test_a_link_in_a_pack_cannot_be_pinned(project):
    (project.manifest.parent / "link").symlink_to(project.plan)
    assert project.refused_with() == [("symlink", 9)]


def test_a_lock_with_a_run_is_never_replaced_by_another(project):
    before = freeze(project.plan, project.root / "lock").path.read_bytes()
    (project.root / "lock/items.jsonl").write_text("{}")
    project.lock()
    project.change("seed: 7", "seed: 8")
    with pytest.raises(TouchstoneError, match="new directory"):
        project.lock()
    assert (project.root / "lock/plan.lock.json").read_bytes() == before


def test_a_lock_is_not_written_into_what_it_pins(project):
    with pytest.raises(TouchstoneError, match="must not change once frozen"):
        freeze(project.plan, project.manifest.parent / "out")


def test_a_word_that_used_to_be_a_boolean_is_text_with_a_warning_where_no_type_says_which(project):
    project.set_on_system("params: {sample: no, language: 'no', max_tokens: 32_000, build: 2024_01}")
    project.add("    params: {label: no, strict: no, anything: {cache: [On]}}")
    frozen = freeze(project.plan, project.root / "lock")
    params = {"sample": "no", "language": "no", "max_tokens": 32000, "build": "2024_01"}
    assert frozen.lock.systems["chatbot"].params == params
    assert [(note.line, note.message) for note in frozen.warnings] == [
        (7, "systems.chatbot.params.sample is passed as the text 'no', not as false."),
        (13, "packs[0].params.anything.cache[0] is passed as the text 'On', not as true."),
    ]


def test_a_virtual_environment_inside_a_pack_is_no_part_of_it(project):
    before = project.lock()
    venv.create(project.manifest.parent / "env", symlinks=True)
    assert project.lock() == before
    (project.manifest.parent / "env.py").write_text("pass")
    assert project.lock() != before
