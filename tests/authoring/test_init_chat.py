"""From a file of questions to a graded report in two commands, with no container."""

import json

import msgspec
import polars as pl
import pytest
import yaml

import touchstone
from tests.support.chat_provider import chat_provider, completion
from tests.support.chat_qa import KEY, adding
from tests.support.command import envelope
from tests.support.command import touchstone as command
from tests.support.runs import traces_of
from tests.support.system import SANDBOX
from touchstone.api.init import init
from touchstone.contracts.lock import Lock
from touchstone.errors import TouchstoneError
from touchstone.files.pins import sha256_path
from touchstone.files.shipped_packs import shipped_pack
from touchstone.plan.freeze import write_lock

SUMS = "Question;Answer;Topic\n" + "".join(f"{n}+1;{n + 1};{'ab'[n % 2]}\n" for n in range(50))
HOSTED = "https://api.example.test/v1"
needs_sandbox = pytest.mark.needs(*SANDBOX)


@pytest.fixture
def start(tmp_path):
    def plan(url, text=SUMS, name="sums.csv", **options):
        (tmp_path / name).write_text(text)
        init(tmp_path / "project", **{"chat": url, "model": "m", "questions": tmp_path / name} | options)
        return tmp_path / "project/plan.yaml"

    return plan


def codes(evaluation):
    return {caveat.code for caveat in evaluation.caveats}


def edit(plan, change):
    document = yaml.safe_load(plan.read_text())
    change(document)
    plan.write_text(json.dumps(document))


@needs_sandbox
def test_a_server_on_loopback_is_graded_contained_without_squid_or_docker(tmp_path):
    (tmp_path / "sums.csv").write_text(SUMS)
    with chat_provider(adding) as (url, requests):
        address = url.removesuffix("/v1")
        said = command(
            "init", "p", "--chat", address, "--model", "m", "--questions", "sums.csv", cwd=tmp_path
        )
        done = envelope(
            *said.stdout.split("Next: touchstone ")[1].split(), cwd=tmp_path, env={"OPENAI_API_KEY": KEY}
        )
    assert (done["problems"], len(requests), {each.authorization for each in requests}) == ([], 50, {None})
    run = tmp_path / "p/run-1"
    assert json.loads((run / "scorecard.json").read_text())["indicators"][0]["level"] == "A"
    assert touchstone.verify(run).level == "recomputed"
    environment = json.loads((run / "environment.json").read_text())
    assert (environment["isolation"], environment["egress_enforced"]) == ("bubblewrap", True)
    logged = {line.split(" ", 1)[1] for line in (run / "runs/qa-0/qa-0.egress.log").read_text().splitlines()}
    assert logged == {f"127.0.0.1 {address.rpartition(':')[2]} allowed"}


def test_with_no_sandbox_our_own_pack_still_runs_and_says_so(start, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("LOCAL_KEY", KEY)
    with chat_provider(adding) as (url, requests):
        done = touchstone.evaluate(start(url, key_env="LOCAL_KEY"), tmp_path / "run")
    assert {"uncontained", "egress_unenforced"} <= codes(done) and "cleartext" not in codes(done)
    assert (done.scorecard.indicators[0].level, requests[0].authorization) == ("A", f"Bearer {KEY}")
    assert traces_of(KEY, tmp_path) == []


@needs_sandbox
def test_with_no_squid_it_keeps_its_sandbox_and_goes_through_the_corporate_proxy(
    start, tmp_path, monkeypatch, without_squid
):
    with chat_provider(adding) as (proxy, requests):
        monkeypatch.setenv("TOUCHSTONE_PROXY_PARENT", proxy.removesuffix("/v1"))
        done = touchstone.evaluate(start("http://llm.example.test/v1"), tmp_path / "run")
    assert "egress_unenforced" in codes(done) and "uncontained" not in codes(done)
    assert {each.path for each in requests} == {"http://llm.example.test/v1/chat/completions"}


@pytest.mark.parametrize("forgery", ["command", "directory", "library"])
def test_anyone_else_s_code_never_falls_back(start, tmp_path, monkeypatch, forgery):
    plan = start("http://127.0.0.1:9")
    touchstone.freeze(plan, tmp_path / "lock")
    lock = json.loads((tmp_path / "lock/plan.lock.json").read_text())
    [pack] = lock["packs"]
    if forgery == "command":
        pack["command"] = ["python3", "-c", "print()"]
    elif forgery == "directory":
        pack["directory"]["sha256"] = pack["inputs"]["questions"]["sha256"]
    else:
        pack |= {"builtin": "classifier"}
        pack["directory"]["sha256"] = sha256_path(shipped_pack("classifier"))
    write_lock(msgspec.convert(lock, Lock), plan.parent, tmp_path / "forged")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TouchstoneError) as refusal:
        touchstone.run_lock(tmp_path / "forged", tmp_path / "run")
    found = {problem.code for problem in refusal.value.problems}
    assert ("pin_mismatch" if forgery == "directory" else "bubblewrap_missing") in found


