"""Print how often grades are falsely awarded and what that protection costs, and fail if a target is missed."""

import argparse
import re
import sys
from pathlib import Path
from statistics import fmean

from studies.coverage_study.catalogue import STUDIES
from studies.coverage_study.of_checks import CLEAN
from studies.coverage_study.price import prices
from studies.coverage_study.trials import Awards, generator

# In percent.
ON_AVERAGE, AT_WORST, HELD_BACK = 2.5, 4.0, 0.5
_DOUBTFUL, _MORE_BATCHES = 3.0, 5
_ROUNDING = 1e-4  # what an exact sum leaves out

_OF_AWARDS = ["Figure", "Settings", "Runs each", "Mean %", "Worst %", "Worst setting"]
_HEADINGS = {
    "awards": _OF_AWARDS,
    "exceptions": _OF_AWARDS,
    "price": ["Question", "Items in 0.1.0", "Items now", "More"],
    "held back": ["Clean runs", "Settings", "Runs each", "Mean %", "Worst %"],
}


def measured(study, setting):
    """A doubtful figure gets more runs, so that luck does not pick the worst setting."""
    found = [study.simulate(generator(study.name, setting), study.runs, **setting)]
    if study.runs and not study.exception and max(each or 0 for each in found[0]) > _DOUBTFUL:
        streams = (generator(study.name, setting, batch) for batch in range(_MORE_BATCHES))
        found += [study.simulate(rng, study.runs, **setting) for rng in streams]
    return Awards(
        *(None if side[0] is None else fmean(each or 0 for each in side) for side in zip(*found, strict=True))
    )


def awards_row(study, failures):
    results = [
        (share, rule, setting)
        for setting in study.settings
        for rule, share in measured(study, setting)._asdict().items()
        if share is not None
    ]
    # A side that is never falsely awarded must not hide one that often is.
    sides = ([share for share, rule, _ in results if rule == side] for side in Awards._fields)
    average = max(fmean(side) for side in sides if side)
    worst, rule, setting = max(results, key=lambda each: each[0])
    most = AT_WORST if study.runs else ON_AVERAGE + _ROUNDING
    if not study.exception and (average > ON_AVERAGE or worst > most):
        failures.append(
            f"{study.name} is falsely awarded in {average:.2f}% on average, {worst:.2f}% at worst"
        )
    varied = [key for key in setting if any(each[key] != setting[key] for each in study.settings)]
    where = "; ".join([rule, *(f"{key} {setting[key]}" for key in varied)]).replace("_", " ")
    return study.name, len(study.settings), study.runs or "exact", f"{average:.1f}", f"{worst:.1f}", where


def price_rows(failures):
    for price in prices():
        if price.allowed and price.more > price.allowed:
            failures.append(f"{price.question} needs {price.more:.0f}% more items")
        yield price.question, f"{price.before:,}", f"{price.now:,}", f"{price.more:.0f}%"


def held_back_row(study, failures):
    shares = [study.simulate(generator(study.name, each), study.runs, **each) for each in study.settings]
    if fmean(shares) >= HELD_BACK:
        failures.append(f"{study.name}: {fmean(shares):.2f}% of clean runs are held back")
    return study.name, len(shares), study.runs, f"{fmean(shares):.2f}", f"{max(shares):.2f}"


def rows(only, failures):
    """Each with the name of its table."""
    for study in STUDIES:
        if re.search(only, study.name, re.IGNORECASE):
            yield "exceptions" if study.exception else "awards", awards_row(study, failures)
    if re.search(only, "price"):
        yield from (("price", row) for row in price_rows(failures))
    if re.search(only, "held back"):
        yield from (("held back", held_back_row(study, failures)) for study in CLEAN)


def _line(cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def rewritten(page, table, new):
    """`new` holds lines by their first cell. A study that was not run keeps its line."""
    start, end = re.search(rf"(?s)<!-- {table} -->(.*?)<!-- end -->", page).span(1)
    lines = new or {line.split(" | ")[0][2:]: line for line in page[start:end].strip().splitlines()[2:]}
    if table in ("awards", "exceptions"):
        known = {line.split(" | ")[0][2:]: line for line in page[start:end].splitlines()} | new
        names = (each.name for each in STUDIES if each.exception == (table == "exceptions"))
        lines = {name: known[name] for name in names if name in known}
    headings = _HEADINGS[table]
    body = "\n".join([_line(headings), _line(["---"] * len(headings)), *lines.values()])
    return f"{page[:start]}\n\n{body}\n\n{page[end:]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", type=Path, help="the page whose rows to replace")
    parser.add_argument(
        "--only", default="", help="a pattern for the figures to run, or 'price' or 'held back'"
    )
    options = parser.parse_args()
    failures, tables = [], {table: {} for table in _HEADINGS}
    for table, row in rows(options.only, failures):
        tables[table][row[0]] = _line(row)
        print(f"{table:10} {_line(row)}", flush=True)
    if options.write:
        page = options.write.read_text(encoding="utf-8")
        for table, lines in tables.items():
            page = rewritten(page, table, lines)
        options.write.write_text(page, encoding="utf-8")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
