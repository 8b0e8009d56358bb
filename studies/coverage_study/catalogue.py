"""Every study, from the modules named `of_...`."""

import pkgutil
from importlib import import_module
from pathlib import Path

_FIRST = ["of_rates", "of_scores", "of_cells", "of_calibration", "of_judges", "of_checks"]
_FOUND = [
    each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.name.startswith("of_")
]

STUDIES = [
    each
    for name in dict.fromkeys([*_FIRST, *_FOUND])
    for each in import_module(f"{__package__}.{name}").STUDIES
]
