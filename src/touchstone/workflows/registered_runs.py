"""Holding a verified bundle, and the runs that it draws on, against the register that its reader gives."""

from msgspec.structs import replace

from touchstone.contracts.register import RunStanding
from touchstone.contracts.verification import Verification
from touchstone.verify.contents import Contents
from touchstone.verify.levels import LevelResult, summarise


def with_standings(passed: Verification, contents: Contents, address: str | None) -> Verification:
    """Like a timestamp, a register can fail a bundle and never makes one authentic."""
    runs = [("run", contents.record, str(passed.sha256))] * (contents.kind != "comparison")
    for source in contents.sources:
        if (given := contents.input_for(source)) and given.verification:
            runs.append((source.role, given.record, str(given.verification.sha256)))
    if address is None:
        unread = "Nothing shows {} to be the only run. Its plan names a register, which was not read."
        standings = tuple(
            RunStanding(subject=role, statement=unread.format("this" if role == "run" else f"the {role}"))
            for role, record, _ in runs
            if record.lock and record.lock.register
        )
    else:
        from touchstone.register.repository import read_history, readers_address
        from touchstone.register.standing import Register

        register = Register(address := readers_address(address), read_history(address))
        standings = tuple(register.standing(record, bundle, role) for role, record, bundle in runs)
        # A baseline or a prior may be older than the register, which is no fault in this bundle.
        due = [run for run in runs if run[0] == "run" or (run[1].lock and run[1].lock.register)]
        problems = [each for role, record, bundle in due for each in register.problems(record, bundle, role)]
        if problems:
            results = {check.name: LevelResult(check.result, check.detail) for check in passed.checks}
            results["authentic"] = LevelResult.unless(dict.fromkeys(problems), "")
            failed = summarise(results, passed.files, passed.sha256)
            doubted = "The register does not bear this out, so its list may be incomplete."
            return replace(
                failed,
                standings=tuple(
                    replace(each, alone=False, place=None, statement=doubted) for each in standings
                ),
            )
        standings += tuple(
            RunStanding(
                subject=source.role, statement=f"The {source.role} was not looked up: give it with --input."
            )
            for source in contents.sources
            if source.role not in {role for role, _, _ in runs}
        )
    conclusion = " ".join([passed.conclusion, *(each.statement for each in standings)])
    return replace(passed, standings=standings, conclusion=conclusion)
