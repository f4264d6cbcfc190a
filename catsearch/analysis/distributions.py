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
_TAIL = 1e-3  # what is left out at each end when a law without ends has to give a range
_RANGE_KEYS = ("low", "high", "log", "step", "when")


class Marginal(NamedTuple):
    """`quantile` maps probabilities to numbers, or to a factor's level codes."""

    quantile: Callable[[np.ndarray], np.ndarray]
    description: str
    values: np.ndarray | None = None  # of a law that lists them
    shape: str = ""  # "uniform" or "loguniform", for a plain range
    step: float = 0.0

    @property
    def bounded(self) -> bool:
        with np.errstate(all="ignore"):
            return bool(np.isfinite(self.quantile(np.array([0.0, 1.0]))).all())

    @property
    def ends(self) -> tuple[float, float]:
        """The range that it stands for."""
        low, high = self.quantile(np.array([0.0, 1.0] if self.bounded else [_TAIL, 1 - _TAIL]))
        return float(low), float(high)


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
    return Marginal(
        lambda u: values[np.searchsorted(edges[:-1] / edges[-1], u, side="right")],
        description,
        np.unique(values if weights is None else values[weights > 0]),
    )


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
    if hasattr(given, "ppf") or hasattr(given, "icdf") or _is_named(given):
        raise InputError(f"{name!r} is a factor. Give the probability of each level, or one level.")
    labels, weights = _choices(name, given)
    return discrete(level_codes(name, labels, levels), weights, _described(labels, weights))


def numeric_law(name: str, given: Any) -> Marginal:
    """From a SciPy distribution, a named one, a range, probabilities by value, a list, or one value."""
    if isinstance(given, Mapping) and "when" in given:
        given = {key: value for key, value in given.items() if key != "when"}
    if isinstance(given, Mapping) and _is_range(given):
        given = {"distribution": "uniform", **given}
    if _is_named(given):
        law = _stepped(name, dict(given))
    elif isinstance(given, stats.rv_continuous | stats.rv_discrete) and given.numargs:
        raise InputError(f"The distribution of {name!r} lacks its parameters ({given.shapes}).")
    elif quantile := getattr(given, "ppf", None) or getattr(given, "icdf", None):
        family = getattr(given, "dist", given)
        whole = isinstance(family, stats.rv_discrete) and not hasattr(family, "xk")
        shape = kind if (kind := getattr(family, "name", "")) in ("uniform", "loguniform") else ""
        law = Marginal(
            _from_lowest(quantile) if whole else quantile, _scipy_description(given), None, shape, whole
        )
    elif isinstance(given, tuple):
        raise InputError(
            f"{given!r} could be a range of {name!r} or a list of its values. Give a range as "
            "{'low': 0, 'high': 1}, a SciPy distribution, or a list."
        )
    else:
        if isinstance(given, Mapping) and {"low", "high", "mean", "std"} & set(given):
            raise InputError(
                f'Name the law of {name!r}, as in distribution = "normal", or give a range by low and high.'
            )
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


def labels_in(name: str, given: Any) -> list[Any]:
    """The values that a law lists, or none if it is a range or a distribution."""
    if hasattr(given, "ppf") or hasattr(given, "icdf") or _is_named(given):
        return []
    if isinstance(given, Mapping) and (_is_range(given) or "when" in given or "std" in given):
        return []
    if isinstance(given, Mapping) and given and set(given) <= set(_RANGE_KEYS) and not _sums_to_one(given):
        return []
    return _choices(name, given)[0]


def _is_named(given: Any) -> bool:
    return isinstance(given, Mapping) and isinstance(given.get("distribution"), str)


def _is_range(given: Mapping[Any, Any]) -> bool:
    """Levels may be called low and high too, and then their probabilities sum to 1."""
    if _is_named(given) or not {"low", "high"} <= set(given):
        return False
    return bool(set(given) & set(_RANGE_KEYS[2:])) or len(given) == 2 or not _sums_to_one(given)


