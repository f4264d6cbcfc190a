"""The contract of every registered level kernel, their documented formulas, and adding a new one."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm, helmert
from scipy.spatial.distance import cdist
from scipy.stats import norm

import catsearch
from catsearch import CatSearchRegressor, CatSearchWarning, GPRegressor, InputError
from catsearch.kernels import (
    EHH,
    LVGP,
    REGISTRY,
    CompoundSymmetry,
    Cosine,
    Factor,
    Hypersphere,
    LevelKernel,
    LowRank,
    Nested,
    OneHot,
    Ordinal,
    Resemblance,
    Wasserstein,
    level_kernel,
    register,
)
from catsearch.kernels.partial import Only
from catsearch.kernels.prior import prior
from tests.oracle import PROFILES, differences


def quantiles(count):
    return np.sort(np.random.default_rng(count).normal(size=(count, 20)), axis=1)


def bound(kernel, count):
    return kernel.bind(Factor("kind", range(count))).given_outputs(lambda: quantiles(count))


def drawn(kernel, seed=0):
    centre, scale, lower, upper = kernel.prior
    theta = centre + np.minimum(scale, 1) * np.random.default_rng(seed).uniform(-1, 1, kernel.size)
    return np.clip(theta, lower + 0.01, upper - 0.01)


def examples(count):
    return [kernel for family in REGISTRY.values() for kernel in family.examples(count)]


def label(kernel):
    return f"{kernel.describe(range(20))} on {kernel.n_levels}"


BOUND = list(dict.fromkeys(bound(kernel, count) for count in (2, 3, 4, 8) for kernel in examples(count)))
contract = pytest.mark.parametrize("kernel", BOUND, ids=label)


def assert_covariance(T):
    assert np.isfinite(T).all()
    assert_allclose(T, T.T, atol=1e-12 * T.max())
    assert np.linalg.eigvalsh(T).min() >= -1e-10 * T.max()


@contract
def test_jacobian_matches_finite_differences(kernel):
    theta = drawn(kernel)
    jacobian = kernel.jacobian(theta, kernel.matrix(theta))
    assert jacobian.shape == (kernel.n_levels, kernel.n_levels, kernel.size)
    if kernel.size:
        assert_allclose(jacobian, differences(kernel.matrix, theta), rtol=1e-5, atol=1e-7)


@contract
def test_matrix_is_a_covariance_throughout_the_box(kernel):
    centre, scale, lower, upper = kernel.prior
    assert np.all((lower <= centre) & (centre <= upper) & (scale > 0))
    corners = np.where(np.random.default_rng(0).random((5, kernel.size)) < 0.5, lower, upper)
    for theta in (centre, lower, upper, drawn(kernel), *corners):
        assert_covariance(T := kernel.matrix(theta))
        assert np.flatnonzero(T.diagonal()).tolist() == list(
            kernel.levels if isinstance(kernel, Only) else range(len(T))
        )
        assert np.isfinite(kernel.jacobian(theta, T)).all()


@contract
def test_free_parameters_are_the_ways_in_which_the_matrix_can_change(kernel):
    theta = drawn(kernel)
    T = kernel.matrix(theta)
    # A change of scale does not count, since the term has a variance of its own.
    changes = np.column_stack([T.ravel(), kernel.jacobian(theta, T).reshape(T.size, -1)])
    assert kernel.n_free == np.linalg.matrix_rank(changes, rtol=1e-9) - 1


@contract
def test_starts_are_usable_even_from_degenerate_fits(kernel):
    count, rng = kernel.n_levels, np.random.default_rng(0)
    for curves in (
        rng.normal(size=(count, 12)),
        np.ones((count, 12)),
        np.outer(np.arange(count) - 1, np.ones(12)),
    ):
        covariance = curves @ curves.T
        theta = kernel.start(
            Resemblance(covariance / covariance.diagonal().mean(), cdist(curves, curves) / 5)
        )
        assert np.all((kernel.prior.lower <= theta) & (theta <= kernel.prior.upper))
        assert_covariance(kernel.matrix(theta))
    assert_allclose(kernel.start_from(kernel, theta), theta)


@contract
def test_unseen_levels_come_from_the_prior(kernel):
    count, T = kernel.n_levels, kernel.matrix(drawn(kernel))
    seen = np.arange(count) != 1
    extended = kernel.extended(T, seen, 2)
    assert_covariance(extended)
    assert_allclose(extended[:count, :count][seen][:, seen], T[seen][:, seen])
    # A level with no run and a new label are exchangeable, and favour no seen level.
    for level in (1, count, count + 1):
        assert_allclose(extended[level, :count][seen], T[seen][:, seen].mean(axis=0), atol=1e-12)
        assert extended[level, level] == pytest.approx(extended[1, 1])
    if np.ptp(T) > 0:
        assert extended[count, count] > extended[count, count + 1]


@contract
def test_options_rebuild_the_kernel(kernel):
    rebuilt = level_kernel(**json.loads(json.dumps(kernel.options())))
    assert rebuilt == kernel and hash(rebuilt) == hash(kernel)
    labels = [f"level {code}" for code in range(kernel.n_levels)]
    stated = kernel.unbind(labels).bind(Factor("kind", labels))
    assert stated.given_outputs(lambda: np.array(kernel.quantiles)) == kernel


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(48), "kind": rng.permutation(48) % 6})
    return X, np.sin(3 * X["x"]) * (2 + X["kind"] / 5) + rng.normal(0, 0.02, 48)


@pytest.mark.parametrize("kernel", examples(6), ids=label)
def test_each_example_fits_saves_and_loads(kernel, table, tmp_path):
    X, y = table
    numbers = pd.DataFrame(np.random.default_rng(0).random((12, 3)))
    descriptors = {"kind": numbers} if kernel.name == "descriptors" else None
    model = GPRegressor(levels={"kind": kernel}, n_starts=1, descriptors=descriptors).fit(X, y)
    assert model.leaderboard_["loo_q2"][0] > 0.5 or kernel.name == "only"
    model.save(tmp_path / "model.catsearch")
    loaded, new = catsearch.load(tmp_path / "model.catsearch"), pd.DataFrame({"x": 0.5, "kind": [0, 5, 99]})
    with pytest.warns(CatSearchWarning, match="99"):
        mean, std = model.predict(new, return_std=True)
        assert_allclose(loaded.predict(new, return_std=True), (mean, std), rtol=1e-9)
    assert std[2] >= std[:2].max() * (1 - 1e-9)


C = 9
GROUPS = [[0], [1, 4], [2, 3, 5], [6, 7, 8]]


@pytest.mark.parametrize(
    ("kernel", "count"),
    [
        (CompoundSymmetry(), 1),
        (OneHot(), C),
        (Hypersphere(), C * (C - 1) // 2),
        (Hypersphere(variances=True), C * (C + 1) // 2 - 1),
        (EHH(), C * (C - 1) // 2),
        (LowRank(2), C - 1),
        (LowRank(3), 2 * C - 3),
        (LVGP(2), 2 * C - 3),
        (Ordinal(range(C), "linear"), C - 1),
        (Ordinal(range(C), "normal"), 3),
        (Wasserstein(), 1),
        # Between the 4 groups, then within those of 2, 3 and 3 levels, less the overall scale.
        (Nested(GROUPS, "cs", "cs"), 2 + (1 + 1 + 1) - 1),
        (Nested(GROUPS, "ho", "ho"), 7 + (1 + 2 + 2) - 1),
        (Nested(GROUPS, "he", "he"), 10 + (1 + 3 + 3) - 1),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_published_parameter_counts(kernel, count):
    assert bound(kernel, C).n_free == count


def fitted(kernel):
    kernel = bound(kernel, C)
    theta = drawn(kernel)
    return kernel, theta, kernel.matrix(theta)


def test_compound_symmetry_spans_the_valid_correlations_and_is_diffusion():
    for negative, floor in ((False, 0), (True, -1 / (C - 1))):
        kernel = bound(CompoundSymmetry(negative), C)
        ends = [kernel.matrix(theta)[0, 1] for theta in (kernel.prior.lower, kernel.prior.upper)]
        assert_allclose(sorted(ends), [floor, 1], atol=1e-4)
    T = fitted(CompoundSymmetry())[2]
    beta = -np.log((1 - T[0, 1]) / (1 + (C - 1) * T[0, 1])) / C
    diffusion = expm(-beta * (C * np.eye(C) - 1))
    assert_allclose(T, diffusion / diffusion[0, 0])


def test_onehot_is_a_gaussian_kernel_on_indicator_columns():
    _, theta, T = fitted(OneHot())
    columns = np.diag(np.sqrt(np.exp(theta[0] + theta[1:])))
    assert_allclose(T, np.exp(-cdist(columns, columns, "sqeuclidean")))


def test_lvgp_and_low_rank_follow_their_coordinates():
    kernel, theta, T = fitted(LVGP(2))
    assert_allclose(T, np.exp(-cdist(*[kernel.coordinates(theta)] * 2, "sqeuclidean")))
    kernel, theta, T = fitted(LowRank(2))
    angle = np.arctan2(*kernel.coordinates(theta).T)
    assert_allclose(T, np.cos(angle[:, None] - angle))
    assert np.linalg.matrix_rank(fitted(LowRank(3, variances=True))[2]) == 3


def test_hypersphere_reaches_the_matrix_of_any_angles():
    rng, L = np.random.default_rng(0), np.zeros((4, 4))
    for i in range(4):
        angles = rng.uniform(0.5, np.pi - 0.5, i)
        L[i, : i + 1] = np.r_[np.cos(angles), 1] * np.cumprod(np.r_[1, np.sin(angles)])
    theta = np.arcsinh(L / L.diagonal()[:, None])[np.tril_indices(4, -1)]
    assert_allclose(bound(Hypersphere(), 4).matrix(theta), L @ L.T, atol=1e-12)
    assert fitted(Hypersphere(negative=False))[2].min() > 0


def test_ehh_is_a_gaussian_kernel_between_unit_rows():
    _, theta, T = fitted(EHH())
    rows = np.linalg.cholesky(bound(Hypersphere(negative=False), C).matrix(theta))
    assert_allclose(T, np.exp(-10 * cdist(rows, rows, "sqeuclidean")))


def test_wasserstein_falls_with_the_distance_between_quantiles():
    distance = cdist(quantiles(C), quantiles(C))
    for power in (1, 2):
        logs = np.log(fitted(Wasserstein(power))[2])
        assert_allclose(logs / logs[0, 1], (distance / distance[0, 1]) ** power, atol=1e-12)


@pytest.mark.parametrize("within", ["cs", "ho", "he"])
@pytest.mark.parametrize("between", ["cs", "ho", "he"])
def test_nested_blocks(between, within):
    def assert_type(M, kind):
        assert_covariance(M)
        assert (np.ptp(M.diagonal()) < 1e-12) == (kind != "he")

    T = fitted(Nested(GROUPS, between, within))[2]
    means = np.array([[T[np.ix_(g, h)].mean() for h in GROUPS] for g in GROUPS])
    assert_type(means, between)
    assert (np.ptp(means[np.triu_indices(4, 1)]) < 1e-12) == (between == "cs")
    for g, group in enumerate(GROUPS):
        for h, other in enumerate(GROUPS):
            block = T[np.ix_(group, other)] - means[g, h]
            assert_allclose(block.sum(axis=1) if g == h else block, 0, atol=1e-12)
        if len(group) > 2:
            M = helmert(len(group)) @ T[np.ix_(group, group)] @ helmert(len(group)).T
            assert_type(M, within)
            assert (abs(M[0, 1]) < 1e-12) == (within == "cs")


@pytest.mark.parametrize("warping", ["linear", "normal", "spline"])
@pytest.mark.parametrize(("family", "profile"), [(Ordinal, PROFILES["matern52"]), (Cosine, np.cos)])
def test_ordered_kernels_place_the_levels_along_the_order(family, profile, warping):
    order = [2, 0, 1, 8, 3, 4, 7, 6, 5]
    kernel, theta, T = fitted(family(order, warping))
    position = kernel.coordinates(theta)[:, 0]
    assert np.all(np.diff(position[order]) > 0)
    assert_allclose(T, profile(np.abs(position[:, None] - position)))
    assert np.all(np.diff(T[order[0], order]) < 0)
    if warping == "normal":
        rise = norm.cdf(np.linspace(0, 1, C), theta[1], np.exp(theta[2]))
        assert_allclose(position[order] / position.max(), (rise - rise[0]) / np.ptp(rise), atol=1e-12)


def test_one_model_has_one_form():
    assert bound(Nested([[3, 1], [2, 0]]), 4) == bound(Nested([[0, 2], [1, 3]]), 4)
    assert bound(Ordinal([3, 1, 2, 0]), 4) == bound(Ordinal([0, 2, 1, 3]), 4)
    assert bound(Nested([[0, 1, 2]]), 3) == bound(Nested([[0], [1], [2]]), 3) == bound(CompoundSymmetry(), 3)
    assert (
        len({bound(kernel, 2) for kernel in (CompoundSymmetry(), LVGP(), OneHot(), EHH(), Ordinal([0, 1]))})
        == 1
    )


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: bound(Nested([[0, 1], [2]]), 4), "Level 3 .* listed 0 times"),
        (lambda: bound(Ordinal([0, 1, 1, 2, 3]), 4), "Level 1 .* listed 2 times"),
        (lambda: bound(Ordinal([0, 1, 2, 7]), 4), "no level 7"),
        (lambda: bound(Nested(), 4), "needs groups"),
        (lambda: level_kernel("lvpg"), "Did you mean 'lvgp'"),
        (lambda: level_kernel("lowrank", rnak=2), "Did you mean 'rank'"),
        (lambda: LowRank(0), "whole number"),
    ],
)
def test_faulty_kernels_are_explained(make, complaint):
    with pytest.raises(InputError, match=complaint):
        make()


@dataclass(frozen=True)
class Alternating(LevelKernel):
    """T[a, b] = (-1)^(a + b) rho for distinct levels."""

    def _prior(self):
        return prior(1, 1, 2, -10, 10)

    def _matrix(self, theta):
        sign = (-1.0) ** np.arange(self.n_levels)
        return np.where(np.eye(self.n_levels), 1, np.outer(sign, sign) / (1 + np.exp(-theta[0])))

    def _jacobian(self, theta, T):
        return ((T - np.eye(self.n_levels)) / (1 + np.exp(theta[0])))[:, :, None]

    def _start(self, seen):
        return np.ones(1)


def test_a_new_family_is_found_by_the_search_the_space_file_and_the_store(tmp_path, request):
    register("alternating")(Alternating)
    request.addfinalizer(lambda: REGISTRY.pop("alternating"))
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(48), "kind": list("abcdefgh") * 6})
    y = np.sin(9 * X["x"]) * (-1) ** np.arange(48) + rng.normal(0, 0.05, 48)
    (tmp_path / "space.toml").write_text('levels = ["cs", "alternating"]\n')
    model = CatSearchRegressor("fast", tmp_path / "space.toml").fit(X, y)
    assert "alternating" in model.leaderboard_["structure"][model.weights_.idxmax()]
    model.save(tmp_path / "model.catsearch")
    assert_allclose(catsearch.load(tmp_path / "model.catsearch").predict(X), model.predict(X))
