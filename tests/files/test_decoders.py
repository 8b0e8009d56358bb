"""The decoders that msgspec builds for our files."""

import os
import subprocess
import sys

BUILD_AND_FREE = """
import gc, importlib, pkgutil, msgspec, touchstone.contracts as contracts
for module in pkgutil.iter_modules(contracts.__path__, "touchstone.contracts."):
    for model in vars(importlib.import_module(module.name)).values():
        if isinstance(model, type) and issubclass(model, msgspec.Struct) and model is not msgspec.Struct:
            for field in msgspec.structs.fields(model):
                msgspec.json.Decoder(field.type)
                print(model.__name__, field.name)
gc.collect()
"""


def test_freeing_the_decoder_of_any_field_leaves_memory_sound():
    """Otherwise a command crashes as it ends, but only now and then. The debug allocator makes it certain."""
    done = subprocess.run(
        [sys.executable, "-c", BUILD_AND_FREE],
        env=os.environ | {"PYTHONMALLOC": "debug"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stderr
    assert "Lock packs" in done.stdout
