"""Kriging, closed-form cross-validation and the criteria, each against an independent calculation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import r2_score

from catsearch import GPRegressor
from catsearch.data.schema import Points
from catsearch.gp import criteria
from catsearch.gp.crossvalidation import leave_one_out, leave_one_out_with_refit, redundancy
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.model.front import CRITERIA, on_front
from tests.oracle import CASES, Oracle, differences, likelihood_of, some_theta, synthetic_runs


@pytest.mark.parametrize(("name", "noise"), CASES)
def test_mean_variance_and_covariance_match_the_kriging_system(name, noise):
    likelihood = likelihood_of(name, noise)
    theta, points = some_theta(likelihood), synthetic_runs(11, seed=5).points
    posterior = Posterior(likelihood, theta)
    mean, covariance = Oracle(likelihood, theta).predict(points)
    assert_allclose(posterior.predict(points), [mean, covariance.diagonal()], rtol=1e-5, atol=1e-6)
    assert_allclose(posterior.covariance(points), covariance, rtol=1e-5, atol=1e-6)
    between = posterior.covariance(points.take(slice(4)), points.take(slice(4, None)))
    assert_allclose(between, covariance[:4, 4:], rtol=1e-5, atol=1e-6)


def test_a_row_has_one_answer_in_any_chunk():
    likelihood = likelihood_of("everything")
    posterior, points = Posterior(likelihood, some_theta(likelihood)), synthetic_runs(20_000, seed=5).points
    rows = np.array([0, 9_999, 19_999])
    assert_allclose(np.array(posterior.predict(points))[:, rows], posterior.predict(points.take(rows)))


def test_with_no_nugget_the_runs_are_interpolated():
    likelihood = likelihood_of("sum", "absent")
    posterior = Posterior(likelihood, some_theta(likelihood))
    mean, variance = posterior.predict(likelihood.runs.points)
    assert_allclose(posterior.transform.inverse(mean), likelihood.runs.y, rtol=1e-7)
    assert np.all((variance > 0) & (variance < 1e-9))


def test_distinct_unseen_levels_are_alike_but_not_the_same():
    likelihood = likelihood_of("sum")
    posterior = Posterior(likelihood, some_theta(likelihood))
    points = Points(likelihood.runs.points.x[[0, 0, 0]], np.array([[4, 0], [5, 0], [4, 0]]))
    mean, variance = posterior.predict(points)
    covariance = posterior.covariance(points)
    assert_allclose(mean, mean[0])
    assert_allclose([*covariance.diagonal(), covariance[0, 2]], variance[0])
    assert covariance[0, 1] < 0.9 * variance[0]


@pytest.mark.parametrize("restricted", [True, False])
@pytest.mark.parametrize("noise", ["estimated", "absent", "known"])
@pytest.mark.parametrize("name", ["matern52", "quadratic trend", "everything"])
def test_cross_validation_matches_deleting_rows(name, noise, restricted):
    likelihood = likelihood_of(name, noise, restricted)
    theta, runs = some_theta(likelihood), likelihood.runs
    state, oracle, every = likelihood.evaluate(theta), Oracle(likelihood, theta), np.arange(len(runs))

    def by_deleting(folds):
        expected = np.empty((2, len(runs)))
        for rows in folds:
            mean, covariance = oracle.predict(runs.points.take(rows), np.delete(every, rows))
            expected[:, rows] = (
                oracle.t[rows] - mean,
                covariance.diagonal() + oracle.variance * oracle.noise[rows],
            )
        return expected

    assert_allclose(leave_one_out(likelihood, state), by_deleting(every[:, None]), rtol=1e-5, atol=1e-7)
    blocks = np.random.default_rng(0).integers(14, size=len(runs))
    blocked = Likelihood(likelihood.structure, replace(runs, blocks=blocks), likelihood.restricted)
    expected = by_deleting([every[blocks == block] for block in np.unique(blocks)])
    assert_allclose(leave_one_out(blocked, blocked.evaluate(state.theta)), expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("name", ["matern52", "warped matern32", "shared levels", "everything"])
def test_the_delta_method_gives_the_first_order_effect_of_uncertain_hyperparameters(name):
    likelihood = likelihood_of(name)
    theta, points = some_theta(likelihood), synthetic_runs(11, seed=5).points
    slopes = differences(lambda point: Oracle(likelihood, point).predict(points)[0], theta)
    state = likelihood.evaluate(theta)
    precision = likelihood.information(state, likelihood.gradient(state)[1])
    precision += np.diag(likelihood.layout.prior.precision(theta))
    expected = Oracle(likelihood, theta).predict(points)[1] + slopes @ np.linalg.solve(precision, slopes.T)
    widened = Posterior(likelihood, theta, likelihood.layout.prior.precision(theta))
    assert_allclose(widened.covariance(points), expected, rtol=1e-5, atol=1e-6)
    assert_allclose(widened.predict(points)[1], expected.diagonal(), rtol=1e-5)


@pytest.mark.parametrize("name", ["matern52", "shared levels", "everything"])
def test_leverage_is_that_of_one_more_random_trend_function_for_each_hyperparameter(name):
    likelihood = likelihood_of(name)
    theta, n = some_theta(likelihood), len(likelihood.runs)
    oracle = Oracle(likelihood, theta)

    def loo_variances(K):
        border = np.zeros((oracle.F.shape[1],) * 2)
        return oracle.variance / np.linalg.inv(np.block([[K, oracle.F], [oracle.F.T, border]])).diagonal()[:n]

    functions = differences(
        lambda point: Oracle(likelihood, point).K @ oracle.inverse @ oracle.residual, theta
    )
    added = functions / likelihood.layout.prior.precision(theta) @ functions.T / oracle.variance
    _, variance, leverage = leave_one_out_with_refit(likelihood, likelihood.evaluate(theta))
    assert_allclose(variance / (1 - leverage), loo_variances(oracle.K + added), rtol=1e-5)


@pytest.mark.parametrize("length", [0.05, 0.6])
def test_redundancy_matches_simulated_residuals(length):
    rng, jitter = np.random.default_rng(0), np.full(30, 1e-6)
    x = rng.random(30)
    K = np.exp(-0.5 * ((x[:, None] - x) / length) ** 2) + np.diag(jitter)
    Q = np.linalg.inv(K)
    scores = rng.multivariate_normal(np.zeros(30), K, 40_000) @ Q / np.sqrt(Q.diagonal())
    from_jitter = rng.normal(0, np.sqrt(jitter), (40_000, 30)) @ Q / np.sqrt(Q.diagonal())
    found = redundancy(Q, jitter)
    # The mean square of m independent normal scores has the variance 2 / m.
    assert 30 / found.overlap == pytest.approx(2 / np.mean(scores**2, axis=1).var(), rel=0.05)
    assert found.round_off == pytest.approx(np.median(from_jitter.var(axis=0)), rel=0.05)


# scikit-learn's Matérn kernels are radial, so they equal tensorised ones only on one input.
@pytest.mark.parametrize(
    ("kernel", "nu", "inputs"),
    [("gaussian", np.inf, 3), ("matern52", 2.5, 1), ("matern32", 1.5, 1), ("matern12", 0.5, 1)],
)
def test_numeric_predictions_match_scikit_learn(kernel, nu, inputs):
    rng = np.random.default_rng(3)
    X, new = np.split(rng.random((60, inputs)) * [200, 1, 0.01][:inputs], [40])
    y = 5 + 3 * np.sin(X[:, 0] / 25) + rng.normal(0, 0.3, len(X))
    model = GPRegressor(kernel).fit(X, y)
    posterior = model.model_.ensemble.leader.posterior
    # A constant of huge variance stands for the unknown mean.
    signal = kernels.ConstantKernel(posterior.state.variance) * kernels.Matern(
        model.length_scales_.to_numpy(), nu=nu
    )
    covariance = (
        signal
        + kernels.ConstantKernel(1e6)
        + kernels.WhiteKernel(posterior.noise_variance(model.model_.runs.points)[0])
    )
    peer = GaussianProcessRegressor(covariance, alpha=0, optimizer=None, normalize_y=True).fit(X, y)
    assert_allclose(model.predict(new, return_std=True), peer.predict(new, return_std=True), rtol=1e-4)


@pytest.mark.parametrize("n", [1, 2, 25])
@pytest.mark.parametrize("width", [0.0, 0.4, 1.0, 3.0])
def test_iae_matches_quadrature(n, width):
    residuals = width * np.random.default_rng(n).normal(size=n)
    alpha = (np.arange(20_000) + 0.5) / 20_000
    inside = np.abs(residuals)[:, None] <= norm.ppf(0.5 + alpha / 2)
    expected = np.abs(inside.mean(axis=0) - alpha).mean()
    assert criteria.iae(criteria.central_levels(residuals)) == pytest.approx(expected, abs=1e-4)


def test_the_noise_floor_is_a_perfect_models_mean_iae():
    levels = np.random.default_rng(0).random((2000, 100))
    assert criteria.iae_noise_floor(100) == pytest.approx(
        np.mean([criteria.iae(row) for row in levels]), rel=0.04
    )


def test_q2_pva_and_bic():
    y, predicted = np.random.default_rng(0).normal(size=(2, 30))
    assert criteria.q2(y, predicted) == pytest.approx(r2_score(y, predicted))
    assert np.isnan(criteria.q2(np.ones(30), predicted))
    assert criteria.pva(np.array([2.0, -2.0])) == pytest.approx(np.log(4))
    assert criteria.pva(np.array([0.5, -0.5])) == pytest.approx(np.log(4))
    assert criteria.bic(10.0, 3, 100) == pytest.approx(20 + 3 * np.log(100))


@pytest.mark.parametrize("seed", range(8))
def test_pareto_front_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    names = rng.choice(list(CRITERIA), 1 + seed % 4, replace=False).tolist()
    # Few distinct values, so that there are ties, and some candidates that failed.
    board = pd.DataFrame(rng.integers(0, 6, (40, len(names))).astype(float), columns=names).assign(rows=50)
    board.loc[rng.choice(40, 5), names[0]] = np.nan
    more_is_better = {"log_evidence", "loo_q2", "refit_q2"}
    merits = {
        row: [scores[name] if name in more_is_better else -scores[name] for name in names]
        for row, scores in board.dropna().iterrows()
    }

    def beats(a, b):
        return a != b and all(u >= v for u, v in zip(a, b, strict=True))

    expected = [row for row, own in merits.items() if not any(beats(other, own) for other in merits.values())]
    assert board.index[on_front(board, names)].tolist() == expected
