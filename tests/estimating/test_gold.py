import json
import random
import re

import pytest

from tests.support.command import shared
from tests.support.estimating import codes, estimated, passes, row
from tests.support.rows import write_rows
from touchstone.api.estimate import estimate
from touchstone.errors import TouchstoneError
from touchstone.figures.gold import read_gold
from touchstone.workflows.estimate import estimate_in_full


@pytest.fixture
def with_gold(tmp_path):
    def run(rows, text):
        (tmp_path / "labels.csv").write_bytes(text.encode())
        return estimated(rows, gold=read_gold(tmp_path / "labels.csv"))

    return run


def table(labels):
    return "item_id,correct\n" + "".join(f"i{at:05d},{label}\n" for at, label in labels.items())


def generous_judge():
    """The truth of 2,000 items, and the rows of a judge who passes a third of the failures."""
    rng = random.Random(0)
    truth = [rng.random() < 0.6 for _ in range(2000)]
    return truth, [row(at, each or rng.random() < 1 / 3, language=at % 4) for at, each in enumerate(truth)]


def test_trusted_labels_correct_a_generous_judge(with_gold):
    truth, rows = generous_judge()
    estimates = with_gold(rows, table({at: truth[at] for at in random.Random(1).sample(range(2000), 300)}))
    (found,) = estimates.judged
    assert found.low < sum(truth) / 2000 < found.high < found.judged_rate
    assert (found.gold_items, found.unreliable, found.bounds) == (300, False, None)
    assert "gold_assumed_random" in codes(estimates) and "random_gold_sample_violated" not in codes(estimates)


@pytest.mark.parametrize("what", ["their place among the ids", "the judge's verdict", "language"])
def test_a_sample_that_is_plainly_not_random_settles_nothing(with_gold, what):
    truth, rows = generous_judge()
    pool = {
        "their place among the ids": range(100),
        "the judge's verdict": [at for at in range(2000) if rows[at]["outcome"]["correct"]],
        "language": range(0, 2000, 4),
    }[what]
    estimates = with_gold(rows, table({at: truth[at] for at in random.Random(1).sample(pool, 100)}))
    assert estimates.judged[0].unreliable
    assert what in next(
        each.message for each in estimates.caveats if each.code == "random_gold_sample_violated"
    )


