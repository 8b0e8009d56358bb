"""Times `rank` on 50 systems of 10,000 items beside one `estimate`, and the viewer's page for 100,000 items.

python -m benchmarks.ranking
"""

import json
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.timing import TOUCHSTONE, measure

SYSTEMS, ITEMS, VIEWED = 50, 10_000, 100_000
# Each runs in the page, and waits for the frame that shows its result.
PAINTED = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
PARSE = "() => { const at = performance.now(); JSON.parse(window.text); return performance.now() - at; }"
CHANGE = f"""async (control, value) => {{
    const at = performance.now();
    control.value = value;
    control.dispatchEvent(new Event("input", {{ bubbles: true }}));
    {PAINTED};
    return performance.now() - at;
}}"""


def time_ranking(scratch, errors):
    """`errors` is the share of rows that have no result."""
    scratch = Path(tempfile.mkdtemp(dir=scratch))
    chance, run = random.Random(0), scratch / "systems"
    hardness = [chance.random() for _ in range(ITEMS)]
    run.mkdir()
    with (run / "items.jsonl").open("w") as stream:
        for system in range(SYSTEMS):
            for item, hard in enumerate(hardness):
                correct = (hard + chance.random()) / 2 < 0.6 + system / 250
                result = (
                    {"error": "timeout"} if chance.random() < errors else {"outcome": {"correct": correct}}
                )
                stream.write(json.dumps({"pack_id": f"s{system}", "item_id": f"q{item}", **result}) + "\n")
    out = scratch / "ranking"
    one = measure([TOUCHSTONE, "estimate", run, "-o", scratch / "estimates"], repeats=3)
    ranked = measure([TOUCHSTONE, "rank", run, "-o", out], repeats=3, before=lambda: shutil.rmtree(out, True))
    for name, each in (("estimate", one), ("rank", ranked)):
        print(f"{name:9}{each.seconds:6.2f} s, {each.cpu_seconds:.2f} s of CPU, {each.peak_mb:,.0f} MB")
    print(
        f"With {errors:.1%} of errors, rank takes {ranked.seconds / one.seconds:.1f} times as long. Target: 2."
    )


def time_viewer(scratch):
    chance, table, run = random.Random(0), scratch / "answers.csv", scratch / "run"
    with table.open("w") as stream:
        stream.write("id,language,correct,quality,prompt,response\n")
        for item in range(VIEWED):
            marks = f"{chance.choice('abcdef')},{int(chance.random() < 0.8)},{chance.random():.3f}"
            stream.write(f"q{item},{marks},What is said of number {item}?,{'It is a number. ' * 10}\n")
    columns = ["--id", "id", "--stratum", "language", "--outcome", "correct", "--score", "quality"]
    measure([TOUCHSTONE, "import", table, *columns, "--traces", "-o", run])
    written, path = measure([TOUCHSTONE, "view", run]), scratch / "run.items.html"
    print(
        f"view     {written.seconds:6.2f} s, {written.cpu_seconds:.2f} s of CPU, {path.stat().st_size:,} bytes"
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu():
            return next(
                1000 * m["value"]
                for m in session.send("Performance.getMetrics")["metrics"]
                if m["name"] == "ThreadTime"
            )

        def timed(work):
            before = cpu()
            return work(), cpu() - before

        page.goto(path.as_uri())
        found = {"open": (page.evaluate(f"async () => {{ {PAINTED}; return performance.now(); }}"), cpu())}
        for name, label, values in (
            ("filter", "language", "abcde"),
            ("search", "Search", ("77", "88?", "zz")),
        ):
            control = page.get_by_label(label, exact=True)
            times = [timed(lambda: control.evaluate(CHANGE, value)) for value in values]  # noqa: B023
            found[name] = tuple(map(statistics.median, zip(*times, strict=True)))
        rows = f"[{','.join((run / 'items.jsonl').read_text().splitlines())}]"
        page.evaluate("(text) => { window.text = text; }", rows)
        found["JSON.parse"] = timed(lambda: page.evaluate(PARSE))
    for name, (wall, used) in found.items():
        print(f"{name:11}{wall:6.0f} ms, {used:.0f} ms of the page's CPU")
    print("Target: open within 3 times JSON.parse of the rows plus a second, and filter in a tenth of that.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for errors in (0, 0.002):
            time_ranking(Path(name), errors)
        time_viewer(Path(name))
