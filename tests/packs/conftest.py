from functools import partial

import pytest

from tests.support.chat_qa import run_pack


@pytest.fixture
def ask(tmp_path):
    return partial(run_pack, tmp_path)
