"""Plans around a pack that runs whatever script it is given, and ways to look at their runs."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.command import BIN, environment
from touchstone.api.plan import freeze
from touchstone.api.run import run_lock
from touchstone.backends.local import bubblewrap
from touchstone.errors import TouchstoneError
from touchstone.files.digest import hash_files, walk
from touchstone.verify.consistency import run_problems
from touchstone.workflows.derivation import Recomputed

SCRIPTED = Path(__file__).parents[1] / "run" / "scripted"
CANARY = "tk/Canary+9f8E7d6C5b4A3z2Y1x0WvUtS=&é"


class Project:
    """A plan's directory, with its lock in `lock` and its run in `out`."""

    def __init__(self, root):
        self.root, self.lock, self.out = root, root / "lock", root / "out"
        self.tally = root / "tally"
        shutil.copytree(SCRIPTED, root / "pack")

    def declare(self, text):
        """Add lines to the pack's manifest."""
        with (self.root / "pack/manifest.yaml").open("a") as manifest:
            manifest.write(f"{text}\n")

    def pack(self, script="rows()", *, id="qa", params=None, **fields):
        source = {} if "image" in fields else {"path": "pack"}
        params = {"script": script, **(params or {})}
        return {"id": id, "systems": {"system_under_test": "bot"}, "params": params} | source | fields

    def freeze(self, script="rows()", *, system=None, systems=None, others=(), plan=None, **fields):
        plan = (plan or {}) | {
            "plan_name": "trial",
            "access_tier": "black_box",
            "seed": 7,
            "systems": {"bot": {"type": "llm_api"} | (system or {})} | (systems or {}),
            "packs": [self.pack(script, **fields), *others],
        }
        (self.root / "plan.yaml").write_text(json.dumps(plan))
        return freeze(self.root / "plan.yaml", self.lock)

    def edit_lock(self, **fields):
        """As another tool might have frozen it, with a hash that matches."""
        path = self.lock / "plan.lock.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))
        (self.lock / "PLAN.sha256").write_text(hashlib.sha256(path.read_bytes()).hexdigest())

    def run(self, out=None, lock=None, **options):
        """Whatever happens to the units, the directory must agree with itself afterwards."""
        options.setdefault("uncontained", not bubblewrap.is_usable())
        result = run_lock(lock or self.lock, out or self.out, **options)
        assert disagreements(result.path) == []
        return result

    def refusal(self, **options):
        with pytest.raises(TouchstoneError) as caught:
            self.run(**options)
        return caught.value

    def launch(self, *options, **popen):
        argv = [BIN / "touchstone", "run", self.lock, "-o", self.out, *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": environment()}
        return subprocess.Popen(argv, start_new_session=True, **pipes | popen)

    def counting(self, script="rows()"):
        """A script that first notes that it ran. It needs `uncontained`."""
        return f"open({str(self.tally)!r}, 'a').write(f'{{replicate}}\\n')\n{script}"

    def paid_for(self):
        return sorted(map(int, self.tally.read_text().split())) if self.tally.exists() else []

    def ledger(self, event=None):
        path = self.out / "ledger/RUNLOG.jsonl"
        entries = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])
        return [entry for entry in entries if event in (None, entry["event"])]

    def rows(self):
        return [json.loads(line) for line in (self.out / "items.jsonl").read_text().splitlines()]


def disagreements(directory):
    files = {entry.path: entry for entry in hash_files(directory, walk(directory).regular)}
    run = Recomputed(directory, files)
    return [problem.code for problem in run_problems(run.record, files, run)]


def codes(holder):
    """Of a result's or an error's problems."""
    return [problem.code for problem in holder.problems]


def caveat_codes(result):
    return {caveat.code for caveat in result.caveats} - {"interpreter_unpinned", "limits_unenforced"}


def files(directory):
    return {
        str(p.relative_to(directory)): p.read_bytes() for p in sorted(directory.rglob("*")) if p.is_file()
    }


def traces_of(text, *directories):
    """The files under `directories` whose name or contents hold `text`."""
    found = (pair for directory in directories for pair in files(directory).items())
    return [name for name, content in found if text in name or text.encode() in content]
