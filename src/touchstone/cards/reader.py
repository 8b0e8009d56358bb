"""A score card, and the audit responses to it, from their text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from touchstone.cards.checks import card_mistakes
from touchstone.cards.plain_forms import Expansion
from touchstone.cards.references import CardMistake
from touchstone.contracts.card import Audit, ScoreCard, WrittenCard
from touchstone.errors import Problem, TouchstoneError, in_file_order
from touchstone.files.yaml_documents import Document, parse_yaml
from touchstone.files.yaml_problems import At, Severity
from touchstone.text import suggestion


@dataclass(frozen=True)
class _CardDocument(Document[ScoreCard]):
    places: dict[At, At]

    def problem(self, at: At, code: str, message: str, remedy: str, severity: Severity = "error") -> Problem:
        return super().problem(self.places.get(at, at), code, message, remedy, severity)


def read_card(text: str, path: Path | str) -> Document[ScoreCard]:
    """The card's own mistakes are in `.problems`; only one that cannot be read at all raises."""
    written = parse_yaml(text, WrittenCard, path)
    full = Expansion(written.value, written.text_at)
    if full.mistakes:  # with a rule unread, further checks would find errors that are not there
        found = [written.problem(*mistake.parts) for mistake in full.mistakes]
        raise TouchstoneError(*in_file_order([*written.problems, *found]))
    document = _CardDocument(full.card, written.problems, written.root, written.reporter, full.places)
    found = [document.problem(*mistake.parts) for mistake in card_mistakes(document.value)]
    return replace(document, problems=in_file_order([*document.problems, *found]))


def read_audit(text: str, path: Path | str, card: ScoreCard) -> Document[Audit]:
    document = parse_yaml(text, Audit, path)
    found = [document.problem(*mistake.parts) for mistake in _audit_mistakes(document.value, card)]
    return replace(document, problems=in_file_order([*document.problems, *found]))


def _audit_mistakes(audit: Audit, card: ScoreCard) -> Iterator[CardMistake]:
    is_audit = {each.id: each.metric.source == "audit" for each in card.indicators}
    for name, response in audit.responses.items():
        at = ("responses", name)
        if name not in is_audit:
            remedy = suggestion(name, filter(is_audit.get, is_audit))
            yield CardMistake(
                at, "audit_indicator_undeclared", f"The card has no indicator {name!r}.", remedy
            )
        elif not is_audit[name]:
            cause = f"{name!r} is computed from the run, and an assessor cannot set it."
            yield CardMistake(at, "audit_indicator_computed", cause, "Remove this response.")
        if response.level not in card.levels:
            cause = f"{response.level!r} is not among the card's levels."
            yield CardMistake(
                (*at, "level"), "score_card_error", cause, suggestion(response.level, card.levels)
            )
