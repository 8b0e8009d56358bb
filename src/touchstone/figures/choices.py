"""The analysis that the plan froze, and the caveats on whatever was chosen later."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache

from msgspec.structs import replace

from touchstone.bundle.record import RunRecord
from touchstone.contracts import limits, names
from touchstone.contracts.arguments import Ranges
from touchstone.contracts.card import MOST_EXCLUDED
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.definitions import Definitions, by_name, parse_definition
from touchstone.contracts.estimates import Settings
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.figures.editions import current
from touchstone.text import listing, normal_form, suggestion

Keys = tuple[str, ...]


def settings_for(
    record: RunRecord,
    *,
    by: Iterable[str] | None = None,
    also_by: Iterable[Iterable[str]] = (),
    calibrate: Iterable[str] = (),
    optional: Iterable[str] = (),
    figures: Definitions = (),
    ranges: Ranges = (),
    disparities: Iterable[str] = (),
    reference: Mapping[str, str] | Iterable[str] = (),
    exclude: Iterable[str] = (),
    exclude_below: float = 0.0,
    quantiles: Iterable[str] = (),
    seed: int = 0,
    resamples: int | None = None,
) -> Settings:
    """The frozen analysis with later choices added. A frozen grouping is never dropped."""
    frozen, imported = frozen_settings(record), None if record.lock else record.imported
    keys = normal_names(by or ()) or frozen.by or (imported.strata if imported else ())
    covered = groupings(Settings(by=keys))
    wanted = [
        *covered,
        *groupings(frozen),
        *map(normal_names, [also_by] if isinstance(also_by, str) else also_by),
    ]
    settings = Settings(
        by=keys,
        also_by=_distinct(wanted)[len(covered) :],
        calibrate=normal_names(calibrate),
        optional=normal_names([*frozen.optional, *normal_names(optional)]),
        figures=by_name(figures),
        ranges=by_metric(ranges),
        disparities=normal_names(disparities),
        reference=_reference(reference),
        exclude=normal_names(exclude),
        exclude_below=exclude_below,
        quantiles=normal_names([*frozen.quantiles, *quantiles]),
        seed=seed,
        resamples=resamples,
    )
    check_numbers(settings)
    for name, text in settings.figures.items():
        current().check(parse_definition(name, text))
    return settings


def _reference(given: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    """As a mapping, or each as KEY=VALUE."""
    pairs = (
        given.items()
        if isinstance(given, Mapping)
        else (each.partition("=")[::2] for each in normal_names(given))
    )
    found = {normal_form(key): normal_form(str(value)) for key, value in pairs}
    if not all(found.values()):
        raise TouchstoneError.of(
            "estimate_error", "A reference group needs a key and a value.", "Write it like sex=Male."
        )
    return found


def frozen_settings(record: RunRecord) -> Settings:
    if record.lock is None:
        return Settings()
    card, tier = record.lock.score_card, record.lock.access_tier
    asked = _asked_by_card(card, tier) if card else Settings()
    return replace(asked, by=normal_names(record.lock.analysis.by))


def groupings(settings: Settings) -> tuple[Keys, ...]:
    """The whole sample, each key, all keys crossed, then each further set."""
    return _distinct([(), *((key,) for key in settings.by), settings.by, *settings.also_by])


def check_numbers(settings: Settings) -> None:
    problems = []
    if not 0 <= settings.seed < 2**63:
        message = f"The seed {settings.seed} is out of range."
        problems.append(Problem("estimate_error", message, "Give a whole number from 0 to 2^63 - 1."))
    fewest, most = limits.FEWEST_RESAMPLES, limits.MOST_RESAMPLES
    if settings.resamples is not None and not fewest <= settings.resamples <= most:
        message = f"The number of resamples must be from {fewest:,} to {most:,}, not {settings.resamples:,}."
        problems.append(Problem("estimate_error", message, "Leave it out, or give 2000."))
    if not 0 <= settings.exclude_below <= MOST_EXCLUDED:
        message = f"Groups can be left out only below a share from 0 to {MOST_EXCLUDED}."
        problems.append(Problem("estimate_error", message, "For 2%, give 0.02."))
    if not settings.disparities and (settings.reference or settings.exclude or settings.exclude_below):
        message = "A reference group, and groups to leave out, belong to a disparity."
        problems.append(Problem("estimate_error", message, "Add --disparity METRIC."))
    raise_errors(problems)


def later_choices(record: RunRecord, settings: Settings) -> Iterator[Caveat]:
    planned = {frozenset(keys) for keys in groupings(frozen_settings(record))}
    chosen = {frozenset(keys): " x ".join(keys) for keys in groupings(settings)}
    if added := [label for keys, label in chosen.items() if keys not in planned]:
        yield Caveat("grouping_chosen_later", f"Grouping by {listing(added)} was chosen after the run.")
    if dropped := sorted(" x ".join(sorted(keys)) for keys in planned - chosen.keys()):
        yield Caveat("grouping_dropped", f"The planned grouping by {listing(dropped)} was left out.")
    packs = record.lock.packs if record.lock else record.imported.packs if record.imported else ()
    if settings.calibrate and set(settings.calibrate) != {pack.calibrates for pack in packs}:
        message = (
            f"Reading confidence as a claim about {listing(settings.calibrate)} was chosen after the run."
        )
        yield Caveat("calibration_chosen_later", message)
    yield from optional_later(
        tuple(name for name in settings.optional if name not in frozen_settings(record).optional)
    )
    yield from figures_later(settings.figures)
    yield from ranges_later(settings.ranges)
    if settings.seed or settings.resamples is not None:
        message = "The seed or the number of resamples was chosen after the run."
        yield Caveat("resampling_chosen_later", message)


def optional_later(optional: Keys) -> Iterator[Caveat]:
    if optional:
        message = (
            f"Treating {listing(optional)} as optional was chosen after the run: "
            "rows without a value are left out of its figures."
        )
        yield Caveat("optional_chosen_later", message)


def by_metric(ranges: Ranges) -> dict[str, tuple[float, float]]:
    listed = ((name, *ends) for name, ends in ranges.items()) if isinstance(ranges, Mapping) else ranges
    return {normal_form(name): (float(low), float(high)) for name, low, high in listed}


def range_mistakes(ranges: Mapping[str, tuple[float, float]], known: Collection[str]) -> Iterator[Problem]:
    for name, (low, high) in ranges.items():
        if name not in known:
            yield Problem(
                "metric_not_found",
                f"There is no score or cost {name!r} to give a range.",
                suggestion(name, known),
            )
        elif not -math.inf < low < high < math.inf:
            yield Problem(
                "range_invalid",
                f"The range of {name!r} must go from a lower number to a higher one.",
                "Give its lowest value, then its highest.",
            )


def ranges_later(names: Collection[str]) -> Iterator[Caveat]:
    if names:
        yield Caveat("range_chosen_later", f"The range of {listing(names)} was stated after the run.")


def figures_later(names: Iterable[str]) -> Iterator[Caveat]:
    if names:
        yield Caveat("figure_chosen_later", f"The definition of {listing(names)} was chosen after the run.")


@lru_cache(maxsize=1)
def _asked_by_card(text: str, tier: str) -> Settings:
    from touchstone.cards import reader, scope

    card = reader.read_card(text, names.LOCK).value
    return Settings(
        also_by=tuple(map(normal_names, scope.groupings(card, tier))),
        optional=normal_names(scope.optional_metrics(card)),
        quantiles=scope.cost_quantiles(card),
    )


def normal_names(given: Iterable[str]) -> Keys:
    """Each once, spelled as in the rows. A lone string is one name."""
    return tuple(dict.fromkeys(map(normal_form, [given] if isinstance(given, str) else given)))


def _distinct(sets: Iterable[Keys]) -> tuple[Keys, ...]:
    first: dict[frozenset[str], Keys] = {}
    for keys in sets:
        first.setdefault(frozenset(keys), keys)
    return tuple(first.values())
