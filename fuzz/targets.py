"""Each parser, with valid inputs to start from. It must give a result or raise TouchstoneError."""

import json
import shutil
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import polars as pl

from fuzz import analyses, chat
from fuzz.seeds import DEEPEVAL, GARAK, HELM, INSPECT, LM_EVAL, PROMPTFOO, PROMPTFOO_RESULTS
from tests.support import logs
from tests.support.bundles import FIXTURES, LEDGER, sha256
from tests.support.forging import rehash
from tests.support.rows import observed, slow_read, unit
from touchstone.api.evaluate import evaluate
from touchstone.api.import_results import import_results
from touchstone.api.plan import validate
from touchstone.api.verify import verify
from touchstone.backends.egress.log import parse_log
from touchstone.bundle.archive import extract_archive
from touchstone.bundle.manifest import decode_manifest
from touchstone.bundle.record_reader import read_record
from touchstone.bundle.summary import read_summary
from touchstone.cards import expressions
from touchstone.cards.reader import read_audit, read_card
from touchstone.contracts.credentials import holds_a_credential, names_a_credential
from touchstone.contracts.destinations import is_name, parse_endpoint
from touchstone.errors import TouchstoneError
from touchstone.figures.gold import read_gold
from touchstone.files.json_documents import canonical_json
from touchstone.files.reader import decode_text
from touchstone.items import bulk_reader
from touchstone.items.merge import check_unit, merged_bytes
from touchstone.items.reader import read_items
from touchstone.notary.timestamps import stamps
from touchstone.present.cover import read_cover

PROJECT = FIXTURES.parent / "project"
RUN = FIXTURES / "format-1/run"
RESULT = "runs/totals-0/result.json"
SHEET = "xl/worksheets/sheet1.xml"
CELLS = [["id", "ok", "f1", "lang"], ["a", True, 0.5, "en"], ["b", False, 1, "yo"]]
COLUMNS = {"id": "id", "outcome": "ok", "score": "f1", "stratum": "lang"}
ROWS = rb"""{"item_id": "a", "stratum": {"l": "en"}, "outcome": {"ok": true}, "score": {"f": 0.5}}
{"item_id": "b", "stratum": {"l": "yo"}, "outcome": {"ok": false}, "score": {"f": 1}}
{"item_id": "c", "stratum": {"l": "\u00e9"}, "error": "a \"b\"", "cost": {"ms": 3}, "x": [{"pack_id": 1}]}
{"replicate": 1, "item_id": "a", "cluster": 7, "confidence": 0.5, "score": {"f": NaN}}
"""
TABLE = (
    b"Title\nid;ok;f1;lang\na;1;0,5;en\nb;0;1;en\nc;;2;yo\nd;1;NA;yo\ne;1;7;en\nf;0;1.234,5;en\ng;1;4;en\n"
)
COVERS = (
    b"title: A review: #2\nopinion: Fit.\n\n  More.\nsign-off: 'A head'\n",
    b'{"title": "A", "date": "2026"}',
)
SQUID = b"""2027/01/02 09:14:49| Accepting HTTP Socket connections at conn2
2027/01/02 09:14:49.926| 5,2| TcpAcceptor.cc(229) doAccept: New connection on FD 10
egress 1798881291 53040 allowed 200 443 a.test .
2027/01/02 09:14:50| Closing HTTP(S) port 0.0.0.0:3128
"""


class Target(NamedTuple):
    read: Callable  # takes the bytes and an empty directory
    seeds: Callable  # takes a directory


def attempt(name, content, scratch):
    home = scratch / "input"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    with suppress(TouchstoneError):
        TARGETS[name].read(content, home)


def written(path, content):
    path.write_bytes(content)
    return path


def given(*seeds):
    return lambda _: [seed if isinstance(seed, bytes) else seed.read_bytes() for seed in seeds]


def in_project(name):
    def read(content, home):
        written(shutil.copytree(PROJECT, home / "project") / name, content)
        validate(home / "project/plan.yaml")

    return Target(read, given(PROJECT / name))


