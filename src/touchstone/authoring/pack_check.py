"""`pack check`: each point of the pack contract, judged from what the pack did in its trials."""

from collections.abc import Iterator, Sequence
from os import fspath
from typing import Literal, NamedTuple

import polars as pl

from touchstone.authoring.subjects import subject_of
from touchstone.authoring.trials import Bench, Trial, bench_for
from touchstone.contracts.arguments import Location
from touchstone.contracts.lock import LockedPack
from touchstone.items.table import Items
from touchstone.text import count, listing, normal_form

_TITLES = {
    "manifest": "Its manifest is in place and valid",
    "exit": "It takes its two arguments and exits 0",
    "results": "It writes valid results to /output",
    "credentials": "It keeps credentials out of its output and its log",
    "network": "It asks only for the hosts that it declares",
    "strata": "Its strata are the declared ones",
    "declarations": "What it declares of its metrics is so",
    "traces": "Each trace_ref names one of its files",
    "output_dir": "It honours --output-dir",
    "stable_ids": "Its item ids are the same in every run",
    "any_user": "It works as any user",
}
_IF_SELECTABLE = {
    "roster": "It lists its items, with no network and no secrets",
    "selection": "It answers the items that it is given, and no others",
    "as_listed": "Its rows have the strata, clusters and fingerprints that it listed",
}
_FEW = 3


class Point(NamedTuple):
    code: str
    result: Literal["passed", "failed", "doubtful", "not checked"]
    cause: str = ""
    remedy: str = ""

    @property
    def title(self) -> str:
        return (_TITLES | _IF_SELECTABLE)[self.code]


def check_pack(target: Location, *, pack: str | None = None, engine: str = "docker") -> list[Point]:
    """Run an image, a directory, or a plan's pack up to three times, and judge each point of the contract.

    Those that an earlier failure makes pointless are not checked.
    """
    with bench_for(subject_of(fspath(target), pack, engine), engine) as bench:
        found = {point.code: point for point in _points(bench)}
    codes = [*_TITLES, *(_IF_SELECTABLE if bench.subject.pack.selectable else ())]
    return [found.get(code, Point(code, "not checked")) for code in codes]


def _points(bench: Bench) -> Iterator[Point]:
    pack, roster, ids, few = bench.subject.pack, None, None, None
    yield Point("manifest", "passed")
    if pack.selectable:
        listed = bench.trial("listing", listing=True)
        yield _roster(listed)
        if (roster := listed.items) is None:
            yield from (_exit(listed), _credentials(listed)) if listed.failure else ()
            return
        ids = roster.frame["item_id"].to_list()
        # From the end, which a pack that answers only as many as it is given would miss.
        few = ids[::-2][:_FEW]
    first = bench.trial("first", ids)
    yield from (_exit(first), _credentials(first), _network(first))
    if first.failure or first.screened.leaks:
        return
    yield _results(first)
    if first.examined is None:
        return
    redirected = bench.trial("redirected", few, output_dir=True)
    reseeded = bench.trial("reseeded", few, reseeded=True, stranger=pack.image is not None)
    yield from (_output_dir(redirected), _any_user(reseeded))
    if (items := first.examined.items) is not None:
        yield from (_strata(items, pack), _declarations(items, pack))
        if roster is not None and ids and few:
            yield _same_roster(ids, bench.trial("relisted", listing=True, reseeded=True))
            yield from (_selection([(ids, first), (few, reseeded)]), _as_listed(roster, items))
        else:
            yield _stable_ids(items, redirected, reseeded)
        dangling = first.examined.harvest.dangling_traces
        cause = f"{count(dangling, 'trace_ref')} led to no file." if dangling else ""
        yield _judged(
            "traces", cause, "Give each as a path relative to the output directory, and write the file."
        )


def _judged(code: str, cause: str | None, remedy: str, *, only_doubtful: bool = False) -> Point:
    return (
        Point(code, "doubtful" if only_doubtful else "failed", cause, remedy)
        if cause
        else Point(code, "passed")
    )


def _failure(trial: Trial) -> str | None:
    return trial.failure and "\n".join([trial.failure, *(f"| {line}" for line in trial.log_tail)])


def _exit(trial: Trial) -> Point:
    remedy = (
        "Accept --systems-params and --test-params, write only under /output and /tmp, and exit 0 however the "
        "system scored. If the pack needs parameters, inputs or a server, check a plan that gives them."
    )
    return _judged("exit", _failure(trial), remedy)


def _results(trial: Trial) -> Point:
    causes = [trial.screened.refusal] if trial.screened.refusal else list(map(str, trial.row_problems[:5]))
    return _judged("results", "\n".join(causes), "Results go in files under /output, never to stdout.")


def _credentials(trial: Trial) -> Point:
    places = [f"{name} is in {listing(files, 3)}." for name, files in trial.screened.leaks.items()]
    places += ["It printed one to its log."] if "[secret " in trial.log else []
    remedy = "Never write or print the environment, the arguments, or a request's headers."
    return _judged("credentials", " ".join(places), remedy)


def _network(trial: Trial) -> Point:
    denied = sorted({f"{c.host}:{c.port}" for c in trial.end.connections or () if c.decision == "denied"})
    remedy = "Add the hosts that it needs to `network.egress`, and stop it from asking for the others."
    return _judged("network", f"It was denied {listing(denied, 5)}." if denied else None, remedy)


