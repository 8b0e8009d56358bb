"""What an import took, for a person."""

import shlex
from collections.abc import Iterator

from touchstone.cli.terminal import Heading
from touchstone.contracts.imported import Imported, PackSummary
from touchstone.present.recipes import readings
from touchstone.text import count, listing


def imported_lines(imported: Imported) -> Iterator[str]:
    for pack in imported.packs:
        yield Heading(f"Pack {pack.id}" + (f" ({pack.system})" if pack.system else ""))
        yield f"  {_counts(pack)}"
        for title, names in (("Outcomes", pack.outcomes), ("Scores", pack.scores), ("Strata", pack.strata)):
            if names:
                yield f"  {title}: {listing(names)}"
        for key, values in pack.groups.items():
            yield f"  Groups of {key!r}: {listing(values, len(values))}"
        if pack.totals_matched:
            yield f"  The rows match {pack.totals_matched:,} of the producer's own totals."
        yield ""
    for title, facts in readings(imported.record):
        if any(source.table for source in imported.record.sources):
            yield Heading(title)
            yield from (f"  {label}: {text}" for label, text in facts)
            yield ""
    yield f"Wrote {imported.path}. Next: touchstone evaluate {shlex.quote(str(imported.path))}"


def _counts(pack: PackSummary) -> str:
    lost = {"with an error": pack.errors, "absent from the source": pack.absent}
    missing = " and ".join(f"{count(rows, 'row')} {why}" for why, rows in lost.items() if rows)
    return f"{count(pack.items, 'item')} in {count(pack.rows, 'row')}" + (
        f"; missing: {missing}" if missing else ""
    )