def in_bundle(name):
    """With every hash repaired. Stale figures would end `verify` early, so they are then made afresh."""

    def read(content, home):
        run = shutil.copytree(RUN, home / "run")
        written(run / name, content)
        if name == RESULT:
            before, after = (sha256(canonical_json(read_summary(each / name))) for each in (RUN, run))
            (run / LEDGER).write_text((run / LEDGER).read_text().replace(before, after))
        with suppress(RecursionError):  # the forger's own
            rehash(run)
        verify(run)
        for made in ("MANIFEST.json", "estimates.json", "estimates.csv", "scorecard.json", "audit.yaml"):
            (run / made).unlink()
        shutil.rmtree(run / "anchors")
        evaluate(run, allow_incomplete=True)
        assert verify(run).ok

    return Target(read, given(RUN / name))


def audit(content, _):
    card = read_card((PROJECT / "card.yaml").read_text(), "card.yaml").value
    read_audit(decode_text(content, "audit.yaml"), "audit.yaml", card)


def expression(content, _):
    with suppress(expressions.ExpressionError):
        tree = expressions.parse(decode_text(content, "card.yaml"))
        for name in expressions.variables(tree):
            expressions.effects(tree, name)


def rows(content, home):
    """Both paths of the reader agree with the slow one, and the merge changes nothing but its two fields."""
    path, results = written(home / "items.jsonl", content), []
    for threshold in (1, 10**9):
        with patch.object(bulk_reader, "WORTH_A_LAYOUT", threshold), suppress(TouchstoneError):
            results.append(observed(read_items(path)))
    if not results:
        return
    assert results == [slow_read(path)] * 2
    check_unit(path, unit())
    merged = observed(read_items(written(home / "merged", b"".join(merged_bytes([(unit(), path)])))))
    assert {row["pack_id"] for row in merged} == {"qa"}
    stamped = dict.fromkeys(("line", "pack_id", "replicate"))
    assert [row | stamped for row in merged] == [row | stamped for row in results[0]]


def archive_seeds(home):
    with zipfile.ZipFile(home / "seed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bundle/MANIFEST.json", "{}" * 20)
        archive.writestr("bundle/runs/é.txt", "text", zipfile.ZIP_STORED)
    return [(home / "seed.zip").read_bytes()]


def gold(content, home):
    table = read_gold(written(home / "gold.csv", content))
    if heading := table.heading("correct"):
        table.labels(heading)


def addresses(content, _):
    text = content.decode(errors="replace")
    holds_a_credential(text), names_a_credential(text)
    if destination := parse_endpoint(text):
        # It goes into a proxy's configuration.
        assert is_name(destination.host) or destination.host.replace(".", "").isdecimal()
        assert 0 < destination.port < 2**16


def importing(name, content, home, **options):
    imported(written(home / name, content), home, **options)


def imported(path, home, **options):
    """What an import writes can be read again."""
    packs = import_results(path, home / "run", **options).packs
    try:
        read_record(home / "run")
        assert len(read_items(home / "run/items.jsonl")) == sum(pack.rows for pack in packs)
    except TouchstoneError as error:
        raise AssertionError(error) from None


def as_json(value):
    return json.dumps(value).encode()


def as_lines(values):
    return b"".join(as_json(value) + b"\n" for value in values)


def in_run_of_another_tool(files, at):
    contents = {name: (as_lines if name.endswith("l") else as_json)(each) for name, each in files.items()}
    name = list(files)[at]

    def read(content, home):
        for each, its_content in (contents | {name: content}).items():
            written(home / each, its_content)
        imported(home, home)

    return Target(read, given(contents[name]))


def sheet(content, home):
    with (
        zipfile.ZipFile(logs.write_workbook(home / "seed.xlsx", results=CELLS)) as seed,
        zipfile.ZipFile(home / "table.xlsx", "w") as archive,
    ):
        for name in seed.namelist():
            archive.writestr(name, content if name == SHEET else seed.read(name))
    imported(home / "table.xlsx", home, **COLUMNS)


def parquet_seeds(home):
    pl.DataFrame(CELLS[1:], CELLS[0], orient="row").write_parquet(home / "seed.parquet")
    return [(home / "seed.parquet").read_bytes()]


