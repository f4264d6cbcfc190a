import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks import problems
from benchmarks.level_tables import UNRELATED, known_groups, level_table
from benchmarks.levels import absolute_tau, pair_probabilities, rand_index
from catsearch import CatSearchRegressor, GPRegressor, InputError, load
from catsearch.levels.evidence import Whitened
from catsearch.levels.particles import filtered, size_priors
from catsearch.levels.relations import ALL_DIFFERENT, GROUPS, NO_EFFECT, UNDECIDED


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


def test_together_agrees_with_the_groups(grouped):
    _, true, model = grouped
    assert rand_index(model.groups("u"), true) == 1
    together = model.together("u")
    same = np.array([[any({a, b} <= set(g) for g in true) for a in together] for b in together])
    assert together.to_numpy()[same].min() > 0.9 and together.to_numpy()[~same].max() < 0.2
    assert np.array_equal(together, together.T) and np.all(np.diag(together) == 1)
    assert model.grouping("u")["finding"] == "groups"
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
    assert len(model.groups("u")) == len(labels)


def test_each_factor_has_its_own_answer():
    rng = np.random.default_rng(0)
    x, (a, b, c) = rng.random(90), rng.integers(6, size=(3, 90))
    y = np.sin(4 * x) + 2 * (a % 2) + 0.3 * b * (1 + x) + 0.02 * rng.standard_normal(90)
    model = CatSearchRegressor("fast", categorical=["a", "b", "c"])
    model.fit(pd.DataFrame({"x": x, "a": a, "b": b, "c": c}), y)
    assert as_sets(model.groups("a")) == as_sets([[0, 2, 4], [1, 3, 5]])
    assert model.order("b") == list(range(6))
    assert [len(model.groups("b")), len(model.groups("c")), model.order("c")] == [6, 1, None]


def test_unrelated_levels_rarely_get_a_claim():
    models = [fitted(level_table(name, seed)[0]) for name in UNRELATED for seed in range(2)]
    assert (
        sum(model.grouping("u")["finding"] == "groups" or model.order("u") is not None for model in models)
        <= 2
    )


@pytest.mark.parametrize("kernel", ["lvgp", "lowrank", "hypersphere"])
def test_a_kernel_that_learns_noise_by_heart_makes_no_claim(kernel):
    for seed in (1, 2, 3):
        table = level_table("pure noise", seed)[0]
        model = GPRegressor(levels=kernel, shrinkage=False).fit(table.drop(columns="y"), table["y"])
        assert model.grouping("u")["finding"] in (NO_EFFECT, UNDECIDED) and model.order("u") is None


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
def test_one_or_two_levels_stand_alone_and_have_no_order(offsets):
    model = fitted(offsets_table(offsets, runs=10))
    assert len(model.groups("u")) == len(offsets) and model.order("u") is None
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
    assert len(graded.groups("u")) == 120


@pytest.mark.parametrize(
    ("offsets", "runs", "noise", "finding", "words"),
    [
        ([0] * 5, 20, 0.1, NO_EFFECT, "u has no effect"),
        ([0] * 5, 8, 0.0, NO_EFFECT, "u has no effect"),
        ([0, 0, 1, 1, 1], 10, 0.05, GROUPS, "fall into 2 groups"),
        ([0, 1, 2, 3, 4], 10, 0.05, ALL_DIFFERENT, "All 5 levels of u differ"),
        (np.arange(8) / 20, 4, 0.15, UNDECIDED, "too few runs to say"),
        ([0, 0.2], 4, 0.15, UNDECIDED, "too few runs to say whether the two levels of u differ"),
        ([0, 0.18], 10, 0.15, UNDECIDED, "The two levels of u seem to differ"),
    ],
)
def test_the_verdict_tells_four_findings_apart(offsets, runs, noise, finding, words):
    model = fitted(offsets_table(offsets, runs, noise))
    assert model.grouping("u")["finding"] == finding and words in " ".join(model.verdict())


