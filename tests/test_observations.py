"""The model of the observations: noise, links, suspects and blocks, on synthetic tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import catsearch
from catsearch import CatSearchRegressor, GPRegressor, SearchSpace
from catsearch.cli import main
from catsearch.data.dataset import read_dataset
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.links import LINK_NOISE, SOFT_LINKS, censored
from catsearch.gp.sites import settle
from catsearch.kernels.outputs import OUTPUTS
from catsearch.members import Member
from catsearch.procedure.suspects import by_result
from tests.oracle import STRUCTURES, Oracle, differences, some_theta, synthetic_runs
from tests.tables import coverage, relative_error, smooth_table

pytestmark = pytest.mark.filterwarnings("ignore:.*well outside the runs")
NEW, TRUTH = smooth_table(600, seed=99)


def fast(X, y, **options):
    return CatSearchRegressor("fast").fit(X, y, **options)


def batched_runs():
    runs = synthetic_runs()
    return replace(runs, y=np.minimum(runs.y, np.quantile(runs.y, 0.8)), blocks=np.arange(len(runs)) // 3)


@pytest.mark.parametrize(
    "change",
    [
        {"noise": ("inputs",)},
        {"noise": ("levels",)},
        {"noise": ("size",)},
        {"noise": ("inputs", "levels", "batches")},
        {"link": "censored"},
        {"link": "censored", "noise": ("batches",), "output": "log"},
        {"link": "logistic"},
        {"link": "softplus"},
    ],
    ids=str,
)
def test_gradients_match_finite_differences(change):
    likelihood = Likelihood(replace(STRUCTURES["sum"], **change), batched_runs())
    theta = some_theta(likelihood)
    settle(likelihood, theta)
    expected = differences(lambda point: likelihood.evaluate(point).nll, theta)
    assert_allclose(likelihood.gradient(likelihood.evaluate(theta))[0], expected, rtol=1e-5, atol=1e-5)


def test_a_batch_effect_is_a_shared_variance():
    runs = batched_runs()
    likelihood = Likelihood(replace(STRUCTURES["matern52"], noise=("batches",)), runs, restricted=False)
    theta = some_theta(likelihood)
    oracle = Oracle(likelihood, theta)
    K = oracle.K + np.exp(theta[likelihood.layout.noise][-1]) * (runs.blocks[:, None] == runs.blocks)
    ones = np.linalg.solve(K, np.ones(len(K)))
    residual = oracle.t - ones @ oracle.t / ones.sum()
    expected = residual @ np.linalg.solve(K, residual) / len(K)
    assert likelihood.evaluate(theta).variance == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_censored_run_is_a_truncated_normal(side):
    m, deviation = np.array([-2.0, 0.3, 4.0]), np.array([0.5, 1.0, 2.0])
    edge = (0.5 - m) / deviation
    expected = stats.truncnorm(*((edge, np.inf) if side > 0 else (-np.inf, edge)), m, deviation)
    found = censored(np.full(3, 0.5), np.full(3, side), m, deviation**2)
    assert_allclose([found.mean, found.variance], [expected.mean(), expected.var()], rtol=1e-6)
    assert_allclose(found.log_mass, stats.norm.logsf(side * edge))


@pytest.mark.parametrize("name", SOFT_LINKS)
def test_a_soft_link_matches_quadrature(name):
    runs = synthetic_runs()
    link, t = SOFT_LINKS[name](runs, OUTPUTS["none"](runs.y)), np.linspace(-8, 8, 8001)
    weights = stats.norm.pdf(t, link.u[:, None], 0.7) * stats.norm.pdf(
        link.u[:, None], link.curve(t), LINK_NOISE
    )
    found = link.tilted(link.u, np.full(len(runs), 0.49))
    assert_allclose(found.log_mass, np.log(weights.sum(axis=1) * (t[1] - t[0])), atol=0.02)
    assert_allclose(found.mean, weights @ t / weights.sum(axis=1), atol=0.02)


def test_results_cut_at_a_detection_limit_are_censored():
    X, y = smooth_table(80)
    floor = y.quantile(0.3)
    model = fast(X, y.clip(lower=floor))
    assert "censored" in model.leaderboard_.structure[model.weights_.idxmax()]
    assert model.predict_interval(NEW).min() == floor
    assert any("gather at" in note for note in model.notes_)
    uncensored = CatSearchRegressor("fast", SearchSpace(links=["identity"])).fit(X, y.clip(lower=floor))
    errors = [relative_error(one, NEW, TRUTH.clip(lower=floor)) for one in (model, uncensored)]
    assert errors[0] < errors[1] / 3


def test_intervals_follow_noise_that_varies():
    rng = np.random.default_rng(0)
    X, y = smooth_table(160)
    model = fast(X, y + rng.normal(0, 0.02 + 0.6 * X.b**2))
    noisy, loud = TRUTH + rng.normal(0, 0.02 + 0.6 * NEW.b**2), NEW.b > 0.7
    widths = np.diff(model.predict_interval(NEW)).ravel()
    assert np.median(widths[loud]) > 1.8 * np.median(widths[NEW.b < 0.3])
    assert coverage(model, NEW[loud], noisy[loud]) > 0.87


def test_a_new_rows_own_noise_is_used():
    X, y = smooth_table(60)
    noise = np.linspace(0.02, 0.5, 60)
    model = fast(X, y + np.random.default_rng(0).normal(0, noise), noise_std=noise)
    clean = model.predict(NEW, return_std=True, noise_std=0.0)
    loud = model.predict(NEW, return_std=True, noise_std=2.0)
    assert_allclose(loud[0], clean[0], atol=0.15)
    assert clean[1].mean() < 0.3 and loud[1].mean() == pytest.approx(2, rel=0.35)


@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize("slip", [lambda v: 10 * v, lambda v: -v, lambda v: 9999, lambda v: -1])
def test_a_gross_result_is_named_and_does_no_harm(slip, noise):
    X, y = smooth_table(60, noise)
    X.index = y.index = [f"run {k}" for k in range(60)]
    wrong = y.copy()
    wrong["run 17"] = slip(y["run 17"])
    model = fast(X, wrong)
    assert list(model.suspects_.index) == ["run 17"]
    assert any("run 17" in sentence for sentence in model.verdict())
    assert_allclose(model.predict(NEW), fast(X.drop("run 17"), y.drop("run 17")).predict(NEW), atol=0.05)


def test_a_gross_input_is_named():
    X, y = smooth_table(60)
    X.loc[5, "a"] = 51.0
    model = fast(X, y)
    assert model.suspects_["column"].to_dict() == {5: "a"}
    assert relative_error(model, NEW, TRUTH) < 0.02


@pytest.mark.parametrize("rows", [8, 40])
def test_the_command_line_names_a_code_by_its_row_in_the_file(rows, tmp_path):
    X, y = smooth_table(rows)
    X.assign(y=y.mask(y.index == 5, -999)).to_csv(tmp_path / "runs.csv", index=False)
    arguments = [tmp_path / "runs.csv", "--target", "y", "--preset", "fast", "--out", tmp_path / "study"]
    assert "in row 7, y (-999)" in " ".join(
        CliRunner().invoke(main, ["fit", *map(str, arguments)]).output.split()
    )
    assert "in row 7, y (-999)" in (tmp_path / "study" / "report.html").read_text("utf-8")


@pytest.mark.parametrize("seed", range(4))
def test_a_true_peak_in_exact_runs_is_kept(seed):
    X, y = smooth_table(80, seed=seed)
    peak = 15 * np.exp(-((X.a - X.a[0]) ** 2 + (X.b - X.b[0]) ** 2) / (2 * 0.12**2))
    assert fast(X, y + peak).suspects_.empty


def test_the_largest_of_sound_counts_are_seldom_suspect():
    def counts(seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.integers(4, size=(100, 3)), columns=list("abc"))
        return X.astype(str) + "!", rng.poisson(0.15 * np.exp(0.6 * X.sum(axis=1)) * rng.gamma(6, 1 / 6, 100))

    quick = CatSearchRegressor("fast", space=SearchSpace(trials=0, networks=False, ridges=False))
    assert sum(len(quick.fit(*counts(seed)).suspects_) > 0 for seed in range(40, 60)) <= 3


def test_runs_past_a_jump_are_seldom_suspect():
    def collapsing(seed):
        X = pd.DataFrame(np.random.default_rng(seed).random((120, 5)), columns=list("abcde"))
        load = X["a"] + X["b"] + X["c"] * X["d"]
        return X, np.where(load > 1.8, 0.01 * X["e"], 1 - 0.1 * load**2)

    quick = CatSearchRegressor("fast", space=SearchSpace(trials=0, networks=False, ridges=False))
    assert sum(len(quick.fit(*collapsing(seed)).suspects_) > 0 for seed in range(20)) <= 5


class Diagonal(Member):
    """A pilot that predicts y = x, and is as sure of that far away as near the runs."""

    to_state = from_state = None

    @classmethod
    def fit(cls, runs, seed):
        return cls(runs)

    def predict(self, points):
        return points.x[:, 0], np.full(points.n_rows, 0.025**2)


@pytest.mark.parametrize(("miss", "suspects"), [(0.22, []), (2.0, [39])])
def test_a_result_far_past_the_others_is_judged_from_its_prediction(miss, suspects):
    x = np.r_[np.linspace(0, 1, 39), 2.0]
    runs = read_dataset(x[:, None], x + np.r_[np.random.default_rng(0).normal(0, 0.025, 39), miss]).runs
    assert by_result(runs, [Diagonal(runs)], lambda rest: [Diagonal(rest)]) == suspects


def test_rounded_results_are_not_paired_up_as_exact():
    rng = np.random.default_rng(8)
    plate, dose = np.divmod(np.arange(150), 5)
    effects = rng.normal(0, 0.8, 30)[plate] + rng.normal(0, 1.8, 5)[dose]
    y = np.round(effects + rng.normal(0, 0.3, 150))
    X = pd.DataFrame({"plate": plate, "dose": dose}).astype(str).radd("L")
    runs, new = np.split(rng.permutation(150), [85])
    model = CatSearchRegressor(random_state=0).fit(X.iloc[runs], y[runs])
    # Noise and rounding give 0.42, and the plates' effects rest on three runs each.
    assert np.sqrt(np.mean((model.predict(X.iloc[new]) - y[new]) ** 2)) < 0.6


def test_exact_whole_numbers_are_still_predicted_exactly():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 9, (160, 3)), columns=["a", "b", "c"]).drop_duplicates()
    y = 2 * X.a + X.b - X.c
    assert_allclose(fast(X[:70], y[:70]).predict(X[70:]), y[70:], atol=1e-3)


def test_suspects_can_be_kept():
    X, y = smooth_table(40)
    y[3] *= 10
    assert CatSearchRegressor("fast", SearchSpace(outliers=False)).fit(X, y).suspects_.empty


def test_batches_get_intervals_for_a_new_batch():
    covered = []
    for seed in range(4):
        rng, batch = np.random.default_rng(seed), np.arange(575) // 5
        X = pd.DataFrame({"a": rng.random(115)[batch], "b": rng.random(575)})
        y = np.sin(4 * X.a) + X.b + rng.normal(0, 0.3, 115)[batch] + rng.normal(0, 0.05, 575)
        covered.append(coverage(fast(X[:75], y[:75], groups=batch[:75]), X[75:], y[75:]))
    assert np.mean(covered) > 0.9


def test_series_in_long_form_are_blocks_and_a_grid_is_not():
    rng, run = np.random.default_rng(0), np.arange(60) // 6
    X = pd.DataFrame({"a": rng.random(10)[run], "b": rng.random(10)[run], "t": np.arange(60) % 6 / 5})
    assert_allclose(read_dataset(X, X.sum(axis=1)).runs.blocks, run)
    grid = X[["t"]].assign(a=run / 9)
    assert len(set(read_dataset(grid, grid.sum(axis=1)).runs.blocks)) == 60


def test_replicates_of_a_lone_factor_predict_each_other():
    X = pd.DataFrame({"kind": np.resize(list("pqrs"), 24)})
    y = np.resize([1.0, 5.0, 2.0, 9.0], 24) + np.random.default_rng(0).normal(0, 0.2, 24)
    assert GPRegressor().fit(X, y).leaderboard_["loo_q2"].max() > 0.9


@pytest.mark.parametrize("splitter", [GroupKFold(3), TimeSeriesSplit(3)], ids=["groups", "time"])
def test_a_splitter_sets_the_folds(splitter):
    X, y = smooth_table(48, 0.1)
    groups = np.arange(48) // 4
    rows = CatSearchRegressor("fast", cv=splitter).fit(X, y, groups=groups).model_.held_out.rows
    given = groups if isinstance(splitter, GroupKFold) else None
    expected = [list(held_out) for _, held_out in splitter.split(X, y, given)]
    assert rows.groupby("fold")["run"].agg(list).tolist() == expected


@pytest.mark.parametrize(
    "options", [{"link": "censored"}, {"link": "logistic"}, {"noise": ["inputs", "levels", "size"]}], ids=str
)
def test_a_saved_model_keeps_its_observations_whatever_the_rule_for_limits(options, tmp_path, monkeypatch):
    X, y = smooth_table(40, 0.1)
    model = GPRegressor(**options).fit(X, y.clip(*y.quantile([0.2, 0.8])))
    model.save(tmp_path / "model")
    monkeypatch.setattr("catsearch.data.runs._GATHERED", 1000)
    assert_allclose(catsearch.load(tmp_path / "model").predict_interval(NEW), model.predict_interval(NEW))
