"""What must not change the answer: units, names, the order of columns, workers and the machine's layout."""

import os
import time

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from catsearch import GPRegressor
from catsearch.procedure import fitting, folds
from catsearch.search import pool as candidates
from tests.tables import SOILS, answer, assert_same_result, cheap, table

pytestmark = pytest.mark.slow

X, Y = table()
X["season"] = np.resize(["wet"] * 3 + ["dry"] * 2, len(X))
NEW = table(12, seed=1)[0].assign(season="dry")


@pytest.fixture(scope="module")
def balanced():
    return cheap("balanced", 12).fit(X, Y)


@pytest.fixture(scope="module", params=["fast", "balanced"])
def model(request):
    return cheap("fast", 24).fit(X, Y) if request.param == "fast" else request.getfixturevalue("balanced")


def assert_alike(model, other, new, unit=1.0):
    """Up to round-off."""
    (mean, std), (other_mean, other_std) = answer(model, NEW), answer(other, new) / unit
    assert np.max(np.abs(other_mean - mean) / std) < 1e-6
    np.testing.assert_allclose(other_std, std, rtol=1e-6)
    np.testing.assert_allclose(other.weights_, model.weights_, atol=1e-6)
    for score in ("q2", "iae", "pva") if model.validation_ else ():
        assert other.validation_[score] == pytest.approx(model.validation_[score], abs=1e-6)


@pytest.mark.parametrize("unit", [1e6, 1e-9, 3.7])
def test_rescaling_the_result(model, unit):
    other = clone(model).fit(X, unit * Y)
    assert_alike(model, other, NEW, unit)
    assert other.leaderboard_["structure"].tolist() == model.leaderboard_["structure"].tolist()
    assert other.groups("soil") == model.groups("soil")


def test_reordering_columns_and_renaming_levels(model):
    names = dict(zip(SOILS, "zyxwvu", strict=True))

    def renamed(rows):
        soil = pd.Categorical(rows["soil"].map(names), sorted(names.values()))
        return rows.assign(soil=soil).iloc[:, ::-1]

    other = clone(model).fit(renamed(X), Y)
    np.testing.assert_array_equal(answer(other, renamed(NEW)), answer(model, NEW))
    assert len(model.groups("soil")) == 2
    assert other.groups("soil") == [[names[soil] for soil in group] for group in model.groups("soil")]


def test_shifting_the_result_when_transforms_are_off():
    model = cheap(trials=10, space={"outputs": ["none"]}).fit(X, Y)
    mean, std = answer(clone(model).fit(X, 1e6 * Y + 1e9), NEW)
    np.testing.assert_allclose([(mean - 1e9) / 1e6, std / 1e6], answer(model, NEW), rtol=1e-3)


def test_inputs_in_huge_and_tiny_units():
    def rescaled(rows):
        return rows.assign(depth=rows["depth"] * 1e10, slope=rows["slope"] * 1e-7)

    model = cheap(trials=10).fit(X, Y)
    assert_alike(model, clone(model).fit(rescaled(X), Y), rescaled(NEW))


def test_memory_layout():
    rows = X[["depth", "slope"]].to_numpy()
    by_row, by_column = (cheap().fit(np.array(rows, order=order), Y) for order in "CF")
    assert_same_result(by_row, by_column, rows[::2])


def test_known_noise_travels_with_its_row():
    noise = np.resize([0.01, 1.0], len(X))
    y = Y + noise * np.random.default_rng(0).normal(size=len(X))
    order = np.random.default_rng(1).permutation(len(X))
    model = GPRegressor().fit(X, y, noise_std=noise)
    shuffled = GPRegressor().fit(X.iloc[order], y.iloc[order], noise_std=noise[order])
    np.testing.assert_allclose(shuffled.predict(NEW), model.predict(NEW), atol=0.02)
    misses = np.abs(shuffled.predict(X) - y)
    assert misses[noise < 1].max() < 0.05 < misses[noise == 1].mean()


def test_each_fit_has_one_blas_thread_and_gives_the_others_back(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, fit = set(), candidates.fit
    monkeypatch.setattr(candidates, "fit", lambda *arguments: seen.update(threads()) or fit(*arguments))
    with threadpool_limits(2):
        before = threads()
        cheap(trials=0).fit(X, Y)
        assert (seen, threads()) == ({1}, before)


@pytest.fixture
def always_a_pool(monkeypatch):
    monkeypatch.setattr(fitting, "_SECONDS_WORTH_A_POOL", 0)


def test_one_seed_gives_one_result_whatever_n_jobs(balanced, always_a_pool, monkeypatch):
    def not_here(*arguments):
        raise AssertionError("a fold ran in the main process")

    # Workers import the real method.
    monkeypatch.setattr(folds, "fit_members", not_here)
    assert_same_result(clone(balanced).set_params(n_jobs=2).fit(X, Y), balanced, NEW)


def test_another_seed_deals_other_folds(balanced):
    other = clone(balanced).set_params(random_state=1).fit(X, Y)
    assert not other.model_.tables["held_out"]["fold"].equals(balanced.model_.tables["held_out"]["fold"])
    assert other.groups("soil") == balanced.groups("soil")


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def on_dask(model, **options):
    with joblib.parallel_config(backend="dask"):
        return clone(model).set_params(n_jobs=-1).fit(X, Y, **options)


def test_dask_gives_the_serial_result(balanced, always_a_pool, client):
    assert_same_result(on_dask(balanced), balanced, NEW)
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_dask_gives_the_serial_result_when_a_worker_dies(balanced, always_a_pool, client):
    before, killed = client.run(os.getpid), []

    def kill_a_busy_worker(stage, share):
        for _ in range(0 if killed else 1000):
            if busy := [address for address, tasks in client.processing().items() if tasks]:
                killed.append(before[busy[0]])
                return os.kill(killed[0], 9)
            time.sleep(0.01)

    assert_same_result(on_dask(balanced, progress=kill_a_busy_worker), balanced, NEW)
    assert killed and killed[0] not in client.run(os.getpid).values()
