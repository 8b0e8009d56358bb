import json
import re
import subprocess
import threading
from base64 import b64decode, b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import typst
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import astuple

import touchstone as api
from tests.reporting.test_report import Page
from tests.support.command import touchstone
from tests.support.grading import write_rows
from touchstone.contracts import limits
from touchstone.present.cover import read_cover
from touchstone.present.model import Cover

TYPED = """\
# Our cover
Title: Bias audit #2: the "Screener" tool
System: "Screener" version "3.10"
period: 2026-01-01 to 2026-06-30
date: 2026-07-01

# What we looked at
scope: All applicants:
- in New York
- by 09:30
opinion: The tool selects women
  less often.

Note: see https://example.org/a#b.
Sign-off: The auditor
  date: 1 July 2026
"""
MEANT = {
    "title": 'Bias audit #2: the "Screener" tool',
    "system": '"Screener" version "3.10"',
    "period": "2026-01-01 to 2026-06-30",
    "date": "2026-07-01",
    "scope": "All applicants:\n- in New York\n- by 09:30",
    "opinion": "The tool selects women less often.\n\nNote: see https://example.org/a#b.",
    "sign_off": "The auditor\ndate: 1 July 2026",
}
ACTIVE = '<script>x</script> <!-- #read("/etc/passwd") #pagebreak() ![a](http://a.test/b) ``` $x$ @all *b*'
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"><rect width="20" height="20"/>{}</svg>'


def cover(directory, text):
    (directory / "cover.yaml").write_bytes(text.encode())
    return directory / "cover.yaml"


def pdf_text(path, *flags):
    text = subprocess.run(["pdftotext", *flags, path, "-"], capture_output=True, text=True, check=True).stdout
    return " ".join(text.split())


@pytest.mark.parametrize(
    "text",
    [
        TYPED,
        "\ufeff" + TYPED.replace("\n", " \r\n"),
        "---\n" + TYPED.replace(": ", ":\xa0").rstrip(),
        json.dumps(MEANT),
        yaml.safe_dump(MEANT, width=30),
        "".join(f"{name}: |\n  " + text.replace("\n", "\n  ") + "\n" for name, text in MEANT.items()),
    ],
)
def test_a_cover_is_read_as_its_author_meant_it(tmp_path, text):
    assert read_cover(cover(tmp_path, text)) == Cover(**MEANT)


