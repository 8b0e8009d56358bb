import json

import pytest

import touchstone
from tests.support import command
from tests.support.comparing import by_language, codes, directories, table
from touchstone.errors import TouchstoneError


@pytest.fixture
def sealed(tmp_path):
    sides = directories(tmp_path, *by_language(en=(800, 0, 100, 100), yo=(40, 50, 0, 10)))
    for side in sides:
        touchstone.estimate(side)
    return sides, [touchstone.seal(side, archive=True) for side in sides]


def test_the_output_is_sealed_and_recomputes_from_its_inputs(sealed, tmp_path):
    sides, seals = sealed
    out = tmp_path / "out"
    found = touchstone.compare(sides[0], seals[1].archive, out=out, by=["language"], require="better")
    assert [found.base.bundle_sha256, found.candidate.bundle_sha256] == [each.sha256 for each in seals]
    assert "unknown_origin" in codes(found)
    assert str(tmp_path) not in (out / "comparison.json").read_text()
    assert not touchstone.verify(out).reaches("recomputed")
    assert touchstone.verify(out, inputs=sides).reaches("recomputed", allow_imported=True)
    with pytest.raises(TouchstoneError, match="sealed"):
        touchstone.compare(*sides, out=out)

    (out / "MANIFEST.json").unlink()
    (out / "comparison.json").write_text((out / "comparison.json").read_text().replace('"not_met"', '"met"'))
    touchstone.seal(out)
    assert [each.code for each in touchstone.verify(out, inputs=sides).problems] == ["comparison_mismatch"]


def test_a_base_that_fails_verify_is_refused(sealed, tmp_path):
    sides, _ = sealed
    rows = sides[0] / "items.jsonl"
    rows.write_text(rows.read_text().replace(": 1}", ": 0}"))
    with pytest.raises(TouchstoneError) as caught:
        touchstone.compare(*sides, out=tmp_path / "out")
    assert "bundle_unverified" in {each.code for each in caught.value.problems}
    assert not (tmp_path / "out").exists()


def test_a_directory_in_use_is_left_alone(tmp_path):
    sides = directories(tmp_path, *table(5, 1, 1, 1))
    with pytest.raises(TouchstoneError, match="not an empty directory"):
        touchstone.compare(*sides, out=sides[0])
    assert [path.name for path in sides[0].iterdir()] == ["items.jsonl"]


def test_the_command(sealed, tmp_path):
    (base, candidate), _ = sealed
    (candidate / "MANIFEST.json").unlink()
    gate = ("--require", "no-worse", "--margin", "2%")
    done = command.touchstone(
        "compare", base, candidate, "-o", tmp_path / "out", "-b", "language", *gate, expect=3
    )
    assert done.stdout.splitlines()[-1] == (
        "Inputs: the base is verified as intact; the candidate is not sealed, so not verified."
    )
    stored = json.loads((tmp_path / "out/comparison.json").read_text())
    assert stored["settings"]["margin"] == 0.02
    assert [each["finding"] for each in stored["differences"]] == ["better", "better", "worse"]
    assert command.envelope("compare", base, candidate, *gate)["result"]["gate"]["result"] == "met"
    command.touchstone("compare", base, candidate, "--require", "no-worse", expect=2)
