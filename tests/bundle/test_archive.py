import os
import shutil
import stat
import struct
import tempfile
import zipfile
import zlib
from pathlib import Path

import pytest

from tests.support.bundles import codes, refusal, rows_directory
from touchstone.api.seal import seal
from touchstone.api.verify import verify
from touchstone.contracts import limits
from touchstone.workflows.verify import opened


@pytest.fixture
def archive(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    run = rows_directory(tmp_path / "run")
    (run / "attachments").mkdir()
    (run / "attachments/Yorùbá 中文.txt").write_text("notes")
    yield Path(seal(run, archive=True).archive)
    assert not list((tmp_path / "scratch").iterdir())


def add(archive, name, mode=stat.S_IFREG):
    member = zipfile.ZipInfo(name)
    member.external_attr = mode << 16
    with zipfile.ZipFile(archive, "a") as stream:
        stream.writestr(member, "x")


def test_an_archive_verifies_as_its_directory_does(archive):
    assert verify(archive) == verify(archive.with_suffix(""))
    with opened(archive) as contents:
        assert contents.estimates.estimates[0].point == 0.75


def test_the_bytes_depend_on_neither_name_time_nor_mode(archive, tmp_path):
    copy = shutil.copytree(archive.with_suffix(""), tmp_path / "elsewhere/other")
    os.utime(copy / "items.jsonl", (1e9, 1e9))
    (copy / "items.jsonl").chmod(0o700)
    assert Path(seal(copy, archive=True).archive).read_bytes() == archive.read_bytes()


@pytest.mark.parametrize("with_folder", [True, False])
def test_a_bundle_that_someone_zipped_themselves_verifies(archive, tmp_path, with_folder):
    where = (tmp_path, "run") if with_folder else (tmp_path / "run",)
    assert verify(shutil.make_archive(tmp_path / "own", "zip", *where)).level == "intact"


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("../left", "path_outside_bundle"),
        ("bundle/../../left", "path_outside_bundle"),
        ("{tmp}/left", "path_outside_bundle"),
        ("bundle//items.jsonl", "path_outside_bundle"),
        ("__MACOSX/../bundle/items.jsonl", "path_outside_bundle"),
        ("report.html", "path_outside_bundle"),
        ("other/MANIFEST.json", "path_outside_bundle"),
        ("bundle/items.jsonl", "path_repeated"),
        ("bundle/items.jsonl/under", "path_repeated"),
        ("bundle/extra", "file_not_recorded"),
    ],
)
def test_a_member_that_does_not_belong_is_refused(archive, tmp_path, name, code):
    add(archive, name.format(tmp=tmp_path))
    assert codes(verify(archive)) == {code}
    assert not list(tmp_path.rglob("left"))


def test_a_link_is_refused(archive):
    add(archive, "bundle/link", stat.S_IFLNK)
    assert codes(verify(archive)) == {"symlink"}


@pytest.mark.parametrize("limit", ["ARCHIVE_BYTES", "ARCHIVE_MEMBERS"])
def test_an_archive_past_a_limit_is_refused_before_it_is_expanded(archive, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    assert codes(verify(archive)) == {"too_large"}


def test_a_member_that_understates_its_size_is_refused(archive):
    content = bytearray(archive.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 10)
    archive.write_bytes(content)
    assert codes(verify(archive)) == {"archive_malformed"}


@pytest.mark.parametrize("kept", [0, 300, -30])
def test_an_archive_that_was_cut_short_is_refused(archive, kept):
    archive.write_bytes(archive.read_bytes()[:kept])
    assert codes(verify(archive)) == {"archive_malformed"}
    assert "archive_malformed" in codes(refusal(opened(archive).__enter__))


def test_someone_elses_file_of_the_same_name_is_not_replaced(tmp_path):
    (tmp_path / "run.zip").write_text("mine")
    assert codes(refusal(seal, rows_directory(tmp_path / "run"), archive=True)) == {"file_exists"}
    assert (tmp_path / "run.zip").read_text() == "mine"


@pytest.mark.parametrize("second", ["bundle/items.jsonl", "bundle/../../../left"])
def test_a_member_with_a_second_name_is_refused(archive, tmp_path, second):
    member = zipfile.ZipInfo("bundle/extra")
    field = struct.pack("<BI", 1, zlib.crc32(member.filename.encode())) + second.encode()
    member.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with zipfile.ZipFile(archive, "a") as stream:
        stream.writestr(member, "x")
    assert codes(verify(archive)) == {"archive_malformed"}
    assert not list(tmp_path.rglob("left"))
