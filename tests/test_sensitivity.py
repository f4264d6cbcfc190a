"""Sobol indices and main effects, against functions whose values are known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.analysis_sensitivity import OFFSETS, ishigami, mixed
from catsearch import CatSearchRegressor, CatSearchWarning, InputError, sensitivity
from catsearch.analysis.dependence import varying_together
from catsearch.analysis.effects import main_effects
from catsearch.data.schema import Schema


def fitted(table):
    return CatSearchRegressor("fast").fit(table.drop(columns="y"), table["y"])


@pytest.fixture(scope="module")
def model():
    return fitted(mixed(0)[0])


@pytest.mark.parametrize("problem", [ishigami, mixed])
def test_indices_match_the_exact_ones(problem):
    table, _, exact = problem(1)
    found = sensitivity(fitted(table))
    assert (found[["first", "total"]] - exact).abs().max(axis=None) < 0.03
    assert found["total"].is_monotonic_decreasing
    for kind in exact:
        assert found[kind].between(found[f"{kind}_lower"], found[f"{kind}_upper"]).all()


def test_stated_laws_change_the_shares(model):
    # With kind fixed at slope 1, the variances are 1/2 for x1, 9/48 for x2 and 1/4 for grade.
    laws = {"kind": "b", "x2": stats.uniform(0, 0.5), "grade": {"low": 0.5, "high": 0.5}}
    found = sensitivity(model.model_, laws).loc[["x1", "x2", "grade", "kind"], "total"]
    np.testing.assert_allclose(found, np.array([1 / 2, 9 / 48, 1 / 4, 0]) / (15 / 16), atol=0.02)


@pytest.mark.filterwarnings("ignore::catsearch.CatSearchWarning")
def test_few_runs_give_wider_intervals(model):
    few, many = sensitivity(fitted(mixed(0, 16)[0])), sensitivity(model)
    assert (few.total_upper - few.total_lower).max() > 3 * (many.total_upper - many.total_lower).max()


def test_main_effects_match_the_exact_curves(model):
    effects = dict(list(main_effects(model).groupby("input")))
    np.testing.assert_allclose(
        effects["x1"]["mean"], 2 * np.sin(2 * np.pi * effects["x1"].value) + 1.5, atol=0.06
    )
    np.testing.assert_allclose(effects["grade"]["mean"], effects["grade"].level.map(OFFSETS) + 1.5, atol=0.06)


def test_inputs_that_vary_together_get_a_notice():
    table = mixed(0, 60)[0]
    with pytest.warns(CatSearchWarning, match="vary together in the runs: 'x2' with 'x3'"):
        found = sensitivity(fitted(table.assign(x3=table.x2 + 0.3 * table.x3)))
    assert "vary together" in found.attrs["notes"][0]


def test_dependence_is_found_between_any_kinds_of_input_and_not_by_chance():
    def together(table):
        schema = Schema.infer(table, None)
        return varying_together(schema, schema.encode(table))

    table, rng = mixed(0, 60)[0].drop(columns="y"), np.random.default_rng(0)
    assert together(table.assign(grade=np.where(table.x1 > 0.5, "big", "small"))) == "'x1' with 'grade'"
    assert together(table.assign(grade=table.kind == "a")) == "'kind' with 'grade'"
    assert together(pd.DataFrame(rng.dirichlet(np.ones(8), 60), columns=list("abcdefgh"))).startswith(
        "'a', 'b'"
    )
    assert sum(together(mixed(seed, 30)[0].drop(columns="y")) is not None for seed in range(40)) <= 1


def test_an_output_that_cannot_vary_has_no_shares(model):
    with pytest.warns(CatSearchWarning, match="does not vary"):
        found = sensitivity(model, {"x1": 0.3, "x2": 0.5, "x3": 0.5, "kind": "a", "grade": "low"})
    assert (found == 0).all(axis=None)


def test_an_unfitted_model_is_refused():
    with pytest.raises(InputError, match="Call fit"):
        sensitivity(CatSearchRegressor())
