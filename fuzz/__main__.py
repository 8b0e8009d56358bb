"""python -m fuzz SECONDS_OF_CPU [TARGET...]

The package is instrumented once, which is slow, and each target then runs in a fork with an equal share of
the time. An exception does not stop a target: each distinct one is kept in .cache/fuzz/finds.
"""

import os
import random
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

import atheris

CHAT_QA = ["failures", "judge", "provider", "questions", "scoring"]

with atheris.instrument_imports(include=["touchstone", *CHAT_QA], enable_loader_override=False):
    from fuzz.mutating import with_awkward_token, with_changed_value
    from fuzz.targets import TARGETS, attempt

HOME = Path(".cache/fuzz")
FINDS = HOME / "finds"


class Campaign:
    def __init__(self, name, seconds, scratch):
        self.name = name
        self.deadline = time.process_time() + seconds
        self.scratch = scratch
        self.runs = 0
        self.finds = set()

    def run(self):
        """Never returns."""
        corpus = HOME / "corpus" / self.name
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(TARGETS[self.name].seeds(self.scratch)):
            (corpus / f"seed-{number}").write_bytes(seed)
        options = ["-max_len=32768", "-timeout=60", "-verbosity=0", f"-artifact_prefix={FINDS / self.name}-"]
        atheris.Setup([sys.argv[0], str(corpus), *options], self.one_input, custom_mutator=mutate)
        atheris.Fuzz()

    def one_input(self, content):
        try:
            attempt(self.name, content, self.scratch)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in Rust is not an Exception
            self.keep(content, error)
        self.runs += 1
        if time.process_time() > self.deadline:
            spent = f"{self.runs:,} inputs in {time.process_time():.0f} s of CPU"
            print(f"{self.name}: {spent}, {len(self.finds)} finds", flush=True)
            os._exit(bool(self.finds))

    def keep(self, content, error):
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if "/site-packages/" not in frame.filename][-1]
        label = f"{self.name}-{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if label not in self.finds:
            self.finds.add(label)
            (FINDS / label).write_bytes(content)
            print(f"FIND {label}: {str(error)[:300]}", flush=True)


def mutate(content, most, seed):
    rng = random.Random(seed)
    if rng.random() < 0.7:
        with suppress(ValueError, RecursionError):
            return with_changed_value(content, rng)[:most]
    return with_awkward_token(content, rng)[:most] if rng.random() < 0.6 else atheris.Mutate(content, most)


def survives(name, seconds):
    with tempfile.TemporaryDirectory(prefix="touchstone-fuzz-") as scratch:
        if not (child := os.fork()):
            Campaign(name, seconds, Path(scratch)).run()
        return os.waitpid(child, 0)[1] == 0


def main():
    seconds, chosen = float(sys.argv[1]), sys.argv[2:] or list(TARGETS)
    FINDS.mkdir(parents=True, exist_ok=True)
    if failed := [name for name in chosen if not survives(name, seconds / len(chosen))]:
        sys.exit(f"Finds in {', '.join(failed)}: see {FINDS}.")


main()
