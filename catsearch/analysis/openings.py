"""The rows among which a batch is chosen: the user's candidates, or a list or a sample of the region."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from catsearch.analysis.region import MOST_LISTED, Region, allowed_by
from catsearch.analysis.rows import first_copies, stacked
from catsearch.analysis.rules import Choices, Rules
from catsearch.data.schema import Points
from catsearch.data.text import counted

SHORTLIST = 512
_SAMPLED = 2048
_STEPS = (0.2, 0.07, 0.02)
_OVERSHOOT = 0.1
_PARENTS, _CHILDREN = 24, 8


@dataclass(frozen=True)
class Openings:
    """`free` says that the points are a sample, whose numbers were ours to choose."""

    points: Points
    allowed: np.ndarray
    repeated: np.ndarray
    kind: str
    free: bool = False

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.allowed & ~self.repeated & first_copies(self.points))

    def shortfall(self, found: int, asked: int) -> str:
        distinct = first_copies(self.points)
        barred, done = np.sum(distinct & ~self.allowed), np.sum(distinct & self.allowed & self.repeated)
        return (
            f"Only {found} of the {asked} runs asked for can be proposed. "
            f"Of {counted(distinct.sum(), self.kind)}: {done:,} finished, pending or failed, "
            f"and {barred:,} forbidden or outside the given values."
        )


def among_candidates(
    region: Region, points: Points, choices: Choices, rules: Rules, made: Points
) -> Openings:
    return Openings(
        points, allowed_by(choices, rules, points), region.repeats(points, made, False), "candidate"
    )


def in_region(region: Region, made: Points, n: int, rng: np.random.Generator) -> Openings:
    if region.size <= MOST_LISTED:
        points = region.listed()
        return Openings(
            points, region.rules.allows(points), region.repeats(points, made, False), "combination"
        )
    for growth in (1, 8, 64):
        found = sampled(region, region.sampled(growth * _SAMPLED, rng, _OVERSHOOT), made)
        if len(found.rows) >= max(SHORTLIST // 2, 2 * n):
            break
    return sampled(region, found.points.take(found.rows[:_SAMPLED]), made) if len(found.rows) else found


def sampled(region: Region, points: Points, made: Points) -> Openings:
    return Openings(
        points, region.rules.allows(points), region.repeats(points, made, True), "sampled run", True
    )


def refined(
    region: Region,
    found: Openings,
    made: Points,
    leaders: Points,
    promise: Callable[[Points], np.ndarray],
    rng: np.random.Generator,
) -> tuple[Openings, np.ndarray]:
    """With further rows around the most promising ones and the leading runs, and the promise of each."""
    points, scores = found.points, promise(found.points)
    for step in _STEPS:
        parents = stacked([points.take(np.argsort(-scores)[:_PARENTS]), leaders.take(slice(_PARENTS))])
        moved = sampled(
            region, region.around(parents.take(np.arange(parents.n_rows).repeat(_CHILDREN)), step, rng), made
        )
        children = moved.points.take(moved.rows)
        points, scores = stacked([points, children]), np.r_[scores, promise(children)]
    return sampled(region, points, made), scores


def shortlist(scores: np.ndarray, failing: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """The rows that get the joint treatment: the most promising, and others ever more thinly."""
    size = max(SHORTLIST, 3 * n)
    rank = np.argsort(np.argsort(-scores, kind="stable"))
    # A batch may take few risks, so the best of the safe rows must be there too.
    safe = np.flatnonzero(failing <= np.quantile(failing, 0.25) + 0.01)
    rank[safe] = np.argsort(np.argsort(rank[safe]))
    # The best rows are often near copies of each other, and a batch needs alternatives.
    return np.argsort(rng.exponential(size=len(rank)) * rank**2)[:size]