def _sums_to_one(given: Mapping[Any, Any]) -> bool:
    return all(isinstance(p, Real) for p in given.values()) and abs(sum(given.values()) - 1) <= _SUM_TOLERANCE


def _from_lowest(quantile: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """At 0, SciPy's discrete laws give the number before their first."""
    return lambda u: quantile(np.maximum(u, 1e-300))


def _stepped(name: str, given: dict[str, Any]) -> Marginal:
    """A named law, with `log` and `step` read too. Steps count from `low`."""
    log, step = given.pop("log", False), given.pop("step", None)
    if not isinstance(log, bool) or (log and given["distribution"] != "uniform"):
        raise InputError(f"In {name!r}, log takes true or false, and goes with a range and not with a law.")
    if log and number(given.get("low"), f"'low' in {name!r}") <= 0:
        raise InputError(f"{name!r} is on a log scale, so its low end must be above 0.")
    law = _named(name, given | ({"distribution": "loguniform"} if log else {}))
    if step is None:
        return law
    low, high = given.get("low", -np.inf), given.get("high", np.inf)
    if not 0 < number(step, f"The step of {name!r}") <= (high - low) * (1 + 1e-9):
        raise InputError(f"The step of {name!r} is {step:g}. Give one above 0 that fits into its range.")
    origin = given.get("low", 0.0)
    last = np.floor((high - origin) / step + 1e-9)

    def quantile(u: np.ndarray) -> np.ndarray:
        # The ends of a range are as likely as the values between them.
        steps = (
            np.floor(u * (last + 1)) if law.shape == "uniform" else np.rint((law.quantile(u) - origin) / step)
        )
        return tidied(origin + step * np.minimum(steps, last), step)

    return Marginal(quantile, f"{law.description} in steps of {step:g}", None, law.shape, step)


def tidied(values: np.ndarray, size: float) -> np.ndarray:
    """Without the round-off of sums of numbers of about this size, so that 0.1 + 0.2 is written 0.3."""
    return np.round(values, 9 - math.floor(math.log10(size))) + 0.0


def _choices(name: str, given: Any) -> tuple[list[Any], np.ndarray | None]:
    if isinstance(given, Mapping) and list(given) in (["probabilities"], ["levels"]):
        (given,) = given.values()
    if isinstance(given, pd.Series) and given.dtype.kind == "f" and abs(given.sum() - 1) < 1e-9:
        given = given.to_dict()  # as from value_counts(normalize=True)
    labels = list(given) if pd.api.types.is_list_like(given) else [given]
    if not labels:
        raise InputError(f"The law of {name!r} is empty. Give at least one value.")
    for label in (label for label in labels if not pd.api.types.is_scalar(label) or pd.isna(label)):
        raise InputError(
            f"The law of {name!r} lists {label!r}. Give numbers or labels, or a range by low and high."
        )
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
    described = ", ".join(f"{key} {value:g}" for key, value in values.items())
    if kind == "randint":  # SciPy stops before `high`
        values["high"] += 1
    law = build(*(values[key] for key in needed), **{key: values[key] for key in optional if key in values})
    low, high = (
        values.get(key, end) if key in cuts else end for key, end in (("low", -np.inf), ("high", np.inf))
    )
    counts = isinstance(family, stats.rv_discrete)
    if optional and not counts and not {"loc", "scale"} & set(values) and law.support() == (0, 1):
        # A law on the unit interval, such as beta, is stretched from low to high.
        low, high = values.get("low", 0), values.get("high", 1)
        law = build(*(values[key] for key in needed), loc=low, scale=high - low)
    # Just below `low`, so that a discrete law keeps that value.
    start, stop = law.cdf([np.nextafter(low, -np.inf), high])
    if stop - start < 1e-9:
        raise InputError(f"The {kind} law of {name!r} has almost no probability between low and high.")
    ppf = _from_lowest(law.ppf) if counts else law.ppf
    return Marginal(
        lambda u: np.clip(ppf(start + (stop - start) * u), low, high),
        f"{kind} ({described})",
        shape=kind if kind in ("uniform", "loguniform") else "",
        step=float(counts),
    )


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
