"""Touchstone turns an AI evaluation into evidence that a stranger can check."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from touchstone.api.compare import compare as compare
    from touchstone.api.estimate import estimate as estimate
    from touchstone.api.evaluate import evaluate as evaluate
    from touchstone.api.grade import grade as grade
    from touchstone.api.import_results import import_results as import_results
    from touchstone.api.label import label as label
    from touchstone.api.plan import freeze as freeze
    from touchstone.api.plan import validate as validate
    from touchstone.api.power import power as power
    from touchstone.api.rank import rank as rank
    from touchstone.api.rank import trend as trend
    from touchstone.api.report import report as report
    from touchstone.api.run import run_lock as run_lock
    from touchstone.api.seal import seal as seal
    from touchstone.api.signed_reports import verify_report as verify_report
    from touchstone.api.verify import verify as verify
    from touchstone.api.view import view as view
    from touchstone.contracts.caveats import Caveat as Caveat
    from touchstone.contracts.comparison import Comparison as Comparison
    from touchstone.contracts.estimates import Estimates as Estimates
    from touchstone.contracts.ranking import Ranking as Ranking
    from touchstone.contracts.scorecard import Scorecard as Scorecard
    from touchstone.contracts.trend import Trend as Trend
    from touchstone.contracts.verification import Verification as Verification
    from touchstone.errors import Problem as Problem
    from touchstone.errors import TouchstoneError as TouchstoneError
    from touchstone.errors import TouchstoneWarning as TouchstoneWarning
    from touchstone.workflows.evaluate import Evaluation as Evaluation
else:
    # Each is imported when it is first used, since some of them load Polars and NumPy.
    # A type checker is kept from seeing __getattr__, or it would accept any misspelt name.
    _MODULES = {
        "compare": "api.compare",
        "estimate": "api.estimate",
        "evaluate": "api.evaluate",
        "freeze": "api.plan",
        "grade": "api.grade",
        "import_results": "api.import_results",
        "label": "api.label",
        "power": "api.power",
        "rank": "api.rank",
        "report": "api.report",
        "run_lock": "api.run",
        "seal": "api.seal",
        "trend": "api.rank",
        "validate": "api.plan",
        "verify": "api.verify",
        "verify_report": "api.signed_reports",
        "view": "api.view",
        "Caveat": "contracts.caveats",
        "Comparison": "contracts.comparison",
        "Estimates": "contracts.estimates",
        "Evaluation": "workflows.evaluate",
        "Problem": "errors",
        "Ranking": "contracts.ranking",
        "Scorecard": "contracts.scorecard",
        "TouchstoneError": "errors",
        "TouchstoneWarning": "errors",
        "Trend": "contracts.trend",
        "Verification": "contracts.verification",
    }
    __all__ = list(_MODULES)

    def __getattr__(name):
        from importlib import import_module

        if name not in _MODULES:
            raise AttributeError(f"module 'touchstone' has no attribute {name!r}")
        return getattr(import_module(f"touchstone.{_MODULES[name]}"), name)

    def __dir__():
        return [*_MODULES, "__version__"]

    class _Package(ModuleType):
        def __setattr__(self, name, value):
            # Importing the subpackage `grade` must not replace the function `grade`.
            if not (name in _MODULES and isinstance(value, ModuleType)):
                super().__setattr__(name, value)

    sys.modules[__name__].__class__ = _Package
