"""What weakens a run is said in every output, and nothing done later hides it."""

import json

import pytest

import touchstone as api
from tests.support.command import touchstone
from tests.support.grading import card, indicator, rows, rules, write_rows
from tests.support.runs import caveat_codes
from touchstone.backends.local import bubblewrap


def outputs(bundle):
    """What a reader of the sealed bundle may be looking at."""
    reports = (api.report(bundle, bundle.with_suffix(suffix)).path for suffix in (".html", ".md"))
    return [touchstone("verify", bundle).stdout, *(path.read_text() for path in reports)]


def assert_said(words, texts):
    assert [at for at, text in enumerate(texts) if words not in " ".join(text.split())] == []


def test_a_card_that_replaces_the_frozen_one_is_labelled_everywhere(project):
    project.freeze()
    plan, frozen, easier = (project.root / name for name in ("plan.yaml", "card.yaml", "easier.yaml"))
    frozen.write_text(card())
    easier.write_text(card(indicator(assessment=rules("greater_equal", 0))))
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"score_card": frozen.name}))
    api.freeze(plan, project.lock)
    project.run()
    api.estimate(project.out)
    steps = [touchstone("grade", project.out, "-s", easier).stdout, touchstone("bundle", project.out).stdout]
    assert_said("score card was chosen after the run", [*steps, *outputs(project.out)])


def test_an_unfinished_unit_is_named_everywhere(project):
    project.freeze("rows(40); sys.exit(replicate)", replicates=2)
    (project.root / "card.yaml").write_text(card())
    project.run()
    steps = (("estimate",), ("grade", "-s", project.root / "card.yaml"), ("bundle", "--allow-incomplete"))
    said = [touchstone(step, project.out, *options).stdout for step, *options in steps]
    assert_said("1 of 2 units did not finish", [*said, *outputs(project.out)])


@pytest.mark.skipif(not bubblewrap.is_usable(), reason="bubblewrap is absent, or cannot build a sandbox here")
def test_a_contained_resumption_does_not_hide_an_uncontained_attempt(project, monkeypatch):
    project.freeze("rows(); sys.exit(os.environ['MODE'].startswith('fail'))", system={"secrets": ["MODE"]})
    monkeypatch.setenv("MODE", "fail-this-time")
    assert not project.run(uncontained=True).complete
    monkeypatch.setenv("MODE", "pass-this-time")
    resumed = project.run(resume=True)
    assert [entry["isolation"] for entry in project.ledger("unit_finished")] == ["bubblewrap"]
    environment = json.loads((project.out / "environment.json").read_text())
    assert (environment["isolation"], environment["egress_enforced"]) == ("none", False)
    assert {"uncontained", "egress_unenforced", "units_retried"} <= caveat_codes(resumed)


def test_secrets_that_may_cross_plain_http_are_recorded(project, monkeypatch):
    monkeypatch.setenv("API_KEY", "not-a-real-key-0123")
    system = {"secrets": ["API_KEY"], "endpoints": ["http://llm.example.test:8000"], "cleartext": True}
    project.freeze(system=system)
    assert "cleartext" in caveat_codes(project.run(allow_unenforced_egress=True))


def test_a_metric_made_optional_after_the_run_is_labelled(tmp_path):
    run = write_rows(tmp_path, [*rows(40, 40), *({"item_id": n} for n in range(60))])
    assert_said("are missing: 60", [touchstone("estimate", run).stdout])
    excused = touchstone("estimate", run, "--optional", "correct").stdout
    assert_said("as optional was chosen after the run", [excused])
