import pytest

from touchstone.items import blocks, bulk_reader


@pytest.fixture(params=["exact", "bulk"])
def either_path(request, monkeypatch):
    """A small file takes the exact path. This sends it down the bulk one too, in several blocks."""
    if request.param == "bulk":
        monkeypatch.setattr(bulk_reader, "WORTH_A_LAYOUT", 1)
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 1500)
