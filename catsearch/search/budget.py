"""The work that one search may do, counted in fits and not in time, so that it repeats."""

from typing import NamedTuple

from catsearch import heuristics


class Budget(NamedTuple):
    """For one search on one set of rows."""

    trials: int  # candidates after the baselines
    iterations: int  # of the optimiser, for each candidate
    tolerance: float  # on its log-likelihood
    rows: int  # larger tables are searched on this many rows first
    finalists: int  # of such a search, fitted on all rows
    members: int  # at most, in the average
    population: int = 0  # of NSGA-II
    generations: int = 0
    front_worth: float = 0.0  # how much the sampler cares for the front, beside the leader
    hopeless_gap: float = heuristics.HOPELESS_GAP

    @property
    def largest_jacobian(self) -> float:
        """Of a level kernel, in entries. Its cost grows with the cube of the levels."""
        return self.iterations**2 * heuristics.JACOBIAN_PER_SQUARED_ITERATION

    def first_rows(self, n_inputs: int, most_levels: int) -> int:
        """On which a large table is searched first. Many levels or inputs need more than `rows`."""
        return max(self.rows, 3 * most_levels, 4 * n_inputs)

    def on_rows(self, count: int) -> Budget:
        """With fewer trials, if each has to be made on more rows than `rows`."""
        share = min(1.25 * self.rows / count, 1.0) ** 3
        return self._replace(trials=max(round(self.trials * share), min(self.trials, 3)))
