import json

import pytest

from tests.support.command import envelope, touchstone
from touchstone.api.plan import validate


@pytest.mark.parametrize(
    ("old", "new", "code", "line"),
    [
        ("type: llm_api", "type: credit_scorer", "system_type_mismatch", 11),
        ("system_under_test: chatbot", "system_under_test: chatbo", "system_undefined", 11),
        ("system_under_test: chatbot", "reference: chatbot", "system_missing", 10),
        ("id: qa", "id: Q-A", "value_invalid", 8),
        ("seed: 7", "seed: 7\nseed: 8", "duplicate_key", 4),
        ("seed: 7", "sede: 7", "key_unknown", 3),
        ("access_tier: black_box\n", "", "key_missing", 1),
        ("path: packs/qa", "path: packs/absent", "pack_manifest_missing", 9),
        ("path: packs/qa", "image: --privileged", "image_invalid", 9),
        ("    path: packs/qa\n", "", "pack_source", 8),
        ("    type: llm_api", "\ttype: llm_api", "yaml_syntax", 6),
    ],
)
def test_a_changed_line_is_refused_at_that_line(project, old, new, code, line):
    project.change(old, new)
    assert project.refused_with() == [(code, line)]


@pytest.mark.parametrize(
    ("added", "code"),
    [
        ("      judge: chatbot", "system_role_unknown"),
        ("    params: {max_items: lots}", "value_invalid"),
        ("    params: {max_items: 2.5}", "value_invalid"),
        ("    params: {max_item: 2}", "parameter_unknown"),
        ("    params: {seed: 1}", "parameter_reserved"),
        ("    params: {replicate: 1}", "parameter_reserved"),
        ("    params: {anything: .nan}", "value_invalid"),
        ("    replicates: 0", "value_invalid"),
        ("    items: 2.000", "value_invalid"),
        ("    shards: 2", "pack_not_shardable"),
        ("    strata: {langauge: [en]}", "stratum_undeclared"),
        ("    strata: {language: [fr]}", "stratum_value_undeclared"),
        ("    inputs: {questions: absent.jsonl}", "file_missing"),
        ("    inputs: {../up: plan.yaml}", "value_invalid"),
        ("  - {id: qa, path: packs/qa, systems: {system_under_test: chatbot}}", "duplicate_pack_id"),
        ("analysis: {by: [topic]}", "stratum_undeclared"),
        ("score_card: absent.yaml", "file_missing"),
    ],
)
def test_an_added_mistake_is_refused_at_its_line(project, added, code):
    project.add(added)
    assert project.refused_with() == [(code, 12)]


def test_a_plan_needs_a_pack(project):
    project.plan.write_text(project.plan.read_text().split("packs:")[0] + "packs: []\n")
    assert project.refused_with() == [("value_invalid", 7)]


def test_a_required_parameter_must_be_given(project):
    project.change("type: integer", "type: integer, required: yes", project.manifest)
    assert project.refused_with() == [("parameter_missing", 8)]


def test_more_units_or_parameters_than_the_limits_are_refused(project):
    project.add("    replicates: 1000000000000")
    assert [code for code, _ in project.refused_with()] == ["too_large"]
    project.change("replicates: 1000000000000", f"params: {{label: {'x' * 200_000}}}")
    assert [code for code, _ in project.refused_with()] == ["too_large"]


@pytest.mark.parametrize(
    "host",
    [
        *("https://api.example.com", "api.example.com:443", "api.example.com/v1", "*.example.com"),
        *(
            ".example.com",
            "example.com\n",
            "a.example\nhttp_access allow all",
            "example.com.",
            "localhost",
            "",
        ),
        *("10.0.0.1", "127.1", "0x7f.0.0.0x1", "0177.0.0.1", "2130706433", "::1", "[::1]", "::ffff:1.2.3.4"),
        *("１０.０.０.１", "exampl\u212a.com", "a b.example"),
    ],
)
def test_an_egress_entry_must_be_a_host_name(project, host):
    project.add(f"network:\n  egress: [{json.dumps(host)}]", project.manifest)
    (problem,) = project.refusal()
    assert (problem.code, problem.path, problem.line) == ("egress_invalid", str(project.manifest), 15)


@pytest.mark.parametrize(
    "url",
    [
        "llm.example:8443",
        "ftp://llm.example",
        "http://127.1",
        "http://0.0.0.0:80",
        "http://169.254.1.1",
    ],
)
def test_an_endpoint_must_be_a_reachable_url(project, url):
    project.set_on_system(f"endpoints: ['{url}']")
    assert project.refused_with() == [("endpoint_invalid", 7)]


def test_all_mistakes_in_plan_manifest_and_card_are_reported_at_once(project):
    project.change("seed: 7", "sede: 7")
    project.add("    params: {max_items: lots}\nanalysis: {by: [langauge]}\nscore_card: card.yaml")
    project.add("network: {egress: [10.0.0.1]}", project.manifest)
    (project.root / "card.yaml").write_text("score_card_name: c\nlevels: [A]\n")
    done = touchstone("validate", "plan.yaml", cwd=project.root, expect=1)
    for expected in ("plan.yaml:3:1", "Did you mean 'seed'?", "plan.yaml:12:", "Did you mean 'language'?"):
        assert expected in done.stderr
    assert "manifest.yaml:14:" in done.stderr
    assert "card.yaml:2:" in done.stderr


def test_a_stratum_that_only_some_packs_declare_is_a_warning(project):
    other = project.root / "packs/other/manifest.yaml"
    other.parent.mkdir()
    other.write_text("name: other\nversion: 1\ncommand: [sh]\n")
    project.add("  - {id: other, path: packs/other}\nanalysis: {by: [language]}")
    (note,) = validate(project.plan).warnings
    assert "'other'" in note.message


def test_an_image_pack_is_validated_against_the_manifest_under_packs(project):
    project.change("path: packs/qa", "image: registry.example/qa:1.0")
    nested = project.root / "plans/plan.yaml"
    nested.parent.mkdir()
    project.plan.rename(nested)
    result = envelope("validate", "plan.yaml", cwd=nested.parent)
    assert (result["ok"], result["command"], result["result"]["packs"]) == (True, "validate", 1)
    assert result["result"]["manifests"] == str(project.root / "packs")


def test_a_path_that_does_not_exist_is_a_usage_error(tmp_path):
    assert touchstone("validate", tmp_path / "absent.yaml", "--json", expect=2).stdout == ""


@pytest.mark.parametrize("params", ["{top_p: 0,9}", "{max_tokens: 4,096}", "{top_p:0.9}", "{top_p=0.9}"])
def test_a_parameter_that_yaml_would_split_or_join_is_refused(project, params):
    project.set_on_system(f"params: {params}")
    assert [(problem.code, problem.line) for problem in project.refusal()] == [("yaml_syntax", 7)]


def test_a_path_that_the_system_refuses_is_reported_with_its_line(project):
    project.add(f"    inputs: {{questions: {'q' * 300}}}")
    (problem,) = project.refusal()
    assert (problem.code, problem.subject) == ("os_error", "packs[0].inputs.questions") and problem.line
