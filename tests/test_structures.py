"""Any structure can be stated, copied, cloned and fitted again."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import catsearch
from catsearch import CatSearchRegressor, GPRegressor, InputError
from catsearch.kernels import LVGP
from tests.tables import cheap, table

X, Y = table()


def sums_and_bends(n_rows, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.uniform(1, 20, (n_rows, 3)), columns=["a", "b", "c"])
    rows["kind"] = np.resize(list("pqrst"), n_rows)
    size = rows["kind"].map(dict(zip("pqrst", [1, 1.3, 2, 2.2, 4], strict=True)))
    return rows, np.exp(np.sqrt(rows["a"]) / 3 + size / rows["b"] + np.sin(rows["c"] / 4))


def structure_of(estimator):
    return estimator.model_.estimates[0].structure


@pytest.fixture(scope="module")
def searched():
    return cheap(trials=60).fit(*sums_and_bends(60, 0))


def test_every_candidate_is_stated_whole(searched):
    schema, runs = searched.model_.schema, searched.model_.runs
    structures = [estimate.structure for estimate in searched.model_.estimates.values()]
    assert any(len(s.terms) > 1 for s in structures) and any(s.warped for s in structures)
    for row, estimate in searched.model_.estimates.items():
        assert clone(searched.candidate(row))._statement(schema).bind(schema, runs) == estimate.structure


def test_a_clone_of_the_leader_is_about_as_accurate(searched):
    leader, (new, y) = searched.candidate(0), sums_and_bends(300, 1)
    again = clone(leader).fit(*sums_and_bends(60, 0))
    assert structure_of(again) == structure_of(leader)
    assert np.std(again.predict(new) - y) < 1.5 * np.std(leader.predict(new) - y)


def test_a_structure_goes_into_a_script_or_a_file(searched, tmp_path):
    leader, (rows, y) = searched.candidate(0), sums_and_bends(50, 2)
    assert GPRegressor(**leader.structure_).fit(rows, y).structure_ == leader.structure_
    (tmp_path / "space.toml").write_text("trials = 0\n" + leader.structure_toml())
    model = CatSearchRegressor("fast", tmp_path / "space.toml").fit(rows, y)
    assert model.candidate(0).structure_ == leader.structure_


def test_a_stated_sum_is_saved_with_its_terms(tmp_path):
    terms = [{"inputs": ["depth"], "levels": {"soil": LVGP(1)}}, {"kernel": "gaussian", "inputs": ["slope"]}]
    model = GPRegressor(terms=terms, warp_inputs=["depth"], log_inputs=["depth"]).fit(X, Y)
    assert model.leaderboard_["structure"][0] == (
        "matern52(depth) × soil: lvgp(1) + gaussian(slope); log inputs; warped inputs"
    )
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(
        clone(catsearch.load(tmp_path / "model")).fit(X, Y).predict(X), model.predict(X)
    )


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"terms": [{"inputs": ["Depth"]}]}, "Did you mean 'depth'"),
        ({"terms": [{"input": ["depth"]}]}, "Did you mean 'inputs'"),
        ({"terms": [{"levels": {"soil": {"rank": 2}}}]}, "has no name"),
        ({"terms": []}, "at least 1"),
        ({"terms": [{"inputs": ["depth"]}], "levels": "cs"}, "not in both"),
        ({"log_inputs": ["slope"]}, "'slope' goes down to"),
    ],
)
def test_a_structure_that_cannot_be_meant_is_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        GPRegressor(**options).fit(X, Y)
