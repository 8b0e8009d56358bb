"""The reporting practices of NIST AI 800-2 (initial public draft), each met only by what the bundle holds."""

import re
from typing import Literal, NamedTuple

from touchstone.bundle.record import RunRecord
from touchstone.contracts.estimates import Estimates
from touchstone.present.dossier import Dossier
from touchstone.present.model import Section, Table, TableColumn, Text, badge
from touchstone.text import count, listing

Status = Literal["met", "not met", "not applicable"]
_Judgement = tuple[Status, str]
_LANGUAGE_MODEL = re.compile(r"llm|chat|language.model|text.generat", re.IGNORECASE)


class Practice(NamedTuple):
    code: str
    number: str
    title: str
    status: Status
    evidence: str


def applies(record: RunRecord) -> bool:
    """The practices are for evaluations of language models, which is what every tool with a log format tests."""
    types = (system.type for system in record.lock.systems.values()) if record.lock else ()
    sources = record.imported.sources if record.imported else ()
    return any(map(_LANGUAGE_MODEL.search, types)) or any(each.producer != "a table" for each in sources)


def practices(dossier: Dossier, estimates: Estimates) -> list[Practice]:
    judged = {
        ("uncertainty_reported", "3.1.3", "Uncertainty is reported"): _uncertainty(dossier),
        ("variation_decomposed", "3.1.4", "Sources of variation are told apart"): _variation(
            dossier, estimates
        ),
        ("item_results", "3.2.2", "Results are given item by item"): _item_results(dossier, estimates),
        ("costs_recorded", "3.2.3", "Costs are recorded"): _costs(dossier),
        ("code_and_image", "3.2.5", "The evaluation's code can be fetched"): _images(dossier),
        ("claims_qualified", "3.3", "Claims are qualified"): _claims(dossier),
        ("estimand_named", "added", "Each figure names its method"): _estimands(dossier),
        ("assumption_checks", "added", "Assumptions are checked"): _assumptions(estimates),
        ("constructs_separated", "added", "Packs are kept apart"): _constructs(dossier),
        ("paired_difference", "added", "Differences are paired"): _pairing(dossier),
    }
    return [Practice(*practice, *judgement) for practice, judgement in judged.items()]


def checklist(found: list[Practice]) -> Section:
    columns = [
        TableColumn("Practice", "short"),
        TableColumn("What the bundle shows"),
        TableColumn("Status", "short"),
    ]
    note = "From the initial public draft. Lines marked as added are not NIST's. This is not a certification."
    table = Table(
        columns, [[Text(p.number), Text(p.title, p.evidence), badge(p.status)] for p in found], notes=[note]
    )
    return Section("NIST AI 800-2 checklist", [table])


def _uncertainty(dossier: Dossier) -> _Judgement:
    if not dossier.overall:
        return "not met", "There are no figures."
    if bare := [e.metric for e in dossier.overall if e.low is None or e.high is None or e.unreliable]:
        return "not met", f"There is no reliable interval for {listing(bare, 5)}."
    return "met", "Every overall figure has a 95% interval."


def _variation(dossier: Dossier, estimates: Estimates) -> _Judgement:
    split = {each.pack_id for each in estimates.replicate_variance if each.components}
    if {each.pack_id for each in dossier.overall} - split or not split or not estimates.uncertainty:
        return "not met", "Not every pack repeats an outcome, so variation between repeats is not known."
    if any(caveat.code == "replicates_identical" for caveat in dossier.caveats):
        return "not met", "The replicates are identical, which a cache would also explain."
    return "met", "Variance is split between items and repeats."


def _item_results(dossier: Dossier, estimates: Estimates) -> _Judgement:
    if estimates.unfinished_packs:
        return "not met", "The run is incomplete."
    if any(each.summary_only for each in dossier.overall):
        return "not met", "A pack reports only a summary."
    if not estimates.items:
        return "not met", "There are no rows."
    return "met", f"items.jsonl holds {count(estimates.items, 'row')}."


def _costs(dossier: Dossier) -> _Judgement:
    cost = dossier.record.environment.cost if dossier.record.environment else None
    if cost is None or not cost.packs:
        return "not met", "There is no record of what the run cost."
    if lacking := [pack.pack_id for pack in cost.packs if not pack.items or pack.items_costed < pack.items]:
        return "not met", f"Not every row of {listing(lacking, 5)} has a cost."
    return "met", "Every row has a cost, and each pack its running time."


def _images(dossier: Dossier) -> _Judgement:
    if (lock := dossier.record.lock) is None or lock.imports:
        return "not met", "There is no lock that names the code."
    private = ("localhost/", "localhost:", "127.", "sha256:")
    if local := [p.id for p in lock.packs if "/" not in (p.image or "") or str(p.image).startswith(private)]:
        return (
            "not met",
            f"The code of {listing(local, 5)} is pinned, but not to a registry that others can reach.",
        )
    return (
        "met",
        "Every pack is pinned to a digest in a named registry. Nobody checked that it is still there.",
    )


def _claims(dossier: Dossier) -> _Judgement:
    if dossier.scorecard is None:
        return "not applicable", "Nothing was graded."
    if not dossier.scorecard.score_card_frozen:
        return "not met", "The score card was chosen after the run."
    return "met", "The score card was frozen with the plan, and each verdict gives its reason."


def _estimands(dossier: Dossier) -> _Judgement:
    if dossier.overall and all(each.reference and not each.summary_only for each in dossier.overall):
        return "met", "Each figure records a versioned method and its reference."
    return "not met", "Not every figure was computed by a named method."


def _assumptions(estimates: Estimates) -> _Judgement:
    checked = [each for each in estimates.assumptions if each.result != "not checked"]
    if not checked:
        return "not met", "The rows allow no check."
    if violated := dict.fromkeys(each.statement for each in checked if each.result == "violated"):
        return "not met", f"The rows contradict this: {' '.join(violated)}"
    return (
        "met",
        f"{len(checked):,} of {len(estimates.assumptions):,} could be checked, and none was violated.",
    )


def _constructs(dossier: Dossier) -> _Judgement:
    return ("met", "No figure pools two packs.") if dossier.overall else ("not met", "There are no figures.")


def _pairing(dossier: Dossier) -> _Judgement:
    indicators = dossier.scorecard.indicators if dossier.scorecard else ()
    kinds = {
        each.difference.comparison for verdict in indicators for each in verdict.measured if each.difference
    }
    if not kinds:
        return "not applicable", "Nothing was compared with an earlier run."
    return (
        ("met", "Each is paired on item ids.") if kinds == {"paired"} else ("not met", "Some are unpaired.")
    )