TARGETS = {
    "plan": in_project("plan.yaml"),
    "manifest": in_project("packs/quiz/manifest.yaml"),
    "card": in_project("card.yaml"),
    "audit": Target(audit, given(PROJECT / "audit.yaml")),
    "expression": Target(expression, given(b"min(a, 1 - b) / 2 if a > 0.5 and not c else round(-b * c, 2)")),
    "rows": Target(rows, given(ROWS, b"".join(ROWS.splitlines(keepends=True)[:2]))),
    "ledger": in_bundle(LEDGER),
    "lock": in_bundle("plan.lock.json"),
    "result": in_bundle(RESULT),
    "bundle_manifest": Target(lambda content, _: decode_manifest(content), given(RUN / "MANIFEST.json")),
    "archive": Target(
        lambda content, home: extract_archive(written(home / "run.zip", content), home), archive_seeds
    ),
    "squid": Target(lambda content, _: parse_log(content.decode(errors="replace")), given(SQUID)),
    "gold": Target(gold, given(b'Title\nitem_id;correct\n"a";yes\nb;0\n')),
    "addresses": Target(addresses, given(b"https://llm.corp.example:8443/v1", b"http://u:p@10.0.0.1?key=a")),
    "table": Target(
        partial(importing, "table.csv", **COLUMNS),
        given(b'id,ok,f1,lang\na,yes,0.5,"e,n"\nb,no,1,yo\n', TABLE),
    ),
    "sheet": Target(
        sheet, lambda home: [zipfile.ZipFile(logs.write_workbook(home / "seed.xlsx", s=CELLS)).read(SHEET)]
    ),
    "json_table": Target(
        partial(importing, "table.json", **COLUMNS),
        lambda home: [
            each(pl.DataFrame(CELLS[1:], CELLS[0], orient="row")).encode()
            for each in (pl.DataFrame.write_json, pl.DataFrame.write_ndjson)
        ],
    ),
    "parquet": Target(partial(importing, "table.parquet", **COLUMNS), parquet_seeds),
    "inspect_json": Target(
        partial(importing, "log.json"), given(*(json.dumps(INSPECT, indent=n).encode() for n in (None, 2)))
    ),
    "inspect_eval": Target(
        partial(importing, "log.eval"), lambda home: [logs.write_eval(home / "seed", INSPECT).read_bytes()]
    ),
    "promptfoo_json": Target(partial(importing, "out.json"), given(*map(as_json, PROMPTFOO))),
    "promptfoo_lines": Target(partial(importing, "out.jsonl"), given(as_lines(PROMPTFOO_RESULTS))),
    "garak": Target(partial(importing, "scan.report.jsonl"), given(as_lines(GARAK))),
    "deepeval": Target(partial(importing, "test_run.json"), given(as_json(DEEPEVAL))),
    "lm_eval_results": in_run_of_another_tool(LM_EVAL, 0),
    "lm_eval_samples": in_run_of_another_tool(LM_EVAL, 1),
    "helm_instances": in_run_of_another_tool(HELM, 0),
    "helm_stats": in_run_of_another_tool(HELM, 1),
    "helm_spec": in_run_of_another_tool(HELM, 2),
    "helm_state": in_run_of_another_tool(HELM, 3),
    "condition": Target(analyses.condition, given(*analyses.CONDITIONS)),
    "definition": Target(analyses.definition, given(*analyses.DEFINITIONS)),
    "roster": Target(analyses.roster, given(analyses.ROSTER)),
    "label_sheet": Target(analyses.sheet, analyses.sheet_seeds),
    "recipe": Target(*analyses.stored("first", "import.json", "table.csv")),
    "ranking": Target(*analyses.stored("ranking", "ranking.json", "first", "second")),
    "trend": Target(*analyses.stored("trend", "trend.json", "first", "second")),
    "parent": Target(*analyses.stored("derived", "parent.json", "first")),
    "withheld": Target(*analyses.stored("copy", "WITHHELD.json", reseals=False)),
    "plain_card": Target(analyses.card, given(analyses.PLAIN_CARD)),
    "cover": Target(lambda content, home: read_cover(written(home / "cover.yaml", content)), given(*COVERS)),
    "questions": Target(chat.questions, given(chat.QUESTIONS, chat.QUESTION_TABLE)),
    "question_table": Target(chat.converted_questions, given(chat.QUESTION_TABLE)),
    "reply": Target(chat.reply, given(*chat.REPLIES)),
    "trace": Target(chat.trace, given(chat.TRACE)),
    "timestamp": Target(
        lambda content, _: stamps(content, (RUN / "MANIFEST.json").read_bytes()),
        given(RUN.with_suffix(".tsr")),
    ),
}
