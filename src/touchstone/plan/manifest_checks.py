"""Reading a pack's manifest, and the mistakes that show in it by itself."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from touchstone.contracts.destinations import is_egress_host
from touchstone.contracts.manifest import Manifest, MetricDeclaration
from touchstone.errors import Problem
from touchstone.files.yaml_documents import Document, parse_yaml
from touchstone.files.yaml_problems import At
from touchstone.plan.definitions import check_definitions
from touchstone.text import repeated, suggestion


def read_manifest(text: str, path: Path | str) -> Document[Manifest]:
    document = parse_yaml(text, Manifest, path)
    document.problems.extend(_check_manifest(document))
    return document


def check_ranges(document: Document[Any], at: At, metrics: dict[str, MetricDeclaration]) -> Iterator[Problem]:
    for name, metric in metrics.items():
        if metric.range and metric.range[0] >= metric.range[1]:
            cause = f"The range of {name!r} must go from a lower number to a higher one."
            yield document.problem((*at, name, "range"), "range_invalid", cause, "Write [lowest, highest].")


def _check_manifest(document: Document[Manifest]) -> Iterator[Problem]:
    manifest = document.value
    yield from check_definitions(document, ("figures",), manifest.figures)
    for index, host in enumerate(manifest.network.egress):
        if not is_egress_host(host):
            yield document.problem(
                ("network", "egress", index),
                "egress_invalid",
                "This egress entry is not a host name.",
                "Write a name such as api.example.com, one to an entry, with no scheme, port, path, wildcard, "
                "leading dot or address. For your own server, set `network.system_endpoints: true` here "
                "and list it in the system's `endpoints`.",
            )
    for key in ("input_systems", "input_schema", "strata"):
        for index, name in repeated(entry.name for entry in getattr(manifest, key)):
            cause = f"{name!r} is declared twice in `{key}`."
            yield document.problem((key, index, "name"), "duplicate_name", cause, "Declare it once.")
    yield from check_ranges(document, ("metrics",), manifest.metrics)
    parameters = [each.name for each in manifest.input_schema]
    if (chosen := manifest.strata_parameter) and chosen not in parameters:
        cause = f"{chosen!r} is not in `input_schema`."
        yield document.problem(
            ("strata_parameter",), "parameter_unknown", cause, suggestion(chosen, parameters)
        )
    if manifest.emits and (manifest.selectable or not manifest.emits_items):
        other = "`selectable: true`" if manifest.selectable else "`emits_items: false`"
        cause = f"A pack with `emits` gets all its rows from a log, so it cannot also have {other}."
        yield document.problem(("emits",), "value_invalid", cause, "Remove one of the two.")
    if manifest.selectable and not manifest.emits_items:
        cause = "A summary-only pack has no items to list."
        yield document.problem(("selectable",), "pack_summary_only", cause, "Remove `selectable`.")
    if len(manifest.command) == 1 and " " in manifest.command[0]:
        cause = "`command` is a list of arguments, and no shell splits it."
        yield document.problem(("command",), "value_invalid", cause, "Write it like [python3, run.py].")
