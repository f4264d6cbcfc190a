"""Find the best Gaussian-process model for a small table with numeric and categorical inputs."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `catsearch --help` and `catsearch predict` start quickly.
_HOMES = {
    "CatSearchRegressor": "estimators",
    "GPRegressor": "estimators",
    "load": "estimators",
    "SearchSpace": "space.definition",
    "InputError": "errors",
    "CatSearchWarning": "errors",
    "screen": "space.screening",
    "sensitivity": "analysis.sobol",
    "propagate": "analysis.propagation",
    "suggest": "analysis.suggestion",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'catsearch' has no attribute {name!r}")
    return getattr(import_module(f"catsearch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
