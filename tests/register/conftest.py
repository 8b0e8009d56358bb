import json
import subprocess

import pytest

import touchstone as api


class Vendor:
    """Evaluates a small table under a plan that names a register."""

    def __init__(self, root):
        self.root, self.register = root, root / "runs.git"
        subprocess.run(["git", "init", "-q", "--bare", self.register], check=True)
        rows = "".join(f"q{n},{n * 7 % 5 > 0}\n" for n in range(40))
        (root / "results.csv").write_text(f"item,correct\n{rows}")

    def plan(self, pack="qa", model="bot-1", settings=None, **changes):
        recipe = {"file": "results.csv", "id": "item", "outcome": "correct"}
        plan = {
            "plan_name": "Acceptance",
            "access_tier": "black_box",
            "register": str(self.register),
            "systems": {"bot": {"type": "llm_api", "params": {"model": model} | (settings or {})}},
            "packs": [{"id": pack, "import": recipe}],
        }
        (self.root / "plan.yaml").write_text(json.dumps(plan | changes))
        return self.root / "plan.yaml"

    def run(self, name, sign=None, **changes):
        api.freeze(self.plan(**changes), self.root / name)
        return api.run_lock(self.root / name, self.root / name, sign=sign).path

    def evaluate(self, name, sign=None, **changes):
        run = self.run(name, sign, **changes)
        api.estimate(run)
        api.seal(run, sign=sign)
        return run

    def verify(self, bundle, **options):
        return api.verify(bundle, register=self.register, **options)

    def git(self, *arguments, at=None):
        argv = ["git", "-C", at or self.register, "-c", "user.name=V", "-c", "user.email=v@example.org"]
        return subprocess.run([*argv, *arguments], check=True, capture_output=True, text=True).stdout.strip()

    def checkout(self):
        self.git("clone", "-q", "-b", "register", self.register, self.root / "checkout")
        return self.root / "checkout"

    def push(self, checkout):
        self.git("add", "-A", at=checkout)
        self.git("commit", "-q", "--allow-empty", "-m", "Tidy", at=checkout)
        self.git("push", "-q", "--force", at=checkout)


@pytest.fixture
def vendor(tmp_path):
    return Vendor(tmp_path)
