"""A search space as it applies to one table, and the plain structures that a search starts from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from catsearch import heuristics
from catsearch.data.runs import Runs
from catsearch.data.schema import Schema
from catsearch.errors import InputError, did_you_mean
from catsearch.gp.noise import allows_output
from catsearch.kernels import (
    REGISTRY,
    CompoundSymmetry,
    Described,
    Factor,
    LevelKernel,
    Only,
    Structure,
    Term,
)
from catsearch.kernels.base import Hints
from catsearch.kernels.outputs import OUTPUTS
from catsearch.kernels.partial import autoregressive
from catsearch.members import MEMBER_KINDS, Member
from catsearch.space.definition import SearchSpace
from catsearch.space.screening import screen_runs


class _Unlearned(NamedTuple):
    """Hints from no data, for a space that allows only kernels on groups or orders."""

    groupings: list[tuple[tuple[int, ...], ...]]
    orders: list[tuple[int, ...]]
    descriptors: list[int]


def _skewness(values: np.ndarray) -> float:
    """Rounded, so that a change of units decides nothing."""
    return round(float(np.mean(((values - values.mean()) / (values.std() or 1.0)) ** 3)), 6)


@dataclass(frozen=True, eq=False)
class BoundSpace:
    """A search space bound to the columns and runs of one table.

    It carries the registered classes itself, so that a worker process knows those of the user's script.
    """

    definition: SearchSpace
    schema: Schema
    runs: Runs
    level_families: dict[str, type[LevelKernel]] = field(default_factory=lambda: dict(REGISTRY))
    member_kinds: dict[str, type[Member]] = field(default_factory=lambda: dict(MEMBER_KINDS))
    all_runs: Runs | None = None  # of which `runs` are a sample, and which the winner must fit in the end
    stated: tuple[Structure, ...] = ()
    largest_jacobian: float = np.inf  # that the search's budget allows a level kernel

    @classmethod
    def checked(cls, definition: SearchSpace, schema: Schema, runs: Runs) -> BoundSpace:
        """Raises InputError if the space names what the table lacks."""
        stated = tuple(structure.bind(schema, runs) for structure in definition.structures)
        space = cls(definition, schema, runs, stated=stated)
        space._check()
        return space

    def _check(self) -> None:
        for name in self.definition.factors:
            self.schema.factor_index(name)
        for name in self.definition.keep:
            if name not in self.schema.columns:
                raise InputError(
                    f"keep names {name!r}, which is no input.{did_you_mean(name, self.schema.columns)}"
                )
        if not self.runs.constant and not self._usable_outputs:
            raise InputError(
                f"None of the outputs {list(self.definition.outputs)} suits this table. 'log' and 'power' "
                "need positive results, and known noise needs 'none' or 'log'. Add 'none' to the list."
            )

    def on(self, runs: Runs) -> BoundSpace:
        """The space on other runs of the same columns."""
        return replace(self, runs=runs, all_runs=None)

    def on_sample(self, rows: np.ndarray) -> BoundSpace:
        """The space on some of these runs, with no more choices than all of them allow."""
        return replace(self, runs=self.runs.take(rows), all_runs=self.runs)

    @cached_property
    def inputs(self) -> tuple[int, ...]:
        return self.runs.varying_inputs

    @cached_property
    def factors(self) -> tuple[int, ...]:
        return tuple(f for f in self.runs.varying_factors if set(self.families[f]) != {"none"})

    @cached_property
    def kept(self) -> tuple[int, ...]:
        return tuple(j for j, name in enumerate(self.schema.numeric) if name in self.definition.keep)

    @cached_property
    def families(self) -> list[tuple[str, ...]]:
        """The level kernels allowed on each factor."""
        default = self.definition.levels or tuple(self.level_families)
        allowed = {name: self.definition.factors.get(name, default) for name in self.schema.factors}
        return [
            tuple(family for family in families if family != "none" or name not in self.definition.keep)
            or ("cs",)
            for name, families in allowed.items()
        ]

    @cached_property
    def bendable(self) -> tuple[int, ...]:
        """The inputs on which a warp makes a difference."""
        return self._with_three_values if self.definition.warp_inputs else ()

    @cached_property
    def _with_three_values(self) -> tuple[int, ...]:
        return tuple(j for j in self.inputs if len(np.unique(self.runs.points.x[:, j])) > 2)

    @cached_property
    def loggable(self) -> tuple[int, ...]:
        """The positive inputs, and those with zeros that a log spreads more evenly."""
        return tuple(
            j
            for j in self._with_three_values
            if self.definition.log_inputs and (self.runs.low[j] > 0 or self._evened_by_log(j))
        )

    @cached_property
    def skewed(self) -> tuple[int, ...]:
        """The inputs that a log spreads more evenly, such as doses that double."""
        return tuple(filter(self._evened_by_log, self.loggable))

    def _evened_by_log(self, j: int) -> bool:
        x = self.runs.points.x[:, j] + self.runs.log_offsets[j]
        return bool(self.runs.low[j] >= 0 and abs(_skewness(np.log(x))) < _skewness(x))

    @cached_property
    def kernels(self) -> list[str]:
        return [
            name
            for name in ("gaussian", "matern52", "matern32", "matern12")
            if name in self.definition.kernels
        ]

    @cached_property
    def _usable_outputs(self) -> list[str]:
        results = [runs.y for runs in (self.runs, self.all_runs) if runs is not None]
        usable = [
            name
            for name, kind in OUTPUTS.items()
            if name in self.definition.outputs
            and all(map(kind.applies, results))
            and allows_output(name, self.runs)
        ]
        if len(self.runs) < heuristics.FEWEST_RUNS_FOR_FITTED_OUTPUT:
            return [name for name in usable if not len(OUTPUTS[name].prior.centre)] or usable
        return usable

    @cached_property
    def outputs(self) -> list[str]:
        """In the order in which the search tries them."""
        names = ("bounded", "power", "none", "asinh", "log")
        return [name for name in names if name in self._usable_outputs] or ["none"]

    @cached_property
    def links(self) -> list[str]:
        """The plain GP's first. A soft link blurs the results a little, so known noise rules it out."""
        runs, allowed = self.runs, self.definition.links
        enough = len(runs) >= heuristics.FEWEST_RUNS_FOR_FITTED_OUTPUT
        soft = enough and runs.noise_std is None and "none" in self.outputs and not runs.constant
        soft = soft and runs.finest is None  # it would hide how the fine runs follow the coarse ones
        # A single result beside a crowd on one limit would leave the scale of the process free.
        censored = 0 < max(np.sum(runs.sides < 0), np.sum(runs.sides > 0)) < len(runs) - 1
        usable = {"censored": censored, "identity": True, "logistic": soft, "softplus": soft}
        return [name for name in usable if usable[name] and name in allowed] or ["identity"]

    @cached_property
    def noise_sources(self) -> list[str]:
        """What the noise may be found to vary with."""
        runs = self.runs
        if runs.noise_std is not None or not self.definition.nugget:
            return []
        sizes = {"size": 2, "inputs": len(runs.low), "levels": sum(runs.n_levels)}
        most = len(runs) / heuristics.RUNS_PER_NOISE_PARAMETER
        return [name for name, size in sizes.items() if 0 < size <= most and name in self.definition.noise]

    @cached_property
    def fullest_hints(self) -> Hints:
        """As many as any parent could give, from which to count each family's variants."""
        described = list(range(20)) if self.runs.descriptors else []
        return _Unlearned([((0,), (1,))] * heuristics.MOST_VARIANTS, [(0, 1)] * 2, described)

    def affords(self, kernel: LevelKernel) -> bool:
        """Whether the runs can tell the kernel's parameters, at a bearable cost."""
        most = max(min(heuristics.PARAMETERS_PER_RUN * len(self.runs), heuristics.MOST_PARAMETERS), 1)
        return kernel.n_free <= most and kernel.size * kernel.n_levels**2 <= self.largest_jacobian

    def affords_trend(self, structure: Structure) -> bool:
        count = len(structure.inputs)
        functions = {"constant": 0, "linear": count, "quadratic": count * (count + 3) // 2}[structure.trend]
        return functions <= min(
            len(self.runs) / heuristics.RUNS_PER_TREND_FUNCTION, heuristics.MOST_TREND_FUNCTIONS
        )

    def _plain_kernel(self, f: int) -> LevelKernel:
        count, names = self.runs.n_levels[f], [name for name in self.families[f] if name != "none"]
        factor, codes = Factor("", range(count)), tuple(range(count))
        if "cs" not in names:
            for kernel in self.level_families[names[0]].variants(
                _Unlearned([(codes,)], [codes], [0] if f in self.runs.descriptors else [])
            ):
                if self.affords(bound := kernel.bind(factor)):
                    return bound
        return CompoundSymmetry().bind(factor)

    @cached_property
    def plain(self) -> Structure:
        """The GP that one would fit with no search, or the nearest to it that the space allows."""
        kernel = "matern52" if "matern52" in self.kernels else self.kernels[0]
        core = Term(kernel, self.inputs, tuple((f, self._plain_kernel(f)) for f in self.factors))
        output = "none" if "none" in self.outputs else self.outputs[0]
        trend = "constant" if "constant" in self.definition.trends else self.definition.trends[0]
        noise = ("batches",) if self.runs.batched and "batches" in self.definition.noise else ()
        link = self.links[0] if output == "none" or self.links[0] == "censored" else "identity"
        structure = Structure(
            (core,), output, trend=trend, nugget=self.definition.nugget, noise=noise, link=link
        )
        return structure.given_outputs(self.runs.level_quantiles)

    @cached_property
    def baselines(self) -> list[Structure]:
        """The plain GP first, then starts that differ from it as much as possible."""
        smooth = self.plain.with_core(replace(self.plain.core, kernel=self.kernels[0]))
        output = next((name for name in ("power", "log") if name in self.outputs), smooth.output)
        starts = [self.plain, smooth, replace(smooth, output=output, logged=self.loggable)]
        if described := {
            f: Described().bind(Factor("", range(self.runs.n_levels[f])))
            for f in self.factors
            if f in self.runs.descriptors and Described.name in self.families[f]
        }:
            starts.append(self.plain.with_levels(described))
        if self.definition.screening and len(self.inputs) > heuristics.MANY_INPUTS:
            starts = [self.plain, *(self._screened(structure) for structure in starts)]
        return list(dict.fromkeys([*starts, *self._partial(smooth)] if self.definition.sums else starts))

    def _partial(self, smooth: Structure) -> Iterator[Structure]:
        """Starts in which some terms apply at some levels only."""
        runs, core = self.runs, smooth.core
        for f in self.factors if self.inputs and self.definition.levels is None else ():
            # Fine runs are costly, so a level with few runs beside one with many may be a finer one.
            counts, named = runs.level_counts(f), runs.finest is not None and runs.finest[0] == f
            ranked = np.argsort(-counts, kind="stable").tolist()
            if named or (len(counts) <= heuristics.MOST_FIDELITIES and counts.max() >= 2 * counts.min()):
                ranked.sort(key=lambda code: (f, code) == runs.finest)
                yield (structure := autoregressive(smooth, f, len(counts), ranked))
                # A common trend lets the correction be exactly a straight line.
                if "linear" in self.definition.trends and self.affords_trend(
                    sloped := replace(structure, trend="linear")
                ):
                    yield sloped
        own: dict[tuple[int, int], tuple[int, ...]] = {}  # the conditional inputs of each factor's levels
        for name, condition in self.schema.conditions.items():
            j, f = self.schema.numeric_index(name), self.schema.factor_index(condition.factor)
            for code, label in enumerate(self.schema.factors[condition.factor] if j in self.inputs else ()):
                own[f, code] = (*own.get((f, code), ()), *[j] * (label not in condition.idle))
        common = tuple(j for j in core.inputs if self.schema.numeric[j] not in self.schema.conditions)
        for shared in (common, ()) if own else ():
            terms = [
                replace(core, inputs=(*shared, *inputs)).with_levels(
                    {
                        f: Only(
                            tuple(a for (g, a), same in own.items() if (g, same) == (f, inputs)),
                            n_levels=runs.n_levels[f],
                        )
                    }
                )
                for (f, _), inputs in own.items()
                if inputs
            ]
            yield replace(smooth, terms=(replace(core, inputs=common), *terms))

    def _screened(self, structure: Structure) -> Structure:
        """ICSCREAM: the clearest inputs tensorised, other significant ones under one length, the rest noise.

        The "include" move then adds inputs in turn, each fit starting from the last.
        """
        significant = [j for j in self._significant if j not in self.kept]
        primary = {*self.kept, *significant[: heuristics.PRIMARY_INPUTS]} or {self.inputs[0]}
        secondary = tuple(significant[heuristics.PRIMARY_INPUTS :])
        return structure.with_core(replace(structure.core, inputs=(*primary, *secondary), pooled=secondary))

    @cached_property
    def _significant(self) -> tuple[int, ...]:
        return screen_runs(self.runs).inputs.ranked
