"""A structure that the search has tried."""

from dataclasses import dataclass

import numpy as np

from catsearch.estimation.fit import Fit
from catsearch.kernels import Structure
from catsearch.space.moves import Move

Recipe = tuple[Move, ...]  # a "baseline" or "given" move, then the steps from it


@dataclass(frozen=True, eq=False)
class Candidate:
    structure: Structure
    recipe: Recipe
    fit: Fit | None = None
    score: float = -np.inf  # log evidence, less the costs that `attempt` charges
    failure: str = ""

    @property
    def fitted(self) -> Fit:
        assert self.fit, self.failure
        return self.fit
