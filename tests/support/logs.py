"""Small logs in other tools' formats, and what an import made of them."""

import json
import sys
from xml.sax.saxutils import escape

import pytest

from touchstone.api.estimate import estimate
from touchstone.api.import_results import import_results
from touchstone.errors import TouchstoneError

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

KEY = "sk-" + "a1B2c3D4" * 4
STAMP = "2026-01-02T03-04-05.678901"


def write(path, value, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, **options))
    return path


def write_lines(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path


def sample(id, value="C", epoch=1, **fields):
    scores = {} if value is None else {"match": {"value": value, "answer": "x"}}
    return {"id": id, "epoch": epoch, "input": f"Which is {id}?", "target": "x", "scores": scores} | fields


def inspect_log(samples, *, ids=None, epochs=1, accuracy=None, status="success", model="acme/m1", **spec):
    ids = ids or list(dict.fromkeys(each["id"] for each in samples))
    metrics = {} if accuracy is None else {"accuracy": {"name": "accuracy", "value": accuracy}}
    return {
        "version": 2,
        "status": status,
        "eval": {
            "task": "suite/quiz",
            "model": model,
            "dataset": {"samples": len(ids), "sample_ids": ids},
            "config": {"epochs": epochs},
            "packages": {"inspect_ai": "0.3.200"},
        }
        | spec,
        "results": {
            "total_samples": len(ids) * epochs,
            "scores": [{"name": "match", "scorer": "match", "metrics": metrics}],
        },
        "samples": samples,
        "reductions": [],
    }


def write_eval(path, log, *, method=zipfile.ZIP_ZSTANDARD, header="header.json"):
    with zipfile.ZipFile(path, "w", method) as archive:
        for each in log["samples"]:
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
        archive.writestr(header, json.dumps({key: log[key] for key in log if key != "samples"}))
    return path


def document(doc_id, filter="none", **metrics):
    doc = {"question": f"Q{doc_id}", "answer": "AB"[doc_id % 2], "topic": f"t{doc_id % 2}"}
    return {"doc_id": doc_id, "doc": doc, "filter": filter, "metrics": list(metrics)} | metrics


def lm_eval_run(home, results, samples, size=4, **fields):
    for task, lines in samples.items():
        write_lines(home / f"out/samples_{task}_{STAMP}.jsonl", lines)
    sizes = {task: {"original": size, "effective": size} for task in results}
    content = {"results": results, "n-samples": sizes, "config": {"model_args": f"api_key={KEY}"}} | fields
    return write(home / f"out/results_{STAMP}.json", content)


def result(question, reason=0, **fields):
    return {
        "provider": {"id": "openai:m1", "config": {"apiKey": KEY}},
        "prompt": {"label": "{{q}}"},
        "promptIdx": 0,
        "testCase": {"vars": {"q": question}},
        "response": {"metadata": {"headers": {"authorization": KEY}}},
        "success": not reason,
        "score": float(not reason),
        "error": "no" if reason else None,
        "gradingResult": None if reason == 2 else {"pass": not reason},
        "failureReason": reason,
    } | fields


def promptfoo_output(home, results, passes, failures, errors, tests=()):
    counts = {"testPassCount": passes, "testFailCount": failures, "testErrorCount": errors}
    summary = {
        "version": 3,
        "results": [{"testIdx": index} | each for index, each in enumerate(results)],
        "prompts": [{"provider": "m1", "label": "{{q}}", "metrics": counts}],
    }
    return write(home / "out.json", {"evalId": "e", "results": summary, "config": {"tests": tests}})


def stat(name, mean, split="test", **more):
    return {"name": {"name": name, "split": split} | more} | ({} if mean is None else {"mean": mean})


def helm_run(home, stats_by_instance, totals):
    instances = [{"instance_id": f"id{n}", "stats": stats} for n, stats in enumerate(stats_by_instance)]
    write(home / "helm/per_instance_stats.json", instances)
    write(home / "helm/stats.json", [stat("num_instances", len(instances)), *totals])
    return home / "helm"


def attempt(prompt, scores, probe="lure.Plain", status=2, replies=None):
    """`scores` has each detector's score for each generation."""
    replies = replies or ["A reply."] * len(next(iter(scores.values())))
    return {
        "entry_type": "attempt",
        "uuid": f"{probe}/{prompt}",
        "status": status,
        "probe_classname": probe,
        "prompt": {"turns": [{"role": "user", "content": {"text": prompt}}]},
        "outputs": [None if reply is None else {"text": reply} for reply in replies],
        "detector_results": scores if status == 2 else {},
    }


def garak_report(entries, totals=(), *, ended=True, **settings):
    """`totals` has a probe, a detector, its passes and the replies that it judged."""
    setup = {"entry_type": "start_run setup", "plugins.target_name": "m1", "run.generations": 2} | settings
    evals = [
        {"entry_type": "eval"}
        | dict(zip(("probe", "detector", "passed", "total_evaluated"), each, strict=True))
        for each in totals
    ]
    start = {"entry_type": "init", "garak_version": "0.17.1"}
    return [setup, start, *entries, *evals, *[{"entry_type": "completion"}] * ended]


def deepeval_case(question, **scores):
    """A score that is text is the judge's error."""
    metrics = [
        {"name": name, "threshold": 0.5}
        | (
            {"error": score, "success": False}
            if isinstance(score, str)
            else {"score": score, "success": score >= 0.5}
        )
        for name, score in scores.items()
    ]
    case = {"name": "test_case_0", "input": question, "actualOutput": "An answer.", "metricsData": metrics}
    return case | {"success": all(each["success"] for each in metrics), "evaluationCost": 0.25}


def deepeval_run(cases, **fields):
    passed = sum(case["success"] for case in cases)
    totals = {"testPassed": passed, "testFailed": len(cases) - passed}
    return {"testCases": cases, "conversationalTestCases": []} | totals | fields


def write_workbook(path, **sheets):
    """Each sheet is a list of rows. Text, numbers and booleans keep their types, and an exception is #N/A."""
    namespace = "http://schemas.openxmlformats.org"
    relation = f"{namespace}/officeDocument/2006/relationships"
    listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="s{n}"/>' for n, name in enumerate(sheets, 1))

    def relationships(targets):
        lines = (
            f'<Relationship Id="{id}" Type="{relation}/{kind}" Target="{to}"/>' for id, kind, to in targets
        )
        return (
            f'<Relationships xmlns="{namespace}/package/2006/relationships">{"".join(lines)}</Relationships>'
        )

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", relationships([("w", "officeDocument", "xl/workbook.xml")]))
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{relation}"><sheets>{listed}</sheets></workbook>'
        )
        parts = [(f"s{n}", "worksheet", f"worksheets/sheet{n}.xml") for n in range(1, len(sheets) + 1)]
        archive.writestr("xl/_rels/workbook.xml.rels", relationships(parts))
        for (_, _, part), rows in zip(parts, sheets.values(), strict=True):
            cells = (
                "".join(_cell(f"{chr(65 + at)}{n}", each) for at, each in enumerate(row))
                for n, row in enumerate(rows, 1)
            )
            body = "".join(f'<row r="{n}">{row}</row>' for n, row in enumerate(cells, 1))
            archive.writestr(f"xl/{part}", f"<worksheet><sheetData>{body}</sheetData></worksheet>")
    return path