@pytest.mark.parametrize(
    ("text", "code", "line", "said"),
    [
        ("scope: a\nOpinon: b", "key_unknown", 2, "Did you mean 'opinion'?"),
        ("title: a\nClient: b", "key_unknown", 2, "start the line with a space"),
        ("title: a\ntitle: b", "duplicate_key", 2, "twice"),
        ("Bias audit\ntitle: a", "key_missing", 1, "no field"),
        ("title: " + "a" * 201, "too_large", 1, "limit is 200"),
        ("opinion: " + "a" * 10_001, "too_large", 1, "limit is 10,000"),
        ("# nothing\n", "file_empty", None, "empty"),
        ("logo: absent.png", "file_missing", None, "absent.png"),
        ("logo: cover.yaml", "logo_invalid", None, "PNG"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sealed(tmp_path, text, code, line, said):
    run = write_rows(tmp_path / "run", [{"item_id": "a", "outcome": {"correct": True}}])
    with pytest.raises(api.TouchstoneError) as raised:
        api.evaluate(run, cover=cover(tmp_path, text))
    [problem] = raised.value.problems
    assert (problem.code, problem.line) == (code, line) and said in str(problem)
    assert [each.name for each in run.iterdir()] == ["items.jsonl"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["title:", "opinion: ", "\n", " ", *"\"'\\|>#{}:-a", "UFFFFFFFF", "\r", "\0"]))
)
def test_any_text_is_a_cover_or_a_named_mistake(tmp_path_factory, pieces):
    try:
        assert any(astuple(read_cover(cover(tmp_path_factory.getbasetemp(), "".join(pieces)))))
    except api.TouchstoneError as error:
        assert all(each.remedy for each in error.problems)


def test_a_logo_is_reduced_to_its_pixels(tmp_path):
    (tmp_path / "art").mkdir()
    logos = []
    for more in ("", "<script>alert(1)</script><style>@import 'http://a.test/b';</style>"):
        (tmp_path / "art/logo.svg").write_text(SVG.format(more))
        logos.append(b64decode(read_cover(cover(tmp_path, "logo: art\\logo.svg")).logo))
    assert logos[0] == logos[1] and logos[0].startswith(b"\x89PNG")


@pytest.mark.parametrize("embedded", [False, True])
@pytest.mark.parametrize(
    "header",
    [  # of 30,000 by 30,000 pixels
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0u0\0\0u0",
        b"\xff\xd8\xff\xe1\0\x0b\xff\xc0\0\x11\x08\0\1\0\1\xff\xc2\0\x11\x08u0u0",  # after a thumbnail
    ],
)
def test_a_huge_logo_is_refused_before_it_is_drawn(tmp_path, header, embedded):
    svg = SVG.format(f'<image href="data:image/png;base64,{b64encode(header).decode()}"/>')
    (tmp_path / "logo").write_bytes(svg.encode() if embedded else header)
    with pytest.raises(api.TouchstoneError, match="900,000,000 pixels"):
        read_cover(cover(tmp_path, "logo: logo"))


def test_a_logo_reaches_no_file_and_no_server(tmp_path, monkeypatch):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.png").write_bytes(typst.compile(b"#set page(fill: red)", format="png", ppi=5))
    assert read_cover(cover(tmp_path, "logo: private.png")).logo
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for target in (
            "private.png",
            tmp_path / "private.png",
            f"http://127.0.0.1:{server.server_port}/a.png",
        ):
            (tmp_path / "logo.svg").write_text(SVG.format(f'<image href="{target}" width="40" height="20"/>'))
            with pytest.raises(api.TouchstoneError, match="refers to another file"):
                read_cover(cover(tmp_path, "logo: logo.svg"))
        server.shutdown()
    assert asked == []


@pytest.fixture
def longest_cover(tmp_path):
    (tmp_path / "logo.svg").write_text(SVG.format("<script>alert(1)</script>"))
    lines = [
        f"{name}: {ACTIVE.ljust(limits.COVER_LINE, 'W')}" for name in ("title", "system", "period", "author")
    ]
    passage = f"{ACTIVE}\n\n" * (limits.COVER_PASSAGE // (len(ACTIVE) + 2) - 1)
    return cover(
        tmp_path, "\n".join([*lines, "logo: logo.svg", f"scope: {passage}", f"opinion: {passage}The end."])
    )


@pytest.mark.parametrize("suffix", [".html", ".md"])
def test_its_text_stays_text_and_follows_the_verdicts(demo_bundle, longest_cover, tmp_path, suffix):
    touchstone("report", demo_bundle, "--cover", longest_cover, "-o", tmp_path / f"r{suffix}")
    text = (tmp_path / f"r{suffix}").read_text()
    page = Page(text if suffix == ".html" else MarkdownIt("commonmark").enable("table").render(text))
    assert not page.tags & {"script", "em", "iframe"} and "@all" not in text * (suffix == ".md")
    assert all(re.match("#|data:,|data:image/png;", link) for link in page.links)
    assert page.text.count(ACTIVE) > 190 and "The end." in page.text
    opening = page.text.partition("These are the author's own words")[0]
    stored = json.loads((demo_bundle / "scorecard.json").read_text())
    said = [each["message"] for each in stored["caveats"]] + [each["reason"] for each in stored["indicators"]]
    assert [each for each in said if each not in opening] == [] and len(opening) < len(page.text) - 15_000


@pytest.mark.needs("pdftotext")
def test_the_first_page_keeps_the_verdicts_and_the_contents_give_the_pages(
    demo_bundle, longest_cover, tmp_path
):
    path = api.report(demo_bundle, tmp_path / "r.pdf", cover=longest_cover).path
    first, whole = pdf_text(path, "-l", "1"), pdf_text(path, "-layout")
    assert all(
        each in first for each in ("describe no real system", "Not settled", "seldom wrong", "Page 1 of")
    )
    assert '#read("/etc/passwd")' in whole and "root:" not in whole and "The end." in whole
    page = re.search(r"Definitions and methods\W+(\d+)", whole)[1]
    assert "Wilson (1927)" in pdf_text(path, "-f", page, "-l", str(int(page) + 1))
