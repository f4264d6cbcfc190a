"""The work that one search may do, counted in fits and not in time, so that it repeats."""

from typing import NamedTuple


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
