"""Keeping credentials out of a plan, since everything in a plan goes into the lock."""

import re
from collections.abc import Iterator

from touchstone.contracts.credentials import holds_a_credential, literal_credentials
from touchstone.contracts.plan import SECRET_IN_ARGV, Plan
from touchstone.errors import Problem
from touchstone.files.yaml_documents import Document
from touchstone.files.yaml_problems import At

_REMEDY = (
    "Remove it, name an environment variable in the system's `secrets: [MY_API_KEY]`, and set that variable "
    f"when you run. For a pack that only reads its arguments, write `{{{SECRET_IN_ARGV}: MY_API_KEY}}` here."
)
# Stricter than the shell's rule, as a pasted key often passes that.
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]{0,127}|[a-z_][a-z0-9_]{0,63}")


def check_secrets(document: Document[Plan]) -> Iterator[Problem]:
    for name, system in document.value.systems.items():
        yield from _check_params(document, system.params, ("systems", name, "params"))
        for key, texts in (("secrets", system.secrets), ("endpoints", system.endpoints)):
            for index, text in enumerate(texts):
                if holds_a_credential(text):
                    yield _literal(document, ("systems", name, key, index))
    for index, pack in enumerate(document.value.packs):
        yield from _check_params(document, pack.params, ("packs", index, "params"))


def _check_params(document: Document[Plan], params: object, at: At) -> Iterator[Problem]:
    yield from (_literal(document, (*at, *place)) for place in literal_credentials(params))
    yield from _check_references(document, params, at)


def _check_references(document: Document[Plan], value: object, at: At) -> Iterator[Problem]:
    if isinstance(value, dict) and SECRET_IN_ARGV in value:
        variable = str(value[SECRET_IN_ARGV])
        if len(value) > 1 or not _VARIABLE.fullmatch(variable) or holds_a_credential(variable):
            yield document.problem(
                at,
                "secret_reference_invalid",
                f"`{SECRET_IN_ARGV}` must be the only key here, and must name an environment variable.",
                f"Write `{{{SECRET_IN_ARGV}: MY_API_KEY}}`.",
            )
    elif isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _check_references(document, child, (*at, step))


def _literal(document: Document[Plan], at: At) -> Problem:
    cause = "This looks like a credential, and it would be written into the lock and the bundle."
    return document.problem(at, "credential_in_plan", cause, _REMEDY)
