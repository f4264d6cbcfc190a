"""Logs of skewed inputs that hold zeros, such as doses beside a control. All tables are synthetic."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import catsearch
from catsearch import CatSearchRegressor, GPRegressor, SearchSpace
from catsearch.data.dataset import read_dataset
from catsearch.members import Networks, Ridges
from catsearch.procedure.suspects import by_value
from catsearch.space.bound import BoundSpace
from tests.tables import relative_error

pytestmark = pytest.mark.filterwarnings("ignore:.*well outside the runs")


def doses(rows, seed):
    rng = np.random.default_rng(seed)
    dose = np.where(np.arange(rows) % 8 == 0, 0, 10 ** rng.uniform(-2, 3, rows))
    strain = rng.integers(3, size=rows)
    X = pd.DataFrame({"dose": dose, "hours": np.arange(rows) % 7, "strain": np.array(list("abc"))[strain]})
    truth = 1 / (1 + (dose / 3.0**strain) ** 0.6) + 0.03 * X["hours"].to_numpy()
    return X, truth + 0.02 * rng.standard_normal(rows), truth


def shifted(X, training):
    return X.assign(dose=X["dose"] + training["dose"][training["dose"] > 0].min())


def test_the_log_of_an_input_with_zeros_is_that_of_the_shifted_input(tmp_path):
    (X, y, _), new = doses(50, 0), doses(30, 1)[0]
    new.loc[0, "dose"] = -0.5
    model, oracle = (GPRegressor(log_inputs=["dose"]).fit(table, y) for table in (X, shifted(X, X)))
    expected = oracle.predict(shifted(new, X), return_std=True)
    model.save(tmp_path / "model")
    for one in (model, catsearch.load(tmp_path / "model")):
        assert_allclose(one.predict(new, return_std=True), expected, rtol=1e-5)
    assert_allclose(model.function()(**new), expected[0], rtol=1e-5)
    assert_allclose(model.length_scales_, oracle.length_scales_, rtol=1e-5)


@pytest.mark.parametrize("kind", [Networks, Ridges])
def test_networks_and_ridges_read_it_the_same_way(kind):
    X, y, _ = doses(50, 0)
    own, moved = (read_dataset(table, y).runs for table in (X, shifted(X, X)))
    member, oracle = (kind.fit(runs, 0, None, (0,)) for runs in (own, moved))
    assert_allclose(member.mean(own.points), oracle.predict(moved.points)[0], atol=1e-4)


def test_an_input_with_zeros_is_logged_only_if_that_evens_it_out():
    X, y, _ = doses(50, 0)
    dataset = read_dataset(X.assign(signed=X["dose"] ** 2 - 1, level=np.linspace(1, 9, 50)), y)
    space = BoundSpace.checked(SearchSpace(), dataset.schema, dataset.runs)
    assert {dataset.schema.numeric[j] for j in space.loggable} == {"dose", "level"}
    assert [dataset.schema.numeric[j] for j in space.skewed] == ["dose"]


@pytest.mark.parametrize("seed", range(3))
def test_a_control_at_dose_zero_does_not_cost_the_log_scale(seed):
    (X, y, _), (new, _, truth) = doses(60, seed), doses(300, 9)
    model = CatSearchRegressor("fast").fit(X, y)
    assert relative_error(model, new, truth) < 0.05


def test_zeros_do_not_make_the_largest_of_skewed_inputs_suspect():
    dose = np.r_[0, 0, np.geomspace(0.01, 100, 30), 1000]
    heat = np.r_[np.linspace(300, 320, 32), 0]
    y = np.linspace(0, 1, 33)
    assert not by_value(read_dataset(dose[:, None], y).runs)
    assert [suspect.row for suspect in by_value(read_dataset(heat[:, None], y).runs)] == [32]