def test_a_server_that_is_not_running_is_named_at_once(start, tmp_path):
    with chat_provider(adding) as (gone, _):
        plan = start(gone)
    said = command("evaluate", plan, "-o", tmp_path / "run", expect=1).stderr
    assert f"Nothing answers at {gone.removesuffix('/v1')}" in said


def test_stored_replies_are_marked_again_in_a_run_that_names_its_parent(start, tmp_path):
    wordy = lambda request: completion(f"It is {adding(request)[2]['choices'][0]['message']['content']}.")  # noqa: E731
    with chat_provider(wordy) as (url, _):
        first = touchstone.evaluate(plan := start(url), tmp_path / "first")

    def judged(document):
        params = {"base_url": judge, "model": "the-judge"}
        document["systems"]["marker"] = {"type": "llm_api", "params": params, "endpoints": [judge]}
        pack = document["packs"][0]
        pack["systems"]["judge"], pack["inputs"]["replies"], pack["params"] = "marker", "../first", {}

    with chat_provider(lambda _: completion("VERDICT: PASS")) as (judge, asked):
        edit(plan, judged)
        second = touchstone.evaluate(plan, tmp_path / "second")
        assert [each.scorecard.indicators[0].level for each in (first, second)] == ["C", "A"]
        assert len(asked) == 50
        assert "judge_unchecked" in codes(second) - codes(first)
        [parent] = [caveat for caveat in second.caveats if caveat.code == "parent_run"]
        assert first.sealed.sha256 in parent.message
        [cost] = second.run.record.environment.cost.packs
        assert "input_tokens" not in cost.totals and cost.totals["judge_input_tokens"] == 350
        assert (
            "marker (llm_api" not in second.report.read_text()
            and "chatbot (llm_api" in second.report.read_text()
        )

        for name, change, said in (
            (
                "fewer",
                lambda it: it["packs"][0].update(params={"max_items": 9}),
                "41 questions that this plan",
            ),
            ("prompt", lambda it: it["packs"][0].update(params={"system_prompt": "Hi"}), "another request"),
            ("model", lambda it: it["systems"]["chatbot"]["params"].update(model="n"), "params that it had"),
        ):
            edit(plan, change)
            with pytest.raises(TouchstoneError, match=said):
                touchstone.evaluate(plan, tmp_path / name)


def test_mistakes_are_named_by_their_line_in_the_user_s_file_and_nothing_is_written(start, tmp_path):
    with pytest.raises(TouchstoneError) as refusal:
        start(HOSTED, 'Our quiz\n\nid,question,answer\n1,"Two\nlines?",a\n2,Why?,\n1,Again?,b\n')
    assert [(each.line, each.message[:12]) for each in refusal.value.problems] == [
        (6, "Nothing says"),
        (7, "It has the s"),
    ]
    assert not (tmp_path / "project").exists()


