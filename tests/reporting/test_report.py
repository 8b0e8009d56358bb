import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

import touchstone as api
from tests.support.command import envelope, shared, touchstone
from tests.support.grading import AT_LEAST, card, indicator, rules, write_rows

SHOWN = ["<script>alert(1)</script>", '#read("x")', "=1+1", "[2Jwiped", "Türkçe", "Yorùbá", "中文", "a|b"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data.replace("\u2060", "")


def written(bundle, out):
    return api.report(bundle, out, examples=True).path.read_text()


def assert_inert(page):
    assert not page.tags & {"script", "b", "i", "img", "iframe"}
    assert "\x1b" not in page.text
    for text in SHOWN:
        assert text in page.text
    assert "802" in page.text and "80200" not in page.text and "root:" not in page.text


def test_html_shows_awkward_text_as_written_and_loads_nothing(awkward_bundle, tmp_path):
    page = Page(written(awkward_bundle, tmp_path / "r.html"))
    assert_inert(page)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert "is not in the bundle" in page.text


def test_markdown_shows_awkward_text_as_written_and_notifies_nobody(awkward_bundle, tmp_path):
    text = written(awkward_bundle, tmp_path / "r.md")
    page = Page(MarkdownIt("commonmark").enable("table").render(text))
    assert_inert(page)
    assert "table" in page.tags and not page.links and "@all" not in text


def test_the_pdf_is_written_whatever_the_text(awkward_bundle, tmp_path):
    assert api.report(awkward_bundle, tmp_path / "r.pdf").path.read_bytes().startswith(b"%PDF-")


@pytest.mark.outside_tools
def test_the_pdf_shows_awkward_text_as_written(awkward_bundle, tmp_path):
    done = api.report(awkward_bundle, tmp_path / "r.pdf")
    text = subprocess.run(["pdftotext", done.path, "-"], capture_output=True, text=True, check=True).stdout
    assert [shown for shown in (*SHOWN, "802") if shown not in text] == []
    assert not done.warnings


def test_a_character_that_no_font_has_gives_a_pdf_and_a_warning(tmp_path):
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows/items.jsonl").write_text(
        json.dumps({"item_id": "\U000e4321", "outcome": {"correct": False}})
    )
    done = api.report(tmp_path / "rows", tmp_path / "r.pdf", examples=True)
    assert [each.code for each in done.warnings] == ["font_missing"]


def test_the_opening_holds_what_was_tested_the_verdicts_and_every_caveat(
    awkward_bundle, demo_bundle, tmp_path
):
    for bundle in (awkward_bundle, demo_bundle):
        done = api.report(bundle, tmp_path / "r.html")
        opening = Page(done.path.read_text().split("<nav")[0]).text
        stored = json.loads((bundle / "scorecard.json").read_text())
        assert len(stored["caveats"]) >= 2
        expected = [each["message"] for each in stored["caveats"]] + [
            each["reason"] for each in stored["indicators"]
        ]
        assert [text for text in (*expected, done.conclusion, "Tested") if text not in opening] == []


def test_failing_items_come_with_their_own_traces(demo_bundle, tmp_path):
    text = Page(written(demo_bundle, tmp_path / "r.html")).text
    rows = map(json.loads, (demo_bundle / "items.jsonl").read_text().splitlines())
    surest = max((row for row in rows if not row["outcome"]["correct"]), key=lambda row: row["confidence"])
    assert (
        demo_bundle / f"runs/example_pack-{surest['replicate']}" / surest["trace_ref"]
    ).read_text() in text


def test_by_default_a_report_names_no_item_and_quotes_no_trace(demo_bundle, tmp_path):
    rows = [json.loads(line) for line in (demo_bundle / "items.jsonl").read_text().splitlines()]
    flipped = write_rows(tmp_path / "flipped", [row | {"outcome": {"correct": True}} for row in rows])
    api.compare(demo_bundle, flipped, out=tmp_path / "change")
    for bundle in (demo_bundle, tmp_path / "change"):
        plain, listing = (
            api.report(bundle, tmp_path / f"{on}.html", examples=on).path.read_text() for on in (False, True)
        )
        assert [any(row["item_id"] in text for row in rows) for text in (plain, listing)] == [False, True]


