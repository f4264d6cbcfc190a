"""A model without its numbers: transforms, a trend and a short sum of product terms."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from catsearch.data.schema import Schema
from catsearch.kernels.base import LevelKernel, flagged, level_kernel
from catsearch.kernels.exchangeable import NoEffect
from catsearch.kernels.outputs import OUTPUTS
from catsearch.options import check_choice

NUMERIC_KERNELS = ("gaussian", "matern12", "matern32", "matern52")
LINKS = ("identity", "censored", "softplus", "logistic")
NOISE_SOURCES = ("inputs", "levels", "size", "batches")
TRENDS = ("constant", "linear", "quadratic")


@dataclass(frozen=True)
class Term:
    """A tensorised kernel on some numeric inputs, times a level matrix for each of some factors.

    Inputs and factors are positions in the schema. The `pooled` inputs share one length-scale.
    """

    kernel: str
    inputs: tuple[int, ...] = ()
    levels: tuple[tuple[int, LevelKernel], ...] = ()
    pooled: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, NUMERIC_KERNELS)
        acting = {f: kernel for f, kernel in self.levels if kernel != NoEffect(n_levels=kernel.n_levels)}
        pooled = _sorted(set(self.pooled) & set(self.inputs))
        _set(self, inputs=_sorted(self.inputs), levels=tuple(sorted(acting.items())))
        _set(
            self, pooled=pooled if len(pooled) > 1 else (), kernel=self.kernel if self.inputs else "gaussian"
        )

    @property
    def factors(self) -> tuple[int, ...]:
        return tuple(factor for factor, _ in self.levels)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        levels = tuple((f, level_kernel(**options)) for f, options in saved["levels"])
        return cls(saved["kernel"], saved["inputs"], levels, saved["pooled"])

    def with_levels(self, kernels: Mapping[int, LevelKernel]) -> Term:
        return replace(self, levels=tuple({**dict(self.levels), **kernels}.items()))

    def describe(self, schema: Schema, all_inputs: tuple[int, ...]) -> str:
        factors = list(schema.factors.items())
        parts = [f"{factors[f][0]}: {kernel.describe(factors[f][1])}" for f, kernel in self.levels]
        if self.inputs:
            named = [] if self.inputs == all_inputs else [schema.numeric[j] for j in self.inputs]
            named = [f"{len(named)} inputs"] if len(named) > 8 else sorted(named)
            named += [f"{len(self.pooled)} pooled"] if self.pooled else []
            parts.insert(0, f"{self.kernel}({', '.join(named)})" if named else self.kernel)
        return " × ".join(parts) or "constant"


@dataclass(frozen=True)
class Structure:
    """Immutable and canonical: equal models compare and hash equal.

    The first term is the core, whose variance is the unit of the others' and of the nugget.
    `logged` inputs are read on a log scale, and `warped` ones get a fitted monotone warp after that.
    `noise` lists what the noise varies with, and `link` says how the process shows in the results.
    """

    terms: tuple[Term, ...]
    output: str = "none"
    logged: tuple[int, ...] = ()
    warped: tuple[int, ...] = ()
    trend: str = "constant"
    nugget: bool = True
    noise: tuple[str, ...] = ()
    link: str = "identity"

    def __post_init__(self) -> None:
        check_choice("output", self.output, list(OUTPUTS))
        check_choice("trend", self.trend, TRENDS)
        check_choice("link", self.link, LINKS)
        for source in self.noise:
            check_choice("noise", source, NOISE_SOURCES)
        _set(self, noise=tuple(source for source in NOISE_SOURCES if source in self.noise and self.nugget))
        core, *others = self.terms
        _set(self, terms=(core, *sorted({term for term in others if term.inputs or term.levels}, key=repr)))
        used = set(self.inputs)
        _set(self, logged=_sorted(used & set(self.logged)), warped=_sorted(used & set(self.warped)))
        _set(self, trend=self.trend if used else "constant")

    @property
    def core(self) -> Term:
        return self.terms[0]

    @property
    def inputs(self) -> tuple[int, ...]:
        return _sorted({j for term in self.terms for j in term.inputs})

    @property
    def factors(self) -> tuple[int, ...]:
        return _sorted({f for term in self.terms for f in term.factors})

    def with_core(self, core: Term) -> Structure:
        return replace(self, terms=(core, *self.terms[1:]))

    def with_levels(self, kernels: Mapping[int, LevelKernel]) -> Structure:
        """New kernels for some factors: in the core, and in each term that repeated the core's."""
        old = {(f, kernel) for f, kernel in self.core.levels if kernel.size}
        others = (
            term.with_levels(
                {f: kernels[f] for f, kernel in term.levels if f in kernels and (f, kernel) in old}
            )
            for term in self.terms[1:]
        )
        return replace(self, terms=(self.core.with_levels(kernels), *others))

    def given_outputs(self, quantiles: Callable[[int], np.ndarray]) -> Structure:
        """The structure after its kernels have taken their constants from `quantiles(factor)`."""
        terms = (
            term.with_levels({f: kernel.given_outputs(partial(quantiles, f)) for f, kernel in term.levels})
            for term in self.terms
        )
        return replace(self, terms=tuple(terms))

    def describe(self, schema: Schema) -> str:
        every = tuple(range(len(schema.numeric)))
        parts = [" + ".join(term.describe(schema, every) for term in self.terms)]
        parts += flagged(
            {
                f"{self.output} output": self.output != "none",
                "log inputs": bool(self.logged),
                "warped inputs": bool(self.warped),
                f"{self.trend} trend": self.trend != "constant",
                "no nugget": not self.nugget,
                f"noise by {' and '.join(self.noise)}": bool(self.noise),
                "censored" if self.link == "censored" else f"{self.link} link": self.link != "identity",
            }
        )
        return "; ".join(parts)

    def to_json(self) -> dict[str, Any]:
        terms = [
            vars(term) | {"levels": [[f, kernel.options()] for f, kernel in term.levels]}
            for term in self.terms
        ]
        return vars(self) | {"terms": terms}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        terms = tuple(map(Term.from_json, saved["terms"]))
        return cls(terms, **{name: value for name, value in saved.items() if name != "terms"})


def _sorted(positions: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted(map(int, positions)))


def _set(frozen: object, **values: object) -> None:
    for name, value in values.items():
        object.__setattr__(frozen, name, value)
