"""The mean result, and the weights that held-out rows give, on synthetic tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize_scalar

import catsearch
from catsearch import GPRegressor, heuristics
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.calibration import Calibration
from catsearch.ensemble.predictive import Predictive
from catsearch.ensemble.smearing import Smearing, extremes_of
from catsearch.gp.estimate import Estimate
from catsearch.kernels.outputs import OUTPUTS
from catsearch.members import GaussianProcess, Networks
from catsearch.procedure.weights import SEARCHED, member_weights, stacked_weights
from tests.oracle import STRUCTURES, likelihood_of, some_theta, synthetic_runs

pytestmark = pytest.mark.filterwarnings("ignore::catsearch.errors.CatSearchWarning")


def smeared(name, y, medians, noise, doubt, limits=(-np.inf, np.inf)):
    """One member, whose deviations are given as shares of that of the transformed results."""
    transform = OUTPUTS[name](y).at(np.empty(0))
    means = transform.forward(np.array([medians], float))[0]
    smearing = Smearing(np.full(means.shape, noise), extremes_of(y, limits, [transform]))
    deviations = np.full(means.shape, np.hypot(noise, doubt))
    return Predictive(np.ones(1), [transform], means, deviations, limits, smearing=smearing)


@pytest.mark.parametrize("doubt", [0.0, 2.0])
def test_under_a_log_the_mean_allows_for_noise_and_not_for_doubt(doubt):
    y = np.geomspace(1e-3, 1e3, 40)
    expected = stats.lognorm(0.15 * np.log(y).std(), scale=2.0).mean()
    assert_allclose(smeared("log", y, [2.0], 0.15, doubt).mean(), expected, rtol=1e-6)


def test_noise_alone_carries_no_mean_past_the_results():
    medians = np.geomspace(0.5, 200, 200)
    means = smeared("log", np.geomspace(1, 100, 40), medians, 1.5, 0.0).mean()
    inside = (medians > 1) & (medians < 100)
    assert (
        np.all(np.diff(means) > 0) and np.all(means[inside] < 100) and np.all(means[inside] > medians[inside])
    )
    assert_allclose(means[~inside], medians[~inside])


def test_on_a_limit_the_mean_is_that_of_the_cut_noise():
    y = np.r_[np.zeros(20), np.arange(1.0, 21)]
    mean = smeared("none", y, [0.0], 0.2, 0.0, (0.0, np.inf)).mean()
    assert_allclose(mean, 0.2 * y.std() * stats.norm.pdf(0), rtol=0.03)


def doses(count, potency, rng):
    agent, dose = rng.integers(len(potency), size=count), np.exp(rng.uniform(-1, 7, count))
    rise = 1 / (1 + np.exp(2 * (potency[agent] - np.log(dose))))
    X = pd.DataFrame({"agent": [f"a{code}" for code in agent], "dose": dose})
    return X, (0.2 + 100 * rise) * rng.lognormal(0, 0.1, count)


def test_doubt_about_sparse_doses_under_a_log_does_not_raise_the_error():
    errors = []
    for rng in map(np.random.default_rng, range(6)):
        potency = rng.uniform(0, 6, 20)
        (X, y), (new, truth) = doses(60, potency, rng), doses(500, potency, rng)
        mean = GPRegressor(output="log", log_inputs=True).fit(X, y).predict(new)
        errors.append(np.sqrt(np.mean((mean - truth) ** 2)) / truth.std())
    assert stats.gmean(errors) < 0.82  # the mean of the whole distribution gets 0.95


@pytest.mark.parametrize("noise", [True, False, "known"])
def test_the_mean_alone_is_that_of_the_whole_prediction(noise):
    likelihoods = [likelihood_of(name) for name in STRUCTURES]
    runs = likelihoods[0].runs
    members = [GaussianProcess(Estimate(one.structure, some_theta(one)), runs) for one in likelihoods]
    linked = replace(likelihoods[0].structure, link="softplus", noise=("inputs",))
    members += [GaussianProcess.fit(runs, 0, linked), Networks.fit(runs, 0)]
    ensemble = Ensemble(members, np.full(len(members), 1 / len(members)), Calibration(1.2, 0.3))
    x, z = synthetic_runs(12, seed=5).points
    points = Points(x * np.resize([1, 0.3, 1.6], 12)[:, None], z + 7 * (np.arange(12) % 4 == 0)[:, None])
    terms = points, bool(noise), np.linspace(0.1, 1, 12) if noise == "known" else None
    assert_allclose(ensemble.mean(*terms), ensemble.predictive(*terms).mean(), rtol=1e-7)


def test_a_saved_model_keeps_its_kind_of_mean(tmp_path):
    rng = np.random.default_rng(0)
    X, new = pd.DataFrame({"x": rng.random(15)}), pd.DataFrame({"x": [0.5, 2.0]})
    fitted = GPRegressor(output="log").fit(X, np.exp(np.sin(9 * X["x"]) + 0.3 * rng.normal(size=15)))
    model = fitted.model_
    earlier = replace(model, ensemble=replace(model.ensemble, smeared=False))
    assert earlier.predict(new)[1] > 1.1 * model.predict(new)[1]
    for one in (model, earlier):
        fitted.model_ = one
        fitted.save(tmp_path / "model")
        assert_allclose(catsearch.load(tmp_path / "model").predict(new), one.predict(new), rtol=1e-9)


def test_stacking_finds_the_optimum_of_its_formula():
    errors = np.random.default_rng(0).standard_t(4, (2, 80)) * [[1.0], [0.4]]
    corner = 0.1 * np.abs([0.8, 0.2] @ errors).mean()

    def loss(w):
        sizes = np.hypot([w, 1 - w] @ errors, corner)
        return 80 * np.log(sizes.mean()) - heuristics.PRIOR_ROWS * (0.8 * np.log(w) + 0.2 * np.log(1 - w))

    best = minimize_scalar(loss, bounds=(1e-6, 1 - 1e-6)).x
    assert stacked_weights({SEARCHED: 0.8, "plain": 0.2}, errors)[SEARCHED] == pytest.approx(best, abs=2e-3)


def test_one_wild_row_does_not_decide_the_weights():
    errors = np.random.default_rng(0).normal(size=(2, 100)) * [[0.3], [1.0]]
    errors[0, 0] = 15.0
    assert stacked_weights({SEARCHED: 0.5, "plain": 0.5}, errors)[SEARCHED] > 0.6


def test_leaders_too_light_to_matter_leave_their_share_to_the_others():
    parts = {SEARCHED: np.array([0.6, 0.35, 0.05, 0]), "ridges": np.array([0, 0, 0, 1.0])}
    assert_allclose(member_weights(parts, {SEARCHED: 0.2, "ridges": 0.8}), [1.2 / 9.5, 0.7 / 9.5, 0, 0.8])
    assert_allclose(member_weights(parts, {SEARCHED: 0.1, "absent": 0.9}), parts[SEARCHED])