def test_thousands_of_cells_stay_small_and_say_what_is_left_out(wide_bundle, tmp_path):
    html = written(wide_bundle, tmp_path / "r.html")
    assert html.count("branch=branch ") >= 3000 and len(html) < 1_500_000
    markdown = written(wide_bundle, tmp_path / "r.md")
    assert "of 3,000 cells" in markdown and len(markdown) < 65_536


def test_the_checklist_is_met_only_by_evidence(demo_bundle, awkward_bundle, tmp_path):
    result = envelope("report", demo_bundle, "-o", tmp_path / "r.html")["result"]
    assert result["verified"] and result["profile"] == "nist-ai-800-2"
    assert {code: status for code, status in result["practices"].items() if status != "met"} == {
        "code_and_image": "not met",
        "paired_difference": "not applicable",
    }
    unmet = {
        each.code
        for each in api.report(awkward_bundle, tmp_path / "r.md").practices
        if each.status == "not met"
    }
    assert unmet >= {"uncertainty_reported", "variation_decomposed", "costs_recorded", "claims_qualified"}


def test_the_last_line_names_the_level(demo_bundle, tmp_path):
    sha256 = api.verify(demo_bundle).sha256
    for flags, level in (((), "recomputed"), (("--expect", sha256), "authentic")):
        printed = touchstone("report", demo_bundle, "-o", tmp_path / "r.md", *flags).stdout
        assert level in printed.splitlines()[-1]
        assert level in (tmp_path / "r.md").read_text().strip().splitlines()[-1]


def test_a_bundle_that_fails_verify_gets_no_report(demo_bundle, tmp_path):
    copy = shutil.copytree(demo_bundle, tmp_path / "copy")
    (copy / "items.jsonl").write_text("")
    touchstone("report", copy, expect=1)
    assert list(tmp_path.iterdir()) == [copy]


@pytest.mark.parametrize("inside", ["report.html", "runs/new/report.pdf", "../link/report.md"])
def test_a_report_is_never_written_inside_the_bundle(demo_bundle, tmp_path, inside):
    copy = shutil.copytree(demo_bundle, tmp_path / "copy")
    (tmp_path / "link").symlink_to(copy)
    before = sorted(copy.rglob("*"))
    touchstone("report", copy, "-o", copy / inside, expect=1)
    assert sorted(copy.rglob("*")) == before


def test_an_archive_is_reported_directly(demo_bundle, tmp_path):
    archive = api.seal(shutil.copytree(demo_bundle, tmp_path / "copy"), archive=True).archive
    shutil.rmtree(tmp_path / "copy")
    assert api.report(archive).path == tmp_path / "copy.html"