def test_the_filter_sums_as_a_full_enumeration_does():
    """Every partition of five levels, with its evidence from the joint normal density of the measurements."""
    rng, count = np.random.default_rng(0), 5
    values, errors = rng.standard_normal(count), rng.uniform(0.2, 0.6, count)
    one = Whitened(errors[:, None, None] ** -2.0, (values / errors**2)[:, None], 0.0, np.ones(1))
    shares, priors = np.zeros((1, 1)), size_priors(count, count)
    memberships, log_masses = filtered(one.sums(shares), shares, priors, 1000, rng)
    assert len(memberships) == 52
    null = stats.norm(0, errors).logpdf(values).sum()
    log_priors = [
        mass - stats.multivariate_normal(cov=(row[:, None] == row) + np.diag(errors**2)).logpdf(values) + null
        for row, mass in zip(memberships, log_masses, strict=True)
    ]
    assert np.exp(log_priors).sum() == pytest.approx(1)
    thinned = [np.exp(filtered(one.sums(shares), shares, priors, 4, rng)[1]).sum() for _ in range(200)]
    assert np.mean(thinned) == pytest.approx(np.exp(log_masses).sum(), rel=0.1)


@pytest.mark.slow
def test_together_is_a_calibrated_probability():
    pairs = pd.concat([pair_probabilities(*known_groups(seed), stated_fit) for seed in range(60)])
    for low, high in ((0, 0.2), (0.2, 0.8), (0.8, 1)):
        part = pairs[pairs["together"].between(low, high)]
        assert part["true"].mean() == pytest.approx(part["together"].mean(), abs=0.12)


def stated_fit(table):
    return GPRegressor(n_starts=1).fit(table.drop(columns="y"), table["y"])


def test_groups_nest():
    found = fitted(offsets_table([0, 0, 0, 0.2, 0.2, 0.2, 5, 5, 5, 5.2, 5.2, 5.2], noise=0.02)).grouping("u")
    assert {2, 4} == {len(found[name]) for name in ("groups", "finer", "coarser") if found[name]}


def test_groups_may_depend_on_another_factor():
    rng = np.random.default_rng(0)
    level, wet = rng.integers(6, size=150), rng.integers(2, size=150)
    y = np.where(wet, level % 2, level < 3) + 0.05 * rng.standard_normal(150)
    model = fitted(pd.DataFrame({"u": [f"L{a}" for a in level], "air": np.where(wet, "wet", "dry"), "y": y}))
    assert as_sets(model.groups("u", {"air": "wet"})) == as_sets([["L0", "L2", "L4"], ["L1", "L3", "L5"]])
    assert as_sets(model.groups("u", {"air": "dry"})) == as_sets([["L0", "L1", "L2"], ["L3", "L4", "L5"]])
    assert "The groups depend on air" in " ".join(model.verdict())
    with pytest.raises(InputError, match=r"no level 'wett'.*'wet'"):
        model.groups("u", {"air": "wett"})


def test_differences_agree_with_tukeys_test():
    table = offsets_table([0, 0.2, 1, 3], runs=25, noise=0.5, numeric=False)
    found = fitted(table).differences("u")
    tukey = stats.tukey_hsd(*(rows["y"] for _, rows in table.groupby("u")))
    pairs = np.triu_indices(4, 1)
    np.testing.assert_allclose(found["gap"], tukey.statistic[pairs], atol=0.08)
    np.testing.assert_allclose(found["lower"], tukey.confidence_interval().low[pairs], atol=0.15)
    assert found["differ"].tolist() == (tukey.pvalue[pairs] < 0.05).tolist()
    assert found.index[0] == ("L0", "L1")


@pytest.mark.slow
def test_all_intervals_of_differences_hold_at_once():
    held = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        offsets, level, x = rng.standard_t(2, 8) * (seed % 2), np.arange(64) % 8, rng.random(64)
        y = np.sin(4 * x) + offsets[level] + 0.3 * rng.standard_normal(64)
        found = stated_fit(pd.DataFrame({"x": x, "u": [f"L{a}" for a in level], "y": y})).differences("u")
        true = (offsets[:, None] - offsets)[np.triu_indices(8, 1)]
        held.append(np.all((found["lower"] <= true) & (true <= found["upper"])))
    assert np.mean(held) >= 0.85
