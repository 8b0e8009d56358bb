"""The viewer's page in Chromium, on a run of the example pack and on imported logs."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import touchstone as api
from tests.support.outside_tools import INSPECT, installed
from touchstone.api.import_results import import_results

pytestmark = pytest.mark.outside_tools

HOSTILE = [
    "</script><script>document.title = 'ran'</script>",
    "<img src=x onerror=\"document.title = 'ran'\">",
    "<!--<script>",
    '=HYPERLINK("x");+1',
    "{{ title }} \u202egnp.exe \x1b[2J",
    "Yorùbá 中文 " + "w" * 400,
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """Any request, error or breach of the page's policy fails the test."""
    events, context = [], browser.new_context(offline=True)

    def open_page(viewed, width=1400):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.goto(viewed.path.as_uri())
        return page

    yield open_page
    context.close()
    assert events == []


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Two logs that Inspect wrote, in which every text is hostile. The second fails item 0 and mends item 1."""
    root = tmp_path_factory.mktemp("logs")
    (root / "texts.txt").write_text("\n".join(HOSTILE), "utf-8")
    shutil.copy(Path(__file__).with_name("hostile_task.py"), root)
    command = [
        "eval",
        "hostile_task.py",
        "--model",
        "mockllm/model",
        "--display",
        "none",
        "--log-dir",
        "logs",
    ]
    subprocess.run([installed(INSPECT) / "inspect", *command], cwd=root, env={"HOME": str(root)}, check=True)
    for name in ("old", "new"):
        import_results(root.glob(f"logs/*_{name}_*.eval"), root / name, traces=True, stratum="kind")
    return api.view(root / "old", root / "new")


def ids(page):
    return page.locator("#rows td:first-child").all_text_contents()


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_a_run_is_filtered_sorted_searched_and_exported(opened, demo_bundle, tmp_path):
    rows = [json.loads(line) for line in (demo_bundle / "items.jsonl").read_text().splitlines()]
    key, value = next(iter(rows[0]["stratum"].items()))
    wanted = [row for row in rows if row["outcome"]["correct"] is False and row["stratum"][key] == value]
    page = opened(api.view(demo_bundle, out=tmp_path / "items.html"))
    first = ids(page)
    page.get_by_role("button", name="Next").click()
    assert first + ids(page) == [row["item_id"] for row in rows[:200]]
    page.get_by_label("correct", exact=True).select_option("false")
    page.get_by_label(key, exact=True).select_option(value)
    assert ids(page) == [row["item_id"] for row in wanted] != []
    assert page.get_by_role("status").text_content() == f"{len(wanted)} of {len(rows)} rows"
    page.get_by_role("button", name="confidence").dblclick()
    surest = sorted((row["confidence"] for row in wanted), reverse=True)
    saved = exported(page)
    assert [float(row["confidence"]) for row in saved] == surest
    page.get_by_label("confidence from").fill(str(surest[0]))
    assert len(ids(page)) == surest.count(surest[0])
    page.get_by_role("button", name="Clear").click()
    page.get_by_text(f"{len(rows)} of {len(rows)} rows").wait_for()
    page.get_by_label("Search").fill(saved[0]["prompt"].upper())
    assert saved[0]["item"] in ids(page) and len(ids(page)) < 20
    assert page.locator(".asked p").text_content() == saved[0]["prompt"]
    page.get_by_label("Search").fill("(nothing says this")
    assert (ids(page), page.locator("#chosen").text_content()) == ([], "No row matches")


def test_two_logs_stand_side_by_side_and_hostile_text_stays_text(opened, logs):
    page = opened(logs)
    page.get_by_role("button", name="item", exact=True).click()
    for at, text in enumerate(HOSTILE):
        page.locator("#rows tr").nth(at).click()
        shown = text.replace("\u202e", "\\u202e").replace("\x1b", "\\u001b")
        for side, name in zip(page.locator("article").all(), ("old", "new"), strict=True):
            turns = side.locator(".turn p").all_text_contents()
            assert turns == [shown, f"{name} says {shown}", shown, f"because {shown}"]
    left, right = (each.bounding_box() for each in page.locator("article").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
    assert not [
        cell for row in exported(page) for cell in row.values() if cell.startswith("=") or ";+" in cell
    ]
    page.get_by_label("match flip").select_option("fell")
    assert [each[0] for each in ids(page)] == ["0"]
    page.get_by_label("match flip").select_option("any")
    page.get_by_label("new: status").select_option("error")
    assert sum("<img src=x onerror=" in each for each in page.locator(".error p").all_text_contents()) == 2
    assert (page.title(), page.locator("img").count()) == ("new against old · Items", 0)


def test_the_keyboard_is_enough_on_a_narrow_screen(opened, logs):
    page = opened(logs, width=390)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.get_by_role("button", name="item", exact=True).press("Enter")
    press("/", *"says", "Enter", "ArrowDown", "j", "k", "Enter")
    assert page.locator("#chosen").text_content().startswith("1 ") and not page.locator("#list").is_visible()
    press(*"jjjjjj")
    assert page.locator("#chosen").text_content().startswith("5 ")
    assert page.evaluate("detail.scrollWidth <= detail.clientWidth")
    press("Escape")
    assert (
        page.locator("#rows tr:focus").text_content().startswith("5 ")
        and not page.locator("#detail").is_visible()
    )