def test_a_comparison_has_a_report(demo_bundle, tmp_path):
    worse = tmp_path / "worse"
    worse.mkdir()
    rows = [json.loads(line) for line in (demo_bundle / "items.jsonl").read_text().splitlines()]
    for row in rows:
        row["outcome"]["correct"] &= row["stratum"]["language"] != "ha"
    (worse / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    touchstone("compare", demo_bundle, worse, "--by", "language", "-o", tmp_path / "change")
    opening = Page(written(tmp_path / "change", tmp_path / "r.html").split("<nav")[0]).text
    assert "correct, language=ha" in opening and "Worse" in opening and "describe no real system" in opening
    assert api.report(tmp_path / "change", tmp_path / "r.pdf").path.stat().st_size
    given = api.report(tmp_path / "change", tmp_path / "r.html", inputs=[demo_bundle, worse])
    assert "chatbot (llm_api, stand-in), in " in Page(given.path.read_text()).text


def test_the_existing_tools_bundle_is_reported_as_intact_only(tmp_path):
    text = Page(written(shared("data/bundles/golden-0.3.0"), tmp_path / "r.html")).text
    assert "Intact only" in text and "66.7%" in text


@pytest.mark.outside_tools
@pytest.mark.parametrize("width", [390, 1280])
def test_in_chromium_nothing_is_wider_than_the_screen(demo_bundle, awkward_bundle, tmp_path, width):
    for bundle in (demo_bundle, awkward_bundle):
        api.report(bundle, tmp_path / "r.html")
        measure = (
            "document.title = 'overflow ' + (frames[0].document.body.scrollWidth - frames[0].innerWidth)"
        )
        (tmp_path / "frame.html").write_text(
            f'<iframe src="r.html" width="{width}" onload="{measure}"></iframe>'
        )
        flags = [
            "--headless",
            "--no-sandbox",
            "--allow-file-access-from-files",
            "--hide-scrollbars",
            "--dump-dom",
        ]
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
        done = subprocess.run(
            ["chromium", *flags, *offline, tmp_path / "frame.html"], capture_output=True, text=True
        )
        assert int(done.stdout.split("<title>overflow ")[1].split("<")[0]) <= 0


def test_only_a_format_with_plots_explains_them(demo_bundle, tmp_path):
    for legend in ("A dot is the estimate", "dashed line is the estimate", "A dashed line is a level"):
        assert legend in written(demo_bundle, tmp_path / "r.html")
        assert legend not in written(demo_bundle, tmp_path / "r.md")


def test_the_worst_level_stands_out_and_a_shared_threshold_has_one_name(tmp_path):
    rules = [
        {"level": "pass", "condition": "greater_equal_ci_lower", "threshold": 0.9},
        {"level": "fail", "condition": "less_than", "threshold": 0.9},
    ]
    indicator = {"id": "accuracy", "metric": {"name": "correct"}, "assessment": rules}
    card = {"score_card_name": "c", "levels": ["pass", "fail"], "indicators": [indicator]}
    (tmp_path / "card.yaml").write_text(json.dumps(card))
    (tmp_path / "run").mkdir()
    rows = (json.dumps({"item_id": n, "outcome": {"correct": n % 2}}) for n in range(100))
    (tmp_path / "run/items.jsonl").write_text("\n".join(rows))
    html = api.evaluate(tmp_path / "run", score_card=tmp_path / "card.yaml").report.read_text()
    assert '<span class="badge bad">fail</span>' in html
    assert ">pass</text>" in html and ">fail</text>" not in html


def test_the_opening_names_a_signer_only_once_the_signature_is_checked(demo_bundle, tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "ada"], check=True)
    archive = api.seal(
        shutil.copytree(demo_bundle, tmp_path / "b"), sign=tmp_path / "ada", archive=True
    ).archive
    assert "Signed by" not in written(archive, tmp_path / "r.md")
    checked = api.report(archive, tmp_path / "r.md", signers=tmp_path / "ada.pub")
    assert "**Signed by:** ada.pub" in checked.path.read_text()


def test_unmet_practices_are_one_line_for_a_person_and_warnings_for_a_program(demo_bundle, tmp_path):
    done = touchstone("report", demo_bundle, "-o", tmp_path / "r.md")
    assert (done.stderr, "1 of 10 practices as not met" in done.stdout) == ("", True)
    [problem] = envelope("report", demo_bundle, "-o", tmp_path / "r.md")["problems"]
    assert (problem["code"], problem["subject"]) == ("practice_not_met", "code_and_image")


