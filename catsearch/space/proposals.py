"""The moves that a space allows on a table, by theme."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from catsearch import heuristics
from catsearch.space.bound import BoundSpace
from catsearch.space.moves import Move

_Moves = Iterator[Move]


class Proposal(NamedTuple):
    theme: str
    move: Move


def proposals(space: BoundSpace) -> list[Proposal]:
    """Every move that the space allows."""
    themes = {
        "levels": _levels,
        "terms": _terms,
        "transforms": _transforms,
        "observations": _observations,
        "shape": _shape,
        "simplify": _simplify,
    }
    return [Proposal(theme, move) for theme, moves in themes.items() for move in moves(space)]


def committee(space: BoundSpace) -> dict[str, tuple[Move, ...]]:
    """Recipes of the plain GP, then of plain but unlike models, less the moves that the space forbids."""
    offsets, main, onehot = Move("sum", "offsets"), Move("sum", "main effects"), Move("onehot", 0)
    logs, evened = Move("logs"), Move("logs", "skewed")
    warped = Move("warps", "all"), Move("sum", "by factor"), onehot
    recipes: dict[str, tuple[Move, ...]] = {
        "plain": (),
        "sloped": (Move("trend", "linear"),),
        "one-hot": (logs, offsets, onehot),
        "additive": (logs, main, Move("sum", "by input"), Move("kernel", "matern32")),
        "rough": (evened, Move("kernel", "matern12"), offsets, onehot),
        "warped": (evened, Move("output", "bounded"), *warped),
        "power": (Move("output", "power"), logs, main),
        "logistic": (evened, Move("link", "logistic"), *warped),
        "softplus": (Move("link", "softplus"), logs, main),
    }
    allowed = {proposal.move for proposal in proposals(space)}
    return {
        name: (Move("baseline", 0), *(move for move in recipe if move in allowed))
        for name, recipe in recipes.items()
    }


def _listed(kind: str, options: Iterable[object]) -> _Moves:
    return (Move(kind, option) for option in options)


def _per_factor(space: BoundSpace, moves: Iterable[Move]) -> _Moves:
    """Each move on all factors at once, and on each alone."""
    for move in moves if space.factors else ():
        yield move
        if len(space.factors) > 1:
            yield from (move._replace(factor=f) for f in space.factors)


def _levels(space: BoundSpace) -> _Moves:
    for name, family in space.level_families.items():
        if any(name in space.families[f] for f in space.factors):
            count = min(len(family.variants(space.fullest_hints)), heuristics.MOST_VARIANTS)
            yield from _per_factor(space, _listed(name, range(count)))
    yield from _per_factor(space, _listed("variances", (True, False)))


def _terms(space: BoundSpace) -> _Moves:
    if space.definition.sums:
        yield from _listed(
            "sum", ("main effects", "by input", "by factor", "offsets", "by pair", "level effects")
        )
        yield from _per_factor(space, _listed("sum", ["shared curve"]))


def _transforms(space: BoundSpace) -> _Moves:
    yield from _listed("output", (name for name in space.outputs if name != "none"))
    if space.bendable:
        yield from _listed("warps", ("all", "strong"))
    if space.loggable:
        yield Move("logs")
    if space.skewed:
        yield Move("logs", "skewed")


def _observations(space: BoundSpace) -> _Moves:
    yield from _listed("link", space.links if len(space.links) > 1 else ())
    yield from _listed("noise", space.noise_sources)


def _shape(space: BoundSpace) -> _Moves:
    if space.inputs:
        yield from _listed("kernel", space.kernels)
        yield from _listed("trend", space.definition.trends)
        yield from _listed("include", heuristics.INCLUDED_AT_ONCE)
        yield Move("prune", "free")


def _simplify(space: BoundSpace) -> _Moves:
    if space.definition.screening:
        yield from _listed("prune", ("inert", "weak", "weakest", "pooled"))
    yield from _listed("sum", ("faded", "alone"))
    yield Move("warps", "none")
    if "none" in space.outputs:
        yield Move("output", "none")
    if "log" in space.outputs:
        yield Move("output", "round")
