"""The evidence on an impact ratio or on equalised odds."""

from dataclasses import replace

from msgspec import structs

from touchstone.cards.references import Use
from touchstone.contracts.estimates import Disparity, Estimate
from touchstone.figures.disparities import GroupChoices, NoDisparity, equalised_odds, impact_ratio
from touchstone.grade import sources
from touchstone.grade.evidence import Basis, Evidence
from touchstone.grade.figure_index import FigureIndex, cell_key
from touchstone.text import cell_label, figure, listing, normal_form, suggestion


def disparity(use: Use, index: FigureIndex) -> tuple[Disparity, list[Estimate]]:
    """With the cells of the figure that it is of."""
    ref = use.ref
    rates = [index.group(use._replace(ref=structs.replace(ref, name=name))) for name in use.names]
    values = {value for cell in rates[0] for value in cell.stratum.values() if value}
    for value in ref.exclude:
        if normal_form(value) not in values:
            raise use.mistake(
                "exclude", "metric_not_found", f"No group is {value!r}.", suggestion(value, values)
            )
    keys, facts = tuple(rates[0][0].stratum), index.facts.get((index.pack(use), use.name))
    if isinstance(ref.reference, str) and len(keys) > 1:
        remedy = f"Write it as {{{', '.join(f'{key}: ...' for key in keys)}}}."
        raise use.mistake(
            "reference", "score_card_error", "The reference needs a value for each key.", remedy
        )
    choices = GroupChoices(
        reference={keys[0]: ref.reference} if isinstance(ref.reference, str) else ref.reference,
        exclude=ref.exclude,
        optional=ref.optional,
        exclude_below=ref.exclude_below,
        higher_is_better=facts.higher_is_better
        if facts and ref.higher_is_better is None
        else ref.higher_is_better,
    )
    try:
        if ref.source == "impact_ratio":
            return impact_ratio(index.estimates, rates[0], choices), rates[0]
        found = equalised_odds(index.estimates, rates, choices)
    except NoDisparity as error:
        raise use.mistake(error.args[0], "metric_not_found", *error.args[1:]) from None
    return found, rates[use.names.index(found.metric)]


def evidence(use: Use, index: FigureIndex) -> Evidence:
    found, cells = disparity(use, index)
    by_key = {cell_key(cell.stratum): cell for cell in cells}
    named = [by_key[cell_key(each)] for each in found.named]
    asides = [
        " against ".join(f"{cell_label(c.stratum)} at {figure(c.point, rate=c.is_rate)}" for c in named)
    ]
    if found.which == "equalised_odds" and named:
        asides[0] = f"in {found.metric}, {asides[0]}"
    if found.excluded:
        asides.append(f"leaving out {listing(map(cell_label, found.excluded), 4)}")
    empty = [cell for cell in cells if cell.point is None and None not in cell.stratum.values()]
    empty = [cell for cell in empty if cell.stratum not in found.excluded and "cells_empty" in found.flags]
    subject = found.definition.removesuffix(", against the best group") + "," * (found.against is not None)
    keys = " and ".join(found.keys)
    hidden = f"the {keys} of every item, or the possible values declared, since a group may be missing"
    evidence = sources.evidence_of(use, index, found, subject, stratum=named[0].stratum if named else {})
    return replace(
        evidence,
        aside="; ".join(filter(None, asides)),
        is_proportion=False,
        empty_cells=len(empty),
        sample=Basis(0, cell=empty[0].stratum) if empty else Basis(found.items),
        needs=hidden if "group_may_be_hidden" in found.flags else evidence.needs,
    )