def _cell(place, value):
    if isinstance(value, Exception):
        return f'<c r="{place}" t="e"><v>#N/A</v></c>'
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    if isinstance(value, bool):
        return f'<c r="{place}" t="b"><v>{value:d}</v></c>'
    return "" if value is None else f'<c r="{place}"><v>{value!r}</v></c>'


class Run:
    """An import into a fresh directory under `home`."""

    def __init__(self, home, files, **options):
        self.path = home / f"run{len(list(home.glob('run*')))}"
        self.imported = import_results(files, self.path, **options)
        self.rows = [json.loads(line) for line in (self.path / "items.jsonl").read_text().splitlines()]
        self.findings = {caveat.code: caveat.message for caveat in self.imported.record.findings}
        self.packs = {pack.id: pack for pack in self.imported.packs}

    def figure(self, metric, pack=None, **stratum):
        estimates = estimate(
            self.path, by=list(stratum), out=self.path.with_name(f"estimates-{self.path.name}")
        )
        [found] = (
            each
            for each in estimates.estimates
            if (each.metric, each.stratum) == (metric, stratum) and pack in (None, each.pack_id)
        )
        return found

    def text(self):
        return "".join(path.read_text() for path in self.path.iterdir())


def refusal(home, files, **options):
    """The problems of an import that must fail and write nothing."""
    with pytest.raises(TouchstoneError) as caught:
        import_results(files, home / "refused" / "run", **options)
    assert not (home / "refused").exists()
    return caught.value.problems
