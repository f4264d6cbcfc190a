import numpy as np
import pandas as pd
import pytest

from benchmarks import problems
from benchmarks.level_tables import UNRELATED, level_table
from benchmarks.levels import absolute_tau, rand_index
from catsearch import CatSearchRegressor, GPRegressor, load
from catsearch.levels.relations import level_groups


def fitted(table):
    return CatSearchRegressor("fast").fit(table.drop(columns="y"), table["y"])


def offsets_table(offsets, runs=6, noise=0.02, numeric=True):
    rng = np.random.default_rng(0)
    level = rng.permutation(np.repeat(np.arange(len(offsets)), runs))
    x = rng.random(len(level))
    y = numeric * np.sin(4 * x) + np.asarray(offsets)[level] + noise * rng.standard_normal(len(x))
    table = pd.DataFrame({"x": x, "u": [f"L{a}" for a in level], "y": y})
    return table if numeric else table.drop(columns="x")


def as_sets(groups):
    return set(map(frozenset, groups))


@pytest.fixture(scope="module")
def grouped():
    table, labels = level_table("three groups of curves", 1)
    return table, [labels[g::3] for g in range(3)], fitted(table)


@pytest.mark.parametrize("name", ["f1", "f2", "beam"])
def test_published_groups_are_found(name):
    problem = problems.PROBLEMS[name]
    ((factor, values),) = problem.levels.items()
    labels = problems.level_names(name, factor, len(values))
    model = fitted(problems.split(name, problem.sizes[1], 0)[0])
    assert as_sets(model.groups(factor)) == as_sets(labels[group] for group in problem.groups)


def test_together_and_the_folds_agree_with_the_groups(grouped):
    _, true, model = grouped
    assert rand_index(model.groups("u"), true) == 1
    together = model.together("u")
    same = np.array([[any({a, b} <= set(g) for g in true) for a in together] for b in together])
    assert together.to_numpy()[same].min() > 0.9 and together.to_numpy()[~same].max() < 0.2
    assert np.array_equal(together, together.T) and np.all(np.diag(together) == 1)
    assert level_groups(model.model_.ensemble, 0) == model.model_.relations("u").groups
    assert model.order("u") is None


def test_answers_survive_renaming_and_saving(grouped, tmp_path):
    table, _, model = grouped
    names = {label: f"{99 - k}é" for k, label in enumerate(sorted(set(table["u"])))}
    renamed = fitted(table.assign(u=table["u"].map(names)))
    assert renamed.groups("u") == [[names[a] for a in group] for group in model.groups("u")]
    model.save(tmp_path / "model.catsearch")
    pd.testing.assert_frame_equal(load(tmp_path / "model.catsearch").together("u"), model.together("u"))


def test_distance_is_in_the_units_of_y():
    model = fitted(offsets_table([0, 300, 1000], noise=0.01)).model_
    codes = [model.schema.factors["u"].index(f"L{a}") for a in range(3)]
    assert model.relations("u").distance[codes[0], codes] == pytest.approx([0, 300, 1000], abs=1)


@pytest.mark.parametrize("name", ["travelling wave", "moving bump"])
def test_a_hidden_number_gives_an_order_and_no_groups(name):
    table, labels = level_table(name, 1)
    model = fitted(table)
    assert absolute_tau(model.order("u"), labels) > 0.95
    assert len(model.groups("u")) == 1


def test_each_factor_has_its_own_answer():
    rng = np.random.default_rng(0)
    x, (a, b, c) = rng.random(90), rng.integers(6, size=(3, 90))
    y = np.sin(4 * x) + 2 * (a % 2) + 0.3 * b * (1 + x) + 0.02 * rng.standard_normal(90)
    model = CatSearchRegressor("fast", categorical=["a", "b", "c"])
    model.fit(pd.DataFrame({"x": x, "a": a, "b": b, "c": c}), y)
    assert as_sets(model.groups("a")) == as_sets([[0, 2, 4], [1, 3, 5]])
    assert model.order("b") == list(range(6))
    assert [len(model.groups("b")), len(model.groups("c")), model.order("c")] == [1, 1, None]


def test_unrelated_levels_rarely_get_a_claim():
    models = [fitted(level_table(name, seed)[0]) for name in UNRELATED for seed in range(2)]
    assert sum(len(model.groups("u")) > 1 or model.order("u") is not None for model in models) <= 2


@pytest.mark.parametrize("kernel", ["lvgp", "lowrank", "hypersphere"])
def test_a_kernel_that_learns_noise_by_heart_makes_no_claim(kernel):
    for seed in (1, 2, 3):
        table = level_table("pure noise", seed)[0]
        model = GPRegressor(levels=kernel, shrinkage=False).fit(table.drop(columns="y"), table["y"])
        assert len(model.groups("u")) == 1 and model.order("u") is None


def test_levels_around_a_circle_have_no_order():
    table = offsets_table(np.zeros(10), runs=8, noise=0)
    phase = table["u"].str[1:].astype(int) / 10
    assert fitted(table.assign(y=np.sin(2 * np.pi * (table["x"] + phase)))).order("u") is None


def test_one_level_apart_from_the_rest_is_a_group():
    assert ["L9"] in fitted(offsets_table([0] * 9 + [2])).groups("u")


def test_no_numeric_input():
    assert len(fitted(offsets_table([0, 0, 0, 5, 5, 5], numeric=False)).groups("u")) == 2
    assert fitted(offsets_table([3, 2, 1, 0], numeric=False)).order("u") == ["L3", "L2", "L1", "L0"]


@pytest.mark.parametrize("offsets", [[0], [0, 5]])
def test_one_or_two_levels_leave_nothing_to_claim(offsets):
    model = fitted(offsets_table(offsets, runs=10))
    assert len(model.groups("u")) == 1 and model.order("u") is None
    assert model.together("u").shape == (len(offsets),) * 2


@pytest.mark.filterwarnings("ignore::catsearch.errors.CatSearchWarning")
def test_a_constant_output_leaves_nothing_to_claim():
    model = fitted(offsets_table([0, 0, 0, 0]).assign(y=3.0))
    assert len(model.groups("u")) == 1 and model.order("u") is None


def test_many_levels():
    def stated(offsets):
        table = offsets_table(offsets, runs=3)
        return GPRegressor(n_starts=2).fit(table.drop(columns="y"), table["y"])

    stepped = stated(np.arange(120) % 6)
    assert [len(group) for group in stepped.groups("u")] == [20] * 6
    assert stepped.order("u") is None  # the groups have one, but not their levels
    graded = stated(np.arange(120) / 20)
    assert absolute_tau(graded.order("u"), [f"L{a}" for a in range(120)]) > 0.95
    assert len(graded.groups("u")) == 1
