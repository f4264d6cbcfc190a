"""Steps from a fitted parent to a related structure.

A move holds no result of the data, only which suggestion to take. So the moves that led to a
candidate can be played again on other rows, and learn their groups and orders afresh there.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from catsearch.gp.layout import CORE, Key
from catsearch.gp.posterior import Posterior
from catsearch.kernels import REGISTRY, Factor, Independent, LevelKernel, Structure, Term
from catsearch.space.hints import LevelHints
from catsearch.space.scope import Scope

_INERT_LENGTH = np.log(25.0)
_MOST_TERMS = 14


class Move(NamedTuple):
    kind: str  # a key of SHAPE_MOVES, a level kernel's name, "variances" or "stated"
    option: Any = None
    factor: int | None = None  # None: every factor at once


class Parent:
    """A fitted structure, as a source of proposals."""

    def __init__(self, posterior: Posterior, scope: Scope) -> None:
        self.posterior, self.scope, self.structure = posterior, scope, posterior.structure
        self.hints = [LevelHints(posterior, f) for f in range(len(scope.runs.n_levels))]

    @cached_property
    def lengths(self) -> dict[int, float]:
        """The log length-scale of each input of the core."""
        core, blocks = self.structure.core, self.posterior.layout.blocks
        keys = {j: Key("length", CORE, None if j in core.pooled else j) for j in core.inputs}
        return {j: float(self.posterior.theta[blocks[key]][0]) for j, key in keys.items()}

    def apply(self, move: Move) -> Structure | None:
        """The structure that the move leads to, or None where it does not apply."""
        if move.kind in SHAPE_MOVES:
            return SHAPE_MOVES[move.kind](self, move)
        factors = self.scope.factors if move.factor is None else [move.factor]
        kernels = {f: kernel for f in factors if (kernel := self._level_kernel(move, f)) is not None}
        if not kernels:
            return None
        structure = self.structure.with_core(self.structure.core.with_levels(kernels))
        return structure.given_outputs(self.scope.runs.level_quantiles)

    def _level_kernel(self, move: Move, f: int) -> LevelKernel | None:
        present = dict(self.structure.core.levels).get(f)
        if move.kind == "stated":
            return move.option
        if move.kind == "variances":
            kernel = present.with_variances(move.option) if present else None
        elif move.kind in self.scope.families[f]:
            variants = REGISTRY[move.kind].variants(self.hints[f])
            kernel = variants[move.option] if move.option < len(variants) else None
        else:
            return None
        if kernel is None:
            return None
        kernel = kernel.bind(Factor("", range(self.scope.runs.n_levels[f])))
        return kernel if self.scope.affords(kernel) else None


def _kernel(parent: Parent, move: Move) -> Structure:
    return replace(
        parent.structure, terms=tuple(replace(term, kernel=move.option) for term in parent.structure.terms)
    )


def _output(parent: Parent, move: Move) -> Structure:
    return replace(parent.structure, output=move.option)


def _logs(parent: Parent, move: Move) -> Structure:
    return replace(parent.structure, logged=() if parent.structure.logged else parent.scope.positive)


def _warps(parent: Parent, move: Move) -> Structure:
    """Warp every input, only the influential ones, or none."""
    lengths = {j: length for j, length in parent.lengths.items() if j in parent.scope.bendable}
    reach = {"all": np.inf, "strong": min(lengths.values(), default=0) + 1.2, "none": -np.inf}[move.option]
    strongest = sorted((j for j in lengths if lengths[j] < reach), key=lengths.__getitem__)
    return replace(parent.structure, warped=tuple(strongest[:12]))


def _trend(parent: Parent, move: Move) -> Structure | None:
    structure = replace(parent.structure, trend=move.option)
    return structure if parent.scope.affords_trend(structure) else None


def _prune(parent: Parent, move: Move) -> Structure:
    """Drop the inputs whose length-scale is long, and free the pooled ones or drop them."""
    core = parent.structure.core
    if move.option == "free":
        return parent.structure.with_core(replace(core, pooled=()))
    longest = max(
        _INERT_LENGTH if move.option == "inert" else 0, min(parent.lengths.values(), default=0) + 1.8
    )
    dropped = {j for j, length in parent.lengths.items() if length > longest} - set(parent.scope.kept)
    terms = (replace(term, inputs=tuple(set(term.inputs) - dropped)) for term in parent.structure.terms)
    return replace(parent.structure, terms=tuple(terms))


def _sum(parent: Parent, move: Move) -> Structure | None:
    """Add terms to the core, or drop those that have faded."""
    structure, core, scope = parent.structure, parent.structure.core, parent.scope
    if move.option in ("faded", "alone"):
        variances = parent.posterior.state.variances
        floor = 0.1 * parent.posterior.state.noise.mean() if move.option == "faded" else np.inf
        kept = [
            term
            for term, variance in zip(structure.terms[1:], variances[1:], strict=True)
            if variance > floor
        ]
        return replace(structure, terms=(core, *kept))
    factors = scope.factors if move.factor is None else (move.factor,)
    offsets = [Term(core.kernel, (), ((f, Independent(n_levels=scope.runs.n_levels[f])),)) for f in factors]
    strongest = sorted(parent.lengths, key=parent.lengths.__getitem__)[:8]
    curves = [Term(core.kernel, (j,)) for j in strongest]
    others = tuple((f, kernel) for f, kernel in core.levels if f not in factors)
    added = {
        "offsets": offsets,
        "main effects": offsets + curves,
        "shared curve": [replace(core, levels=others)],
        "level effects": [replace(core, inputs=())],
    }[move.option]
    supports = {(term.inputs, term.factors) for term in structure.terms}
    added = [term for term in added if (term.inputs, term.factors) not in supports]
    terms = (*structure.terms, *added)
    return replace(structure, terms=terms) if len(terms) <= _MOST_TERMS else None


SHAPE_MOVES: dict[str, Callable[[Parent, Move], Structure | None]] = {
    "kernel": _kernel,
    "output": _output,
    "logs": _logs,
    "warps": _warps,
    "trend": _trend,
    "prune": _prune,
    "sum": _sum,
}


def all_moves(scope: Scope) -> dict[str, list[Move]]:
    """Every move that the space allows on this table, by kind, likeliest first."""
    by_kind: dict[str, list[Move]] = {}
    for move in _moves(scope):
        by_kind.setdefault(move.kind, []).append(move)
    return by_kind


def _moves(scope: Scope) -> Iterator[Move]:
    space = scope.space
    each = list(scope.factors) if len(scope.factors) > 1 else []
    yield from (Move("output", name) for name in scope.outputs if len(scope.outputs) > 1)
    if scope.inputs:
        yield from (Move("kernel", name) for name in scope.kernels if len(scope.kernels) > 1)
        yield from (
            Move("trend", name) for name in ("linear", "quadratic", "constant") if name in space.trends
        )
        yield from [Move("logs")] * bool(scope.positive)
        yield from (Move("warps", which) for which in ("all", "strong", "none") if scope.bendable)
        yield from (Move("prune", which) for which in ("inert", "weak", "free") if len(scope.inputs) > 1)
    if space.sums:
        yield from (Move("sum", name) for name in ("main effects", "shared curve", "offsets", "faded"))
        yield from (Move("sum", name) for name in ("level effects", "alone"))
        yield from (Move("sum", "shared curve", f) for f in each)
    if scope.factors:
        yield from (Move("variances", on, f) for on in (True, False) for f in (None, *each))
        for name in REGISTRY:
            if any(name in scope.families[f] for f in scope.factors):
                options = [(variant, f) for f in (None, *each) for variant in range(10)]
                # The first variants of each single factor come before the rare ones of all together.
                options.sort(key=lambda pair: pair[0] // 2)
                yield from (Move(name, *option) for option in options)
