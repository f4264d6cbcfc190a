"""Batches for several goals, a value to hit, and limits."""

import numpy as np
import pandas as pd
import pytest

from catsearch import CatSearchRegressor, InputError, design, sensitivity, suggest
from catsearch.analysis.aims import Aims, Goal, Worth

X = design({"x": (0, 1), "waste": (0, 1), "kind": ["good", "poor"]}, 20)
# The front has no waste and the good kind, and runs along x.
Y = pd.DataFrame({"yield": np.sqrt(X.x + 0.1) - 0.3 * (X.kind == "poor"), "cost": X.x + X.waste})


@pytest.fixture(scope="module")
def model():
    return CatSearchRegressor("fast").fit(X, Y)


def test_two_goals_spread_the_batch_along_the_front(model, tmp_path):
    batch = suggest(model, 6, {"yield": "maximize", "cost": "minimize"})
    assert (batch.kind == "good").all() and batch.waste.max() < 0.05
    assert np.diff(np.sort(np.r_[0, batch.x, 1])).max() < 0.35
    front = pd.DataFrame(batch.attrs["front"]).query("kind == 'front'")
    assert np.median(np.abs(front["output 0"] - np.sqrt(front["output 1"] + 0.1))) < 0.02
    model.report(tmp_path / "page.html", suggestions=batch)
    assert "Pareto front of yield and cost" in (tmp_path / "page.html").read_text("utf-8")


def test_a_limit_is_kept_and_gains_count_within_it(model):
    batch = suggest(model, 4, {"yield": "maximize"}, limits={"cost": (None, 0.5)})
    assert batch.cost_mean.max() < 0.51 and batch.yield_mean.max() == pytest.approx(np.sqrt(0.6), abs=0.02)
    assert batch.yield_mean.max() < Y["yield"].max() and batch.attrs["chance_of_gain"] > 0.9


def test_a_limit_that_no_run_has_met_is_sought(model):
    batch = suggest(model, 2, {"yield": "maximize"}, limits={"cost": (None, Y.cost.min() / 2)})
    assert batch.cost_mean[0] <= Y.cost.min() / 2 and "No finished run" in batch.attrs["notes"][-1]


def test_a_value_is_hit(model):
    assert suggest(model.outputs_["cost"], 1, 0.7)["mean"][0] == pytest.approx(0.7, abs=0.005)


def test_outputs_with_their_own_runs_and_level_codes_agree(model):
    rows = {"yield": X.index, "cost": X.sort_values("kind", ascending=X.kind[0] == "poor").index[:-2]}
    models = {name: CatSearchRegressor("fast").fit(X.loc[own], Y[name][own]) for name, own in rows.items()}
    batch = suggest(models, 3, {"yield": "minimize", "cost": 1.0})
    for name, own in models.items():
        np.testing.assert_allclose(batch[f"{name}_mean"], own.predict(batch), atol=1e-7)


def test_the_mean_worth_is_in_proportion_to_the_hypervolume():
    def share(f, g):
        runs = {"f": np.array(f, float), "g": np.array(g, float)}
        worth = Worth(Aims({"f": Goal(1), "g": Goal(1)}, {}), runs, np.ones(len(f), bool), runs)
        worth.corner, worth.scales = np.zeros(2), np.ones(2)
        return worth.reached(worth.directions(4096, np.random.default_rng(0))).mean() * np.pi / 4

    assert [share([2], [3]), share([1, 3, 1], [4, 1, 1])] == pytest.approx([6, 6], rel=0.01)


def test_one_output_is_explained_by_name(model):
    assert sensitivity(model, output="yield").loc["waste", "total"] < 0.01
    with pytest.raises(InputError, match="output="):
        sensitivity(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "which output"),
        ({"goal": {"yeild": "maximize"}}, "Did you mean 'yield'"),
        ({"goal": "refine"}, "state it"),
        ({"goal": {"yield": 1}, "limits": {"cost": 0.4}}, "low end, then its high end"),
        ({"goal": {"yield": 1}, "limits": {"cost": (None, None)}}, "open at both ends"),
    ],
)
def test_slips_are_named(model, options, message):
    with pytest.raises(InputError, match=message):
        suggest(model, **options)
