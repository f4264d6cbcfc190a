"""An optuna sampler that picks the step most likely to improve the leader or the front.

Each expected gain is a log-linear function of the step's features. The weights in `sampler_weights.csv`
are fitted to searches of random synthetic tables by `python -m benchmarks.learn_sampler`. Among the features
is the record of this search's own trials, so the sampler adapts as it goes.
"""

import csv
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler

from catsearch.search.features import RECORDS, STATES, tags
from catsearch.search.steps import Steps

AIMS = ("leader", "front")


@cache
def learned_weights() -> dict[tuple[str, str], np.ndarray]:
    """By aim and by tag, a weight for each of STATES. Each of RECORDS has only the constant one."""
    lines = files("catsearch.search").joinpath("sampler_weights.csv").read_text("utf-8").splitlines()
    return {(aim, tag): np.array(weights, dtype=float) for aim, tag, *weights in csv.reader(lines[1:])}


class LearnedSampler(BaseSampler):
    """`front_worth` is the gain in the leader that a doubling of the hypervolume is worth."""

    def __init__(self, steps: Steps, front_worth: float) -> None:
        self.steps, self.worth = steps, np.array([1.0, front_worth])
        weights, none = learned_weights(), np.zeros(len(STATES))
        self._by_state = np.array(
            [
                [sum(weights.get((aim, tag), none) for tag in tags(one)) for one in steps.proposals]
                for aim in AIMS
            ]
        )
        self._by_record = np.array([[weights.get((aim, name), none)[0] for name in RECORDS] for aim in AIMS])
        self._unknown = np.array(
            [(AIMS[0], f"{move.kind} move") not in weights for _, move in steps.proposals]
        )
        self._trial, self._gains = -1, np.empty(0)

    def expected_gains(self) -> np.ndarray:
        """Of each step on offer."""
        logs = (self._by_state @ self.steps.states.T).T + self.steps.records @ self._by_record.T
        gains = np.exp(logs) @ self.worth
        # Nothing was learned of a user's own family, so it is tried once before all else.
        gains[self._unknown & (self.steps.records[..., RECORDS.index("tries of the kind")] == 0)] = np.inf
        return gains.ravel()

    def sample_independent(
        self, study: Any, trial: Any, param_name: str, param_distribution: BaseDistribution
    ) -> int:
        if trial.number != self._trial:
            self._trial, self._gains = trial.number, self.expected_gains()
        return int(np.argmax(self._gains[self.steps.open]))

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Any, trial: Any, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}
