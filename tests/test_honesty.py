"""Seeded checks of accuracy and coverage on new rows. Each fails when its mechanism is taken out."""

import itertools

import numpy as np
import pandas as pd
import pytest

from benchmarks import problems
from catsearch import CatSearchRegressor, heuristics
from catsearch.data.dataset import read_dataset
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.predictive import Predictive
from catsearch.errors import CatSearchWarning
from catsearch.kernels import Structure, Term
from catsearch.kernels.outputs import OUTPUTS
from catsearch.members import GaussianProcess
from catsearch.procedure.calibrate import optimism
from catsearch.procedure.forecast import forecast_error, rows_like
from tests.tables import coverage, relative_error, smooth_function, smooth_table

pytestmark = pytest.mark.filterwarnings("ignore:.*well outside the runs")
NEW, TRUTH = smooth_table(600, seed=99)


def fast(X, y):
    return CatSearchRegressor("fast").fit(X, y)


def test_a_heavy_tail_does_not_carry_the_mean_away():
    y = np.geomspace(1e-5, 1e5, 20)
    log = OUTPUTS["log"](y).at(np.empty(0))
    predictive = Predictive(
        np.array([0.99, 0.01]), [log, log], np.full((2, 1), -1.0), np.array([[0.02], [1.0]])
    )
    (mean, std), (low, high) = predictive.moments(), predictive.interval.T
    assert low < mean < high and std < high - low


def test_a_logged_input_goes_on_mildly_and_is_flagged():
    x = np.linspace(0.05, 1, 30)
    y = 14 * -np.expm1(-0.5 / x)
    model = fast(x[:, None], y)
    with pytest.warns(CatSearchWarning, match="well outside"):
        assert model.predict([[1e-4]])[0] == pytest.approx(14, abs=0.3)


@pytest.mark.filterwarnings("error")
def test_supported_rows_are_not_flagged():
    model = fast(*smooth_table(80))
    assert (model.predict_table(NEW)["note"] == "").all()
    model.predict(NEW)
    with pytest.warns(CatSearchWarning, match="'a' lies well outside"):
        model.predict(NEW.assign(a=60.0))


@pytest.mark.parametrize("count", [2, 3, 4])
def test_intervals_widen_between_the_settings_of_a_grid(count):
    settings = np.linspace(0, 1, count)
    X = pd.DataFrame(itertools.product(settings, settings, "pqrs"), columns=["a", "b", "kind"])
    model = fast(X, smooth_function(X))
    assert coverage(model, NEW, TRUTH) > 0.8
    assert np.diff(model.predict_interval(X)).mean() < np.diff(model.predict_interval(NEW)).mean() / 4


def test_a_factor_that_fixes_an_input_flags_other_pairings():
    X, _ = smooth_table(60)
    X["a"] = X["kind"].map({"p": 0.0, "q": 0.3, "r": 0.7, "s": 1.0})
    model = fast(X, smooth_function(X))
    assert (model.predict_table(X)["note"] == "").all()
    assert (model.predict_table(X.assign(a=0.5))["note"] != "").all()


def test_the_expected_error_is_near_the_actual_one_and_a_failing_level_is_named():
    rng = np.random.default_rng(0)

    def results(X):
        return smooth_function(X) + (X["kind"] == "s") * rng.normal(0, 1.2, len(X))

    X, _ = smooth_table(100)
    model, new = CatSearchRegressor().fit(X, results(X)), results(NEW)
    assert 0.6 < model.validation_["expected_rmse"] / (relative_error(model, NEW, new) * new.std()) < 1.6
    assert any("where kind = s" in sentence for sentence in model.verdict())


def noisy_table(n, seed):
    """Many inputs and few runs, on which a search flatters itself."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n, 6)), columns=list("abcdef")).assign(kind=np.resize(list("pqrstu"), n))
    y = X.iloc[:, :6] @ [2, 1.5, 1, 1, 0.5, 0.5] + np.resize([0, 0.2, 0.5, 0.6, 1, 1.1], n)
    return X, y + rng.normal(0, 0.5, n)


@pytest.fixture(scope="module")
def on_noise():
    return [fast(*noisy_table(36, seed)) for seed in range(10)]


def test_intervals_hold_on_noisy_runs(on_noise):
    assert 0.935 < np.mean([coverage(model, *noisy_table(1000, 99)) for model in on_noise]) < 0.985


def test_calibration_makes_intervals_hold_on_a_simulator():
    """With about as many parameters as runs, the runs' own residuals alone give about 70%."""
    splits = [problems.split("otl", 48, seed) for seed in range(5)]
    fitted = [(fast(a.drop(columns="y"), a.y), b.drop(columns="y"), b.y) for a, b in splits]
    assert np.mean([coverage(*one) for one in fitted]) > 0.9
    assert np.mean([coverage(*one, level=0.5) for one in fitted]) < 0.6  # and not by being wide throughout


