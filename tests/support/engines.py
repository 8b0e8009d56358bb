"""Rigs for the backends that run on this machine."""

import shutil
from functools import partial

import pytest

from tests.support.images import output_of
from tests.support.rig import Rig, pinned_probe
from touchstone.backends.containers.leftovers import RUN_LABEL
from touchstone.backends.interface import Permissions
from touchstone.backends.local import bubblewrap
from touchstone.backends.registry import open_backend


def local_rig(**permissions):
    uncontained = permissions.get("uncontained")
    if not uncontained and not bubblewrap.is_usable():
        pytest.skip("bubblewrap is absent, or cannot build a sandbox here")
    isolation = "none" if uncontained else "bubblewrap"
    return Rig(partial(open_backend, "local"), isolation, permissions=Permissions(**permissions))


def engine_rig(engine, **permissions):
    if not shutil.which(engine):
        pytest.skip(f"{engine} is absent")
    return Rig(
        partial(open_backend, engine),
        "container",
        pinned_probe(engine),
        partial(leftovers, engine),
        Permissions(**permissions),
    )


def leftovers(engine, run_label):
    listings = (("container", "ls", "--all"), ("network", "ls"), ("volume", "ls"))
    chosen = ("--quiet", "--filter", f"label={RUN_LABEL}={run_label}")
    return [name for listing in listings for name in output_of(engine, *listing, *chosen).split()]
