"""Fit the sampler's weights to searches of random synthetic tables, and write them into the package.

Each round searches with the weights of the round before, blurred so that other steps get tried too. Run it
again whenever a move is added.
"""

import argparse
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.linear_model import PoissonRegressor

from benchmarks.random_tables import random_table
from catsearch import SearchSpace
from catsearch.clock import Clock
from catsearch.data.dataset import read_dataset
from catsearch.gp.threads import one_thread
from catsearch.procedure.presets import PRESETS
from catsearch.search import sampler
from catsearch.search.explore import explore
from catsearch.search.features import RECORDS, STATES, tags
from catsearch.search.journal import Journal
from catsearch.search.run import Search
from catsearch.search.steps import Steps
from catsearch.space.bound import BoundSpace

WEIGHTS = Path(sampler.__file__).with_name("sampler_weights.csv")
TRIALS = 45
DISCOUNT = 0.3
PENALTY = 15.0  # on the squared weights, against the deviance of all trials
FRONT_UNIT = 20.0  # brings the front's gains to the size of the leader's


def recorded_search(seed: int, blur: float) -> list[tuple]:
    """For each trial: its tags, its parent's state, its records, and what it gained for each aim."""
    rng, trials, take, expected = (
        np.random.default_rng(seed),
        [],
        Steps.take,
        sampler.LearnedSampler.expected_gains,
    )

    lineage = []

    def recording(steps: Steps, choice: int):
        place, number = divmod(int(steps.open[choice]), len(steps.proposals))
        if outcome := take(steps, choice):
            gains = np.array([outcome.leader_gain, FRONT_UNIT * min(outcome.front_gain, 0.2)])
            lineage.append((steps.parents[place], outcome.child, gains))
            trials.append(
                (tags(steps.proposals[number]), steps.states[place], steps.records[place, number], gains)
            )
        return outcome

    def blurred(self: sampler.LearnedSampler) -> np.ndarray:
        gains = expected(self)
        return np.log(gains) + blur * rng.gumbel(size=len(gains))

    table, descriptors = random_table(seed)
    sampler.learned_weights.cache_clear()
    with (
        warnings.catch_warnings(action="ignore"),
        one_thread(),
        patch.object(Steps, "take", recording),
        patch.object(sampler.LearnedSampler, "expected_gains", blurred),
    ):
        dataset = read_dataset(table.drop(columns="y"), table["y"], descriptors=descriptors)
        space = BoundSpace(SearchSpace(), dataset.schema, dataset.runs)
        budget = PRESETS["balanced"].fold._replace(trials=TRIALS, front_worth=FRONT_UNIT * (seed % 2))
        explore(Search(space, budget, seed, Clock(), Journal()).pool, budget, [], lambda share: None)
    # A step also earns a share of the best that followed from it.
    later = {}
    for parent, child, gains in reversed(lineage):
        gains += DISCOUNT * later.get(child, 0.0)
        later[parent] = np.maximum(later.get(parent, 0.0), gains)
    return trials


def fitted_weights(trials: list[tuple]) -> pd.DataFrame:
    """A Poisson regression for each aim, on each tag times each state, and on the records."""
    names = sorted({tag for own, *_ in trials for tag in own})
    states, records, gains = (np.array(part) for part in list(zip(*trials, strict=True))[1:])
    tagged = [np.array([name in own for own, *_ in trials]) for name in names]
    # The constant is doubled, which halves its shrinkage.
    scales = np.r_[2.0, np.ones(len(STATES) - 1)]
    design = sparse.hstack([*(sparse.csr_array(rows[:, None] * states * scales) for rows in tagged), records])
    tables = {}
    for aim, gain, unit in zip(sampler.AIMS, gains.T, (1.0, FRONT_UNIT), strict=True):
        model = PoissonRegressor(alpha=PENALTY / len(gain), max_iter=1000, tol=1e-6).fit(design.tocsr(), gain)
        table = pd.DataFrame(model.coef_[: -len(RECORDS)].reshape(len(names), -1) * scales, names, STATES)
        table.loc["any", "constant"] += model.intercept_ - np.log(unit)
        tables[aim] = pd.concat([table, pd.DataFrame({"constant": model.coef_[-len(RECORDS) :]}, RECORDS)])
    return pd.concat(tables, names=["aim", "feature"]).fillna(0).round(2) + 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=400, help="in each round")
    parser.add_argument("--blurs", type=float, nargs="+", default=[1.5, 0.8, 0.5], help="one for each round")
    parser.add_argument("--jobs", type=int, default=-1)
    given, trials = parser.parse_args(), []
    for number, blur in enumerate(given.blurs):
        seeds = range(number * given.tables, (number + 1) * given.tables)
        searches = Parallel(given.jobs)(delayed(recorded_search)(seed, blur) for seed in seeds)
        trials += [trial for search in searches for trial in search]
        fitted_weights(trials).to_csv(WEIGHTS, float_format="%g", lineterminator="\n")
        print(f"Round {number + 1}: fitted to {len(trials):,} trials.")


if __name__ == "__main__":
    main()
