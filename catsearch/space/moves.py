"""Steps from a fitted parent to a related structure.

A move holds no result of the data, only which suggestion to take. So the moves that led to a
candidate can be played again on other rows, and learn their groups and orders afresh there.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from catsearch import heuristics
from catsearch.estimation.hints import LevelHints
from catsearch.gp.crossvalidation import leave_one_out
from catsearch.gp.links import SOFT_LINKS
from catsearch.gp.posterior import Posterior
from catsearch.kernels import Factor, Independent, LevelKernel, Structure, Term
from catsearch.space.bound import BoundSpace
from catsearch.space.screening import screen_runs


class Move(NamedTuple):
    # A key of SHAPE_MOVES, a level kernel's name, "variances" or "stated"; to start, "baseline" or "given".
    kind: str
    option: Any = None
    factor: int | None = None  # None: every factor at once


class Parent:
    """A fitted structure, as a source of proposals."""

    def __init__(self, posterior: Posterior, space: BoundSpace, error: float) -> None:
        """`error` is its leave-one-out error, over the standard deviation of y."""
        self.noisy = error > heuristics.NOISELESS
        self.posterior, self.space, self.structure = posterior, space, posterior.structure
        self.hints = [LevelHints(posterior, f) for f in range(len(space.runs.n_levels))]

    def lengths_in(self, t: int) -> dict[int, float]:
        """The log length-scale of each input of a term."""
        layout = self.posterior.layout
        axes = slice(*layout.terms[t, 1:3])
        return dict(
            zip(
                self.structure.terms[t].inputs,
                self.posterior.theta[layout.lengths[axes]].tolist(),
                strict=True,
            )
        )

    @cached_property
    def lengths(self) -> dict[int, float]:
        return self.lengths_in(0)

    @cached_property
    def input_scores(self) -> np.ndarray:
        """The score statistic of each input: how fast the likelihood rises as the core varies along it."""
        posterior = self.posterior
        Q, alpha = posterior.likelihood.precision(posterior.state)
        weights = (Q - np.outer(alpha, alpha) / posterior.state.variance) * posterior.core_covariance()
        unit = posterior.likelihood.unit
        scores = unit**2 @ weights.sum(axis=1) - np.sum(unit @ weights * unit, axis=1)
        return scores / (unit.var(axis=1) + 1e-12)

    @cached_property
    def unexplained(self) -> np.ndarray:
        """The R²-HSIC of each numeric input with the residuals, where it is clearly not chance.

        It finds inputs that act only through others, on which the likelihood has no pull at first.
        """
        posterior = self.posterior
        residuals = leave_one_out(posterior.likelihood, posterior.state)[0]
        found = screen_runs(replace(posterior.runs, y=residuals), 0.05 / len(self.space.inputs)).inputs
        return found.r2_hsic * found.selected

    def apply(self, move: Move) -> Structure | None:
        """The structure that the move leads to, or None where it does not apply."""
        if move.kind in SHAPE_MOVES:
            return SHAPE_MOVES[move.kind](self, move)
        factors = self.space.factors if move.factor is None else [move.factor]
        kernels = {f: kernel for f in factors if (kernel := self._level_kernel(move, f)) is not None}
        if not kernels:
            return None
        structure = self.structure.with_levels(kernels)
        return structure.given_outputs(self.space.runs.level_quantiles)

    def _level_kernel(self, move: Move, f: int) -> LevelKernel | None:
        present = dict(self.structure.core.levels).get(f)
        if move.kind == "stated":
            return move.option
        if move.kind == "variances":
            kernel = present.with_variances(move.option) if present else None
        elif move.kind in self.space.families[f]:
            variants = self.space.level_families[move.kind].variants(self.hints[f])
            kernel = variants[move.option] if move.option < len(variants) else None
        else:
            return None
        if kernel is None:
            return None
        kernel = kernel.bind(Factor("", range(self.space.runs.n_levels[f])))
        return kernel if self.space.affords(kernel) else None


def _kernel(parent: Parent, move: Move) -> Structure:
    return replace(
        parent.structure, terms=tuple(replace(term, kernel=move.option) for term in parent.structure.terms)
    )


def _output(parent: Parent, move: Move) -> Structure | None:
    if move.option == "round":  # a fitted power near zero
        posterior = parent.posterior
        near_log = (
            posterior.structure.output == "power"
            and abs(posterior.transform.theta[0]) < heuristics.NEARLY_LOG
        )
        return replace(parent.structure, output="log") if near_log else None
    if move.option not in parent.space.outputs:
        return None
    structure = replace(parent.structure, output=move.option)
    if move.option == "none":
        return structure
    # A transform does the job of a soft link, and of noise that varies.
    link = parent.space.plain.link if structure.link in SOFT_LINKS else structure.link
    noise = tuple(source for source in structure.noise if source == "batches")
    return None if link in SOFT_LINKS else replace(structure, link=link, noise=noise)


def _link(parent: Parent, move: Move) -> Structure | None:
    if move.option not in parent.space.links:
        return None
    if move.option not in SOFT_LINKS:
        return replace(parent.structure, link=move.option)
    return replace(parent.structure, link=move.option, output="none") if parent.noisy else None


def _noise(parent: Parent, move: Move) -> Structure | None:
    """Let the noise vary with one more thing, or no longer."""
    if move.option not in parent.space.noise_sources or not parent.noisy:
        return None
    structure = replace(parent.structure, noise=tuple(set(parent.structure.noise) ^ {move.option}))
    # It competes with a transform: together, the two can write off the large results as noise.
    if move.option == "batches" or "none" not in parent.space.outputs:
        return structure
    return replace(structure, output="none")


def _logs(parent: Parent, move: Move) -> Structure:
    if move.option == "skewed":
        return replace(parent.structure, logged=parent.space.skewed)
    return replace(parent.structure, logged=() if parent.structure.logged else parent.space.loggable)


def _warps(parent: Parent, move: Move) -> Structure:
    """Warp every input, only the influential ones, or none."""
    lengths = {j: length for j, length in parent.lengths.items() if j in parent.space.bendable}
    reach = {
        "all": np.inf,
        "strong": min(lengths.values(), default=0) + heuristics.STRONG_INPUT,
        "none": -np.inf,
    }[move.option]
    strongest = sorted((j for j in lengths if lengths[j] < reach), key=lengths.__getitem__)
    return replace(parent.structure, warped=tuple(strongest[: heuristics.MOST_WARPED]))


def _trend(parent: Parent, move: Move) -> Structure | None:
    structure = replace(parent.structure, trend=move.option)
    return structure if parent.space.affords_trend(structure) else None


def _prune(parent: Parent, move: Move) -> Structure | None:
    """Take out of each term the inputs and factors that do little in it, and the terms that have faded."""
    structure, posterior = parent.structure, parent.posterior
    if move.option == "free":
        return structure.with_core(replace(structure.core, pooled=()))
    if move.option == "pooled":
        return structure.with_core(replace(structure.core, pooled=structure.core.inputs))
    if move.option == "weakest":
        free = [j for j in parent.lengths if j not in parent.space.kept]
        gone = max(free, key=parent.lengths.__getitem__, default=None)
        thinned = (
            replace(term, inputs=tuple(j for j in term.inputs if j != gone)) for term in structure.terms
        )
        return replace(structure, terms=tuple(thinned))
    longest, flattest = heuristics.PRUNING[move.option]
    terms = []
    for t, term in enumerate(structure.terms):
        lengths = parent.lengths_in(t)
        cut = max(np.log(longest), min(lengths.values(), default=0) + heuristics.WEAK_INPUT)
        inputs = [j for j in term.inputs if lengths[j] <= cut or j in parent.space.kept]
        flat = [
            slot.factor
            for slot, T in zip(posterior.layout.slots, posterior.state.matrices, strict=True)
            if slot.term == t and np.ptp(T) < flattest * T.max() and len(structure.terms) > 1
        ]
        levels = tuple((f, kernel) for f, kernel in term.levels if f not in flat)
        terms.append(replace(term, inputs=tuple(inputs), levels=levels))
    return replace(structure, terms=tuple(terms))


def _include(parent: Parent, move: Move) -> Structure | None:
    """Give length-scales of their own to the left-out or pooled inputs that the likelihood most wants."""
    core, space = parent.structure.core, parent.space
    wanted = [j for j in space.inputs if j not in core.inputs or j in core.pooled]
    if not wanted:
        return None
    wanted.sort(key=lambda j: (-parent.unexplained[j], -parent.input_scores[j]))
    added = set(wanted[: move.option])
    core = replace(core, inputs=tuple({*core.inputs, *added}), pooled=tuple(set(core.pooled) - added))
    return parent.structure.with_core(core)


def _sum(parent: Parent, move: Move) -> Structure | None:
    """Add terms to the core, or drop those that have faded."""
    structure, core, space = parent.structure, parent.structure.core, parent.space
    if move.option in ("faded", "alone"):
        variances = parent.posterior.state.variances
        floor = (
            max(
                np.median(parent.posterior.state.noise) if structure.link == "identity" else 0.0,
                heuristics.FADED_VARIANCE,
            )
            if move.option == "faded"
            else np.inf
        )
        kept = [term for term, v in zip(structure.terms[1:], variances[1:], strict=True) if v > floor]
        return replace(structure, terms=(core, *kept))
    factors = space.factors if move.factor is None else (move.factor,)
    offsets = [Term(core.kernel, (), ((f, Independent(n_levels=space.runs.n_levels[f])),)) for f in factors]
    strongest = sorted(parent.lengths, key=parent.lengths.__getitem__)
    strongest = strongest[: heuristics.MOST_INPUTS_IN_SUM.get(move.option)]
    added = {
        "offsets": offsets,
        "main effects": offsets + [Term(core.kernel, (j,)) for j in strongest],
        "shared curve": [replace(core, levels=tuple(pair for pair in core.levels if pair[0] not in factors))],
        "level effects": [replace(core, inputs=())],
        "by input": [replace(core, inputs=(j,)) for j in strongest],
        "by factor": [replace(core, levels=(pair,)) for pair in core.levels],
        "by pair": [replace(core, inputs=(j,), levels=(pair,)) for j in strongest for pair in core.levels],
    }[move.option]
    supports = {(term.inputs, term.factors) for term in structure.terms}
    terms = (*structure.terms, *(term for term in added if (term.inputs, term.factors) not in supports))
    return replace(structure, terms=terms) if len(terms) <= heuristics.MOST_TERMS else None


SHAPE_MOVES: dict[str, Callable[[Parent, Move], Structure | None]] = {
    "kernel": _kernel,
    "output": _output,
    "link": _link,
    "noise": _noise,
    "logs": _logs,
    "warps": _warps,
    "trend": _trend,
    "prune": _prune,
    "include": _include,
    "sum": _sum,
}
