"""JSON Schemas of the files, for editors and for second implementations."""

import json
from importlib import import_module
from typing import Any

import msgspec

_MODELS = {
    "plan": "plan.Plan",
    "manifest": "manifest.Manifest",
    "card": "card.WrittenCard",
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
    schema = json.loads(json.dumps(schema), object_hook=_with_percentages)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _with_percentages(schema: dict[str, Any]) -> dict[str, Any]:
    """Only a number that may be written as a percentage has a pattern."""
    either = schema.get("type") == "number" and "pattern" in schema
    return schema | {"type": ["number", "string"]} if either else schema
