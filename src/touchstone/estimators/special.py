"""SciPy's special functions. Import this where one is called, since it takes a tenth of a second."""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

import numpy

# SciPy touches every name in NumPy, and these two, which it never uses, would add half again.
for _name in ("f2py", "testing"):
    if f"numpy.{_name}" not in sys.modules and (_spec := find_spec(f"numpy.{_name}")) and _spec.loader:
        _spec.loader = LazyLoader(_spec.loader)
        setattr(numpy, _name, sys.modules.setdefault(_spec.name, module_from_spec(_spec)))
        _spec.loader.exec_module(sys.modules[_spec.name])

from scipy.special import betainc, betainccinv, betaincinv, ndtr, ndtri  # noqa: E402

__all__ = ["betainc", "betainccinv", "betaincinv", "ndtr", "ndtri"]
