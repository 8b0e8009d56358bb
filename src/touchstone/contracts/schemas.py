"""JSON Schemas of the files, for editors and for second implementations."""

from importlib import import_module
from typing import Any

import msgspec

_MODELS = {
    "plan": "plan.Plan",
    "manifest": "manifest.Manifest",
    "card": "card.ScoreCard",
    "audit": "card.Audit",
    "item": "item.Item",
    "lock": "lock.Lock",
    "ledger": "ledger.Event",
    "environment": "environment.Environment",
    "import": "imported.ImportRecord",
    "estimates": "estimates.Estimates",
    "scorecard": "scorecard.Scorecard",
    "comparison": "comparison.Comparison",
    "ranking": "ranking.Ranking",
    "trend": "trend.Trend",
}
NAMES = tuple(_MODELS)


def json_schema(name: str) -> dict[str, Any]:
    module, model = _MODELS[name].split(".")
    schema = msgspec.json.schema(getattr(import_module(f"touchstone.contracts.{module}"), model))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
