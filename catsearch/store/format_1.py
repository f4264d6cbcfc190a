"""Format 1 as format 2.

Format 1 left the order of the hyperparameters, their priors and some thresholds to the code that read it.
So this file repeats them as they were then, and must not follow later changes to the package.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from catsearch.kernels import level_kernel

Plain = dict[str, Any]
Prior = list[tuple[float, float]]  # the centre and scale of each parameter's Student distribution
_OWN_PART: Prior = [(-3.0, 2.0)]
_OUTPUT_PRIORS: dict[str, Prior] = {
    "power": [(0.4, 0.6)],
    "bounded": [(-1.5, 1.5)] * 2,
    "asinh": [(0.0, 0.7), (0.0, 1.0)],
}


def migrated(old: Plain, arrays: dict[str, np.ndarray]) -> tuple[Plain, dict[str, np.ndarray]]:
    schema, record, y = old["schema"], old["provenance"], arrays["y"]
    thetas = np.split(arrays["thetas"], np.cumsum([size for *_, size in old["estimates"]]))
    structures = {row: structure for row, structure, _ in old["estimates"]}
    members = [
        {
            "kind": "gp",
            "weight": weight,
            "row": row,
            "state": _estimate(old, arrays, structures[row], arrays[f"member_{k}"]),
        }
        for k, (row, weight) in enumerate(zip(old["member_rows"], arrays["weights"], strict=True))
    ]
    board = old["leaderboard"]
    output = {
        "target": schema["target"],
        "y": {"array": "y"},
        "noise_std": {"array": "noise_std"} if "noise_std" in arrays else None,
        "bounds": old["bounds"],
        "limits": _limits(y, *old["bounds"]),
        "noise_column": None,
        "suspects": [],
        "gaps": [],
        "usual_noise": None,
        "fence": np.inf,
        "calibration": old["calibration"],
        "members": members,
        "estimates": [
            {"row": row} | _estimate(old, arrays, structure, theta)
            for (row, structure), theta in zip(structures.items(), thetas, strict=False)
        ],
        "relations": [],
        "check": {"moments": {"array": "check"}, "calibrated": None},
        "leaderboard": board
        | {"status": ["failed" if failure else "unknown" for failure in board["failure"]]},
        "front_criteria": record["front_criteria"],
        "tables": old["tables"],
        "validation": old["validation"],
        "origin": _origin(record, old["fold_groups"]),
        "table_notes": [],
        "remarks": old["notes"],
    }
    description = {
        "format": 2,
        "written_by": old["written_by"],
        "inputs": schema,
        "index": list(range(len(y))),
        "named_columns": record.get("named_columns", False),
        "group_blocks": old["group_blocks"],
        "source": _source(record),
        "outputs": [output],
    }
    return description, arrays


def _origin(record: Plain, fold_groups: Plain) -> Plain:
    search = None
    if "preset" in record:
        kept = ("preset", "space", "time_limit", "folds", "fallback", "complete", "recipes")
        search = {name: record[name] for name in kept} | {"fold_groups": fold_groups}
    kept_by_all = ("data_sha256", "versions", "seed", "seconds", "parameters")
    return {name: record.get(name) for name in kept_by_all} | {"search": search}


def _source(record: Plain) -> Plain | None:
    if "sheet" not in record:
        return None
    cited = {"name": record.get("data_file", ""), "sha256": record.get("file_sha256", "")}
    return record["sheet"] | cited | {"units": record.get("units", {}), "notes": []}


def _limits(y: np.ndarray, low: float | None, high: float | None) -> list[float]:
    if np.ptp(y) == 0:
        return [y[0], y[0]]
    if low is None:
        crowded = np.sum(y == 0) >= max(3, len(y) / 30) or np.sum(y < y.std() / 20) >= max(5, len(y) / 10)
        low = 0.0 if y.min() >= 0 and crowded else -np.inf
    return [low, np.inf if high is None else high]


def _estimate(old: Plain, arrays: dict[str, np.ndarray], structure: Plain, theta: np.ndarray) -> Plain:
    parameters, start = [], 0
    for name, term, column, prior in _blocks(structure, old["schema"], "noise_std" in arrays):
        values, (centre, scale) = theta[start : start + len(prior)], np.reshape(prior, (-1, 2)).T
        precision = 5 / (4 * scale**2 + (values - centre) ** 2)
        parameters.append(
            {"name": name, "term": term, "column": column, "values": values, "prior_precision": precision}
        )
        start += len(prior)
    if start != len(theta):
        raise ValueError("its hyperparameters do not match its structures")
    bending = next(block["values"] for block in parameters if block["name"] == "output")
    return {
        "structure": structure,
        "parameters": parameters,
        "restricted": old["restricted"],
        "delta_method": old["drifts"],
        "output_knees": _knees(structure["output"], bending, arrays["y"].min(), arrays["y"].max()),
        "log_knees": arrays["x"].min(axis=0)[structure["logged"]] / 4,
        "warp_reach": np.inf,
        "steepest": np.inf,
        "sites": None,
    }


def _knees(output: str, theta: np.ndarray, lowest: float, highest: float) -> list[float]:
    reach = (highest - lowest) or 1.0
    if output == "log":
        return [lowest * 1e-100, 3 * highest]
    if output == "power":
        drop = min(np.log(10) / max(abs(1 - theta[0]), 0.1), 12 / max(abs(theta[0]), 1))
        return [lowest * np.exp(-drop), (3 if theta[0] >= 0 else 1.5) * highest]
    below, above = np.minimum(np.exp(theta) / 2, 1) if output == "bounded" else (1, 1)
    return [lowest - below * reach, highest + above * reach]


def _blocks(
    structure: Plain, schema: Plain, known_noise: bool
) -> Iterator[tuple[str, int | None, str | None, Prior]]:
    """The name, term, column and prior of each block of hyperparameters, in the order of theta."""
    numeric, factors, core = schema["numeric"], list(schema["factors"]), structure["terms"][0]
    for t, term in enumerate(structure["terms"]):
        if t:
            yield "variance", t, None, [(-1.5, 1.5)]
        for column in dict.fromkeys(None if j in term["pooled"] else numeric[j] for j in term["inputs"]):
            yield "length", t, column, [(0.5 * np.log(len(term["inputs"])), 1.0)]
        for f, kernel in term["levels"]:
            if kernel["n_levels"] != len(schema["factors"][factors[f]]):
                raise ValueError("its kernels do not match its factors")
            prior = _level_prior(kernel)
            if not (t and len(prior) > 1 and [f, kernel] in core["levels"]):  # else it shares the core's
                yield "levels", t, factors[f], prior
    for j in structure["warped"]:
        yield "warp", None, numeric[j], [(0.0, 0.8)]
    yield "output", None, None, _OUTPUT_PRIORS.get(structure["output"], [])
    if known_noise:
        yield "precision", None, None, [(0.0, 3.0)]
    elif structure["nugget"]:
        yield "nugget", None, None, [(-3.5, 1.7)]


def _level_prior(kernel: Plain) -> Prior:
    count, name = kernel["n_levels"], kernel["name"]
    own_part = _OWN_PART if kernel.get("own_part") else []
    if name == "lowrank":
        first, other = ((0.8, 0.4), (0.0, 0.4)) if kernel["negative"] else ((0.0, 1.0), (-1.0, 1.0))
        return ([first] + [other] * (kernel["rank"] - 1)) * count + own_part
    prior: Prior
    if name in ("none", "independent"):
        prior = []
    elif name in ("cs", "wasserstein"):
        prior = [(-1.2, 1.5)]
    elif name == "onehot":
        prior = [(-2.0, 1.5)] + [(0.0, 1.0)] * count
    elif name == "lvgp":
        prior = [(0.0, 0.3)] * (count * kernel["dimensions"]) + own_part
    elif name == "hypersphere":
        prior = _sphere_prior(count, 0.5, kernel["negative"])
    elif name == "ehh":
        prior = _sphere_prior(count, np.exp(-0.5 / 20), negative=False)
    elif name in ("ordinal", "cosine"):
        shapes = {
            "normal": [(0.5, 0.3), (0.0, 1.0)],
            "linear": [(0.0, 0.8)] * (count - 1),
            "spline": [(0.0, 0.8)] * 4,
        }
        prior = [(-0.3, 1.2), *shapes[kernel["warping"]]]
    elif name == "nested":
        prior = _nested_prior(kernel)
    else:  # a user's own family
        own = level_kernel(**kernel).prior
        return list(zip(own.centre, own.scale, strict=True))
    return prior + _variances_prior(count, kernel["variances"])


def _variances_prior(count: int, variances: bool) -> Prior:
    return [(0.0, 0.3)] * count if variances else []


def _sphere_prior(count: int, correlation: float, negative: bool) -> Prior:
    root = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(count))
    entries = (root / np.diag(root)[:, None])[np.tri(count, k=-1, dtype=bool)]
    if negative:
        return [(centre, 0.5) for centre in np.arcsinh(entries)]
    return [(centre, 1.2) for centre in np.log(np.maximum(entries, 0.02))]


def _nested_prior(kernel: Plain) -> Prior:
    def general(kind: str, count: int) -> Prior:
        return _sphere_prior(count, 0.5, negative=True) + _variances_prior(count, kind == "he")

    groups = kernel["groups"]
    prior = [(-1.2, 1.5)] if kernel["between"] == "cs" else general(kernel["between"], len(groups))
    for contrasts in (len(group) - 1 for group in groups if len(group) > 1):
        prior += _OWN_PART
        if kernel["within"] != "cs" and contrasts > 1:
            prior += general(kernel["within"], contrasts)
    return prior
