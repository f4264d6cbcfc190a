"""The predictive distribution of a mixture, against Monte Carlo and SciPy's distributions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.calibration import Calibration
from catsearch.ensemble.predictive import Predictive
from catsearch.gp.estimate import Estimate
from catsearch.kernels.outputs import OUTPUTS
from catsearch.members import GaussianProcess
from tests.oracle import likelihood_of, some_theta, synthetic_runs

PROBABILITIES = np.array([0.001, 0.025, 0.2, 0.5, 0.7, 0.975, 0.999])
CALIBRATIONS = [Calibration(), Calibration(1.3, 0.4), Calibration(degrees=9), Calibration(0.8, 0.2, 30)]
Y = synthetic_runs().y


def transform(name):
    return OUTPUTS[name](Y).at(OUTPUTS[name].prior.centre)


def residuals(calibration, rng, size):
    drawn = rng.standard_t(calibration.degrees, size) if calibration.degrees else rng.normal(size=size)
    return calibration.scale * (
        np.sinh(calibration.tail * drawn) / calibration.tail if calibration.tail else drawn
    )


def assert_quantiles(quantiles, draws, probabilities=PROBABILITIES):
    """The share of draws at each quantile is right within 4.5 standard errors, point masses allowed for."""
    margin = 4.5 * np.sqrt(probabilities * (1 - probabilities) / len(draws))
    assert np.all(np.mean(draws[:, None] < quantiles, axis=0) <= probabilities + margin)
    assert np.all(np.mean(draws[:, None] <= quantiles, axis=0) >= probabilities - margin)


@pytest.mark.parametrize("limits", [(-np.inf, np.inf), (20.0, 120.0)])
@pytest.mark.parametrize("calibration", CALIBRATIONS)
def test_mixture_matches_monte_carlo(calibration, limits):
    rng, size = np.random.default_rng(0), 100_000
    transforms, weights = [transform(name) for name in OUTPUTS], np.array([0.3, 0.25, 0.2, 0.15, 0.1])
    # Members that agree, members far apart, and one far sharper than the rest.
    means = np.array([[0.1, -1.0, 0.0], [0.2, 1.5, 0.1], [0.0, 0.3, 0.2], [0.3, -2.0, 0.0], [0.1, 1.0, 0.4]])
    deviations = np.array(
        [[0.4, 0.05, 1e-4], [0.5, 0.1, 0.6], [0.3, 0.1, 0.5], [0.6, 0.2, 0.3], [0.4, 0.1, 0.5]]
    )
    predictive = Predictive(weights, transforms, means, deviations, limits, calibration, fence=np.inf)
    quantiles, (mean, std) = predictive.quantiles(PROBABILITIES), predictive.moments()
    for row in range(3):
        parts = [
            member.inverse(
                means[k, row] + deviations[k, row] * residuals(calibration, rng, round(size * weights[k]))
            )
            for k, member in enumerate(transforms)
        ]
        draws = np.clip(np.concatenate(parts), *limits)
        assert_quantiles(quantiles[row], draws)
        assert mean[row] == pytest.approx(draws.mean(), abs=0.02 * draws.std())
        assert std[row] == pytest.approx(draws.std(), rel=0.04)
        some = predictive.take(np.full(5000, row)).probabilities(rng.choice(draws, 5000), rng.random(5000))
        assert stats.kstest(some, "uniform").pvalue > 1e-4


def test_one_logged_member_is_lognormal():
    predictive = Predictive(
        np.ones(1), [transform("log")], np.array([[0.2]]), np.array([[0.4]]), fence=np.inf
    )
    spread = np.log(Y).std()
    expected = stats.lognorm(0.4 * spread, scale=np.exp(np.log(Y).mean() + 0.2 * spread))
    assert_allclose(predictive.quantiles(PROBABILITIES)[0], expected.ppf(PROBABILITIES))
    assert_allclose(np.ravel(predictive.moments()), [expected.mean(), expected.std()], rtol=1e-5)


@pytest.mark.parametrize("degrees", [4, 12, 500])
def test_degrees_give_students_law(degrees):
    predictive = Predictive(
        np.ones(1),
        [transform("none")],
        np.zeros((1, 1)),
        np.ones((1, 1)),
        calibration=Calibration(degrees=degrees),
        fence=np.inf,
    )
    expected = stats.t(degrees, Y.mean(), Y.std())
    assert_allclose(predictive.quantiles(PROBABILITIES)[0], expected.ppf(PROBABILITIES))
    assert_allclose(np.ravel(predictive.moments()), [expected.mean(), expected.std()], rtol=1e-3)


@pytest.mark.parametrize("calibration", CALIBRATIONS)
def test_unstretch_inverts_stretch(calibration):
    normal = np.linspace(-7, 7, 29)
    back, slope = calibration.unstretch(calibration.stretch(normal))
    assert_allclose(back, normal, atol=1e-7)
    rise = calibration.stretch(normal + 1e-4) - calibration.stretch(normal - 1e-4)
    assert_allclose(slope * rise / 2e-4, 1, rtol=1e-4)


@pytest.fixture(scope="module")
def members():
    likelihoods = map(likelihood_of, ["matern52", "everything"])
    return [
        GaussianProcess(Estimate(one.structure, some_theta(one), delta_method=False), one.runs)
        for one in likelihoods
    ]


@pytest.mark.parametrize("noise", [True, False])
@pytest.mark.parametrize("anchors", [3, 100])
def test_draws_follow_the_mixture(members, noise, anchors):
    ensemble = Ensemble(members, np.array([0.6, 0.4]), Calibration(1.2, 0.3))
    points = synthetic_runs(8, seed=5).points
    draws = ensemble.draws(points, 20_000, np.random.default_rng(0), noise, anchors)
    for quantiles, row in zip(
        ensemble.predictive(points, noise).quantiles(PROBABILITIES), draws, strict=True
    ):
        assert_quantiles(quantiles, row)


@pytest.mark.parametrize("noise", [True, False])
def test_draws_have_the_posterior_covariance(members, noise):
    member, points = members[0], synthetic_runs(8, seed=5).points.at_each_level(0, 4)
    draws = Ensemble([member], np.ones(1)).draws(points, 20_000, np.random.default_rng(0), noise)
    expected = Y.var() * (member.covariance(points) + noise * np.diag(member.noise_variance(points)))
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert_allclose(np.cov(draws) / scale, expected / scale, atol=0.05)
