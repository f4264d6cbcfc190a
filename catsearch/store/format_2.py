"""Format 2 as format 3, which only adds to it."""

from typing import Any

import numpy as np

Plain = dict[str, Any]


def _board(old: Plain) -> Plain:
    unknown = [np.nan] * len(old["structure"])
    return old | {"loo_rmse": unknown, "miscalibration": unknown, "simplest": [False] * len(unknown)}


def migrated(old: Plain, arrays: dict[str, np.ndarray]) -> tuple[Plain, dict[str, np.ndarray]]:
    outputs = [
        output | {"bridges": [], "leaderboard": _board(output["leaderboard"])} for output in old["outputs"]
    ]
    inputs = old["inputs"] | {"joined": {}, "given_order": [], "conditions": {}}
    return old | {
        "format": 3,
        "inputs": inputs,
        "descriptors": [],
        "study": {},
        "finest": None,
        "outputs": outputs,
    }, arrays
