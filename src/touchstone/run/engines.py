"""The backends of one session."""

from collections.abc import Sequence
from typing import NamedTuple

from touchstone.backends.interface import Backend, BackendFacts, Permissions
from touchstone.backends.registry import open_backend
from touchstone.contracts.lock import LockedPack
from touchstone.errors import Problem, TouchstoneError, warning

LOCAL = "local"


class Engines(NamedTuple):
    by_pack: dict[str, Backend]
    facts: dict[str, BackendFacts]  # by the backend's name
    permissions: Permissions

    @property
    def backends(self) -> list[Backend]:
        return list({backend.name: backend for backend in self.by_pack.values()}.values())

    def containment(self, pack: LockedPack) -> tuple[str, bool]:
        """The isolation that the pack is about to get, and whether its egress will be enforced."""
        facts = self.facts[self.by_pack[pack.id].name]
        unenforced = self.permissions.unenforced_egress or pack.id in facts.unenforced_egress
        return facts.isolation, facts.isolation != "none" and not (unenforced and pack.destinations)

    def clean_up(self, label: str) -> list[Problem]:
        """A failure here is only a warning, since it changes no result."""
        problems = []
        for backend in self.backends:
            try:
                backend.clean_up(label)
            except TouchstoneError as error:
                problems.append(
                    warning("clean_up_failed", f"Could not clean up: {error}", "The next run will.")
                )
        return problems


def prepare_engines(
    packs: Sequence[LockedPack], engine: str, permissions: Permissions
) -> tuple[Engines, list[Problem]]:
    """Packs given as a directory go to the local backend, and images to `engine`."""
    engines = Engines({}, {}, permissions)
    problems: list[Problem] = []
    directories, images = [p for p in packs if p.directory], [p for p in packs if p.image]
    for name, its_packs in ((LOCAL, directories), (engine, images)):
        try:
            if its_packs:
                backend = open_backend(name, permissions)
                engines.facts[name] = backend.prepare(its_packs)
                engines.by_pack.update((pack.id, backend) for pack in its_packs)
        except TouchstoneError as error:
            problems += error.problems
    return engines, problems
