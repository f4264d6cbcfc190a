"""The record of how a model was made."""

import platform
from functools import cache
from importlib.metadata import version

from catsearch.data.runs import Runs
from catsearch.model.records import Origin
from catsearch.search.journal import fingerprint
from catsearch.version import __version__


@cache
def library_versions() -> tuple[tuple[str, str], ...]:
    libraries = ("numpy", "scipy", "pandas", "numba", "optuna", "pymoo", "scikit-learn")
    own = ("catsearch", __version__), ("python", platform.python_version())
    return (*own, *((name, version(name)) for name in libraries))


def origin_of(runs: Runs, seed: int, seconds: float) -> Origin:
    return Origin(fingerprint(runs), dict(library_versions()), seed, seconds)
