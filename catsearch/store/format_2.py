"""Format 2 as format 3, which only adds to it."""

from typing import Any

import numpy as np

from catsearch.levels.relations import GROUPS, UNDECIDED

Plain = dict[str, Any]


def _board(old: Plain) -> Plain:
    unknown = [np.nan] * len(old["structure"])
    return old | {"loo_rmse": unknown, "miscalibration": unknown, "simplest": [False] * len(unknown)}


def _relations(old: Plain) -> Plain:
    """Several groups were stated only when they were supported, and one when nothing was."""
    return old | {"finding": GROUPS if len(old["groups"]) > 1 else UNDECIDED}


def _output(old: Plain) -> Plain:
    relations = [_relations(entry) for entry in old["relations"]]
    return old | {"bridges": [], "leaderboard": _board(old["leaderboard"]), "relations": relations}


def migrated(old: Plain, arrays: dict[str, np.ndarray]) -> tuple[Plain, dict[str, np.ndarray]]:
    outputs = [_output(output) for output in old["outputs"]]
    inputs = old["inputs"] | {"joined": {}, "given_order": [], "conditions": {}}
    return old | {
        "format": 3,
        "inputs": inputs,
        "descriptors": [],
        "study": {},
        "finest": None,
        "outputs": outputs,
    }, arrays
