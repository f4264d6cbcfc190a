import numpy as np
import pandas as pd
import pytest
from pymoo.indicators.hv import HV

from catsearch import CatSearchRegressor, GPRegressor, SearchSpace
from catsearch.search.features import tags
from catsearch.search.objectives import Front
from catsearch.search.sampler import learned_weights
from catsearch.space.bound import BoundSpace
from catsearch.space.proposals import proposals

RUNS = pd.read_csv("examples/waves.csv")
X, Y = RUNS.drop(columns="height"), RUNS["height"]


@pytest.fixture(scope="module")
def model():
    return CatSearchRegressor().fit(X, Y)


def test_the_front_runs_from_plain_to_rich_and_has_refit_scores(model):
    front = model.pareto_front_
    assert len(front) >= 5 and front["n_parameters"].max() >= 3 * front["n_parameters"].min()
    assert front["refit_q2"].notna().all()
    (simplest,) = model.leaderboard_.query("simplest").itertuples()
    assert simplest.pareto and simplest.loo_rmse < 1.5 * front["loo_rmse"].min()


def test_the_hypervolume_is_that_of_pymoo(monkeypatch):
    rng, front = np.random.default_rng(0), Front(39)
    points = np.c_[-rng.random(30), rng.integers(1, 40, 30), rng.integers(4, size=30)]
    monkeypatch.setattr(
        "catsearch.search.objectives.objectives", lambda fit: (fit[0], int(fit[1]), int(fit[2]))
    )
    for point in points:
        front.add(type("Scored", (), {"fit": point}))
    logged = np.c_[points[:, 0], np.log(points[:, 1]), points[:, 2] / 4]
    assert front.volume == pytest.approx(HV(ref_point=np.array([0, np.log(41), 1]))(logged))


def test_the_sampler_has_weights_for_each_kind_of_move(model):
    space = BoundSpace(SearchSpace(), model.model_.schema, model.model_.runs)
    assert {("leader", tags(one)[2]) for one in proposals(space)} <= set(learned_weights())


def test_a_structure_is_told_in_words_with_parameters_in_the_users_units():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(
        {"depth": rng.uniform(0, 500, 120), "load": rng.random(120), "soil": rng.choice(list("abc"), 120)}
    )
    y = pd.Series(50 * np.sin(runs["depth"] / 60) + 2 * rng.standard_normal(120), name="sag")
    terms = [{"inputs": ["depth"], "levels": {"soil": {"name": "nested", "groups": [["a"], ["b", "c"]]}}}]
    model = GPRegressor(terms=[*terms, {"levels": {"soil": "independent"}}]).fit(runs, y)
    assert model.leaderboard_["description"][0].startswith(
        "sag is the sum of 2 parts: a smooth effect of depth that depends on soil; and an offset for each "
        "soil. The levels of soil form 2 groups"
    )
    assert model.leaderboard_["description"][0].endswith("It ignores load.")
    values = model.parameters().set_index("parameter")["value"]
    assert values["length-scale"] == pytest.approx(model.length_scales_["depth"])
    assert values["deviation"] == pytest.approx(2, rel=0.2)
    assert model.summary()["members"][0]["parameters"][1]["unit"] == "units of depth"
