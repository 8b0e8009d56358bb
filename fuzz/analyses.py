"""Parsers that need a run to work on: conditions, definitions, rosters, label sheets and stored results."""

import json
import shutil
from contextlib import suppress

import msgspec

from tests.support.bundles import FIXTURES, reseal
from touchstone import estimate, evaluate, grade, import_results, label, rank, report, seal, trend, verify
from touchstone.bundle.record_reader import read_record
from touchstone.bundle.roster import Roster, check_roster
from touchstone.conditions import Condition, column_text, parse_condition
from touchstone.contracts.lock import Unit
from touchstone.errors import TouchstoneError

TABLE = "id,ok,said,risk,words,lang,model,prompt,response\n" + "".join(
    f"q{n},{n % 3 > 0},{(n + m) % 4 > 0},{n / 20},{n + 1},{'ey'[n % 2]},m{m},Q{n},R{n}\n"
    for m in (0, 1)
    for n in range(20)
)
RECIPE = {"id": "id", "outcome": ["ok", "said"], "score": ["risk", "words"], "stratum": "lang"}
RECIPE |= {"where": 'model=="m0"', "traces": True}
CONDITIONS = (b"risk >= 25%", b'not lang=="e"', b"`ok`!=said", "lang ~= “E”".encode(), b"words>risk")
DEFINITIONS = (
    *(b"rate(risk>=0.8, given=not ok)", b"ratio(risk, words)", b"quantile(words, 0.95)", b"f1(ok, said)"),
    *(b"auc(risk, `ok`)", b"rmse(risk, words)", b"mean(words)", b"brier(risk, ok)"),
)
PLAIN_CARD = b"""levels: [A, B, C]
indicators:
  - {metric: ok, at_least: {A: 90%, B: 0.5}, otherwise: C}
  - {id: cost, metric: {name: risk}, at_most: 0.6}
"""
ROSTER = b"""{"item_id": "a", "stratum": {"language": "en"}, "cluster": "c", "fingerprint": "f", "weight": 1}
{"item_id": 7, "stratum": {"language": "yo"}, "cluster": "c", "weight": 0.5}
{"item_id": "b", "weight": 2}
"""


def made(scratch):
    """A table, and one bundle of each kind from it. They are made once for each target."""
    if not (home := scratch / "made").exists():
        home.mkdir()
        (table := home / "table.csv").write_text(TABLE)
        for name, model in (("first", "m0"), ("second", "m1")):
            import_results(table, home / name, **RECIPE | {"where": f'model=="{model}"'})
            estimate(home / name)
            seal(home / name)
        runs = [home / "first", home / "second"]
        rank(runs, out=home / "ranking", metric="said", higher_is_better=["said"], margin=0.1)
        gate = {"metrics": ["said"], "higher_is_better": ["said"], "require": "no-worse", "margin": 0.1}
        trend(runs, out=home / "trend", by=["lang"], **gate)
        evaluate(home / "first", home / "derived", by=["lang"])
        seal(home / "first", out=home / "copy", withhold="traces")
    return home


def condition(content, home):
    text = content.decode(errors="replace")
    assert parse_condition(text).words()
    if text.strip() and len(text) < 400:
        assert parse_condition(column_text(text)) == Condition(text)
    (table := home / "table.csv").write_text(TABLE)
    import_results(table, home / "outcome", system="model", id="id", outcome=f"x={text}")
    import_results(table, home / "where", system="model", id="id", score="risk", where=text)


def definition(content, home):
    estimate(made(home.parent) / "first", figures={"x": content.decode(errors="replace")}, out=home / "out")


def card(content, home):
    (home / "card.yaml").write_bytes(content)
    grade(made(home.parent) / "first", score_card=home / "card.yaml", out=home / "out")


def roster(content, home):
    """The units' shares hold each item once."""
    (home / "roster.jsonl").write_bytes(content)
    plain = read_record(FIXTURES / "format-1/run").lock.packs[0]
    pack = msgspec.structs.replace(plain, selectable=True, looks=3, shards=2, items=None)
    listed = check_roster(home, pack).items.frame
    units = (Unit(pack, 0, shard, look) for shard in (0, 1) for look in (1, 2, 3))
    assert sorted(id for unit in units for id in Roster(pack, 1, listed).share(unit)) == sorted(
        listed["item_id"]
    )


def sheet_seeds(scratch):
    label(made(scratch) / "first", scratch / "sheet.csv", n=10, metrics=["ok"])
    header, *rows = (scratch / "sheet.csv").read_text().splitlines()
    return [
        "\n".join([header, *(row.removesuffix('""') + "yes" for row in rows)]).encode(),
        b"item_id;risk\nq1;0,5\nq2;1\n",
    ]


def sheet(content, home):
    """Labels that are accepted are kept in a form that verifies."""
    (home / "sheet.csv").write_bytes(content)
    run = shutil.copytree(made(home.parent) / "first", home / "run")
    (run / "MANIFEST.json").unlink()
    estimate(run, gold=home / "sheet.csv")
    try:
        seal(run)
    except TouchstoneError as error:
        raise AssertionError(error) from None
    assert verify(run).ok


def stored(bundle, name, *inputs, reseals=True):
    """The reader and the seeds of one file of a bundle, which is verified and reported."""

    def read(content, home):
        originals = made(home.parent)
        copy = shutil.copytree(originals / bundle, home / "bundle")
        (copy / name).write_bytes(content)
        verify(reseal(copy) if reseals else copy, inputs=[originals / each for each in inputs])
        with suppress(TouchstoneError):
            report(copy, home / "report.md")

    def seeds(scratch):
        return [json.dumps(json.loads((made(scratch) / bundle / name).read_text()), indent=2).encode()]

    return read, seeds
