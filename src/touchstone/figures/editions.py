"""Editions: the methods, default figures and findings that a file was made under.

New files are written under the last edition. The others are kept so that stored bundles verify, and a
released one never changes. To improve a method, add a default figure or add a finding, revise the last.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from touchstone.contracts.caveats import Caveat
from touchstone.contracts.definitions import Definition
from touchstone.errors import TouchstoneError
from touchstone.figures.findings import CATALOGUE, Effect, Finding
from touchstone.text import suggestion

if TYPE_CHECKING:
    from touchstone.figures.pack_rows import PackRows


class Default(NamedTuple):
    """A figure that needs no definition. `{}` stands for the name of each outcome, score or calibrated outcome."""

    name: str
    function: str
    over: Literal["outcomes", "scores", "calibrated"]


@dataclass(frozen=True)
class Edition:
    number: int
    file_format: Literal[1, 2]  # of estimates, scorecards and comparisons
    estimators: Mapping[str, str]  # by versioned id, its class in touchstone.estimators
    default_figures: tuple[Default, ...]
    row_reader: str  # the class in touchstone.figures that says what a pack's rows lack, and which are alike
    finds_independence: bool = False  # so that a card's sums and ratios get their proper intervals

    def revised(self, estimators: Mapping[str, str], *default_figures: Default, **changes: Any) -> "Edition":
        """The next edition. A new version of an estimator takes the place of the old."""
        replaced = {_function(each) for each in estimators}
        kept = {each: place for each, place in self.estimators.items() if _function(each) not in replaced}
        return replace(
            self,
            number=self.number + 1,
            estimators=kept | dict(estimators),
            default_figures=(*self.default_figures, *default_figures),
            **changes,
        )

    @cached_property
    def functions(self) -> dict[str, str]:
        """The names that a definition can use."""
        return {_function(each): place for each, place in self.estimators.items()}

    def check(self, definition: Definition) -> None:
        if definition.function not in self.functions:
            cause = f"there is no estimator {definition.function!r}."
            raise definition.mistake(cause, suggestion(definition.function, self.functions))

    def estimator(self, definition: Definition) -> Any:
        if definition.function == "rate" and "given" in definition.keywords:
            definition = definition._replace(function="conditional_rate")
        self.check(definition)
        return resolve_name(f"touchstone.estimators.{self.functions[definition.function]}")

    @property
    def rows(self) -> "type[PackRows]":
        reader: type[PackRows] = resolve_name(f"touchstone.figures.{self.row_reader}")
        return reader

    def widens(self, code: str) -> bool:
        return self.effect(code) is Effect.WIDENS

    def effect(self, code: str) -> Effect | None:
        """None for a finding that this edition does not know."""
        finding = CATALOGUE.get(code)
        return finding.effect_in(self.number) if finding else None

    def known(self, caveats: Iterable[Caveat]) -> tuple[Caveat, ...]:
        """Each once, without those that came in a later edition."""
        return tuple(
            each for each in dict.fromkeys(caveats) if each.code not in CATALOGUE or self.effect(each.code)
        )

    def findings(self, codes: Iterable[str], *effects: Effect) -> tuple[Finding, ...]:
        return tuple(CATALOGUE[code] for code in dict.fromkeys(codes) if self.effect(code) in effects)


def _function(estimator_id: str) -> str:
    return estimator_id.partition("/")[0]


FIRST = Edition(
    number=1,
    file_format=1,
    row_reader="edition_1:FirstRows",
    estimators={
        "rate/1": "edition_1:Rate",
        "mean/1": "edition_1:Mean",
        "confident_and_wrong/1": "edition_1:ConfidentAndWrong",
        "calibration/1": "calibration:CalibrationError",
        "pass_at_k/1": "edition_1:PassAtK",
        "pass_all_k/1": "edition_1:PassAllK",
        "judge_corrected/1": "edition_1:JudgeCorrected",
    },
    default_figures=(
        Default("{}", "rate", "outcomes"),
        Default("{}", "mean", "scores"),
        Default("confident_and_wrong({})", "confident_and_wrong", "calibrated"),
    ),
)
SECOND = FIRST.revised(
    {
        "rate/2": "rates:Rate",
        "mean/2": "means:Mean",
        "confident_and_wrong/2": "calibration:ConfidentAndWrong",
        "pass_at_k/2": "replicates:PassAtK",
        "pass_all_k/2": "replicates:PassAllK",
        "judge_corrected/2": "judge:JudgeCorrected",
        "ratio/1": "ratio:Ratio",
        "scoring_rate/1": "scoring_rate:ScoringRate",
        "conditional_rate/1": "conditional_rate:ConditionalRate",
        "f1/1": "f1:F1",
        "balanced_accuracy/1": "balanced_accuracy:BalancedAccuracy",
        "mcc/1": "mcc:Matthews",
        "macro_f1/1": "macro_f1:MacroF1",
        "auc/1": "auc:Auc",
        "gini/1": "auc:Gini",
        "brier/1": "brier:Brier",
        "calibration_error/1": "risk_calibration:RiskCalibration",
        "observed_to_expected/1": "risk_calibration:ObservedToExpected",
        "rmse/1": "rmse:Rmse",
        "quantile/1": "quantile:Quantile",
        "bleu/1": "corpus_scores:Bleu",
        "chrf/1": "corpus_scores:Chrf",
        "judge_corrected_mean/1": "judged_mean:JudgeCorrectedMean",
    },
    file_format=2,
    row_reader="pack_rows:PackRows",
    finds_independence=True,
)
EDITIONS = [FIRST, SECOND]


def current() -> Edition:
    return EDITIONS[-1]


def numbered(number: int) -> Edition:
    if not 1 <= number <= len(EDITIONS):
        cause = (
            f"This was made under edition {number}, and this Touchstone knows editions 1 to {len(EDITIONS)}."
        )
        raise TouchstoneError.of("edition_unknown", cause, "Upgrade Touchstone.")
    return EDITIONS[number - 1]
