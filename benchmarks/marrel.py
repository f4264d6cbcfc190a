"""Extend the studies of Marrel and Iooss (2024): ways to estimate one GP, scored on held-out rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, product

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks import marrel_page as page
from benchmarks.marrel_functions import STUDIES
from benchmarks.studies import options
from catsearch import GPRegressor
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.calibration import Calibration
from catsearch.estimation.loo import residual_scale
from catsearch.estimation.nsga2 import nsga2
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.gp import criteria
from catsearch.gp.crossvalidation import leave_one_out
from catsearch.gp.threads import one_thread
from catsearch.members import GaussianProcess

KERNELS = ("matern12", "matern32", "matern52", "gaussian")
PLAIN = {"shrinkage": False, "restricted": False, "n_starts": 8}


def estimates(
    X: pd.DataFrame, y: np.ndarray, kernel: str, nugget: bool, seed: int
) -> Iterator[tuple[str, Ensemble]]:
    def fitted(**settings) -> Ensemble:
        return GPRegressor(kernel, nugget=nugget, random_state=seed, **settings).fit(X, y).model_.ensemble

    yield page.LIKELIHOOD, (plain := fitted(**PLAIN))
    optimum = plain.leader.posterior
    errors, variances = leave_one_out(optimum.likelihood, optimum.state)
    yield (
        page.RESCALED,
        Ensemble(plain.members, np.ones(1), Calibration(residual_scale(errors / np.sqrt(variances)))),
    )
    yield page.ROBUST, fitted(estimation="robust", **PLAIN)
    yield page.LOO, fitted(estimation="loo", **PLAIN)
    # What estimation="nsga2" runs, called directly so that one search serves two rules.
    tradeoff = nsga2(PenalisedLikelihood(optimum.likelihood, shrinkage=False), optimum.theta, seed=seed)
    least = tradeoff.thetas[tradeoff.front["loo_iae"].idxmin()]
    for method, theta in ((page.NSGA2, tradeoff.theta), (page.LEAST_IAE, least)):
        yield (
            method,
            Ensemble([GaussianProcess(replace(plain.leader.estimate, theta=theta), plain.runs)], np.ones(1)),
        )
    yield page.PRIORS, fitted()
    yield page.PRIORS_NSGA2, fitted(estimation="nsga2", population=12, generations=4)


def scores(ensemble: Ensemble, points, y: np.ndarray) -> dict[str, float]:
    predictive, member = ensemble.predictive(points), ensemble.leader.posterior
    (mean, std), levels = predictive.moments(), np.abs(2 * predictive.probabilities(y) - 1)
    errors, variances = leave_one_out(member.likelihood, member.state)
    own = ensemble.calibration.unstretch(errors / np.sqrt(variances))[0]
    return {
        "q2": criteria.q2(y, mean),
        "iae": criteria.iae(levels),
        "pva": criteria.pva((y - mean) / std),
        "coverage": np.mean(levels <= 0.95),
        "loo_iae": criteria.iae(criteria.central_levels(own)),
    }


def measure(seeds: int) -> pd.DataFrame:
    rows = []
    for name, seed in tqdm(list(product(STUDIES, range(seeds))), disable=None):
        X, y, new, results = STUDIES[name].draw(seed)
        points = GPRegressor(n_starts=1).fit(X, y).model_.schema.encode(new)
        for kernel, nugget in product(KERNELS, (True, False)):
            case = {"function": name, "kernel": kernel, "nugget": nugget, "seed": seed}
            for method, ensemble in estimates(X, y, kernel, nugget, seed):
                rows.append(case | {"method": method} | scores(ensemble, points, results))
    return pd.DataFrame(rows)


def landscape(size: int = 61) -> page.Landscape:
    """The criteria over both length-scales of G-Sobol, on the first design where NSGA-II has work to do."""
    for seed in count():
        model = GPRegressor(nugget=False, **PLAIN).fit(*STUDIES["G-Sobol, 2 inputs"].draw(seed)[:2]).model_
        if model.leaderboard["loo_iae"][0] > criteria.iae_noise_floor(len(model.runs)):
            break
    optimum = model.ensemble.leader.posterior
    lengths, cells = np.geomspace(0.05, 10, size), []
    for second, first in product(np.log(lengths), repeat=2):
        state = optimum.likelihood.evaluate(np.array([first, second]))
        errors, variances = leave_one_out(optimum.likelihood, state)
        standard = errors / np.sqrt(variances)
        cells.append(
            (
                state.nll,
                np.mean(errors**2),
                criteria.pva(standard),
                criteria.iae(criteria.central_levels(standard)),
            )
        )
    tradeoff = nsga2(PenalisedLikelihood(optimum.likelihood, shrinkage=False), optimum.theta)
    return page.Landscape(model.schema.numeric, lengths, np.array(cells).T.reshape(4, size, size), tradeoff)


def main() -> None:
    given = options(__doc__, seeds=10).parse_args()
    with one_thread():
        results, surfaces = measure(given.seeds), landscape()
    given.out.mkdir(parents=True, exist_ok=True)
    results.to_csv(given.out / "marrel.csv", index=False, float_format="%.4g")
    page.write_results(results, surfaces, given.out)


if __name__ == "__main__":
    main()
