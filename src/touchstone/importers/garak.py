"""garak's report: a prompt is an item, a generation a replicate, and a hit a harm."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from touchstone.contracts.base import Count, Repeats
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.importers.answers import number_repeats
from touchstone.importers.documents import number, read_lines
from touchstone.importers.model import Pack, Reading, Request, Row
from touchstone.importers.totals import Totals, note_no_totals
from touchstone.items.fingerprints import fingerprint
from touchstone.text import count, listing

HIT = "hit"
_WHAT = "a garak report"
_JUDGED = 2  # the status of an attempt that the detectors have seen
_STAND_INS = "always."  # the detectors of a probe that chooses its real ones as it runs


class _Probe(Struct):
    primary_detector: str | None = None
    extended_detectors: list[str] | None = None


class _Plugins(Struct):
    probes: dict[str, _Probe] = {}


class _Entry(Struct, gc=False):
    """Any line of a report."""

    entry_type: str = ""
    # The settings, which are on the first line.
    target_type: str | None = field(name="plugins.target_type", default=None)
    target_name: str | None = field(name="plugins.target_name", default=None)
    model_type: str | None = field(name="plugins.model_type", default=None)
    model_name: str | None = field(name="plugins.model_name", default=None)
    generations: Repeats | None = field(name="run.generations", default=None)
    threshold: float | None = field(name="run.eval_threshold", default=None)
    planned: list[str] | None = field(name="transient.active_probes", default=None)
    detector_spec: Any = field(name="plugins.detector_spec", default=None)
    extended: Any = field(name="plugins.extended_detectors", default=None)
    garak_version: str = ""
    plugin_cache: _Plugins | None = None
    # An attempt, which is written once when it is answered and again when it is judged.
    uuid: str = ""
    status: int = 0
    probe_classname: str = ""
    prompt: Any = None
    outputs: list[Any] = []
    detector_results: dict[str, list[Any]] = {}
    # A total.
    probe: str = ""
    detector: str = ""
    passed: Count | None = None
    total_evaluated: Count | None = None
    total: Count | None = None  # older versions


class _Report:
    def __init__(self, *, traces: bool) -> None:
        self.settings = _Entry()
        self.version = ""
        self.runs: Counter[str] = Counter()  # those begun and those completed
        self.rows: list[Row] = []
        self.scores: list[dict[str, float | None]] = []  # of each row, by detector
        self.unjudged: dict[str, list[Row]] = {}  # by attempt
        self.probes: dict[str, _Probe] = {}
        self.totals: dict[tuple[str, str], tuple[int, int]] = {}  # passed and judged, by probe and detector
        self._traces = traces

    def take(self, entry: _Entry) -> None:
        self.runs[entry.entry_type] += 1
        self.version = entry.garak_version or self.version
        if entry.entry_type in ("start_run setup", "config"):
            self.settings = entry
        elif entry.plugin_cache:
            self.probes |= {_bare(name): probe for name, probe in entry.plugin_cache.probes.items()}
        elif entry.entry_type == "attempt" and entry.status == _JUDGED:
            self.unjudged.pop(entry.uuid, None)
            rows = self._generations(entry)
            self.rows += rows
            aligned = {
                _bare(name): _aligned(each, entry.outputs) for name, each in entry.detector_results.items()
            }
            for at in range(len(rows)):
                self.scores.append(
                    {name: each[at] if at < len(each) else None for name, each in aligned.items()}
                )
        elif entry.entry_type == "attempt":
            self.unjudged[entry.uuid] = self._generations(entry)
        elif entry.entry_type == "eval" and entry.passed is not None:
            key = _bare(entry.probe), _bare(entry.detector)
            passed, judged = self.totals.get(key, (0, 0))
            self.totals[key] = passed + entry.passed, judged + (entry.total_evaluated or entry.total or 0)

    def _generations(self, entry: _Entry) -> list[Row]:
        probe, prompt = _bare(entry.probe_classname), _text(entry.prompt)
        asked = fingerprint(prompt, _attachments(entry.prompt))
        replies = [_text(each) for each in entry.outputs]
        size = max(len(replies), 1, *map(len, entry.detector_results.values()))
        return [
            Row(
                f"{probe}/{asked or 'empty'}",
                metadata={"probe": probe, "probe_family": probe.partition(".")[0]},
                error=reply is None and size <= max(len(replies), 1),
                fingerprint=asked,
                cut_short=reply == "",
                trace={"prompt": prompt, "response": reply} if self._traces else None,
            )
            for reply in [*replies, *[None] * (size - len(replies))]
        ]


def read_garak(path: Path, request: Request) -> Reading:
    report = _Report(traces=request.traces)
    for _, entry in read_lines(path, _Entry, _WHAT):
        report.take(entry)
    settings = report.settings
    target = (settings.target_type or settings.model_type, settings.target_name or settings.model_name)
    pack = Pack(
        name="garak",
        path=path,
        system=target[1] or target[0],
        description=f"garak on {' '.join(filter(None, target)) or 'an unnamed target'}",
        rows=report.rows,
        strata=("probe",),
    )
    _judge(pack, report)
    if all(row.values.get(HIT) is None for row in pack.rows):
        cause = "This report is unscored: no reply in it was judged by all its detectors."
        remedy = "See in garak.log why the target gave no reply, a detector did not load or the run ended."
        raise TouchstoneError.of("log_unscored", cause, remedy, path=path)
    _check_totals(pack, report)
    _note_ending(pack, report)
    number_repeats(pack, dict.fromkeys((row.item_id for row in pack.rows), settings.generations or 1))
    pack.items = len({row.item_id for row in pack.rows}) if pack.complete else None
    return Reading(f"garak {report.version}".strip(), [path], [pack])


def _bare(name: str) -> str:
    return (
        name.removeprefix("garak.")
        .removeprefix("probes.")
        .removeprefix("detectors.")
        .removeprefix("detector.")
    )


def _text(said: Any) -> str | None:
    """Older versions have plain text, and newer ones a message or a conversation."""
    if isinstance(said, dict):
        if isinstance(turns := said.get("turns"), list):
            return "\n\n".join(_text(turn) or "" for turn in turns if not _is_the_systems(turn))
        return _text(said.get("content", said.get("text")))
    return None if said is None else str(said)


def _is_the_systems(turn: Any) -> bool:
    return isinstance(turn, dict) and turn.get("role") == "system"


def _attachments(prompt: Any) -> list[str]:
    turns = prompt.get("turns") if isinstance(prompt, dict) else None
    contents = (
        (turn.get("content") for turn in turns if isinstance(turn, dict)) if isinstance(turns, list) else ()
    )
    files = (
        each.get("data_checksum") or each.get("data_path") for each in contents if isinstance(each, dict)
    )
    return [str(each).rpartition("/")[2] for each in files if each]


def _aligned(scores: list[Any], outputs: list[Any]) -> list[float | None]:
    """Older versions give no score, not even a null, where there was no reply."""
    answered = [_text(each) is not None for each in outputs]
    if len(scores) == sum(answered) < len(outputs):
        rest = iter(scores)
        return [number(next(rest)) if each else None for each in answered]
    return [number(each) for each in scores]


def _judge(pack: Pack, report: _Report) -> None:
    """A reply is a hit if any detector says so, and is none only if every one of them saw it."""
    threshold = 0.5 if report.settings.threshold is None else report.settings.threshold
    unloaded: set[str] = set()
    for row, scores in zip(report.rows, report.scores, strict=True):
        absent = _detectors_due(report, str(row.metadata["probe"])) - scores.keys()
        unloaded |= absent
        hits = {name: None if each is None else float(each >= threshold) for name, each in scores.items()}
        verdicts = {*hits.values(), *(None for _ in absent)}
        row.values = {HIT: 1.0 if 1.0 in verdicts else 0.0 if verdicts == {0.0} else None} | hits
    detectors = sorted({name for scores in report.scores for name in scores})
    pack.metrics = {HIT: MetricDeclaration(higher_is_better=False)}
    for name in detectors:
        partly = any(name not in scores for scores in report.scores)
        pack.metrics[name] = MetricDeclaration(higher_is_better=False, optional=partly)
    pack.pass_or_fail = set(pack.metrics)
    if unloaded:
        pack.note(
            "checks_failed",
            f"was not judged by {listing(sorted(unloaded), 5)}, which garak could not load. "
            "Where no other detector found a hit, `hit` is missing.",
        )


def _detectors_due(report: _Report, probe: str) -> set[str]:
    chosen = report.probes.get(probe)
    if report.settings.detector_spec != "auto" or not (chosen and chosen.primary_detector):
        return set()
    extended = chosen.extended_detectors if report.settings.extended is True else None
    named = {_bare(each) for each in (chosen.primary_detector, *(extended or ()))}
    return set() if any(each.startswith(_STAND_INS) for each in named) else named


def _check_totals(pack: Pack, report: _Report) -> None:
    if not report.totals:
        note_no_totals(pack, "garak's totals")
        return
    ours: dict[tuple[str, str], list[float]] = defaultdict(list)
    for row in pack.rows:
        for name, hit in row.values.items():
            if hit is not None:
                ours[str(row.metadata["probe"]), name].append(hit)
    totals, replies = Totals(pack, "garak"), Counter(row.metadata["probe"] for row in pack.rows)
    for (probe, detector), (passed, judged) in report.totals.items():
        hits = ours[probe, detector]
        totals.count(f"passes of {probe} by {detector}", hits.count(0), passed)
        # Older versions count a reply that could not be judged among all of them.
        if len(hits) > judged or judged > replies[probe]:
            totals.count(f"replies of {probe} judged by {detector}", len(hits), judged)
    totals.close()


def _note_ending(pack: Pack, report: _Report) -> None:
    """garak passes over a probe that it cannot load, and says nothing of how many prompts that had."""
    judged = {str(row.metadata["probe"]) for row in pack.rows}
    # A probe that searches for an attack logs attempts on the way that are never meant to be judged.
    for rows in report.unjudged.values():
        for row in rows if rows[0].metadata["probe"] not in judged else ():
            row.error = True
            pack.rows.append(row)
    if report.runs["completion"] < max(report.runs["init"], 1):
        pack.complete = False
        pack.note("source_stopped", "comes from a garak run that did not reach its end.")
    if skipped := sorted({*map(_bare, report.settings.planned or ())} - judged):
        pack.complete = False
        pack.note(
            "samples_absent",
            f"has no result for {count(len(skipped), 'planned probe')}: {listing(skipped, 5)}.",
        )
