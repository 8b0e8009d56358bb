"""What was tested, and how it was run."""

import json
from collections.abc import Iterator
from itertools import chain, islice

from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.credentials import literal_credentials
from touchstone.contracts.lock import Lock, LockedPack
from touchstone.present.dossier import Dossier
from touchstone.present.model import Block, Section, Table, TableColumn, Text
from touchstone.present.recipes import readings, rows_left_out
from touchstone.present.sections.verdicts import origin
from touchstone.text import count, listing

_NAMED = 4


def title(dossier: Dossier) -> str:
    record = dossier.record
    if record.lock:
        return record.lock.plan_name
    subject = systems(record) or _sources(record) or dossier.name.removesuffix(names.ARCHIVE_SUFFIX)
    return (
        f"{dossier.scorecard.score_card_name}: {subject}" if dossier.scorecard else f"Evaluation of {subject}"
    )


def _sources(record: RunRecord) -> str:
    return _some([each.name for each in record.imported.sources]) if record.imported else ""


def facts(dossier: Dossier) -> list[tuple[str, str]]:
    """For the first screen."""
    record, card = dossier.record, dossier.scorecard
    unnamed = f"The system whose results are in {_sources(record) or dossier.name}"
    found = {"Tested": systems(record) or unnamed, "With": _some(_packs(dossier))}
    if record.ledger:
        tier = f", access tier {record.lock.access_tier}" if record.lock else ""
        found["Run"] = f"{record.ledger[0].utc.replace('T', ' ').replace('Z', ' UTC')}{tier}"
    found["Other runs"] = _other_runs(dossier)
    found["Left out"] = rows_left_out(record.imported)
    if card:
        found["Score card"] = f"{card.score_card_name}, {origin(card)}"
    return [(label, text) for label, text in found.items() if text]


def _other_runs(dossier: Dossier) -> str:
    standings = dossier.verification.standings if dossier.verification else ()
    if place := next((each.place for each in standings if each.subject == "run"), None):
        return f"This is {place} announced, in a register chosen by this report's author. Check your own."
    return "Nothing shows this to be the only run."


def setup(record: RunRecord) -> Section:
    blocks: list[Block] = []
    if (lock := record.lock) and not record.imported:
        blocks += [_pairs(f"Pack {pack.id}", _pack_facts(pack, lock)) for pack in lock.packs[:50]]
        blocks.append(_pairs("The run", _run_facts(record)))
    elif imported := record.imported:
        sources = ((each.name, f"{each.producer}, SHA-256 {each.sha256}") for each in imported.sources)
        frozen = [("Plan hash", record.plan_hash)] if record.plan_hash else []
        blocks.append(_pairs("Imported from", chain(sources, frozen)))
        blocks += [_pairs(title, iter(said)) for title, said in islice(readings(imported), 50)]
    return Section("How it was run", blocks, in_brief=False)


def _some(entries: list[str]) -> str:
    return "; ".join(entries[:_NAMED]) + (f"; and {len(entries) - _NAMED:,} more" if entries[_NAMED:] else "")


def systems(record: RunRecord, pack_id: str | None = None) -> str:
    """What one pack questioned, or all of them did. Empty if that was not recorded."""
    if record.lock is None or (record.imported and not record.lock.systems):
        imported = record.imported.packs if record.imported else ()
        return _some(list(dict.fromkeys(p.system for p in imported if p.system and pack_id in (None, p.id))))
    packs = (pack for pack in record.lock.packs if pack_id in (None, pack.id))
    described = []
    for name in dict.fromkeys(
        name for pack in packs for role, name in pack.systems.items() if role not in pack.judges
    ):
        system = record.lock.systems[name]
        model = system.params.get("model")
        described.append(
            f"{name} ({system.type}, {model})" if isinstance(model, str) else f"{name} ({system.type})"
        )
    return _some(described)


def _packs(dossier: Dossier) -> list[str]:
    sizes: dict[str | None, tuple[int, int]] = {}
    for each in dossier.overall:
        sizes[each.pack_id] = max(sizes.get(each.pack_id, (0, 0)), (each.items, each.n))
    planned = [pack.id for pack in dossier.record.lock.packs] if dossier.record.lock else []
    described = []
    for pack_id in dict.fromkeys([*planned, *sizes]):
        items, rows = sizes.get(pack_id, (0, 0))
        size = f"{count(items, 'item')} in {count(rows, 'row')}" if rows > items else count(items, "item")
        described.append(f"{pack_id} ({size})" if pack_id else size)
    return described


def _pairs(title: str, pairs: Iterator[tuple[str, str]]) -> Table:
    return Table(
        [TableColumn("", "short"), TableColumn("")],
        [[Text("", label), Text(text)] for label, text in pairs],
        title,
    )


def _pack_facts(pack: LockedPack, lock: Lock) -> Iterator[tuple[str, str]]:
    if pack.name:
        yield "Pack", f"{pack.name} {pack.version}. {pack.description or ''}"
    yield "Pinned to", pack.image or f"a directory with SHA-256 {pack.directory and pack.directory.sha256}"
    for role, name in pack.systems.items():
        yield role, f"{name}: {_parameters(lock.systems[name].params)}"
    if pack.params:
        yield "Parameters", _parameters(pack.params)
    for name, pin in pack.inputs.items():
        yield (
            f"Input {name}",
            f"SHA-256 {pin.sha256}{', confidential and not in the bundle' * pin.confidential}",
        )
    for key, values in pack.strata.items():
        if values:
            yield f"Scope of {key}", listing(values, 30)
    planned = f" of {count(pack.items, 'item')}" if pack.items else ""
    yield "Planned", count(len(pack.seeds), "replicate") + planned
    yield "Network", ", ".join((*pack.egress, *pack.endpoints)) or "None declared"
    if secrets := lock.secrets(pack):
        yield "Secrets", ", ".join(secrets)


def _run_facts(record: RunRecord) -> Iterator[tuple[str, str]]:
    yield "Plan hash", str(record.plan_hash)
    yield "Units", f"{len(record.finished):,} finished, {len(record.unfinished):,} not"
    if environment := record.environment:
        yield "Backend", f"{environment.backend}, isolation: {environment.isolation}"
        yield (
            "Network rules",
            {True: "Enforced", False: "Not enforced", None: "Not recorded"}[environment.egress_enforced],
        )
        yield "Harness", f"{environment.touchstone_version} on {environment.platform}"
        if environment.cost:
            yield "Running time", f"{environment.cost.wall_seconds:,.1f} s"


def _parameters(params: dict[str, object]) -> str:
    """A lock of touchstone-dqi's may hold a key."""
    withheld = {str(place[0]): "(withheld)" for place in literal_credentials(params)}
    return json.dumps(params | withheld, ensure_ascii=False)
