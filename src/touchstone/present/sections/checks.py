"""What was checked when the report was made, and how a reader checks it again."""

import shlex

from touchstone.present.dossier import Dossier
from touchstone.present.model import (
    Badge,
    Block,
    Listing,
    Paragraph,
    Section,
    Table,
    TableColumn,
    Text,
    badge,
)

UNSEALED = "Not sealed: nothing here has been verified, and the files can still change."


def level(dossier: Dossier) -> Badge:
    if dossier.verification is None:
        return Badge("Not sealed", "bad")
    if dossier.verification.reaches("recomputed", allow_imported=True, allow_other_runs=True):
        return Badge(str(dossier.verification.level).capitalize(), "good")
    return Badge(f"{str(dossier.verification.level).capitalize()} only", "unsettled")


def how_to_check(dossier: Dossier) -> Section:
    title, name = "How to check this", shlex.quote(dossier.name)
    blocks: list[Block] = []
    if verification := dossier.verification:
        rows = [
            [Text(check.name.capitalize(), check.detail), badge(check.result)]
            for check in verification.checks
        ]
        runs = [role.removeprefix("run ") if " " in role else role.upper() for role, _ in dossier.sides]
        verify = " --input ".join([f"touchstone verify {name}", *map(shlex.quote, runs)])
        verify += " --input SOURCE" * bool(dossier.record.imported and dossier.record.imported.recipes)
        blocks += [
            Table([TableColumn("Check"), TableColumn("Result", "short")], rows),
            Paragraph(
                "Those checks were made by whoever made this report, and anyone can write a report. Get the "
                "author's public key, or the bundle's hash, from the author by a route that you trust. The hash "
                "printed here names the bundle, and does not vouch for it."
            ),
            Listing(
                "Check the bundle, offline, with either:",
                f"{verify} --signers KEY.pub\n{verify} --expect HASH",
            ),
        ]
        if verification.standings:
            caption = "List the other runs, from the register that you agreed on:"
            blocks.append(Listing(caption, f"{verify} --register GIT_URL"))
    else:
        commands = f"touchstone bundle {name}\ntouchstone verify {name}"
        blocks.append(Listing("Seal the run, and then verify it:", commands))
    if dossier.signed_as:
        command = f"touchstone verify {shlex.quote(dossier.signed_as)} --signers KEY.pub"
        blocks.append(Listing(f"Check this very file, with {dossier.signed_as}.sig beside it:", command))
    return Section(title, blocks)
