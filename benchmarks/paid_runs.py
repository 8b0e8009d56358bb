"""Paid runs: requests paid twice over 50 kills, and the harness's own time with and without looks."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.timing import ENVIRONMENT, TOUCHSTONE

IN_FLIGHT = 4
KILLS = 50
MANIFEST = {
    "name": "bench",
    "version": "1",
    "command": ["python3", "run.py"],
    "selectable": True,
    "input_schema": [{"name": name, "type": "any"} for name in ("items", "seconds", "bill", "clock")],
}
# Four in five are right. With `seconds`, each request is billed as it starts, and answered so much later.
PACK = f"""
import json, os, sys, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

params, output = json.loads(sys.argv[4]), Path(sys.argv[6])

def answer(item):
    if "seconds" in params:
        os.write(bill, f"{{item}}\\n".encode())
        time.sleep(params["seconds"])
    os.write(rows, (json.dumps({{"item_id": item, "outcome": {{"correct": int(item) % 5 > 0}}}}) + "\\n").encode())

if params.get("list_items"):
    (output / "roster.jsonl").write_text("".join(f'{{{{"item_id": "{{n}}"}}}}\\n' for n in range(params["items"])))
else:
    ids = json.loads(Path(os.environ["TOUCHSTONE_INPUT_DIR"], params["item_ids"]).read_text())
    appending = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    rows, bill = (os.open(path, appending) for path in (output / "items.jsonl", params["bill"]))
    list((ThreadPoolExecutor({IN_FLIGHT}).map if "seconds" in params else map)(answer, ids))
with open(params["clock"], "a") as clock:
    print(time.process_time(), file=clock)
"""


def card(threshold, condition="greater_equal_ci_lower", **metric):
    rules = [{"level": "pass", "condition": condition, "threshold": threshold}]
    indicator = {"id": "accuracy", "metric": {"name": "correct"} | metric, "assessment": rules}
    return json.dumps({"score_card_name": "Bench", "levels": ["pass", "fail"], "indicators": [indicator]})


def write_plan(place, card_text, looks, ids=("bench",), **params):
    (place / "pack").mkdir(parents=True)
    (place / "pack/manifest.yaml").write_text(json.dumps(MANIFEST))
    (place / "pack/run.py").write_text(PACK)
    (place / "card.yaml").write_text(card_text)
    params |= {"bill": str(place / "bill"), "clock": str(place / "clock")}
    packs = [{"id": each, "path": "pack", "looks": looks, "params": params} for each in ids]
    plan = {"plan_name": "Paid", "access_tier": "black_box", "score_card": "card.yaml", "systems": {}}
    (place / "plan.yaml").write_text(json.dumps(plan | {"packs": packs}))
    return [TOUCHSTONE, "evaluate", place / "plan.yaml", "-o", place / "run", "--uncontained", "--resume"]


def kills(place):
    command, chance, bill = (
        write_plan(place, card(0.5), 1, items=5000, seconds=0.01),
        random.Random(0),
        place / "bill",
    )
    bill.touch()
    quiet = {"env": ENVIRONMENT, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for _ in range(KILLS):
        goal = bill.stat().st_size + chance.randrange(1, 400)
        with subprocess.Popen(command, start_new_session=True, **quiet) as harness:
            while bill.stat().st_size < goal:
                assert harness.poll() is None
                time.sleep(0.005)
            os.killpg(
                harness.pid, chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
            )
    subprocess.run(command, check=True, **quiet)
    paid = Counter(bill.read_text().split())
    print(
        f"{KILLS} kills with {IN_FLIGHT} in flight: {paid.total() - len(paid)} of {len(paid):,} requests paid again"
    )


def own_time(place, looks):
    """The truth is on the bar, so that every look is needed."""
    command = write_plan(place, card(0.8), looks, items=100_000)
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run(command, check=True, env=ENVIRONMENT, capture_output=True)
    wall, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert json.loads((place / "run/estimates.json").read_text())["items"] == 100_000
    packs = sum(map(float, (place / "clock").read_text().split()))
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime - packs, wall - packs


def main(parts):
    with tempfile.TemporaryDirectory() as name:
        if "kills" in parts:
            kills(Path(name, "kills"))
        for looks in (1, 10) if "looks" in parts else ():
            cpu, wall = min(own_time(Path(name, f"{looks}-{turn}"), looks) for turn in range(2))
            print(
                f"evaluate, 100,000 items in {looks} looks, less the pack: {cpu:.1f} s of CPU, {wall:.1f} s in all"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ("kills", "looks"))
