"""A bundle is checked on other machines than the one that sealed it."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest

from touchstone.api.compare import compare
from touchstone.api.estimate import estimate
from touchstone.api.import_results import import_results
from touchstone.api.seal import seal

VERIFY = """
import sys, touchstone
for found in touchstone.verify(sys.argv[1]), touchstone.verify(sys.argv[3], inputs=sys.argv[1:3]):
    assert found.level == "recomputed", found.problems
"""


def sealed(home, seed, **settings):
    """Cells that tie, scores that cancel, and values that are missing: where rounding could decide."""
    chance, lines = random.Random(seed), ["id,run,page,topic,ok,stars,drift,sure"]
    for item in range(360):
        for run in range(2):
            ok = "" if chance.random() < 0.02 else int(item % 4 < 3 or chance.random() < 0.3)
            stars = "" if chance.random() < 0.02 else chance.choice([0.1, 0.2, 0.3, 0.7])
            drift = [0.1, 0.2, -0.3][item % 3]
            lines.append(f"q{item},{run},p{item // 3},t{item // 12},{ok},{stars},{drift},0.{item % 10}")
    (table := home / f"table{seed}.csv").write_text("\n".join(lines))
    columns = {"replicate": "run", "stratum": "topic", "outcome": "ok", "score": ["stars", "drift"]}
    columns |= {"confidence": "sure", "cluster": "page" if settings.pop("clustered") else None}
    run = import_results(table, home / f"run{seed}", ranges={"stars": (0, 1)}, pack="p", **columns).path
    estimate(run, by=["topic"], csv=True, **settings)
    seal(run)
    return run


@pytest.mark.parametrize("settings", [{"clustered": True}, {"clustered": False, "resamples": 1000}])
def test_other_vector_instructions_and_thread_counts_give_the_same_figures(tmp_path, settings):
    runs = [sealed(tmp_path, seed, **settings) for seed in (0, 1)]
    compare(*runs, out=tmp_path / "compared", by=["topic"])
    if not (tmp_path / "compared/MANIFEST.json").exists():
        seal(tmp_path / "compared")
    optional = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    plainer = {
        "NPY_DISABLE_CPU_FEATURES": " ".join(optional),
        "OPENBLAS_CORETYPE": "Nehalem",
        "OPENBLAS_NUM_THREADS": "1",
        "POLARS_MAX_THREADS": "5",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA",
    }
    argv = [sys.executable, "-c", VERIFY, *runs, tmp_path / "compared"]
    done = subprocess.run(argv, env=os.environ | plainer, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
