"""The best level that an indicator may be given, whatever its figure."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from touchstone.cards.references import CardMistake
from touchstone.contracts.card import ScoreCard
from touchstone.files.yaml_problems import At
from touchstone.text import closest, listing


class Ceiling(NamedTuple):
    level: str | None  # None: the indicator is not assessed at all
    reason: Literal["access_tier", "summary_only"]


def tier_ceiling(card: ScoreCard, position: int, tier: str | None) -> Ceiling | None:
    """Where the tier is not known, the lowest ceiling of any tier applies."""
    indicator = card.indicators[position]
    own = indicator.tier_ceilings or {}
    ceilings = card.tier_ceilings | own
    if tier is None:
        ranked = [*card.levels, None]
        return Ceiling(max(ceilings.values(), key=ranked.index), "access_tier") if ceilings else None
    if tier in own:
        return Ceiling(own[tier], "access_tier")
    if own and _is_misspelt(tier, own.keys() - card.tier_ceilings.keys()):
        raise _unlisted(tier, ("indicators", position), repr(indicator.id), own)
    if card.tier_ceilings and tier not in card.tier_ceilings:
        raise _unlisted(tier, (), "the card", card.tier_ceilings)
    return Ceiling(ceilings[tier], "access_tier") if tier in ceilings else None


def _is_misspelt(tier: str, listed: Iterable[str]) -> bool:
    """A slip must not lift a ceiling. Tiers that differ in a number are different tiers."""
    alike = (each for each in listed if re.findall(r"\d+", each) == re.findall(r"\d+", tier))
    return closest(tier, alike, cutoff=0.85) is not None


def _unlisted(tier: str, at: At, holder: str, listed: Iterable[str]) -> CardMistake:
    cause = f"The access tier is {tier!r}, and {holder} has ceilings only for {listing(listed)}."
    remedy = f"Add a ceiling for {tier!r}, or correct `access_tier` in the plan."
    return CardMistake((*at, "tier_ceilings"), "tier_without_ceiling", cause, remedy)


def binding_ceiling(card: ScoreCard, by_tier: Ceiling | None, *, summary_only: bool) -> Ceiling | None:
    if not summary_only:
        return by_tier
    level = card.summary_only_ceiling or card.levels[1]
    if by_tier and by_tier.level in card.levels[card.levels.index(level) :]:
        return by_tier
    return Ceiling(level, "summary_only")