def test_runs_on_a_limit_do_not_water_down_the_optimism():
    """Runs far inside a region of zeros say nothing, so they must not make the others look more numerous."""
    x = np.random.default_rng(0).random(25)
    found = []
    for inputs in (x, np.r_[x, np.linspace(-0.6, -0.1, 100)]):
        y = np.maximum(inputs**3 + inputs - 0.2, 0) * (1 + 0.01 * np.cos(1e4 * inputs))
        runs = read_dataset(inputs[:, None], y).runs
        censored = Structure((Term("matern52", (0,)),), link="censored")
        found.append(optimism(Ensemble([GaussianProcess.fit(runs, 0, censored)], np.ones(1))))
    assert found[1] == pytest.approx(found[0], rel=0.3)


def test_the_committee_beats_the_searched_leaders_on_noisy_runs(on_noise, monkeypatch):
    monkeypatch.setattr("catsearch.heuristics.COMMITTEE_SHARE", 0.0)
    alone = [fast(*noisy_table(36, seed)) for seed in range(10)]
    errors = [
        [relative_error(model, *noisy_table(1000, 99)) for model in models] for models in (on_noise, alone)
    ]
    assert np.mean(errors[0]) < 0.99 * np.mean(errors[1])


def test_leave_one_out_in_the_ranking_finds_the_exact_model(monkeypatch):
    """By evidence alone, a simpler structure leads here, with many times the error."""
    splits, log_errors = [problems.split("goldstein", 54, seed) for seed in range(6)], []
    for share in (heuristics.LOO_SHARE, 0.0):
        monkeypatch.setattr(heuristics, "LOO_SHARE", share)
        errors = [relative_error(fast(a.drop(columns="y"), a.y), b.drop(columns="y"), b.y) for a, b in splits]
        log_errors.append(np.log(errors).mean())
    assert log_errors[0] < log_errors[1] - np.log(4)


def test_the_forecast_is_not_inflated_by_the_holes_that_leaving_out_opens():
    """In few dimensions, a space-filling design without one of its runs is far worse near that run."""
    ratios = []
    for seed in range(4):
        train, test = problems.split("branin", problems.PROBLEMS["branin"].sizes[1], seed)
        model = fast(train.drop(columns="y"), train["y"])
        ensemble = model.model_.ensemble
        actual = np.sqrt(np.mean((model.predict(test.drop(columns="y")) - test["y"]) ** 2))
        left_out = np.sqrt(np.mean(ensemble.left_out().std() ** 2))
        ratios.append(np.array([forecast_error(ensemble), left_out]) / actual)
    forecast, left_out = np.exp(np.log(ratios).mean(axis=0))
    assert 0.5 < forecast < 2 < left_out


def test_the_forecast_for_a_full_grid_does_not_rest_on_its_own_runs():
    X = pd.DataFrame(itertools.product("abcd", "efgh", "ijk"), columns=["p", "q", "r"])
    y = X["p"].map(ord) * X["q"].map(ord) / 100 + np.random.default_rng(0).normal(0, 0.3, len(X))
    ensemble = fast(X, y).model_.ensemble
    assert rows_like(ensemble.runs).n_rows == 0
    assert 0.2 < forecast_error(ensemble) < 0.6


def test_made_up_rows_do_not_flatter_batches():
    """The settings of a batch are nearly the same, so a made-up row lies beside a run."""
    rng = np.random.default_rng(0)
    batches = np.repeat(np.arange(12), 5)
    X = pd.DataFrame({"x": np.sort(rng.random(12))[batches] + rng.normal(0, 1e-3, 60)})
    ensemble = CatSearchRegressor("fast").fit(X, np.sin(40 * X["x"] ** 2), groups=batches).model_.ensemble
    assert forecast_error(ensemble) == pytest.approx(np.sqrt(np.mean(ensemble.left_out().std() ** 2)))


def test_one_exact_level_does_not_silence_the_committee_on_the_noisy_ones():
    """The leaders win the log score on the exact level, and give up an input that only the others need."""

    def table(n, seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.random((n, 3)), columns=list("abc")).assign(kind=np.resize(list("pqr"), n))
        return X, np.where(X["kind"] == "p", X["a"], 2 * X["b"] + rng.normal(0, 0.7, n))

    # The noise alone gives 0.68, and leaders alone about 0.93.
    assert np.mean([relative_error(fast(*table(80, seed)), *table(1000, 99)) for seed in (0, 1, 3, 4)]) < 0.83
