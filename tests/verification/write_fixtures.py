"""Writes the fixtures of the unreleased formats afresh: `make bundle-fixtures`. After a release, rename UNRELEASED."""

import os
import shutil
import tempfile
import venv
from pathlib import Path

from tests.support.bundles import FIXTURES
from tests.support.notaries import Authority, new_signer, serving
from tests.support.runs_to_seal import PROJECT, graded, ran
from touchstone.api.compare import compare
from touchstone.api.estimate import estimate
from touchstone.api.grade import grade
from touchstone.api.import_results import import_results
from touchstone.api.rank import rank, trend
from touchstone.api.seal import seal

UNRELEASED = FIXTURES / "format-2"


def write(scratch, kept):
    signer, authority = new_signer(scratch / "keys"), Authority(scratch / "authority")
    shutil.copy(signer.allowed, kept)
    shutil.copy(authority.root, kept / "tsa-root.pem")
    with serving(authority.reply) as url:
        run = graded(scratch / "first", timestamp=url).rename(kept / "run")
        seal(run, sign=signer.key, timestamp=url)

    later = ran(scratch / "later", skill=0.6).rename(scratch / "later/with-prior")
    estimate(later)
    grade(later, PROJECT / "movement.yaml", prior=run)
    shutil.move(seal(later, archive=True).archive, kept)
    compare(run, later, out=kept / "comparison", margin=0.1, require="no-worse")
    rank([run, later], metric="correct", out=kept / "ranking")
    trend([run, later], out=kept / "trend", margin=0.1, require="no-worse")

    table = scratch / "results.csv"
    table.write_text("id,correct\n" + "".join(f"q{number},{number % 4 > 0}\n" for number in range(20)))
    import_results(table, kept / "import", id="id", outcome="correct")
    estimate(kept / "import")
    seal(kept / "import")


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # A run records its interpreter's packages, and an empty environment has none.
        venv.create(scratch / "python", symlinks=True)
        os.environ.update(PATH=f"{scratch}/python/bin{os.pathsep}{os.environ['PATH']}", no_proxy="127.0.0.1")
        (scratch / "kept").mkdir()
        write(scratch, scratch / "kept")
        shutil.rmtree(UNRELEASED, ignore_errors=True)
        shutil.move(scratch / "kept", UNRELEASED)


if __name__ == "__main__":
    main()
