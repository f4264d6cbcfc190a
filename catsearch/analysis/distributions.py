"""The law of one input, read from what the user wrote, as its quantile function."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from catsearch.data.columns import label_key
from catsearch.data.text import listed
from catsearch.errors import InputError, did_you_mean

_SUM_TOLERANCE = 0.011  # three times 0.33 is meant as 1


class Marginal(NamedTuple):
    """`quantile` maps probabilities to numbers, or to a factor's level codes."""

    quantile: Callable[[np.ndarray], np.ndarray]
    description: str


def _lognormal(mean: float, std: float) -> Any:
    if mean <= 0 or std <= 0:
        return stats.lognorm(np.nan)
    return stats.lognorm(math.sqrt(math.log1p((std / mean) ** 2)), scale=mean / math.hypot(1, std / mean))


_NAMED: dict[str, tuple[tuple[str, ...], Callable[..., Any]]] = {
    "uniform": (("low", "high"), lambda low, high: stats.uniform(low, high - low)),
    "loguniform": (("low", "high"), stats.loguniform),
    "triangular": (("low", "mode", "high"), lambda a, c, b: stats.triang((c - a) / (b - a), a, b - a)),
    "normal": (("mean", "std"), stats.norm),
    "lognormal": (("mean", "std"), _lognormal),
}


def discrete(values: np.ndarray, weights: np.ndarray | None, description: str) -> Marginal:
    """These values with these weights, or equally likely."""
    edges = np.cumsum(np.ones(len(values)) if weights is None else weights)
    return Marginal(lambda u: values[np.searchsorted(edges[:-1] / edges[-1], u, side="right")], description)


def level_codes(name: str, labels: Any, levels: tuple[Any, ...]) -> np.ndarray:
    """Positions in `levels`. A label that is not there is more likely a slip than a new level."""
    known = {label_key(level): code for code, level in enumerate(levels)}
    # TOML and command lines spell a truth value in lower case.
    known = {key.lower(): code for key, code in known.items() if key in ("True", "False")} | known
    for label in labels:
        if label_key(label) not in known:
            advice = did_you_mean(label, levels) or f" Its levels are {listed(map(repr, levels), 12)}."
            raise InputError(f"{name!r} has no level {label!r}.{advice}")
    return np.array([known[label_key(label)] for label in labels], dtype=np.intp)


