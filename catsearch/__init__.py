"""Find the best Gaussian-process model for a small table with numeric and categorical inputs."""

from importlib import import_module
from typing import TYPE_CHECKING

from catsearch.version import __version__ as __version__

__all__ = [
    "CatSearchRegressor", "CatSearchWarning", "GPRegressor", "InputError", "SearchSpace", "design", "inspect",
    "load", "main_effects", "propagate", "screen", "sensitivity", "suggest",
]  # fmt: skip

if TYPE_CHECKING:
    from catsearch.analysis.effects import main_effects
    from catsearch.analysis.first_runs import design
    from catsearch.analysis.propagation import propagate
    from catsearch.analysis.sobol import sensitivity
    from catsearch.analysis.suggestion import suggest
    from catsearch.data.inspection import inspect
    from catsearch.errors import CatSearchWarning, InputError
    from catsearch.estimators import CatSearchRegressor, GPRegressor, load
    from catsearch.space.definition import SearchSpace
    from catsearch.space.screening import screen
else:
    # Imported on first use, so that `catsearch --help` and `catsearch predict` start quickly.
    _HOMES = {
        "CatSearchRegressor": "estimators",
        "GPRegressor": "estimators",
        "load": "estimators",
        "SearchSpace": "space.definition",
        "InputError": "errors",
        "CatSearchWarning": "errors",
        "inspect": "data.inspection",
        "screen": "space.screening",
        "design": "analysis.first_runs",
        "sensitivity": "analysis.sobol",
        "main_effects": "analysis.effects",
        "propagate": "analysis.propagation",
        "suggest": "analysis.suggestion",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'catsearch' has no attribute {name!r}")
        return getattr(import_module(f"catsearch.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