def test_any_table_gives_the_same_questions(tmp_path):
    frame = pl.DataFrame({"id": [1, 2], "question": ["Größe?", "1+1"], "answer": ["XL", "2"]})
    frame.write_csv(tmp_path / "q.csv")
    frame.write_parquet(tmp_path / "q.parquet")
    frame.write_json(tmp_path / "q.json")
    (tmp_path / "q.txt").write_bytes(frame.write_csv(separator="\t").encode("utf-16"))
    written = set()
    for name, options in {"csv": {}, "parquet": {}, "json": {}, "txt": {"encoding": "utf-16"}}.items():
        init(tmp_path / name, chat=HOSTED, model="m", questions=tmp_path / f"q.{name}", **options)
        written.add((tmp_path / name / "questions.jsonl").read_text())
    assert [text.splitlines()[0] for text in written] == ['{"id": "1", "question": "Größe?", "answer": "XL"}']


@pytest.mark.parametrize(
    ("url", "secrets"),
    [
        ("https://api.openai.com/v1", ["OPENAI_API_KEY"]),
        ("https://llm.bank.co.uk/v1", ["LLM_BANK_CO_UK_API_KEY"]),
        ("https://openai.internal/v1", ["OPENAI_INTERNAL_API_KEY"]),
        ("https://openrouter.ai/api/v1", ["OPENROUTER_API_KEY"]),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", ["GEMINI_API_KEY"]),
        ("https://ours.openai.azure.com/openai/v1", ["AZURE_OPENAI_API_KEY"]),
        ("https://10.0.0.5:8443", None),
        ("http://localhost:11434", None),
    ],
)
def test_each_provider_is_given_its_own_key_and_no_other_s(start, url, secrets):
    plan = start(url)
    assert yaml.safe_load(plan.read_text())["systems"]["chatbot"].get("secrets") == secrets
    assert not touchstone.validate(plan).warnings


def test_what_the_user_types_stays_text_in_a_judged_plan(start):
    rubric = 'Is "kind": yes\n# {{ 1 }} ü 😀'
    options = {
        "judge_model": "no",
        "judge_chat": "https://api.openai.com/v1",
        "rubric": rubric,
        "scale": (1, 5),
    }
    plan = start("http://10.0.0.5:8000", "question\nWhy?\n", model="3.10: x", **options)
    document = yaml.safe_load(plan.read_text())
    assert document["packs"][0]["params"] == {"system_prompt": "", "rubric": rubric, "scale": [1, 5]}
    assert [each["params"]["model"] for each in document["systems"].values()] == ["3.10: x", "no"]
    assert document["systems"]["chatbot"]["params"]["api_key_env"] == ""
    lock = touchstone.freeze(plan, plan.parent / "lock").lock
    assert (lock.packs[0].metrics["rating"].range, lock.packs[0].metrics["rating"].higher_is_better) == (
        (1, 5),
        True,
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"chat": "127.0.0.1:8080"}, "http:// or https://"),
        ({"key_env": "sk-" + "a1B2" * 10}, "and not the key"),
        ({"rubric": "Kind."}, "no judge"),
        ({"model": None}, "go together"),
        ({"chat": "http://10.0.0.5", "key_env": "MY_KEY"}, "in clear"),
    ],
)
def test_options_that_cannot_work_are_refused(start, options, said):
    with pytest.raises(TouchstoneError, match=said):
        start(HOSTED, **options)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"metrics": {"correct": {"higher_is_better": False}}}, "metric_conflict"),
        ({"metrics": {"correct": {"optional": True}}}, "metric_conflict"),
        ({"metrics": {"rating": {"range": [5, 1]}}}, "range_invalid"),
        ({"builtin": "chatqa"}, "pack_unknown"),
        ({"path": "."}, "pack_source"),
        ({"builtin": None, "image": "not an image"}, "endpoint_invalid"),
    ],
)
def test_mistakes_in_such_a_plan_are_refused(start, change, code):
    edit(plan := start("http://127.0.0.1:8080"), lambda document: document["packs"][0].update(change))
    with pytest.raises(TouchstoneError) as refusal:
        touchstone.validate(plan)
    assert code in {problem.code for problem in refusal.value.problems}


