"""Every check of a plan, in one pass. `validate` and `freeze` differ only in their sources."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from touchstone.contracts.lock import Lock, PinnedPath
from touchstone.contracts.plan import IMAGE_REFERENCE, Plan
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.reader import read_text
from touchstone.files.yaml_documents import Document, parse_yaml
from touchstone.files.yaml_problems import At
from touchstone.plan.bindings import check_analysis, check_binding
from touchstone.plan.lock_builder import check_lock, inputs_of, lock_pack, lock_plan
from touchstone.plan.parameters import read_parameters, with_chosen_strata
from touchstone.plan.plan_checks import check_plan
from touchstone.plan.planned_imports import lock_import, manifest_of
from touchstone.plan.sources import FoundPack, Sources


class Resolved(NamedTuple):
    lock: Lock
    warnings: list[Problem]


def resolve(path: Path, sources: Sources) -> Resolved:
    text = read_text(path)
    if {*re.findall(r"(?m)^(indicators|packs):", text)} == {"indicators"}:
        remedy = "Name it in a plan's `score_card`, or give it to `evaluate` or `grade` with -s."
        raise TouchstoneError.of(
            "key_unknown", "This is a score card, and a plan is needed.", remedy, path=path
        )
    return _Resolver(parse_yaml(text, Plan, path), sources).resolve()


class _Resolver:
    def __init__(self, document: Document[Plan], sources: Sources) -> None:
        self._document = document
        self._sources = sources
        self._problems = [*document.problems, *check_plan(document)]
        self._pins: dict[str, PinnedPath] = {}

    def resolve(self) -> Resolved:
        plan = self._document.value
        imports = [pack for pack in plan.packs if pack.imported]
        packs = [] if imports else [found for index in range(len(plan.packs)) if (found := self._pack(index))]
        manifests = [*map(manifest_of, imports), *(found.manifest.value for found, _ in packs)]
        if len(manifests) == len(plan.packs):
            self._problems += check_analysis(self._document, manifests)
        if any(problem.severity == "error" for problem in self._problems):
            self._score_card(None)
            raise_errors(self._problems)
        locked = [lock_import(plan, pack) for pack in imports] or [
            lock_pack(plan, pack, found, params, self._pins)
            for pack, (found, params) in zip(plan.packs, packs, strict=True)
        ]
        lock = lock_plan(plan, locked, None)
        self._problems += check_lock(self._document, lock)
        return Resolved(replace(lock, score_card=self._score_card(lock)), raise_errors(self._problems))

    def _pack(self, index: int) -> tuple[FoundPack, dict[str, Any]] | None:
        pack, at = self._document.value.packs[index], ("packs", index)
        for name, given in inputs_of(pack).items():
            with self._collecting((*at, "inputs", name)):
                self._pin(given.path)
        if not (pack.path or pack.builtin) and not IMAGE_REFERENCE.fullmatch(pack.image or ""):
            return None
        with self._collecting((*at, "builtin" if pack.builtin else "path" if pack.path else "image")):
            found = self._sources.find(pack)
            params, mistakes = read_parameters(self._document, index, found.manifest.value)
            found = with_chosen_strata(found, params)
            bindings = check_binding(self._document, index, found.manifest.value)
            self._problems += [*found.manifest.problems, *bindings, *mistakes]
            if pack.path:
                self._pin(pack.path)
            return found, params
        return None

    def _pin(self, path: str) -> None:
        if path not in self._pins:
            sources = self._sources
            self._pins[path] = PinnedPath(path=path, sha256=sources.sha256(path), parent=sources.parent(path))

    def _score_card(self, lock: Lock | None) -> str | None:
        if (relative := self._document.value.score_card) is None:
            return None
        from touchstone.cards.reader import read_card
        from touchstone.cards.scope import check_against_lock

        with self._collecting(("score_card",)):
            path = self._sources.plan_directory / relative
            text = read_text(path)
            card = read_card(text, path)
            self._problems += [*card.problems, *(check_against_lock(card, lock) if lock else ())]
            return text
        return None

    @contextmanager
    def _collecting(self, at: At) -> Iterator[None]:
        """Note an error and go on. One that has no line of its own is placed where the plan led to it."""
        try:
            yield
        except OSError as error:
            cause, remedy = f"{error.filename}: {error.strerror}.", "Check the path and its permissions."
            self._problems.append(self._document.problem(at, "os_error", cause, remedy))
        except TouchstoneError as error:
            for each in error.problems:
                cause = f"{each.path}: {each.message}" if each.path else each.message
                placed = self._document.problem(at, each.code, cause, each.remedy or "", each.severity)
                self._problems.append(each if each.line else placed)
