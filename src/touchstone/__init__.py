"""Touchstone turns an AI evaluation into evidence that a stranger can check."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from touchstone.api.comparing import compare as compare
    from touchstone.api.estimating import estimate as estimate
    from touchstone.api.evaluating import Evaluation as Evaluation
    from touchstone.api.evaluating import evaluate as evaluate
    from touchstone.api.grading import grade as grade
    from touchstone.api.importing import import_results as import_results
    from touchstone.api.planning import freeze as freeze
    from touchstone.api.planning import validate as validate
    from touchstone.api.power import power as power
    from touchstone.api.reporting import report as report
    from touchstone.api.running import run_lock as run_lock
    from touchstone.api.sealing import seal as seal
    from touchstone.api.signed_reports import verify_report as verify_report
    from touchstone.api.verifying import verify as verify
    from touchstone.contracts.caveats import Caveat as Caveat
    from touchstone.contracts.comparison import Comparison as Comparison
    from touchstone.contracts.estimates import Estimates as Estimates
    from touchstone.contracts.scorecard import Scorecard as Scorecard
    from touchstone.contracts.verification import Verification as Verification
    from touchstone.errors import Problem as Problem
    from touchstone.errors import TouchstoneError as TouchstoneError
    from touchstone.errors import TouchstoneWarning as TouchstoneWarning
else:
    # Each is imported when it is first used, since some of them load Polars and NumPy.
    # A type checker is kept from seeing __getattr__, or it would accept any misspelt name.
    _MODULES = {
        "compare": "api.comparing",
        "estimate": "api.estimating",
        "evaluate": "api.evaluating",
        "freeze": "api.planning",
        "grade": "api.grading",
        "import_results": "api.importing",
        "power": "api.power",
        "report": "api.reporting",
        "run_lock": "api.running",
        "seal": "api.sealing",
        "validate": "api.planning",
        "verify": "api.verifying",
        "verify_report": "api.signed_reports",
        "Caveat": "contracts.caveats",
        "Comparison": "contracts.comparison",
        "Estimates": "contracts.estimates",
        "Evaluation": "api.evaluating",
        "Problem": "errors",
        "Scorecard": "contracts.scorecard",
        "TouchstoneError": "errors",
        "TouchstoneWarning": "errors",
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
