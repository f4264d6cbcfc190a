"""What a model remembers of how it was made."""

import platform
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from catsearch import __version__
from catsearch.data.runs import Runs
from catsearch.data.schema import Schema
from catsearch.search.journal import fingerprint


@cache
def _versions() -> dict[str, str]:
    libraries = ("numpy", "scipy", "pandas", "numba", "optuna", "pymoo", "scikit-learn")
    return {"catsearch": __version__, "python": platform.python_version()} | {
        name: version(name) for name in libraries
    }


def provenance(runs: Runs, **settings: Any) -> dict[str, Any]:
    return {"data_sha256": fingerprint(runs), "versions": dict(_versions()), "rows": len(runs), **settings}


def table_notes(schema: Schema, runs: Runs, n_merged: int) -> list[str]:
    """What a reader should know of the table, in words."""
    notes = []
    if n_merged:
        notes.append(f"{n_merged} rows repeated another row exactly, and were counted once.")
    constant = [name for j, name in enumerate(schema.numeric) if j not in runs.varying_inputs]
    constant += [name for name, levels in schema.factors.items() if len(levels) == 1]
    notes += [f"Column {name!r} never varies, so its effect is unknown." for name in constant]
    names, codes = list(schema.factors), runs.points.z.T
    for f in runs.varying_factors:
        if single := [schema.factors[names[f]][a] for a in np.flatnonzero(runs.level_counts(f) == 1)]:
            listed = ", ".join(map(repr, single[:8])) + ", ..." * (len(single) > 8)
            notes.append(f"Column {names[f]!r} has little-known levels, with one run each: {listed}.")
        notes += [
            f"Columns {names[g]!r} and {names[f]!r} always vary together: their effects cannot be told apart."
            for g in range(f)
            if np.array_equal(codes[f], codes[g])
        ]
    return notes
