"""From what an importer read to validated rows and the record that goes with them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from touchstone.contracts import limits
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.classifier import possible_figures
from touchstone.contracts.imported import ImportedPack, PackSummary
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.contracts.recipe_options import ID_LENGTH
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.importers.columns import check_request, frame_of
from touchstone.importers.credential_screen import alias, screened, screened_column
from touchstone.importers.model import Pack, Request
from touchstone.importers.traces import Traces, traces_of
from touchstone.items.assembly import assemble, refuse
from touchstone.items.fields import kind_of, typed
from touchstone.items.spellings import one_spelling
from touchstone.items.table import Items
from touchstone.text import figure, listing, normal_form, suggestion

_GROUPS_LISTED = 12
_DESCRIPTION_LENGTH = 200


class Finished(NamedTuple):
    items: Items
    record: ImportedPack
    summary: PackSummary
    findings: list[Caveat]
    warnings: list[Problem]
    traces: Traces = ()


def finish_all(packs: list[Pack], request: Request) -> list[Finished]:
    if all(pack.frame is None for pack in packs):
        check_request(packs, request)
    by_id = dict(zip(pack_ids(packs), packs, strict=True))
    if request.pack and len(by_id) == 1 and not request.system:
        by_id = {request.pack: packs[0]}
    elif request.pack:
        if (chosen := by_id.pop(request.pack, None)) is None:
            cause = f"--pack names one pack, and the source has {listing(by_id)}."
            raise TouchstoneError.of("import_error", cause, "Give the id of one of them, or leave it out.")
        if by_id:
            chosen.note("packs_left_out", f"was taken without the source's other packs: {listing(by_id, 5)}.")
        by_id = {request.pack: chosen}
    finished = [finish(pack, pack_id, request) for pack_id, pack in by_id.items()]
    scores = {name for each in finished for name in each.items.scores}
    metrics = scores.union(*((*each.items.outcomes, *each.items.costs) for each in finished))
    metrics = metrics - request.roles.keys() | {each.name for each in possible_figures(request.classifier)}
    strata = {name for each in finished for name in each.items.strata}
    named = [
        ("--range", request.ranges, scores, "score"),
        ("--higher-is-better", request.higher_is_better, metrics, "outcome or score"),
        ("--lower-is-better", request.lower_is_better, metrics, "outcome or score"),
        ("--stratum-values", request.stratum_values, strata, "stratum"),
    ]
    raise_errors(
        Problem("import_error", f"{option} names {name!r}, which is no {kind}.", suggestion(name, known))
        for option, names, known, kind in named
        for name in names
        if name not in known
    )
    return finished


def pack_ids(packs: Sequence[Pack]) -> list[str]:
    """A task's name, so that one card fits every log of it; with the system's where two would clash."""
    names = [_slug(pack.name) for pack in packs]
    systems: dict[str, set[str]] = defaultdict(set)
    for name, pack in zip(names, packs, strict=True):
        systems[name].add(pack.system or "")
    variants = {pack.variant: pack.variant and f"_{_slug(pack.variant)[:10]}" for pack in packs}
    ids: dict[str, None] = {}
    for name, pack in zip(names, packs, strict=True):
        # A task's variants share one stem, however long each of their own names is.
        variant, reserved = variants[pack.variant], max(map(len, variants.values())) * bool(pack.variant)
        room, stem = ID_LENGTH - reserved, name
        if len(systems[name]) > 1:
            system = _slug((pack.system or "").rpartition("/")[2])
            stem = f"{name[: max(12 - reserved, 4, room - 1 - len(system))]}_{system}"
        unique, number = stem[:room] + variant, 1
        while unique in ids:
            number += 1
            unique = f"{stem[: room - 1 - len(str(number))]}_{number}{variant}"
        ids[unique] = None
    return list(ids)


def _slug(name: str) -> str:
    plain = unicodedata.normalize("NFKD", alias(name)).encode("ascii", "ignore").decode().lower()
    return "_".join(re.findall("[a-z0-9]+", plain))[:ID_LENGTH] or "results"


def finish(pack: Pack, pack_id: str, request: Request) -> Finished:
    items = _items(pack, pack_id, request)
    seen = items.frame.select(pl.col("item").max().fill_null(-1) + 1).item()
    if request.items:
        if (least := max(seen, pack.items or 0)) > request.items:
            cause = f"--items is {request.items:,}, and pack {pack_id} has {least:,} in its source."
            remedy = "Correct it. If some rows are repeats, name their items with --id and add --repeats."
            raise TouchstoneError.of("import_error", cause, remedy, path=pack.path)
        pack.items = request.items
    if (pack.items or 0) > limits.LARGEST_COUNT:
        cause = f"This log counts more items than the limit of {limits.LARGEST_COUNT:,}."
        raise TouchstoneError.of("too_large", cause, "Check that it is the file you meant.", path=pack.path)
    named = [
        *map(normal_form, request.strata),
        *request.stratum_values,
        *(() if pack.frame is None else items.strata),
    ]
    record = ImportedPack(
        id=pack_id,
        description=pack.description and screened(pack.description)[:_DESCRIPTION_LENGTH],
        system=pack.system and screened(pack.system),
        items=pack.items and max(pack.items, seen),
        replicates=pack.replicates,
        uneven_repeats=pack.uneven_repeats,
        complete=pack.complete,
        calibrates=pack.calibrates,
        classifier=pack.classifier,
        metrics=_declarations(pack, items, request),
        strata={key: request.stratum_values.get(key) for key in named if key in items.strata},
    )
    due = record.items or 0
    absent = due - seen if pack.uneven_repeats else due * (record.replicates or 1) - len(items)
    summary = PackSummary(
        id=pack_id,
        system=record.system,
        items=seen,
        rows=len(items),
        errors=int(items.frame["error"].sum()),
        absent=max(absent, 0),
        outcomes=tuple(items.outcomes),
        scores=tuple(items.scores),
        strata=tuple(items.strata),
        totals_matched=pack.totals_matched,
        groups={
            key: tuple(values.sort())
            for key in items.strata
            if 0 < len(values := items.frame[f"stratum.{key}"].drop_nulls().unique()) <= _GROUPS_LISTED
        },
    )
    findings = [Caveat(code, f"Pack {pack_id} {screened(text)}", pack_id) for code, text in pack.findings]
    traces = traces_of(pack) if request.traces else ()
    return Finished(items, record, summary, findings, [*pack.warnings, *items.warnings], traces)


def _items(pack: Pack, pack_id: str, request: Request) -> Items:
    frame = frame_of(pack, request) if pack.frame is None else pack.frame
    texts = [name for name in frame.columns if kind_of(name) in ("item_id", "cluster", "stratum")]
    columns = (_fit_to_keep(frame[name], pack, request) for name in texts)
    frame = frame.with_columns(*columns)
    named = (name.partition(".") for name in frame.columns if "." in name)
    frame, problems = typed(frame.rename({f"{kind}.{key}": f"{kind}.{alias(key)}" for kind, _, key in named}))
    try:
        refuse(problems, pack.path)
        items = assemble(frame.with_columns(pack_id=pl.lit(pack_id, pl.Enum([pack_id]))), (), pack.path)
        raise_errors(items.varying_strata.values())
    except TouchstoneError as error:
        raise TouchstoneError(*(_at_source(problem, pack) for problem in error.problems)) from None
    return items


def _fit_to_keep(column: pl.Series, pack: Pack, request: Request) -> pl.Series:
    """Without credentials, and with one spelling for each group."""
    if column.name == "item_id":
        return screened_column(column)
    key = column.name.removeprefix("stratum.")
    if column.name != "cluster":
        column = column.cast(pl.Categorical)  # so that only its few values are looked at
    written = column.unique().cast(pl.String)
    if not screened_column(written).equals(written):
        column = screened_column(column.cast(pl.String))
    column, respelled = one_spelling(column, request.stratum_values.get(key, ()))
    if respelled:
        pairs = ", ".join(f"{one[:60]!r} as {other[:60]!r}" for one, other in sorted(respelled.items())[:5])
        reading = f"reads {pairs}. To keep them apart, list both with --stratum-values."
        # A cluster may be a person, and a caveat goes into every report.
        if column.name == "cluster" or request.pseudonyms:
            reading = f"reads {len(respelled):,} of the spellings as another."
        pack.note("spellings_merged", f"has values of {key!r} spelt in several ways, and {reading}")
    return column


def _at_source(problem: Problem, pack: Pack) -> Problem:
    """A table's rows carry their own lines. A log's are only numbered."""
    if pack.frame is None:
        message = re.sub(r",? (first )?on lines? \d+( and \d+\b)?", "", problem.message)
        return replace(problem, message=message, line=None, remedy="Give the log as its tool wrote it.")
    if problem.code == "row_duplicate":
        remedy = (
            "Remove the copies. If they are repeats, name the column that numbers them with --replicate, or "
            "add --repeats. If they are other systems' rows, add --system; if other measures, --where."
        )
        problem = replace(problem, remedy=remedy)
    if not pack.has_lines:
        return replace(problem, message=re.sub(r"\bon line(s? \d)", r"on row\1", problem.message), line=None)
    return problem


def _declarations(pack: Pack, items: Items, request: Request) -> dict[str, MetricDeclaration]:
    declared = {alias(normal_form(name)): each for name, each in pack.metrics.items()}
    # A value that is there and unreadable is missing, and must not pass for one that does not apply.
    for name, each in pack.metrics.items():
        if each.optional and any(row.values.get(name, 0) is None and not row.error for row in pack.rows):
            declared[alias(normal_form(name))] = replace(each, optional=False)
    for name in declared.keys() & items.outcomes:
        declared[name] = replace(declared[name], range=None)
    for name in request.ranges.keys() & items.scores:
        low, high = request.ranges[name]
        values = items.frame[f"score.{name}"]
        if len(outside := values.filter(~values.is_between(low, high))):
            cause = f"{name!r} has the value {figure(outside[0])}, outside {figure(low)} to {figure(high)}."
            raise TouchstoneError.of("import_error", cause, "Correct --range.", path=pack.path)
        declared[name] = replace(declared.get(name, MetricDeclaration()), range=(low, high))
    figures = [each.name for each in possible_figures(pack.classifier)]
    for higher, names in ((True, request.higher_is_better), (False, request.lower_is_better)):
        for name in (
            each for each in names if each in (*items.outcomes, *items.scores, *items.costs, *figures)
        ):
            declared[name] = replace(declared.get(name, MetricDeclaration()), higher_is_better=higher)
    return declared
