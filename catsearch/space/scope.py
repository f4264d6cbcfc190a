"""A search space as it applies to one table, and the plain structures that a search starts from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Schema
from catsearch.errors import InputError, did_you_mean
from catsearch.kernels import REGISTRY, CompoundSymmetry, Factor, LevelKernel, Structure, Term
from catsearch.kernels.outputs import OUTPUTS
from catsearch.space.definition import SearchSpace
from catsearch.space.screening import screen_runs

_LARGEST_JACOBIAN = 9_000_000  # entries; a line of 200 levels just fits
MANY_INPUTS = 12
_PRIMARY_INPUTS = 6


class _Unlearned(NamedTuple):
    """Hints from no data, for a space that allows only kernels on groups or orders."""

    groupings: list[tuple[tuple[int, ...], ...]]
    orders: list[tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Scope:
    space: SearchSpace
    schema: Schema
    runs: Runs

    def check(self) -> None:
        """Refuse a space that names what the table lacks."""
        for name in self.space.factors:
            self.schema.factor_index(name)
        for name in self.space.keep:
            if name not in self.schema.columns:
                raise InputError(
                    f"keep names {name!r}, which is no input.{did_you_mean(name, self.schema.columns)}"
                )
        if np.ptp(self.runs.y) > 0 and not self._usable_outputs:
            raise InputError(
                f"None of the outputs {list(self.space.outputs)} suits this table. 'log' and 'power' need "
                "positive results, and known noise needs 'none' or 'log'. Add 'none' to the list."
            )

    def on(self, runs: Runs) -> "Scope":
        return replace(self, runs=runs)

    @cached_property
    def inputs(self) -> tuple[int, ...]:
        return self.runs.varying_inputs

    @cached_property
    def factors(self) -> tuple[int, ...]:
        return tuple(f for f in self.runs.varying_factors if set(self.families[f]) != {"none"})

    @cached_property
    def kept(self) -> tuple[int, ...]:
        return tuple(j for j, name in enumerate(self.schema.numeric) if name in self.space.keep)

    @cached_property
    def families(self) -> list[tuple[str, ...]]:
        """The level kernels allowed on each factor."""
        default = self.space.levels or tuple(REGISTRY)
        allowed = {name: self.space.factors.get(name, default) for name in self.schema.factors}
        return [
            tuple(family for family in families if family != "none" or name not in self.space.keep) or ("cs",)
            for name, families in allowed.items()
        ]

    @cached_property
    def bendable(self) -> tuple[int, ...]:
        """The inputs on which a warp makes a difference."""
        return self._with_three_values if self.space.warp_inputs else ()

    @cached_property
    def _with_three_values(self) -> tuple[int, ...]:
        return tuple(j for j in self.inputs if len(np.unique(self.runs.points.x[:, j])) > 2)

    @cached_property
    def positive(self) -> tuple[int, ...]:
        return tuple(j for j in self._with_three_values if self.runs.low[j] > 0 and self.space.log_inputs)

    @cached_property
    def kernels(self) -> list[str]:
        return [
            name for name in ("gaussian", "matern52", "matern32", "matern12") if name in self.space.kernels
        ]

    @cached_property
    def _usable_outputs(self) -> list[str]:
        usable = [
            name for name, kind in OUTPUTS.items() if name in self.space.outputs and kind.applies(self.runs.y)
        ]
        if self.runs.noise_std is not None or len(self.runs) < 10:
            return [name for name in usable if not len(OUTPUTS[name].prior.centre)] or (
                usable if self.runs.noise_std is None else []
            )
        return usable

    @cached_property
    def outputs(self) -> list[str]:
        """In the order in which the search tries them."""
        names = ("bounded", "power", "none", "asinh", "log")
        return [name for name in names if name in self._usable_outputs] or ["none"]

    def affords(self, kernel: LevelKernel) -> bool:
        """Whether the runs can tell the kernel's parameters, at a bearable cost."""
        most = max(min(0.85 * len(self.runs), 250), 1)
        return kernel.n_free <= most and kernel.size * kernel.n_levels**2 <= _LARGEST_JACOBIAN

    def affords_trend(self, structure: Structure) -> bool:
        count = len(structure.inputs)
        functions = {"constant": 0, "linear": count, "quadratic": count * (count + 3) // 2}[structure.trend]
        return functions <= min(len(self.runs) / 2.5, 150)

    def _plain_kernel(self, f: int) -> LevelKernel:
        count, names = self.runs.n_levels[f], [name for name in self.families[f] if name != "none"]
        factor, codes = Factor("", range(count)), tuple(range(count))
        if "cs" not in names:
            for kernel in REGISTRY[names[0]].variants(_Unlearned([(codes,)], [codes])):
                if self.affords(bound := kernel.bind(factor)):
                    return bound
        return CompoundSymmetry().bind(factor)

    @cached_property
    def plain(self) -> Structure:
        """The GP that one would fit with no search, or the nearest to it that the space allows."""
        kernel = "matern52" if "matern52" in self.kernels else self.kernels[0]
        core = Term(kernel, self.inputs, tuple((f, self._plain_kernel(f)) for f in self.factors))
        output = "none" if "none" in self.outputs else self.outputs[0]
        trend = "constant" if "constant" in self.space.trends else self.space.trends[0]
        structure = Structure((core,), output, trend=trend, nugget=self.space.nugget)
        return structure.given_outputs(self.runs.level_quantiles)

    @cached_property
    def baselines(self) -> list[Structure]:
        """The plain GP first, then starts that differ from it as much as possible."""
        smooth = self.plain.with_core(replace(self.plain.core, kernel=self.kernels[0]))
        output = next((name for name in ("power", "log") if name in self.outputs), smooth.output)
        starts = [self.plain, smooth, replace(smooth, output=output, logged=self.positive)]
        if self.space.screening and len(self.inputs) > MANY_INPUTS:
            starts = [self.plain, *(self._screened(structure) for structure in starts)]
        return list(dict.fromkeys(starts))

    def _screened(self, structure: Structure) -> Structure:
        """ICSCREAM: the clearest inputs tensorised, other significant ones under one length, the rest noise.

        The "include" move then adds inputs in turn, each fit starting from the last.
        """
        significant = [j for j in self._significant if j not in self.kept]
        primary = {*self.kept, *significant[:_PRIMARY_INPUTS]} or {self.inputs[0]}
        secondary = tuple(significant[_PRIMARY_INPUTS:])
        return structure.with_core(replace(structure.core, inputs=(*primary, *secondary), pooled=secondary))

    @cached_property
    def _significant(self) -> tuple[int, ...]:
        return screen_runs(self.runs).inputs.ranked
