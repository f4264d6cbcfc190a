"""Suggestions that can be run: they obey what the runs obey, avoid failures, and say true things."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from catsearch import CatSearchRegressor, InputError, sensitivity, suggest
from catsearch.analysis.habits import habits_of
from catsearch.data.schema import Schema
from catsearch.report.study import study_sections

pytestmark = pytest.mark.filterwarnings("ignore:The model is weak")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(X, y, **options):
    return CatSearchRegressor("fast").fit(X, y, **options)


def habits(table):
    schema = Schema.infer(table, None)
    return habits_of(schema, schema.encode(table), (), ()).words


def test_a_rounded_total_is_kept(rng):
    X = (
        pd.DataFrame(100 * rng.dirichlet(np.ones(4), 25), columns=list("abcd"))
        .round(1)
        .assign(T=rng.random(25))
    )
    model = fitted(X, X.a + 0.8 * X.b + X["T"])
    for batch in (suggest(model), suggest(model, goal="learn", ranges={"a": (10, 20)})):
        np.testing.assert_allclose(batch[list("abcd")].sum(axis=1), 100)
        assert len(batch) == 8 and "a + b + c + d = 100" in batch.attrs["notes"][0]
    assert suggest(model, like_runs=False)[list("abcd")].sum(axis=1).max() > 110


@pytest.mark.parametrize("kind", [int, bool])
def test_one_hot_columns_stay_so(rng, kind):
    X = pd.get_dummies(pd.Series(np.resize(list("pqr"), 18)), dtype=kind).assign(x=rng.random(18))
    assert (suggest(fitted(X, 2.0 * X.p + X.q + X.x))[list("pqr")].sum(axis=1) == 1).all()


def test_habits_are_found_in_each_form_and_not_by_chance(rng):
    free = pd.DataFrame(rng.random((36, 3)), columns=list("abc"))
    assert habits(free.assign(d=free.a + 2 * free.c).round(3)) == ("- a - 2 * c + d = 0",)
    assert habits(free.assign(p=np.arange(36) % 3 == 0, q=np.arange(36) % 3 == 1)) == (
        "at most one of p and q is set",
    )
    for _ in range(30):
        table = pd.DataFrame(rng.random((12, 4)).round(2), columns=list("abcd")).assign(
            on=rng.integers(2, size=12), up=rng.integers(2, size=12), kind=rng.choice(list("uvw"), 12)
        )
        assert [words for words in habits(table) if "log" not in words] == []


@pytest.mark.parametrize("count", [2, 5])
def test_each_level_keeps_its_own_values(rng, count):
    masses = pd.Series(rng.uniform(100, 300, count).round(1), [f"L{k}" for k in range(count)])
    X = pd.DataFrame(
        {"ligand": np.resize(masses.index, 20), "mass": np.resize(masses, 20), "T": rng.random(20)}
    )
    batch = suggest(fitted(X, X.mass / 100 + X["T"]), goal="learn")
    assert batch["mass"].tolist() == masses[batch.ligand].tolist() and "own mass" in batch.attrs["notes"][0]


def test_the_open_rows_of_a_table_can_be_its_candidates_and_keep_their_columns():
    table = pd.DataFrame(product("abcd", [1.0, 2, 3, 4]), columns=["ligand", "T"]).assign(
        well=range(100, 116)
    )
    table["mass"], made = (
        table.ligand.map({"a": 1.0, "b": 2.5, "c": 3.1, "d": 4.2}),
        [0, 1, 3, 5, 6, 7, 8, 9, 10],
    )
    X = table.drop(columns="well")
    model = fitted(X.loc[made], (X.mass + X["T"])[made], pending=X.drop(made))
    batch = suggest(model, 3, candidates=table)
    assert not set(batch.index) & set(made) and 15 in batch.index
    pd.testing.assert_frame_equal(batch[list(table)], table.loc[batch.index], check_dtype=False)


def test_low_decades_are_reached(rng):
    X = pd.DataFrame({"rate": 10 ** rng.uniform(-12, -5, 25), "bias": rng.random(25)})
    batch = suggest(fitted(X, -((np.log10(X.rate) + 10.5) ** 2) - X.bias), 4)
    assert np.log10(batch.rate[0]) == pytest.approx(-10.5, abs=0.2)


def test_the_batch_stays_out_of_where_runs_fail(rng):
    X = pd.DataFrame(rng.random((50, 2)), columns=["a", "b"])
    works = X[X.a < 0.7]
    batch = suggest(fitted(works, 3 * works.a + works.b, failed=X.drop(works.index)))
    assert (batch.a >= 0.7).sum() <= 2 and batch.a.median() > 0.55 and batch.b.max() > 0.95
    assert 0 < sum(batch.attrs["chance_of_failing"]) < 1


def test_scattered_failures_bar_no_region(rng):
    X = pd.DataFrame(rng.random((50, 2)), columns=["a", "b"])
    works = X.drop(X.sum(axis=1).sort_values().index[2::4])
    batch = suggest(fitted(works, works.a + works.b, failed=X.drop(works.index)), 4)
    assert batch["mean"].max() > 1.85 and batch.attrs["chance_of_failing"] == pytest.approx(
        [0.24] * 4, abs=0.15
    )


def test_gains_count_from_the_best_allowed_run(rng):
    X = pd.DataFrame(rng.random((400, 2)), columns=["a", "b"])
    runs = X[(X.a + X.b < 0.6) | (X.a + X.b > 1.3)][:20]
    model, cheap = fitted(runs, runs.a + 1.1 * runs.b), X[X.a + X.b < 1]
    for limit in (
        {"candidates": cheap},
        {"candidates": cheap.drop(runs.index, errors="ignore")},
        {"constraints": ["a + b <= 1"]},
    ):
        batch = suggest(model, 4, **limit)
        assert batch.attrs["chance_of_gain"] > 0.95 and batch["mean"].max() > 1


def test_sentences_and_the_map_agree_with_the_sheet(rng):
    grid = pd.DataFrame(product("abcde", "pqrs", "uvw"), columns=["ligand", "base", "solvent"]).sample(
        30, random_state=0
    )
    y = 98 - 15.0 * grid.ligand.map("abcde".index) - 6 * grid.base.map("pqrs".index) - 4 * rng.random(30)
    model = CatSearchRegressor("fast", bounds=(0, 100)).fit(grid, y - y.max() + 98)
    assert "by 1 or more" in suggest(model).attrs["notes"][-1]
    batch = suggest(model, goal="minimize", margin=0.1)
    chances = batch.reason.str.extract(r"(\d+)% chance")[0].astype(float)
    assert chances.max() <= max(100 * batch.attrs["chance_of_gain"] + 0.5, 1)
    cells = pd.DataFrame(batch.attrs["level_map"]).set_index(["row", "column"])["best"]
    best = batch.groupby(["ligand", "base"])["mean"].min()
    np.testing.assert_allclose(cells[best.index], best)


def test_an_input_that_does_not_apply_is_left_empty(rng):
    X = pd.DataFrame(
        {"family": np.resize(["forest", "net"], 24), "trees": rng.random(24), "x": rng.random(24)}
    )
    X["trees"] = X.trees.where(X.family == "forest")
    model = fitted(X, X.x + X.trees.fillna(0.5))
    batch = suggest(model, 8, "learn")
    assert batch.trees.isna().equals(batch.family == "net")
    # Half of the runs have the variance of trees, which equals that of x.
    assert sensitivity(model).loc["trees", "total"] == pytest.approx(1 / 3, abs=0.08)


def test_the_study_sets_the_region_and_the_goal(rng):
    X = pd.DataFrame({"x": rng.uniform(2, 8, 12), "kind": np.resize(["a", "b"], 12)})
    study = {
        "inputs": {"x": {"low": 0, "high": 10, "step": 0.5}},
        "forbidden": [{"kind": "a", "x": {"high": 3}}],
        "goal": "minimize",
    }
    batch = suggest(model := fitted(X, X.x + (X.kind == "b") / 2, study=study), 3)
    assert [table.rows for table in study_sections(model.model_)[0].tables] == [
        [["x", "low 0, high 10, step 0.5"]],
        [["Forbidden", "kind a, x (high 3)"], ["Goal", "minimize"]],
    ]
    assert batch.loc[0, ["x", "kind"]].tolist() == [0, "b"] and not (batch.x % 0.5).any()


def test_a_pipeline_gets_rows_in_its_own_units_and_a_table_is_called_one(rng):
    X = pd.DataFrame(100 + 10 * rng.random((15, 2)), columns=["a", "b"])
    pipeline = make_pipeline(StandardScaler(), CatSearchRegressor("fast")).fit(X, -((X.a - 104) ** 2) - X.b)
    assert suggest(pipeline, 1).a[0] == pytest.approx(104, abs=0.3)
    others = pd.DataFrame({"a": [101.0, 104], "b": [102.0, 102]})
    assert suggest(pipeline, 1, candidates=others)[["a", "b"]].equals(others[1:])
    with pytest.raises(InputError, match="is a table"):
        suggest(X)