def test_the_pack_keeps_the_contract(start):
    with chat_provider(adding) as (url, _):
        assert envelope("pack", "check", start(url))["ok"]


@needs_sandbox
def test_every_model_that_is_named_is_graded_priced_and_ranked(tmp_path):
    (tmp_path / "sums.csv").write_text(SUMS)
    with chat_provider(adding) as (url, _):
        models = ["--model", "Big/pro:latest", "--model", "1e5"]
        said = command("init", "--chat", url, *models, "--questions", "sums.csv", cwd=tmp_path).stdout
        plan = tmp_path / "plan.yaml"
        plan.write_text(plan.read_text().replace("# prices", "prices").replace("# budget", "budget"))
        steps = [line.split()[2:] for line in said.splitlines()[-2:]]
        graded, ranked = (envelope(*step, cwd=tmp_path) for step in steps)
    card = json.loads((tmp_path / "run-1/scorecard.json").read_text())
    assert graded["ok"] and {each["id"] for each in card["indicators"]} == {
        "accuracy.big_pro_latest",
        "accuracy.1e5",
    }
    assert [each["cost"]["point"] > 0 for each in ranked["result"]["systems"]] == [True, True]


@pytest.mark.parametrize(
    "models", [["a.b", "a-b", "a_b_1"], ["judge", "m"], ["模型", "m"], ["x" + "m" * 40, "y" + "m" * 40]]
)
def test_models_whose_ids_would_clash_stay_apart(start, tmp_path, models):
    touchstone.freeze(start("http://127.0.0.1:9", model=models, judge_model="j"), tmp_path / "lock")
    lock = json.loads((tmp_path / "lock/plan.lock.json").read_text())
    tested = [lock["systems"][pack["systems"]["system_under_test"]] for pack in lock["packs"]]
    assert [each["params"]["model"] for each in tested] == models


def test_an_unknown_heading_is_one_mistake_that_lists_the_headings(start):
    with pytest.raises(TouchstoneError) as refusal:
        start(HOSTED, SUMS.replace("Answer", "Right reply"))
    [problem] = refusal.value.problems
    assert "'Right reply'" in problem.remedy and "lines 3, 4," in problem.message


@pytest.mark.parametrize("advised", ["each_pack", "pack_id"])
def test_either_advice_mends_a_card_that_names_no_pack(start, tmp_path, advised):
    plan = start(HOSTED, model=["a", "b"])
    card = plan.with_name("card.yaml")
    card.write_text("indicators:\n  - metric: correct\n    at_least: 90%\n")
    with pytest.raises(TouchstoneError) as refusal:
        touchstone.freeze(plan, tmp_path / "lock")
    mended = {"each_pack": "each_pack: true", "pack_id": "{name: correct, pack_id: a}"}[advised]
    assert mended in refusal.value.problems[0].remedy
    card.write_text(card.read_text().replace("correct", "correct\n    " * (advised == "each_pack") + mended))
    touchstone.freeze(plan, tmp_path / "lock")


@needs_sandbox
def test_the_advice_at_each_budget_leads_to_a_plain_report(start, tmp_path):
    with chat_provider(adding) as (url, _):
        plan = start(url, SUMS[: SUMS.index("\n9+1")], model=["a", "b"])
        plan.write_text(plan.read_text().replace("# prices", "prices"))
        step = ["evaluate", plan, "-o", tmp_path / "run", "--budget", "a.money=0.000001"]
        while (done := command(*step, expect=None)).returncode:
            step = done.stderr.split("a larger one: touchstone ")[1].splitlines()[0].split()
            assert step.count("--budget") == 1
    assert "--resume" in step
    for said in (done.stdout, (tmp_path / "run.html").read_text()):
        assert "Each of the packs a, b ran from a directory" in said and "Pack b ran" not in said
        assert "A to C" in said and "A or C" not in said  # nine right answers leave B open too