def test_a_real_judge_against_pandalms_human_labels(with_gold):
    people = json.loads(shared("data/judge/pandalm/human.json").read_text())
    verdicts = json.loads(shared("data/judge/pandalm/gpt-3.5-turbo.json").read_text())
    truth = {each["idx"]: sum(each[f"annotator{n}"] == 1 for n in (1, 2, 3)) >= 2 for each in people}
    rows = [row(each["idx"], each["gpt_result"] == "1") for each in verdicts]
    labels = {at: truth[at] for at in random.Random(0).sample(sorted(truth), 200)}
    (found,) = with_gold(rows, table(labels)).judged
    alone = estimated([row(at, each) for at, each in labels.items()]).estimates[0]
    assert sum(truth.values()) == 422 and found.low < 422 / 999 < found.high
    assert found.high - found.low < alone.high - alone.low


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffitem_id,correct\r\ni00000,TRUE\r\ni00001,FALSE\r\ni00007,TRUE",
        "sep=;\nItem ID;Correct;notes\ni00000;1,0;fine, really\ni00001;0\n;;\ni00007;1;\n",
        'Labels, March\n\ncorrect\titem_id\tnotes\nyes\ti00000\t"two\nlines"\n no \t i00001\t\nY\ti00007\t\n',
        "item_id,correct,\ri00000,pass,\ri00001,fail,\ri00007,pass,\ri00007,pass,\r",
        "item_id;correct\ni00000;WAHR\ni00001;FALSCH\ni00007;WAHR\n",
        table(dict.fromkeys(range(10), "") | {0: 1, 1: 0, 7: 1}),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(with_gold, text):
    clean = with_gold(passes(5, 10), table({0: "true", 1: "false", 7: "true"})).judged
    assert clean[0].agreement == pytest.approx(1 / 3)
    assert with_gold(passes(5, 10), text).judged == clean


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("id,correct\ni00000,1\n", 1, "No header"),
        ("item_id,corect\ni00000,1\n", 1, "one of 'correct'"),
        ("item_id,correct,Correct\ni00000,1,0\n", 1, "Two columns"),
        ("item_id,correct\n", 1, "No label"),
        ("item_id,correct\ni00000,1\ni00001,maybe\n", 3, "'maybe'"),
        ("item_id,correct\ni00000,1\n7,1\n", 3, "No judged row has the item_id '7'"),
        ("item_id,correct\ni00000,1\ni00000,0\n", 3, "true for 'correct' on line 2"),
        ("item_id,correct\ni00000,1,0\n", 2, "more cells"),
        ('item_id,correct,notes\ni00000,1,"open\ni00001,0,\n', 2, "quotes"),
        ("item_id,replicate,correct\ni00000,first,1\n", 2, "this replicate"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_line(with_gold, text, line, said):
    with pytest.raises(TouchstoneError, match=said) as raised:
        with_gold(passes(5, 10), text)
    assert raised.value.problems[0].line == line


def test_an_id_in_two_packs_needs_a_pack_column(with_gold):
    rows = passes(5, 10) + passes(5, 10, pack_id="other")
    with pytest.raises(TouchstoneError, match="pack_id column"):
        with_gold(rows, table({0: 1}))
    assert [each.pack_id for each in with_gold(rows, "pack_id,item_id,correct\nother,i00000,1\n").judged] == [
        "other"
    ]


def test_a_label_is_held_against_the_replicate_that_it_names(with_gold):
    rows = passes(10, 10) + passes(0, 10, replicate=1)
    (found,) = with_gold(rows, "item_id,replicate,correct\ni00000,1,0\ni00001,0,1\n").judged
    assert (found.agreement, found.judged_rate) == (1, 0.5)


def test_labels_left_blank_and_items_never_judged_widen_the_bounds(with_gold):
    (blank,) = with_gold(passes(10, 10), table({0: 1, 1: 1, 2: 1, 3: ""})).judged
    assert (blank.point, blank.missing, blank.bounds.point_low) == (1, 1, 0.75)
    (unjudged,) = with_gold([*passes(8, 8), row(8, error=True), row(9)], table({0: 1, 1: 1})).judged
    assert (unjudged.missing, unjudged.bounds.point_low) == (2, 1)


def test_blanks_in_an_attempt_to_label_every_item_are_missing(with_gold):
    (found,) = with_gold(passes(100, 100), table({at: 1 if at % 5 else "" for at in range(100)})).judged
    assert (found.point, found.missing, found.bounds.point_low) == (1, 20, 0.8)


@pytest.mark.parametrize("seed", range(24))
def test_the_bounds_hold_the_figure_that_complete_data_gave(with_gold, seed):
    rng = random.Random(seed)
    items, replicates, slips = rng.choice([12, 60]), 1 + seed % 3, rng.choice([0, 0.1, 0.4])
    truth = [rng.random() < 0.7 for _ in range(items)]
    rows = [
        row(at, each != (rng.random() < slips), replicate=replicate)
        for at, each in enumerate(truth)
        for replicate in range(replicates)
    ]
    labels = {at: truth[at] for at in rng.sample(range(items), items // 3)}

    def judged(rows, labels):
        text = table(labels)
        if seed % 2:
            text = text.replace("item_id,", "item_id,replicate,")
            text = re.sub(r"(?m)^(i\d+),", r"\1,0,", text)
        return with_gold(rows, text).judged[0]

    whole = judged(rows, labels)
    for lost in (1, 3):
        blank = rng.sample(range(len(rows)), lost)
        damaged = [each | {"outcome": {}} if at in blank else each for at, each in enumerate(rows)]
        bounds = judged(damaged, labels | dict.fromkeys(list(labels)[: lost // 3], "")).bounds
        assert bounds.point_low - 1e-12 <= whole.point <= bounds.point_high + 1e-12
        assert bounds.low - 1e-12 <= whole.low and whole.high <= bounds.high + 1e-12


def test_one_error_in_two_thousand_hardly_widens_a_corrected_rate(with_gold):
    truth, rows = generous_judge()
    labels = {at: truth[at] for at in random.Random(1).sample(range(2000), 300)}
    lost = next(iter(labels))
    (whole,) = with_gold(rows, table(labels)).judged
    (found,) = with_gold([*rows[:lost], row(lost, error="timeout"), *rows[lost + 1 :]], table(labels)).judged
    assert (
        whole.low - 0.01 < found.bounds.low < whole.low and whole.high < found.bounds.high < whole.high + 0.01
    )


def test_clustered_items_with_a_missing_verdict_have_no_bounds(with_gold):
    rows = [*passes(6, 8, cluster="a"), row(8, error="timeout", cluster="b")]
    (found,) = with_gold(rows, table({0: 1, 7: 0})).judged
    assert (found.missing, found.bounds) == (1, None)


def test_the_file_is_kept_with_the_run_and_stays_in_use(tmp_path):
    run = write_rows(tmp_path / "run/items.jsonl", passes(5, 10)).parent
    (tmp_path / "labels.csv").write_text("item_id,correct,refussed\ni00000,1,0\n")
    first = estimate_in_full(run, gold=tmp_path / "labels.csv")
    assert "'refussed'" in first.warnings[0].message
    assert (run / "gold.csv").read_bytes() == (tmp_path / "labels.csv").read_bytes()
    assert estimate_in_full(run).estimates == first.estimates


def test_new_labels_replace_the_kept_copy_but_nobodys_own_file(tmp_path):
    run, labels = write_rows(tmp_path / "run/items.jsonl", passes(5, 10)).parent, tmp_path / "labels.csv"
    for text in (table({0: 1}), table({0: 1, 1: 0})):
        labels.write_text(text)
        done = estimate_in_full(run, gold=labels, out=tmp_path / "out")
        assert (tmp_path / "out/gold.csv").read_text() == text
    assert [each.code for each in done.warnings] == ["gold_replaced"]
    estimate(run, out=tmp_path / "out")
    assert not (tmp_path / "out/gold.csv").exists()
    (run / "gold.csv").write_text("mine")
    with pytest.raises(TouchstoneError, match="overwrite"):
        estimate(run, gold=labels)
    assert (run / "gold.csv").read_text() == "mine" and not (run / "estimates.json").exists()
