"""The compiled likelihood and its derivatives, against plain NumPy and finite differences."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from catsearch.data.dataset import read_dataset
from catsearch.data.schema import Points
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.linalg import cholesky, invert
from catsearch.kernels import CompoundSymmetry, Structure, Term
from catsearch.kernels.outputs import OUTPUTS
from catsearch.kernels.structure import NUMERIC_KERNELS
from tests.oracle import CASES, STRUCTURES, Oracle, differences, likelihood_of, some_theta, synthetic_runs
from tests.tables import table


@pytest.mark.parametrize("restricted", [True, False])
@pytest.mark.parametrize(("name", "noise"), CASES)
def test_value_and_gradient(name, noise, restricted):
    likelihood = likelihood_of(name, noise, restricted)
    theta = some_theta(likelihood)
    state, oracle = likelihood.evaluate(theta), Oracle(likelihood, theta)
    assert state.nll == pytest.approx(oracle.nll(), rel=1e-6, abs=1e-5)
    assert state.variance == pytest.approx(oracle.variance, rel=1e-6)
    expected = differences(lambda point: likelihood.evaluate(point).nll, theta)
    assert_allclose(likelihood.gradient(state)[0], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("n", [3, 7, 8, 9, 33, 70])
def test_sizes_around_the_vector_and_tile_widths(n):
    likelihood = Likelihood(STRUCTURES["sum"], synthetic_runs(n))
    theta = some_theta(likelihood)
    state = likelihood.evaluate(theta)
    assert state.nll == pytest.approx(Oracle(likelihood, theta).nll(), abs=1e-5)
    expected = differences(lambda point: likelihood.evaluate(point).nll, theta)
    assert_allclose(likelihood.gradient(state)[0], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("kernel", NUMERIC_KERNELS)
@pytest.mark.parametrize("log_length", [-5.0, 0.0, 9.0])
def test_coincident_rows_and_extreme_lengths(kernel, log_length):
    runs = synthetic_runs()
    runs = replace(runs, points=runs.points.take(np.arange(len(runs)) // 2))
    likelihood = Likelihood(Structure((Term(kernel, (0, 1, 2)),)), runs)
    theta = some_theta(likelihood)
    theta[likelihood.layout.lengths] = log_length
    state = likelihood.evaluate(theta)
    assert state.nll == pytest.approx(Oracle(likelihood, theta).nll(), abs=1e-5)
    expected = differences(lambda point: likelihood.evaluate(point).nll, theta)
    assert_allclose(likelihood.gradient(state)[0], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["matern52", "power output", "linear trend"])
def test_plain_likelihood_is_the_density_of_the_results(name):
    likelihood = likelihood_of(name)
    theta = some_theta(likelihood)
    oracle = Oracle(likelihood, theta)
    density = multivariate_normal(oracle.F @ oracle.beta, oracle.variance * oracle.K).logpdf(oracle.t)
    density += np.log(oracle.slope * likelihood.runs.y.std()).sum()
    assert likelihood.plain_nll(likelihood.evaluate(theta)) == pytest.approx(-density, abs=1e-5)


@pytest.mark.parametrize("restricted", [True, False])
@pytest.mark.parametrize("name", ["matern52", "log output", "quadratic trend"])
def test_marginal_likelihood_integrates_the_trend_out(name, restricted):
    likelihood = likelihood_of(name, restricted=restricted)
    theta = some_theta(likelihood)
    oracle, n = Oracle(likelihood, theta), len(likelihood.runs)
    projection = oracle.F @ np.linalg.pinv(oracle.F)
    covariance = oracle.variance * oracle.K + oracle.t.var() * n * projection
    density = multivariate_normal(np.full(n, oracle.t.mean()), covariance).logpdf(oracle.t)
    density += np.log(oracle.slope * likelihood.runs.y.std()).sum()
    assert likelihood.marginal_nll(likelihood.evaluate(theta)) == pytest.approx(-density, abs=1e-5)


def test_contract_and_information_match_dense_derivatives():
    likelihood = likelihood_of("everything")
    theta, n = some_theta(likelihood), len(likelihood.runs)
    state, oracle = likelihood.evaluate(theta), Oracle(likelihood, theta)
    D = differences(lambda point: Oracle(likelihood, point).K, theta)
    rng = np.random.default_rng(2)
    W, vector = rng.normal(size=(n, n)), rng.normal(size=n)
    traces, pushes = likelihood.contract(state, W + W.T, vector)
    assert_allclose(traces, np.einsum("ij,ijp->p", W + W.T, D), atol=1e-6)
    assert_allclose(pushes, np.einsum("ijp,j->pi", D, vector), atol=1e-6)

    spread = oracle.inverse @ oracle.F
    Q = oracle.inverse - spread @ np.linalg.solve(oracle.information, spread.T)
    alpha = Q @ oracle.t
    moves = np.einsum("ijp,j->pi", D, alpha)
    expected = moves @ (Q - np.outer(alpha, alpha) / oracle.squares) @ moves.T / (2 * oracle.variance)
    assert_allclose(likelihood.information(state, likelihood.gradient(state)[1]), expected, atol=1e-5)


@pytest.mark.parametrize("shrinkage", [True, False])
def test_penalised_gradient_and_curvature(shrinkage):
    objective = PenalisedLikelihood(likelihood_of("everything bent"), shrinkage)
    theta = some_theta(objective.likelihood)
    gradient, curvature = objective.slopes(objective.value(theta)[1])
    assert_allclose(
        gradient, differences(lambda point: objective.value(point)[0], theta), rtol=1e-5, atol=1e-5
    )
    assert np.linalg.eigvalsh(curvature).min() > -1e-9


def test_collinear_inputs_lose_a_trend_function_and_nothing_else():
    runs = synthetic_runs()
    x = runs.points.x[:, [0, 0, 2]]
    runs = replace(runs, points=Points(x, runs.points.z), low=x.min(axis=0), high=x.max(axis=0))
    twice, once = (
        Likelihood(Structure((Term("matern12", inputs),), trend="linear"), runs)
        for inputs in ((0, 1, 2), (0, 2))
    )
    # Two exponential kernels on one input are one with half the length.
    theta = np.array([np.log(2), np.log(2), -1.0, -2.0])
    assert twice.evaluate(theta).nll == pytest.approx(once.evaluate(np.array([0.0, -1.0, -2.0])).nll)


def test_a_matrix_that_cannot_be_factorised_has_no_state():
    likelihood = likelihood_of("matern52")
    assert likelihood.evaluate(np.full(likelihood.layout.size, np.nan)) is None


@pytest.mark.parametrize("name", list(OUTPUTS))
@pytest.mark.parametrize("where", ["lower", "centre", "upper"])
def test_output_transforms_rise_and_invert_everywhere(name, where):
    seen = synthetic_runs().y
    output = OUTPUTS[name](seen)
    output = output.at(getattr(output.prior, where))
    y = np.r_[seen.min() * np.array([0.01, 0.5]), np.sort(seen), seen.max() * np.array([1.2, 2.5, 50])]
    t, slope = output.forward(y)
    assert np.all(np.diff(t) > 0)
    assert_allclose(output.inverse(t), y, rtol=1e-6)
    rise = output.forward(y * (1 + 1e-5))[0] - output.forward(y * (1 - 1e-5))[0]
    assert_allclose(slope, rise / (2e-5 * y), rtol=1e-3)
    wide = output.inverse(np.array([-1e6, -30, 0, 30, 1e6]))
    assert np.isfinite(wide).all() and np.all(np.diff(wide) >= 0)


def test_code_compiles_where_no_cache_can_be_written(tmp_path):
    # Even an administrator cannot make a folder where a file stands.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "blocked").touch()
    (tmp_path / "probe.py").write_text(
        "import numba, pytest\n"
        "from catsearch.gp.jit import compiled\n"
        "def double(x):\n"
        "    return 2 * x\n"
        "pytest.raises(RuntimeError, numba.njit(cache=True), double)\n"
        "print(compiled(double)(21))\n"
    )
    homes = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME")
    blocked = dict.fromkeys(homes, str(tmp_path / "blocked" / "cache"))
    if sys.platform == "win32":
        pytest.skip("Windows does not take the user's cache folder from the environment")
    run = subprocess.run(
        [sys.executable, tmp_path / "probe.py"], env=os.environ | blocked, capture_output=True, text=True
    )
    assert run.stdout.strip() == "42", run.stderr


@pytest.mark.parametrize("size", [1, 2, 16, 17, 33, 63, 100, 257])
def test_the_blocked_inverse_is_numpys(size):
    rows = np.random.default_rng(size).normal(size=(size, size + 3))
    matrix = rows @ rows.T
    inverse = matrix.copy()
    assert cholesky(inverse)
    invert(inverse)
    np.testing.assert_allclose(np.triu(inverse), np.triu(np.linalg.inv(matrix)), atol=1e-9)


def test_the_gradient_is_the_same_where_the_kernels_are_not_kept():
    X, y = table(40)
    runs = read_dataset(X, y).runs
    terms = Term("matern52", (0, 1), ((0, CompoundSymmetry(n_levels=6)),)), Term("matern32", (0,))
    likelihood = Likelihood(Structure(terms), runs)
    state = likelihood.evaluate(likelihood.layout.prior.centre)
    assert len(state.cached) == 2
    for count in (0, 1):
        fewer = replace(state, cached=state.cached[:count])
        np.testing.assert_allclose(likelihood.gradient(fewer)[0], likelihood.gradient(state)[0], rtol=1e-12)
