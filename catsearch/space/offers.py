"""The moves that a space allows on a table, each with how often its like has proved worth a fit."""

from collections.abc import Iterator
from typing import NamedTuple

from catsearch.kernels import REGISTRY
from catsearch.space.moves import Move
from catsearch.space.scope import MANY_INPUTS, Scope

_VARIANTS = 10  # of one level kernel, at most
_NEXT_VARIANT = 0.7  # each is this much less promising than the one before
_ONE_FACTOR = 0.55  # a move on one factor, against the same on all


class Offer(NamedTuple):
    theme: str
    move: Move
    promise: float  # from 0 to 1; it only orders the trials


def offers(scope: Scope) -> list[Offer]:
    themes = {
        "levels": _levels,
        "terms": _terms,
        "transforms": _transforms,
        "shape": _shape,
        "simplify": _simplify,
    }
    return [
        Offer(theme, move, promise) for theme, listed in themes.items() for move, promise in listed(scope)
    ]


def committee(scope: Scope, output: str) -> list[tuple[Move, ...]]:
    """Recipes of the plain GP on that output, then of plain but unlike models."""
    offsets, onehot, variances = Move("sum", "offsets"), Move("onehot", 0), Move("variances", True)
    logs, rough = Move("logs"), Move("kernel", "matern32")
    bent = [Move("output", "bounded")] * (output == scope.plain.output) + [Move("warps", "all")]
    recipes = [
        (logs, offsets, onehot),
        (logs, offsets, Move("lvgp", 1)),
        (logs, Move("sum", "main effects"), Move("sum", "by input"), rough),
        (rough, offsets, onehot, variances),
        (rough, offsets, Move("hypersphere", 1)),
        (*bent, offsets, onehot, variances),
        (*bent, Move("sum", "by factor"), onehot),
    ]
    allowed = {offer.move for offer in offers(scope)}
    start = Move("baseline", 0), Move("output", output)
    return [(*start, *(move for move in recipe if move in allowed)) for recipe in [(), *recipes]]


def _per_factor(scope: Scope, kind: str, option: object, promise: float) -> Iterator[tuple[Move, float]]:
    if scope.factors:
        yield Move(kind, option), promise
    if len(scope.factors) > 1:
        yield from ((Move(kind, option, f), _ONE_FACTOR * promise) for f in scope.factors)


def _levels(scope: Scope) -> Iterator[tuple[Move, float]]:
    for name, family in REGISTRY.items():
        for variant in range(_VARIANTS if any(name in scope.families[f] for f in scope.factors) else 0):
            yield from _per_factor(scope, name, variant, family.promise * _NEXT_VARIANT**variant)
    yield from _per_factor(scope, "variances", True, 0.45)
    yield from _per_factor(scope, "variances", False, 0.2)


def _terms(scope: Scope) -> Iterator[tuple[Move, float]]:
    if scope.space.sums:
        promises = {"main effects": 0.9, "by input": 0.85, "by factor": 0.8, "offsets": 0.4, "by pair": 0.35}
        yield from ((Move("sum", name), promise) for name, promise in promises.items())
        yield Move("sum", "level effects"), 0.25
        yield from _per_factor(scope, "sum", "shared curve", 0.65)


def _transforms(scope: Scope) -> Iterator[tuple[Move, float]]:
    promises = {"bounded": 0.9, "power": 0.55, "asinh": 0.4}
    yield from ((Move("output", name), promises[name]) for name in scope.outputs if name in promises)
    if "log" in scope.outputs:
        yield Move("output", "log"), 0.45
    if scope.bendable:
        yield from ((Move("warps", "all"), 0.8), (Move("warps", "strong"), 0.5))
    if scope.positive:
        yield Move("logs"), 0.4


def _shape(scope: Scope) -> Iterator[tuple[Move, float]]:
    kernels = {"gaussian": 0.7, "matern52": 0.5, "matern32": 0.35, "matern12": 0.2}
    trends = {"linear": 0.6, "quadratic": 0.45, "constant": 0.2}
    if scope.inputs:
        yield from ((Move("kernel", name), kernels[name]) for name in scope.kernels)
        yield from ((Move("trend", name), trends[name]) for name in scope.space.trends)
        promise = 1.0 if len(scope.inputs) > MANY_INPUTS else 0.3
        yield from ((Move("include", count), promise / count**0.2) for count in (1, 3, 8))
        yield Move("prune", "free"), promise


def _simplify(scope: Scope) -> Iterator[tuple[Move, float]]:
    if scope.space.screening:
        yield from ((Move("prune", "inert"), 0.8), (Move("prune", "weak"), 0.6))
    yield from ((Move("sum", "faded"), 0.85), (Move("sum", "alone"), 0.25), (Move("warps", "none"), 0.25))
    yield from ((Move("output", name), 0.7) for name in scope.outputs if name == "none")
    if "log" in scope.outputs:
        yield Move("output", "round"), 0.8
