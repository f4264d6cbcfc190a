"""Intervals and draws at a level with few runs or none."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from benchmarks import problems
from catsearch import CatSearchRegressor, load
from catsearch.ensemble.calibration import Calibration
from catsearch.procedure.calibrate import log_scores
from tests.tables import coverage

pytestmark = pytest.mark.filterwarnings("ignore::catsearch.errors.CatSearchWarning")
SEEN = list("abcdefghij")


def subjects(names, seed):
    """Exact curves that differ by a standard normal offset."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"subject": np.repeat(names, 8), "time": rng.random(8 * len(names))})
    return X, np.sin(3 * X["time"]).rename("y") + np.repeat(rng.normal(0, 1, len(names)), 8)


def test_with_subjects_as_groups_the_scores_and_the_forecast_are_about_a_new_subject():
    X, y = subjects(SEEN, 0)
    model = CatSearchRegressor().fit(X, y, groups=X["subject"])
    assert 0.6 < model.validation_["expected_rmse"] < 1.6
    assert model.validation_["coverage"] > 0.75


@pytest.fixture(scope="module")
def model():
    return CatSearchRegressor("fast").fit(*subjects(SEEN, 0))


def test_on_exact_runs_the_interval_is_that_of_one_more_draw(model):
    """With offsets that are known exactly, the answer is the textbook's prediction interval."""
    offsets = model.predict(pd.DataFrame({"subject": SEEN, "time": 0.5}))
    expected = stats.t(9, offsets.mean(), offsets.std(ddof=1) * np.sqrt(1.1)).ppf([0.1, 0.9])
    points = model.model_.schema.encode(pd.DataFrame({"subject": ["new"], "time": 0.5}))
    narrowed = replace(model.model_.ensemble, calibration=Calibration(0.1))
    assert_allclose(narrowed.predictive(points).quantiles(np.array([0.1, 0.9]))[0], expected, atol=1e-3)


def test_the_intervals_hold_for_new_subjects(model):
    assert coverage(model, *subjects([f"new {k}" for k in range(200)], 1)) > 0.9


def test_draws_agree_with_the_quantiles_and_keep_a_subject_together(model):
    X = pd.DataFrame({"subject": ["new", "new", "other", "a"], "time": [0.3, 0.6, 0.3, 0.3]})
    draws = model.sample_y(X, 4000, random_state=0)
    assert_allclose(
        np.quantile(draws, [0.1, 0.9], axis=1).T, model.predict_quantiles(X, [0.1, 0.9]), atol=0.15
    )
    together, apart = np.corrcoef(draws[:3])[0, 1:]
    assert together > 0.9 > 0.1 > abs(apart)


def test_calibrating_a_prediction_is_predicting_with_that_calibration(model):
    points = model.model_.schema.encode(pd.DataFrame({"subject": ["new", "a"], "time": 0.5}))
    plain, calibration = replace(model.model_.ensemble, calibration=Calibration()), Calibration(0.1, 0.5)
    before, after = plain.predictive(points), replace(plain, calibration=calibration).predictive(points)
    assert_allclose(before.calibrated(calibration).interval, after.interval, rtol=1e-12)
    y = after.quantiles(np.array([0.7]))[:, 0]
    # The scores of the grid, which starts from a scale of 1, are those of the calibrated distribution.
    step = 1e-3 * np.diff(after.interval)[:, 0]
    density = (after.probabilities(y + step) - after.probabilities(y - step)) / (2 * step)
    scores = log_scores(before, y, np.array([0.1]), 0.5)[0]
    assert_allclose(np.exp(scores) / np.sqrt(2 * np.pi), density, rtol=1e-2)


@pytest.mark.parametrize("level_spread", [True, False])
def test_a_saved_model_keeps_its_kind_of_interval(model, level_spread, tmp_path):
    X, one = pd.DataFrame({"subject": ["new"], "time": 0.5}), copy(model)
    one.model_ = replace(model.model_, ensemble=replace(model.model_.ensemble, level_spread=level_spread))
    one.save(tmp_path / "model")
    loaded = load(tmp_path / "model").predict_interval(X)
    assert_allclose(loaded, one.predict_interval(X), rtol=1e-6)
    assert np.allclose(loaded, model.predict_interval(X), rtol=1e-3) == level_spread


def with_a_rare_level(name, seed):
    """All but one run of a level are dropped. Returns the model, that run, and new rows of that level."""
    train, test = problems.split(name, problems.PROBLEMS[name].sizes[1], seed)
    level = train["u"].iloc[0]
    train, test = train[(train["u"] != level) | (train.index == 0)], test[test["u"] == level]
    X = train.drop(columns="y")
    return CatSearchRegressor("fast").fit(X, train["y"]), X[:1], test


def test_one_run_does_not_vouch_for_its_whole_level():
    covered = []
    for model, _, test in (with_a_rare_level(name, seed) for name in ("f1", "f2") for seed in range(3)):
        points, ensemble = model.model_.schema.encode(test.drop(columns="y")), model.model_.ensemble
        ends = [replace(ensemble, level_spread=on).predictive(points).interval.T for on in (False, True)]
        covered.append([test["y"].between(*interval).mean() for interval in ends])
    without, found = np.mean(covered, axis=0)
    assert without < 0.75 and found > 0.85


def test_a_rare_level_stays_exact_at_its_run_and_its_draws_follow_its_intervals():
    model, run, test = with_a_rare_level("f2", 0)
    assert np.diff(model.predict_interval(run)) < 1e-2
    X = test.drop(columns="y")[:5]
    low, high = model.predict_quantiles(X, [0.1, 0.9]).T[:, :, None]
    draws = model.sample_y(X, 4000, random_state=0)
    assert_allclose(np.mean((low < draws) & (draws < high), axis=1), 0.8, atol=0.03)


@pytest.mark.parametrize(("result", "suspects"), [(2.0, 0), (12.0, 0), (300.0, 1)])
def test_the_only_run_of_a_level_is_suspect_only_if_no_level_could_give_it(result, suspects):
    rng = np.random.default_rng(0)
    offsets = np.resize([0, 1, 3, 4, 5, 6, 7, 8, 9], 60)
    X = pd.DataFrame({"kind": ["lone", *(f"k{offset}" for offset in offsets[1:])], "x": rng.random(60)})
    y = np.r_[result, offsets[1:]] + 0.1 * X["x"]
    assert len(CatSearchRegressor("fast").fit(X, y).suspects_) == suspects
