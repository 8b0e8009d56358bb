import hashlib
from random import Random

from touchstone.files.digest import hash_files


def test_files_of_every_size_are_hashed_whole_and_in_order(tmp_path):
    sizes = [0, 5_000_000, *(k * 2**16 + step for k in (1, 3, 4, 7) for step in (-1, 0, 1))]
    files = {str(size): Random(size).randbytes(size) for size in sizes}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    found = [(each.path, each.sha256, each.size) for each in hash_files(tmp_path, list(files))]
    assert found == [(name, hashlib.sha256(each).hexdigest(), len(each)) for name, each in files.items()]
