"""`--pseudonyms` hides who the items are, and changes nothing else."""

import csv as csv_files
import hashlib
import json
import random
import re

import pytest

from tests.support import logs
from tests.support.command import touchstone as command
from tests.support.logs import Run, refusal
from tests.support.tables import csv
from touchstone import compare, estimate, evaluate, label, rank, verify
from touchstone.errors import TouchstoneError

COLUMNS = {"id": "id", "outcome": "ok", "stratum": "sex"}


def people(home, names, results=None, header="", more=lambda n: [], name="people.csv"):
    chance = random.Random(1)
    results = results or [chance.random() < 0.7 for _ in names]
    rows = [
        [each, ok, "FM"[n % 2], *more(n)] for n, (each, ok) in enumerate(zip(names, results, strict=True))
    ]
    return csv(home, f"id,ok,sex{header}", chance.sample(rows, len(rows))).rename(home / name)


def originals(run):
    with run.with_name(f"{run.name}.pseudonyms.csv").open(encoding="utf-8-sig") as table:
        return {row["pseudonym"]: row["original"] for row in csv_files.DictReader(table)}


def both_estimates(home, source, **options):
    """Without the hashes of the files."""
    found = []
    for pseudonyms in (False, True):
        run = Run(home, source, pseudonyms=pseudonyms, **options)
        estimate(run.path)
        stored = json.loads((run.path / "estimates.json").read_text())
        found.append({key: value for key, value in stored.items() if not key.endswith("sha256")})
    return found


NUMBERS = [str(n) for n in range(1, 401)]
IN_RUNS = [n // 20 % 2 == 0 for n in range(400)]
CASES = {
    "neighbours alike": ([f"a{n:03}" for n in range(400)], IN_RUNS, {}, "independent_items_violated"),
    "sorted by result": (NUMBERS, [n < 250 for n in range(400)], {}, "not checked"),
    "zeros in front": (NUMBERS[:380] + [f"00{n}" for n in NUMBERS[:20]], None, {"items": 400}, '"missing": 20'),
    "another case": ([f"q{n}" for n in range(380)] + [f"Q{n}" for n in range(20)], None, {}, "extra_copies"),
    "copied questions": (NUMBERS, None, {"asked": "text"}, "extra_copies"),
    "respelt clusters": (NUMBERS, None, {"cluster": "home"}, "cluster"),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_no_figure_or_finding_changes(tmp_path, case):
    names, results, options, sign = CASES[case]
    source = people(
        tmp_path, names, results, ",text,home", lambda n: [f"Is it {n % 390}?", f"{'0' * (n % 2)}{n // 8}"]
    )
    plain, hidden = both_estimates(tmp_path, source, **COLUMNS | options)
    assert sign in json.dumps(plain) and hidden == plain


def inspect_source(home):
    samples = [
        logs.sample(f"secret{n}", "CI"[(n + epoch) % 3 == 0], epoch, input=f"Ask {n // 2 * epoch}")
        for n in range(30)
        for epoch in (1, 2)
    ]
    return logs.write(home / "log.json", logs.inspect_log(samples, epochs=2))


SOURCES = {
    "inspect": inspect_source,
    "lm-eval": lambda home: logs.lm_eval_run(
        home, {"quiz": {"acc,none": 0.5}}, {"quiz": [logs.document(n, acc=n % 2) for n in range(4)]}
    ),
    "promptfoo": lambda home: logs.promptfoo_output(home, [logs.result("a"), logs.result("b", 1)], 1, 1, 0),
    "helm": lambda home: logs.helm_run(
        home, [[logs.stat("exact_match", n % 2)] for n in range(4)], [logs.stat("exact_match", 0.5)]
    ),
    "garak": lambda home: logs.write_lines(
        home / "g.report.jsonl", logs.garak_report([logs.attempt(each, {"d": [0, 1]}) for each in "ab"])
    ),
    "deepeval": lambda home: logs.write(
        home / "test_run_1.json", logs.deepeval_run([logs.deepeval_case(each, tone=0.9) for each in "ab"])
    ),
}


@pytest.mark.parametrize("tool", SOURCES)
def test_every_importer_hides_ids_and_fingerprints_and_derives_them_again(tmp_path, tool):
    source = SOURCES[tool](tmp_path)
    plain, hidden = both_estimates(tmp_path, source)
    assert hidden == plain
    before, after = (Run(tmp_path, source, pseudonyms=each) for each in (False, True))
    for field in ("item_id", "fingerprint", "cluster"):
        assert not {row.get(field) for row in before.rows} & {row.get(field) for row in after.rows} - {None}
    assert [originals(after.path)[row["item_id"]] for row in after.rows] == [
        r["item_id"] for r in before.rows
    ]
    evaluate(after.path)
    assert verify(after.path, inputs=[source]).ok


def test_no_name_is_in_the_bundle_or_its_reports_even_where_a_stratum_repeats_the_cluster(tmp_path):
    names = [f"secret{n}@example.test" for n in range(60)]
    source = people(
        tmp_path, names, None, ",home", lambda n: [f"{'Secret' if n else 'SECRET'} house {n // 3}"]
    )
    options = ("--id", "id", "--outcome", "ok", "--cluster", "home", "--stratum", "home", "--pseudonyms")
    said = command("import", source, "-o", "run", *options, cwd=tmp_path)
    assert "run.pseudonyms.csv" in said.stdout + said.stderr
    command("evaluate", "run", "--by", "home", cwd=tmp_path)
    command("view", "run", "-o", "view.html", cwd=tmp_path)
    command("verify", "run", "--input", source, cwd=tmp_path)
    kept = "".join(path.read_text() for path in (*(tmp_path / "run").iterdir(), *tmp_path.glob("*.html")))
    assert not re.search(r"(?i)secret\d|secret house", kept)
    assert not any(hashlib.sha256(name.encode()).hexdigest()[:8] in kept for name in names)
    assert {*names, "Secret house 5"} < {*originals(tmp_path / "run").values()}


def test_pseudonyms_depend_on_all_of_the_source(tmp_path):
    """So the same ids, guessed rightly and imported again, give others."""
    sources = (people(tmp_path, NUMBERS, None, ",note", lambda n, x=x: [x], f"{x}.csv") for x in "ab")
    one, other = (Run(tmp_path, each, pseudonyms=True, **COLUMNS).path for each in sources)
    assert not originals(one).keys() & originals(other).keys()


def test_two_imports_are_refused_and_one_import_of_both_is_paired(tmp_path):
    sources = [people(tmp_path, NUMBERS, name="old.csv"), people(tmp_path, NUMBERS[1:], name="new.csv")]
    apart = [Run(tmp_path, each, pseudonyms=True, **COLUMNS).path for each in sources]
    for attempt in (lambda: compare(*apart), lambda: rank(apart)):
        with pytest.raises(TouchstoneError, match="Import both sources in one command"):
            attempt()
    assert not compare(*apart, unpaired=True).differences[0].paired
    runs = [Run(tmp_path, sources, pseudonyms=each, **COLUMNS).path for each in (False, True)]
    plain, hidden = (compare(run, run, base_pack="old", candidate_pack="new").differences for run in runs)
    assert hidden == plain and hidden[0].paired


def test_other_rows_of_one_source_are_not_taken_for_the_same_people(tmp_path):
    source = people(tmp_path, NUMBERS)
    halves = [Run(tmp_path, source, pseudonyms=True, where=f'sex=="{each}"', **COLUMNS).path for each in "FM"]
    assert not originals(halves[0]).keys() & originals(halves[1]).keys()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"traces": True, "asked": "home"}, "Leave out --traces"),
        ({"where": 'id!="17"'}, "a column of their own"),
        ({"id": None, "error": "id==17"}, "a column of their own"),
        (
            {"cluster": "home", "stratum": "home", "stratum_values": {"home": ["h0", "h1"]}},
            "--stratum-values",
        ),
    ],
)
def test_an_option_that_would_show_a_name_is_refused(tmp_path, options, advice):
    source = people(tmp_path, NUMBERS, None, ",home", lambda n: [f"h{n % 2}"])
    (problem,) = refusal(tmp_path, source, pseudonyms=True, **COLUMNS | options)
    assert advice in problem.remedy


