"""Other evaluation tools, each installed once into an environment of its own under .cache."""

import fcntl
import re
import subprocess
import sys
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache"
INSPECT = "inspect-ai==0.3.299"
LM_EVAL = "lm-eval[api]==0.4.13"
GARAK = "garak==0.17.1"
DEEPEVAL = "deepeval==4.1.0"
# Each is installed without its own dependencies, after those that its pack lists.
PACKS = {INSPECT: "inspect_task", GARAK: "garak_scan"}


def installed(requirement):
    """The bin directory of an environment that holds `requirement`."""
    home = CACHE / re.sub(r"(\[.*\])?==", "-", requirement)
    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{home.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / ".ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
            steps = [[requirement]]
            if requirement in PACKS:
                listed = CACHE.parent / "packs" / PACKS[requirement] / "requirements.txt"
                steps = [["-r", listed], ["--no-deps", requirement]]
            for step in steps:
                subprocess.run([home / "bin/pip", "install", "--quiet", "--no-compile", *step], check=True)
            (home / ".ready").touch()
    return home / "bin"