def test_the_table_behind_a_verdict_comes_first(tmp_path):
    metric = {"source": "largest_gap", "name": "m60", "keys": ["sex"]}
    rule = {"level": "A", "condition": "less_equal", "threshold": 1}
    indicator = {"id": "gap", "metric": metric, "assessment": [rule]}
    card = {"score_card_name": "c", "levels": ["A", "B"], "indicators": [indicator]}
    (tmp_path / "card.yaml").write_text(json.dumps(card))
    (tmp_path / "run").mkdir()
    rows = (
        {"item_id": n, "stratum": {"sex": n % 2}, "outcome": {f"m{m:02}": n % 3 == 0 for m in range(61)}}
        for n in range(80)
    )
    (tmp_path / "run/items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    html = api.evaluate(tmp_path / "run", score_card=tmp_path / "card.yaml", by=["sex"]).report.read_text()
    assert html.index("<h3>m60 by sex") < html.index("<h3>m00 by sex")


def test_a_pull_request_is_told_why_rows_are_missing(tmp_path):
    answered = [{"outcome": {"correct": True}}] * 5
    rows = [*answered, {"error": "timed out"}, *[{"error": "cut off"}] * 2]
    (tmp_path / "run").mkdir()
    lines = (json.dumps(row | {"item_id": n}) for n, row in enumerate(rows))
    (tmp_path / "run/items.jsonl").write_text("\n".join(lines))
    assert "| cut off | 2 |\n| timed out | 1 |" in written(tmp_path / "run", tmp_path / "r.md")


def test_at_least_zero_is_a_catch_all_for_a_share_and_a_real_bar_for_a_change(demo_bundle, tmp_path):
    rule = {"level": "kept", "condition": "greater_equal", "threshold": 0}
    indicators = [
        {"id": source, "metric": {"source": source, "name": "correct"}, "assessment": [rule]}
        for source in ("estimate", "paired_difference")
    ]
    card = {"score_card_name": "c", "levels": ["kept", "lost"], "indicators": indicators}
    (tmp_path / "card.yaml").write_text(json.dumps(card))
    (tmp_path / "run").mkdir()
    rows = (demo_bundle / "items.jsonl").read_text().replace('"correct": false', '"correct": true', 1)
    (tmp_path / "run/items.jsonl").write_text(rows)
    html = api.evaluate(
        tmp_path / "run", score_card=tmp_path / "card.yaml", prior=demo_bundle
    ).report.read_text()
    assert [html.count(text) for text in ("kept: otherwise", "kept: estimate ≥ 0.0%", ">kept</text>")] == [
        1,
        1,
        1,
    ]


@pytest.fixture
def hiring(tmp_path):
    """An import whose ids, clusters and error texts are people's names."""
    rows = (
        f"Quill{n},{'Zork' if n % 2 else 'zork'}{n // 4},{n % 3 > 0},{f'Quill{n} timed out' * (n == 7)}"
        for n in range(120)
    )
    (tmp_path / "hiring.csv").write_text("\n".join(["id,family,selected,error", *rows]))
    options = ["--outcome", "selected", "--cluster", "family", "--error", "error"]
    touchstone("import", "hiring.csv", "-o", "run", *options, cwd=tmp_path)
    return tmp_path / "run"


def test_no_caveat_error_or_notebook_names_a_person(hiring, tmp_path):
    done = api.evaluate(hiring)
    assert "spellings_merged" in {each.code for each in done.caveats}
    rows = [json.loads(line) for line in (hiring / "items.jsonl").read_text().splitlines()]
    rows = [row | {"cluster": f"{'Zork' if n % 2 else 'zork'}{n // 4}"} for n, row in enumerate(rows)]
    rows = [row | {"outcome": {"selected": True}} for row in rows[8:]]
    other = write_rows(
        tmp_path / "other", [*rows, {"item_id": "Quill7", "pack_id": "hiring", "error": "Quill7 timed out"}]
    )
    change = api.compare(hiring, other, out=tmp_path / "change")
    shown = [api.report(each).path.read_text() for each in (hiring, other, tmp_path / "change")]
    assert "Timed out" in shown[1] and "selected rose" in repr(change)
    for text in (*shown, repr(done), done._repr_html_(), repr(change), change._repr_html_()):
        assert not re.search("quill|zork", text, re.IGNORECASE)
    assert "Quill7 timed out" in written(other, tmp_path / "r.html")


def test_an_import_has_a_title_a_date_its_methods_and_a_checklist_only_if_asked(hiring, tmp_path):
    text = Page(api.evaluate(hiring).report.read_text()).text
    assert "Evaluation of hiring.csv" in text and "Not recorded" not in text and "NIST" not in text
    assert re.search(r"Report made\d\d? \w+ 20\d\d", text)
    methods = text.rpartition("Definitions and methods")[2]
    [figure] = json.loads((hiring / "estimates.json").read_text())["estimates"]
    assert figure["definition"] in methods and figure["method"] in methods
    assert envelope("report", hiring)["problems"] == []
    assert "practices as not met" in touchstone("report", hiring, "-c", "nist-ai-800-2").stdout
    assert "NIST AI 800-2 checklist" in (tmp_path / "run.html").read_text()


def test_clauses_are_tabulated_with_every_grade_and_the_verdict_prints_first(hiring, tmp_path):
    indicators = [
        indicator("selected", rules(AT_LEAST, 0.3), id="easy", clause="Article 10(2)"),
        indicator("selected", rules(AT_LEAST, 0.99), id="hard"),
    ]
    (tmp_path / "card.yaml").write_text(card(*indicators))
    flags = ["-s", tmp_path / "card.yaml", "--report", tmp_path / "r.md", "--require", "A"]
    assert touchstone("evaluate", hiring, *flags, expect=3).stdout.startswith("Required A: not met")
    table = (tmp_path / "r.md").read_text().partition("Clauses cited")[2].partition("</details>")[0]
    assert "| Article 10(2) | easy | **A** |" in table.replace("\\", "")
    assert "| None cited | hard | **" in table and "does not show compliance" in table
