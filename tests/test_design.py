"""First runs, and the description of the inputs that they come from."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from catsearch import CatSearchWarning, InputError, design
from catsearch.analysis.linear import read_constraints
from catsearch.data.schema import Schema

UNIT = {"low": 0, "high": 1}


def test_numbers_fill_their_strata_and_levels_and_their_pairs_are_balanced():
    inputs = {"x": UNIT, "z": stats.norm(), "a": list("pqrs"), "b": list("uvw"), "c": [True, False]}
    runs = design(inputs, 24)
    assert list(runs) == list(inputs) and runs["c"].dtype == bool
    for shares in (runs["x"], stats.norm.cdf(runs["z"])):
        assert np.abs(np.sort(shares) - (np.arange(24) + 0.5) / 24).max() < 0.51 / 24
    for first, second in ("ab", "ac", "bc"):
        assert np.ptp(pd.crosstab(runs[first], runs[second]).to_numpy()) == 0


def test_runs_keep_further_apart_than_those_of_any_of_twenty_plain_hypercubes():
    plain = max(pdist(stats.qmc.LatinHypercube(3, rng=seed).random(30)).min() for seed in range(20))
    assert pdist(design(dict.fromkeys("abc", (0, 1)), 30)).min() > plain


def test_steps_logs_and_conditions():
    inputs = {
        "family": ["forest", "net"],
        "trees": {"low": 10, "high": 60, "step": 10, "when": {"family": "forest"}},
        "rate": {"low": 1e-9, "high": 1e-3, "log": True},
        "dose": {"low": 0.1, "high": 0.3, "step": 0.1},
    }
    runs = design(inputs, 12)
    assert runs["trees"].isna().equals(runs["family"] == "net")
    assert sorted(runs["trees"].dropna()) == [10, 20, 30, 40, 50, 60]
    assert np.histogram(np.log10(runs["rate"]), 6, (-9, -3))[0].tolist() == [2] * 6
    assert runs["dose"].value_counts().to_dict() == {0.1: 4, 0.2: 4, 0.3: 4}


@pytest.mark.parametrize("part", [UNIT, UNIT | {"step": 0.05}])
def test_constraints_and_forbidden_combinations_are_honoured(part):
    study = {
        "inputs": dict.fromkeys("abcdefgh", part)
        | {"oven": ["hot", "cold"], "pan": ["tin", "glass", "clay"]},
        "constraints": ["a + b + c + d + e + f + g + h = 1", "a <= 2 * b"],
        "forbidden": [{"oven": "hot", "pan": "glass"}, {"pan": "tin", "c": {"low": 0.1}}],
    }
    runs = design(study, 30)
    np.testing.assert_allclose(runs[list("abcdefgh")].sum(axis=1), 1)
    assert runs.query(
        "a > 2 * b + 1e-9 or (oven == 'hot' and pan == 'glass') or (pan == 'tin' and c >= 0.1)"
    ).empty
    assert not runs.duplicated().any() and runs["pan"].value_counts().min() >= 8
    assert runs["h"].min() >= 0 and runs["h"].max() > 0.2


def test_a_forbidden_corner_leaves_no_other_corner_empty():
    forbidden = [{"a": (0.5, None), "b": (0.5, None)}, {"k": "p", "j": "u"}]
    runs = design({"a": UNIT, "b": UNIT, "k": ["p", "q"], "j": ["u", "v"]}, 24, forbidden=forbidden)
    for corners in (runs[["a", "b"]] >= 0.5, runs[["k", "j"]]):
        assert len(corners.value_counts()) == 3 and corners.value_counts().min() >= 4


def test_a_copula_shapes_the_runs():
    study = {
        "inputs": {"a": stats.norm(), "b": stats.norm()},
        "copula": [{"inputs": ["a", "b"], "correlation": 0.8}],
    }
    assert design(study, 60).corr().iloc[0, 1] == pytest.approx(0.8, abs=0.15)


def test_further_runs_go_where_the_existing_ones_are_not():
    existing = pd.DataFrame({"x": np.linspace(0, 0.48, 10), "kind": ["a"] * 8 + ["b", "retired"]})
    runs = design({"x": UNIT, "kind": ["a", "b"]}, 9, existing=existing)
    assert runs["x"].min() > 0.5 and runs["kind"].value_counts().to_dict() == {"b": 8, "a": 1}


def test_a_small_grid_is_run_whole_before_anything_repeats():
    inputs = {"a": ["p", "q", "r"], "b": [1, 2, 3], "c": ["u", "v"]}
    assert not design(inputs, 18).duplicated().any()
    with pytest.warns(CatSearchWarning, match="Only 18 of the 20"):
        assert design(inputs, 20)["b"].dtype.kind == "i"


def test_constraints_are_read_with_awkward_names():
    schema = Schema(("a", "a - b", "T (°C)"), ("a", "a - b", "T (°C)"), {})
    low, high = read_constraints("-1 <= 2 a - b - T (°C) * 0.5 + a <= 3e1", schema)
    assert (high.weights.tolist(), high.bound, high.equal) == ([1, 2, -0.5], 30, False)
    assert (low.weights.tolist(), low.bound) == ([-1, -2, 0.5], 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"constraints": ["width + hieght <= 1"]}, "Did you mean 'height'"),
        ({"constraints": ["width * height <= 1"]}, "Cannot read"),
        ({"constraints": ["width + height = 3"]}, "No run within"),
        ({"constraint": []}, "Did you mean 'constraints'"),
        ({"forbidden": [{"width": {"low": 0}}]}, "leave no run"),
        ({"copula": [{"inputs": ["width", "height"], "correlation": 1}]}, "cannot all hold"),
        ({"inputs": {"x": {"low": 0}}}, "by low and high"),
        ({"inputs": {"x": UNIT | {"log": True}}}, "above 0"),
        ({"inputs": {"x": UNIT | {"step": 2}}}, "fits into its range"),
        ({"inputs": {"x": UNIT | {"stpe": 0.1}}}, "unknown key 'stpe'"),
        ({"inputs": {"x": UNIT | {"when": {"kind": "a"}}}}, "one factor"),
    ],
)
def test_slips_are_named(change, message):
    with pytest.raises(InputError, match=message):
        design({"inputs": {"width": UNIT, "height": UNIT}} | change)