def number(value: Any, place: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{place} must be a finite number, not {value!r}.")
    return float(value)


def factor_law(name: str, given: Any, levels: tuple[Any, ...]) -> Marginal:
    """From probabilities by label, a list of equally likely labels, or one label."""
    if hasattr(given, "ppf") or hasattr(given, "icdf") or (isinstance(given, Mapping) and _is_named(given)):
        raise InputError(f"{name!r} is a factor. Give the probability of each level, or one level.")
    labels, weights = _choices(name, given)
    return discrete(level_codes(name, labels, levels), weights, _described(labels, weights))


def numeric_law(name: str, given: Any) -> Marginal:
    """From a SciPy distribution, a named one, probabilities by value, a list of values, or one value."""
    if isinstance(given, Mapping) and _is_named(given):
        law = _named(name, dict(given))
    elif isinstance(given, stats.rv_continuous | stats.rv_discrete) and given.numargs:
        raise InputError(f"The distribution of {name!r} lacks its parameters ({given.shapes}).")
    elif quantile := getattr(given, "ppf", None) or getattr(given, "icdf", None):
        law = Marginal(quantile, _scipy_description(given))
    elif isinstance(given, tuple):
        raise InputError(
            f"{given!r} could be a range of {name!r} or a list of its values. Give a distribution, such as "
            "scipy.stats.uniform(low, high - low), or a list."
        )
    else:
        if isinstance(given, Mapping) and {"low", "high", "mean", "std"} & set(given):
            raise InputError(f'Name the law of {name!r}, as in distribution = "uniform" or "normal".')
        labels, weights = _choices(name, given)
        values = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(float)
        if not np.isfinite(values).all():
            raise InputError(
                f"{name!r} is numeric, so it cannot be {labels[np.argmin(np.isfinite(values))]!r}. "
                'Give numbers, or a law such as {distribution = "uniform", low = 0, high = 1}.'
            )
        order = np.argsort(values)
        return discrete(
            values[order], None if weights is None else weights[order], _described(labels, weights)
        )
    with np.errstate(all="ignore"):
        median = law.quantile(np.array([0.5]))
    if np.shape(median) != (1,) or not np.isfinite(median).all():
        raise InputError(f"The law of {name!r}, {law.description}, is impossible. Check its parameters.")
    return law


def _is_named(given: Mapping[Any, Any]) -> bool:
    return isinstance(given.get("distribution"), str)


def _choices(name: str, given: Any) -> tuple[list[Any], np.ndarray | None]:
    if isinstance(given, Mapping) and list(given) == ["probabilities"]:
        given = given["probabilities"]
    if isinstance(given, pd.Series) and given.dtype.kind == "f" and abs(given.sum() - 1) < 1e-9:
        given = given.to_dict()  # as from value_counts(normalize=True)
    labels = list(given) if pd.api.types.is_list_like(given) else [given]
    if not labels:
        raise InputError(f"The law of {name!r} is empty. Give at least one value.")
    if not isinstance(given, Mapping):
        return labels, None
    weights = np.array([number(p, f"The probability of {label!r} in {name!r}") for label, p in given.items()])
    if weights.min() < 0 or abs(weights.sum() - 1) > _SUM_TOLERANCE:
        raise InputError(
            f"The probabilities of {name!r} must be zero or more and sum to 1; they sum to {weights.sum():g}."
        )
    return labels, weights


def _named(name: str, given: dict[str, Any]) -> Marginal:
    kind = given.pop("distribution").lower()
    family = getattr(stats, kind, None)
    if kind in _NAMED:
        (needed, build), optional = _NAMED[kind], []
    elif isinstance(family, stats.rv_continuous | stats.rv_discrete):
        needed, build = tuple((family.shapes or "").replace(",", " ").split()), family
        optional = ["loc", "scale"] if isinstance(family, stats.rv_continuous) else ["loc"]
    else:
        raise InputError(
            f"{name!r} has the unknown distribution {kind!r}. Use {', '.join(_NAMED)}, or a name from "
            f"scipy.stats.{did_you_mean(kind, _NAMED)}"
        )
    cuts = [key for key in ("low", "high") if key not in needed]
    if faulty := [key for key in given if key not in (*needed, *optional, *cuts)] + [
        key for key in needed if key not in given
    ]:
        raise InputError(
            f"The {kind} law of {name!r} {'has the unknown key' if faulty[0] in given else 'lacks'} "
            f"{faulty[0]!r}. It takes {listed([*needed, *optional, *cuts])}."
        )
    values = {key: number(value, f"{key!r} in the law of {name!r}") for key, value in given.items()}
    if values.get("low", -np.inf) >= values.get("high", np.inf):
        raise InputError(f"In the law of {name!r}, low must be less than high. To fix it, give one number.")
    law = build(*(values[key] for key in needed), **{key: values[key] for key in optional if key in values})
    low, high = (
        values.get(key, end) if key in cuts else end for key, end in (("low", -np.inf), ("high", np.inf))
    )
    # Just below `low`, so that a discrete law keeps that value.
    start, stop = law.cdf([np.nextafter(low, -np.inf), high])
    if stop - start < 1e-9:
        raise InputError(f"The {kind} law of {name!r} has almost no probability between low and high.")
    described = ", ".join(f"{key} {value:g}" for key, value in values.items())
    return Marginal(lambda u: law.ppf(start + (stop - start) * u), f"{kind} ({described})")


def _described(labels: list[Any], weights: np.ndarray | None) -> str:
    if len(labels) == 1:
        return f"fixed at {labels[0]}"
    if weights is None:
        return f"{listed(labels, 6)}, equally likely"
    return listed((f"{label} {100 * weight:.3g}%" for label, weight in zip(labels, weights, strict=True)), 6)


def _scipy_description(law: Any) -> str:
    if not hasattr(law, "dist"):
        return getattr(law, "name", None) or str(law)
    arguments = [*map(str, law.args), *(f"{key}={value}" for key, value in law.kwds.items())]
    return f"scipy.stats.{law.dist.name}({', '.join(arguments)})"