def test_labels_go_by_pseudonym_and_bring_no_name_into_the_bundle(tmp_path):
    run = Run(tmp_path, people(tmp_path, NUMBERS), pseudonyms=True, **COLUMNS).path
    label(run, n=40, out=tmp_path / "sheet.csv")
    drawn = re.findall(r"p[0-9a-f]{16}x*", (tmp_path / "sheet.csv").read_text())
    gold, known = tmp_path / "gold.csv", originals(run)
    for text, advice in {
        "item_id,ok\n" + "".join(f"{known[each]},true\n" for each in drawn): "may be a pseudonym",
        "item_id,ok,who\n" + "".join(f"{each},true,{known[each]}\n" for each in drawn): "Keep only",
    }.items():
        gold.write_text(text)
        with pytest.raises(TouchstoneError, match=advice):
            estimate(run, gold=gold)
        assert not (run / "gold.csv").exists()
    gold.write_text("item_id,ok\n" + "".join(f"{each},true\n" for each in drawn))
    assert estimate(run, gold=gold).judged[0].gold_items == 40


def test_a_plan_hides_the_ids_of_all_its_packs_or_of_none(tmp_path):
    source, plan = people(tmp_path, [f"secret{n}" for n in range(40)]), tmp_path / "plan.yaml"
    pack = "  - {id: ID, import: {file: people.csv, id: id, outcome: ok, pseudonyms: true}}\n"
    text = (
        "plan_name: P\naccess_tier: black_box\npacks:\n" + pack.replace("ID", "a") + pack.replace("ID", "b")
    )
    plan.write_text(text.replace(", pseudonyms: true", "", 1))
    with pytest.raises(TouchstoneError, match="would show ids"):
        evaluate(plan, tmp_path / "run")
    plan.write_text(text)
    evaluate(plan, tmp_path / "run")
    assert verify(tmp_path / "run", inputs=[source]).ok and len(originals(tmp_path / "run")) == 40
    assert not any("secret1" in path.read_text() for path in (tmp_path / "run").iterdir() if path.is_file())
