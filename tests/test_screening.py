"""HSIC indices and tests, against dense Gram matrices and every permutation."""

import subprocess
import sys
import tracemalloc
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from benchmarks.marrel_functions import Study, marrel_d20
from catsearch import InputError, screen


def centred_gram(column):
    values = np.asarray(column)
    if values.dtype.kind == "f":
        gram = np.exp(-(((values[:, None] - values) / values.std(ddof=1)) ** 2) / 2)
    else:
        gram = (values[:, None] == values).astype(float)
    centring = np.eye(len(values)) - 1 / len(values)
    return centring @ gram @ centring


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "bowl": rng.uniform(-1, 1, n),
            "soil": np.array(["clay", "sand", "rock"])[rng.permutation(n) % 3],
            "skewed": rng.lognormal(0, 2, n),
            "crew": np.array(["a", "b"])[rng.permutation(n) % 2],
        }
    )
    return X, 3 * X["bowl"] ** 2 + (X["soil"] == "sand") + rng.normal(0, 0.1, n)


def test_indices_match_dense_gram_matrices():
    X, y = table(120)
    found, W = screen(X, y), centred_gram(y)
    assert found.index.tolist() == X.columns.tolist()
    assert found.columns.tolist() == ["r2_hsic", "p_value", "selected"]
    for name in X:
        A = centred_gram(X[name])
        assert found["r2_hsic"][name] == pytest.approx(
            np.sum(A * W) / np.sqrt(np.sum(A * A) * np.sum(W * W)), rel=1e-6
        )
    assert found["selected"].tolist() == [True, True, False, False]


def test_both_tests_match_all_permutations():
    X, y = table(7)
    W, orders = centred_gram(y), np.array(list(permutations(range(7))))
    gamma, shuffled = screen(X, y), screen(X, y, test="permutation", n_permutations=20_000)
    for name in X:
        every = np.sum(centred_gram(X[name]) * W[orders[:, :, None], orders[:, None, :]], axis=(1, 2))
        law = stats.gamma(every.mean() ** 2 / every.var(), scale=every.var() / every.mean())
        assert gamma["p_value"][name] == pytest.approx(law.sf(every[0]), rel=1e-6)
        assert shuffled["p_value"][name] == pytest.approx(np.mean(every >= every[0] - 1e-12), abs=0.015)


@pytest.mark.parametrize("level", [0.05, 0.2])
def test_inert_columns_are_selected_at_the_stated_rate(level):
    rng = np.random.default_rng(0)
    X = np.c_[rng.random((60, 250)), rng.integers(0, 4, (60, 250))]
    selected = screen(X, rng.lognormal(size=60), level, categorical=range(250, 500))["selected"]
    for kind in (selected[:250], selected[250:]):
        assert stats.binomtest(int(kind.sum()), 250, level).pvalue > 0.005


@pytest.mark.parametrize("test", ["gamma", "permutation"])
def test_units_labels_column_order_and_pasted_copies_change_nothing(test):
    X, y = table(40)
    other = X.assign(bowl=1e9 * X["bowl"] + 1e10, soil=X["soil"].str[::-1]).iloc[:, ::-1]
    again = screen(pd.concat([other] * 3), np.tile(1e-8 * y, 3), test=test, n_permutations=200)
    pd.testing.assert_frame_equal(
        again.loc[X.columns], screen(X, y, test=test, n_permutations=200), check_names=False
    )


def test_columns_that_cannot_tell_anything_are_not_selected():
    X, y = table(12)
    X = X.assign(fixed=0.1, one_level="a", identifier=list("abcdefghijkl"))
    found = screen(X, y).loc[["fixed", "one_level", "identifier"]]
    assert_allclose(found["p_value"], 1)
    assert not screen(X, np.full(12, 0.3))["selected"].any()


def test_marrel_d20():
    passed = 0
    for seed in range(10):
        selected = screen(*Study(marrel_d20, 20, 300).draw(seed)[:2])["selected"]
        passed += selected[["x2", "x4", "x5"]].all() and selected[15:].sum() <= 1
    assert passed >= 8


def test_memory_stays_far_below_one_gram_matrix():
    X, y = table(10_000)
    tracemalloc.start()
    found = screen(X, y, test="permutation", n_permutations=39)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found["selected"][["bowl", "soil"]].all()
    assert peak < 8 * 10_000**2 / 10


@pytest.mark.parametrize(
    ("rows", "options", "complaint"),
    [
        (0, {}, "at least 6"),
        (5, {}, "at least 6"),
        (20, {"level": 5}, "between 0 and 1"),
        (20, {"test": "gama"}, "Did you mean 'gamma'"),
        (20, {"n_permutations": 0}, "whole number"),
    ],
)
def test_bad_input_is_explained(rows, options, complaint):
    with pytest.raises(InputError, match=complaint):
        screen(*table(rows), **options)


def test_screening_imports_no_search_library():
    code = (
        "import sys; from catsearch import screen; print({'sklearn', 'optuna', 'pymoo'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