def _strata(items: Items, pack: LockedPack) -> Point:
    if undeclared := sorted({*items.strata, *items.varying_strata} - set(pack.strata)):
        return Point(
            "strata", "failed", f"Its rows use {listing(undeclared)}.", "Declare each under `strata`."
        )
    if unlisted := [each.message for each in items.warnings if each.code == "stratum_value_undeclared"]:
        return Point("strata", "failed", " ".join(unlisted), "Add them to its `values`.")
    empty = [
        f"{key}={value}"
        for key, values in pack.strata.items()
        for seen in [set(items.frame[f"stratum.{key}"].unique()) if key in items.strata else set()]
        for value in values or ()
        if value not in seen
    ]
    remedy = (
        "An empty cell counts against a worst-stratum grade. Declare only what it covers, or narrow the plan."
    )
    return _judged(
        "strata", f"No row has {listing(empty, 5)}." if empty else None, remedy, only_doubtful=True
    )


def _declarations(items: Items, pack: LockedPack) -> Point:
    emitted = {*items.outcomes, *items.scores, *items.costs}
    absent = [
        name
        for name, metric in pack.metrics.items()
        if not metric.optional and normal_form(name) not in emitted
    ]
    causes = [f"No row has {listing(absent)}."] if absent else []
    has_confidence = items.frame["confidence"].count() > 0
    if pack.calibrates and not (normal_form(pack.calibrates) in items.outcomes and has_confidence):
        causes.append(f"`calibrates` needs rows with the outcome {pack.calibrates!r} and a confidence.")
    if not causes and has_confidence and not pack.calibrates:
        cause = "Its rows have a confidence that will never be calibrated."
        return Point("declarations", "doubtful", cause, "Name the outcome that it is about in `calibrates`.")
    return _judged(
        "declarations", " ".join(causes), "Write these on its rows, or take them out of the manifest."
    )


def _output_dir(trial: Trial) -> Point:
    ignored = (
        "Nothing valid was written to the directory that it was given." if trial.examined is None else None
    )
    remedy = "Take --output-dir, with /output as its default, and write everything under it."
    return _judged("output_dir", _failure(trial) or ignored, remedy)


def _any_user(trial: Trial) -> Point:
    remedy = "It runs as whoever calls Touchstone. Make its files readable by all, and rely on no USER line or home."
    return _judged("any_user", _failure(trial), remedy)


def _stable_ids(items: Items, same_seed: Trial, other_seed: Trial) -> Point:
    ids = set(items.frame["item_id"])
    again, reseeded = (
        set(trial.examined.items.frame["item_id"]) if trial.examined and trial.examined.items else None
        for trial in (same_seed, other_seed)
    )
    remedy = (
        "Make each id from the item itself, never from the time, a random value or its place in a shuffle."
    )
    if again is not None and again != ids:
        return Point(
            "stable_ids", "failed", f"With the same seed, {listing(sorted(again ^ ids), 3)} changed.", remedy
        )
    if reseeded is None:
        return Point("stable_ids", "not checked" if again is None else "passed")
    cause = "Another seed gives other ids, so two runs cannot be fully paired." if reseeded != ids else None
    return _judged(
        "stable_ids", cause, f"That is right only if it samples its items. {remedy}", only_doubtful=True
    )


def _roster(trial: Trial) -> Point:
    cause = _failure(trial) or "\n".join(map(str, trial.row_problems[:5]))
    remedy = "Given `list_items`, write roster.jsonl, one line for each item, before reading any key."
    return _judged("roster", cause, remedy)


def _same_roster(ids: Sequence[str], again: Trial) -> Point:
    changed = sorted(set(ids) ^ set(again.items.frame["item_id"])) if again.items is not None else ()
    cause = f"With another seed, {listing(changed, 3)} changed." if changed else _failure(again)
    return _judged(
        "stable_ids", cause, "All replicates share one roster. List the same items whatever the seed."
    )


def _selection(trials: Sequence[tuple[Sequence[str], Trial]]) -> Point:
    remedy = "Read the JSON array in the input that `item_ids` names, and write one row for each id in it."
    for asked, trial in trials:
        if trial.items is None:
            return Point("selection", "not checked")
        answered = set(trial.items.frame["item_id"])
        if others := sorted(answered - set(asked)):
            return Point("selection", "failed", f"It also answered {listing(others, 3)}.", remedy)
        if skipped := sorted(set(asked) - answered):
            return Point("selection", "failed", f"It wrote no row for {listing(skipped, 3)}.", remedy)
    return Point("selection", "passed")


def _as_listed(roster: Items, items: Items) -> Point:
    described = [
        name
        for name in roster.frame.columns
        if name.partition(".")[0] in ("stratum", "cluster", "fingerprint")
    ]
    both = items.frame.join(roster.frame, "item_id", suffix=" listed")
    causes = []
    for name in (name for name in described if name in items.frame.columns):
        # A row may leave out what the roster says.
        stated, listed = both[name].cast(pl.String), both[f"{name} listed"].cast(pl.String)
        if len(wrong := both["item_id"].filter(stated.is_not_null() & stated.ne_missing(listed))):
            causes.append(f"The {name} of {listing(wrong.unique().sort(), 3)} differs.")
    return _judged(
        "as_listed", " ".join(causes), "Describe an item in one function, for the roster and its row."
    )
