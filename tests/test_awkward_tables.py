"""Tables that break Gaussian-process libraries, given to the Python API."""

import itertools
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest

import catsearch
from catsearch import CatSearchRegressor, CatSearchWarning, GPRegressor, InputError
from catsearch.data import limits
from tests.tables import SOILS, answer, cheap, table, truth

X, Y = table()
NEW, NEW_Y = table(30, seed=1)
quiet = pytest.mark.filterwarnings("ignore::catsearch.errors.CatSearchWarning")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def model():
    return cheap(trials=10).fit(X, Y)


def assert_usable(model, rows, folder):
    """Finite, ordered answers, which survive saving."""
    mean, std = answer(model, rows)
    low, high = model.predict_interval(rows).T
    assert np.isfinite([mean, std, low, high]).all() and np.isfinite(model.sample_y(rows, 5)).all()
    assert np.all(low <= high) and model.model_.verdict()
    model.save(folder / "model")
    np.testing.assert_array_equal(catsearch.load(folder / "model").predict(rows), mean)


SHAPES = {
    "2 rows": (X[:2], Y[:2]),
    "3 rows": (X[:3], Y[:3]),
    "5 rows": (X[:5], Y[:5]),
    "10 rows": (X[:10], Y[:10]),
    "one run twice": (X.iloc[[0, 0]], [1.0, 1.0]),
    "replicates of one run": (X.iloc[[0] * 12], Y[:12].to_numpy()),
    "only constant columns": (X.assign(depth=1.0, slope=0.0, soil="clay"), Y),
    "only a factor": (X[["soil"]], Y),
    "no factor": (X[["depth", "slope"]], Y),
    "constant but for one row": (X[:15], [3.0] * 14 + [4.0]),
    "a level seen once": (X.assign(soil=["chalk", *X["soil"][1:]]), Y),
    "huge results": (X, 1e90 * Y),
    "tiny results": (X, 1e-90 * Y),
    "tiny changes": (X, 1e9 + 1e-3 * Y),
}


@quiet
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_every_shape_gives_a_usable_model(shape, preset, tmp_path):
    rows, y = SHAPES[shape]
    model = cheap(preset, 24 if preset == "fast" else 2).fit(rows, y)
    assert_usable(model, NEW, tmp_path)
    assert np.abs(model.predict(rows) - y).max() <= np.ptp(y)
    for factor, levels in model.model_.schema.factors.items():
        assert sorted(itertools.chain(*model.groups(factor))) == sorted(levels)


@pytest.mark.parametrize("value", [3.0, 0.0, -1e9])
def test_a_constant_result_is_predicted_with_a_warning(value, tmp_path):
    with pytest.warns(CatSearchWarning, match="in every row"):
        model = cheap("balanced").fit(X, np.full(len(X), value))
    assert_usable(model, NEW, tmp_path)
    np.testing.assert_allclose(model.predict_interval(NEW), value)
    assert model.validation_ is None and model.groups("soil") == [SOILS]


def test_only_factors_whose_effects_add_up():
    grid = pd.DataFrame(itertools.product("abcde", "fghi", "jkl"), columns=["p", "q", "r"])
    y = sum(np.sin(3.0 * grid[name].map(ord)) for name in grid)
    rows = np.random.default_rng(0).permutation(len(grid))
    model = cheap(trials=24).fit(grid.iloc[rows[:30]], y.iloc[rows[:30]])
    assert model.score(grid.iloc[rows[30:]], y.iloc[rows[30:]]) > 0.99


def test_pasted_copies_are_merged_and_noted(model):
    rows = [*range(len(X)), 0, 0, 0, 0, 0]
    pasted = cheap(trials=10).fit(X.iloc[rows], Y.iloc[rows])
    np.testing.assert_array_equal(answer(pasted, NEW), answer(model, NEW))
    assert "5 rows repeated" in pasted.notes_[0]


def test_noisy_replicates_are_kept_and_tell_the_noise():
    rows = pd.concat([X[:24]] * 2)
    model = cheap().fit(rows, truth(rows) + np.repeat([-0.2, 0.2], 24))
    with_noise, without = (model.predict(rows, return_std=True, noise=noise)[1] for noise in (True, False))
    assert len(model.model_.runs) == 48
    assert 0.15 < np.sqrt(np.mean(with_noise**2 - without**2)) < 0.4


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_clustered_exact_runs_under_the_gaussian_kernel(dtype):
    """The covariance is singular to working precision, and variances at the runs are round-off."""
    x = np.random.default_rng(0).random((150, 2))
    x = np.r_[x, x[:10] + 1e-10].astype(dtype)
    y = np.sin(3 * x[:, 0]) + x[:, 1]
    mean, std = answer(GPRegressor("gaussian", nugget=False, n_starts=1).fit(x, y), x)
    assert np.abs(mean - y).max() < 1e-3 and np.all((std >= 0) & (std < 1e-2))


def test_ten_rough_points_drive_no_length_to_zero():
    x, y = np.linspace(0, 1, 10)[:, None], np.resize([1.0, -1.0], 10)
    model = GPRegressor(shrinkage=False, nugget=False).fit(x, y)
    assert model.length_scales_.iloc[0] > 1e-4 and np.isfinite(answer(model, x + 0.05)).all()


def test_thirty_inputs_do_not_collapse_to_one_prediction():
    x = np.random.default_rng(0).random((200, 30))
    y = np.sin(4 * x[:, 3]) + x[:, 17] ** 2 + 0.02 * x.sum(axis=1)
    assert cheap().fit(x[:100], y[:100]).score(x[100:], y[100:]) > 0.9


def test_error_falls_as_a_grid_is_refined():
    def f(x):
        return np.sin(5 * x[:, 0]) * np.cos(4 * x[:, 1])

    new = np.random.default_rng(0).random((200, 2))
    grids = [np.array(list(itertools.product(np.linspace(0, 1, side), repeat=2))) for side in (4, 6, 8)]
    errors = [np.std(cheap().fit(x, f(x)).predict(new) - f(new)) for x in grids]
    assert errors[2] < errors[1] < errors[0] and errors[2] < 0.01


def test_a_concentration_is_never_predicted_negative():
    model = cheap(trials=10).fit(X, np.exp(2.5 * (table(noise=0.2)[1] - 5.5)))
    low, median = model.predict_quantiles(NEW, [0.025, 0.5]).T
    assert low.min() >= 0 and model.sample_y(NEW).min() >= 0 and np.all(model.predict(NEW) > median)


@quiet
def test_results_that_merely_happen_to_be_positive_get_no_floor():
    x = np.linspace(0, 1, 40)[:, None]
    assert cheap().fit(x, 2 * x[:, 0]).predict([[-0.1]]) == pytest.approx(-0.2, abs=0.04)


def test_constant_columns_are_left_out_and_new_values_flagged(model):
    padded = cheap(trials=10).fit(X.assign(width=5.0, site="north"), Y)
    assert sum("never varies" in note for note in padded.notes_) == 2
    with pytest.warns(CatSearchWarning, match="'width' was always 5"):
        np.testing.assert_allclose(answer(padded, NEW.assign(width=6.0, site="north")), answer(model, NEW))


def test_a_row_has_one_answer_alone_or_in_a_batch(model):
    np.testing.assert_allclose(answer(model, NEW[4:5])[:, 0], answer(model, NEW)[:, 4], rtol=1e-7)
    assert model.predict(NEW[:0]).shape == (0,)


def test_an_unseen_level_gets_a_wide_interval_and_the_nearest_label(model):
    with pytest.warns(CatSearchWarning, match=r"'soil' holds 'snad'.*Did you mean 'sand'"):
        unseen = answer(model, NEW.assign(soil="snad"))
    for soil in SOILS:
        known = answer(model, NEW.assign(soil=soil))
        assert not np.allclose(unseen[0], known[0], atol=0.01) and unseen[1].mean() > 3 * known[1].mean()
    assert set(model.model_.predict_table(NEW.assign(soil=-1))["note"].str[:20]) == {"unseen level of soil"}


def test_a_declared_level_with_no_run_is_predicted_and_changes_nothing(model):
    declared = cheap(trials=10).fit(X.assign(soil=pd.Categorical(X["soil"], ["chalk", *SOILS])), Y)
    assert declared.model_.schema.untried == {"soil": ("chalk",)}
    with pytest.warns(CatSearchWarning, match="chalk"):
        np.testing.assert_array_equal(*(answer(one, NEW.assign(soil="chalk")) for one in (declared, model)))


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        (SOILS, object),
        (SOILS, "string"),
        (SOILS, "category"),
        ([2, 4, 8, 16, -1, 0], int),
        (["None", "NA", "01", "1", "=A1", "<b>"], str),
    ],
)
def test_labels_of_any_type_come_back_as_given(model, labels, dtype):
    names = dict(zip(SOILS, labels, strict=True))
    other = cheap(trials=10, categorical=["soil"] if dtype is int else None)
    other.fit(X.assign(soil=X["soil"].map(names).astype(dtype)), Y)
    np.testing.assert_array_equal(answer(other, NEW.assign(soil=NEW["soil"].map(names))), answer(model, NEW))
    assert other.groups("soil") == [[names[soil] for soil in group] for group in model.groups("soil")]
    assert set(other.level_correlation("soil").columns) == set(labels)


def test_spaces_around_labels_are_ignored(model):
    spaced = X["soil"] + np.resize(["", "", "", "", " "], len(X))
    other = cheap(trials=10).fit(X.assign(soil=spaced.astype("category")), Y)
    np.testing.assert_array_equal(answer(other, NEW), answer(model, NEW))
    assert not other.model_.schema.untried


def test_a_boolean_column_is_a_factor_and_integers_are_numbers():
    rows = pd.DataFrame({"stirred": np.resize([True, False], 20), "minutes": np.arange(20)})
    model = cheap().fit(rows, rows["minutes"] + 10 * rows["stirred"])
    assert model.model_.schema.factors == {"stirred": (True, False)}
    assert model.predict(pd.DataFrame({"stirred": [True], "minutes": [1]})) == pytest.approx(11, abs=0.2)


def test_numbers_kept_as_text_are_numbers(model):
    other = cheap(trials=10).fit(X.assign(depth=X["depth"].map(repr)), Y)
    np.testing.assert_allclose(answer(other, NEW), answer(model, NEW), rtol=1e-3)


def test_columns_are_matched_by_name_and_never_silently_by_position(model):
    np.testing.assert_array_equal(model.predict(NEW.iloc[:, ::-1].assign(extra="x")), model.predict(NEW))
    with pytest.warns(CatSearchWarning, match="no column names"):
        np.testing.assert_array_equal(model.predict(NEW.to_numpy()), model.predict(NEW))
    with pytest.raises(InputError, match=r"'depth' is missing.*Did you mean 'Depth'"):
        model.predict(NEW.rename(columns={"depth": "Depth"}))


@pytest.mark.parametrize(
    "rows", [NEW.to_dict("list"), NEW.to_dict("records"), NEW.to_records(), NEW.iloc[0].to_dict()]
)
def test_other_tables_with_names_are_matched_by_name(model, rows):
    assert model.predict(rows)[0] == pytest.approx(model.predict(NEW)[0])


@pytest.mark.parametrize("names", [[7, 1, 5], pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)])])
def test_column_names_need_not_be_text(model, names):
    other = cheap(trials=10).fit(X.set_axis(names, axis=1), Y)
    assert other.groups(list(names)[1]) == other.groups(-2) == model.groups("soil")


@pytest.mark.parametrize("dtype", ["float32", "category"])
def test_single_precision_levels_match_their_double_precision_selves(dtype):
    doses = np.resize([0.1, 0.2, 0.3], len(X))
    model = cheap(trials=0, categorical=["soil"])
    model.fit(X.assign(soil=doses.astype("float32")).astype({"soil": dtype}), Y)
    assert model.model_.schema.factors == {"soil": (0.1, 0.2, 0.3)} and not model.model_.schema.untried


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (X.assign(flow=Y), "'flow' is a copy of the target"),
        (X.assign(soil=["Clay", *X["soil"][1:]]), "'Clay' and 'clay' differ only"),
        (X.assign(soil=["", *X["soil"][1:]]), "'soil' has empty cells"),
        (X.sort_values("depth"), "row labels in another order"),
    ],
)
def test_likely_slips_get_a_warning(rows, words):
    with pytest.warns(CatSearchWarning, match=words):
        cheap(trials=0).fit(rows, Y)


def test_an_inert_input_raises_no_warning_and_twin_factors_get_a_note():
    rows = X.assign(inert=np.random.default_rng(5).random(len(X)), site=X["soil"].str.upper())
    with warnings.catch_warnings(action="error"):
        model = cheap("balanced", 4).fit(rows, Y)
    assert any("always vary together" in note for note in model.notes_)


def test_memory_for_predictions_does_not_grow_with_the_runs(model):
    many = NEW.iloc[np.arange(100_000) % len(NEW)]
    tracemalloc.start()
    model.predict(many, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(many) * len(X) / 2


def spoilt(name, cell, rows=X):
    return rows.assign(**{name: rows[name].astype(object).mask(rows.index == 14, cell)})


@pytest.mark.parametrize(
    ("rows", "y", "complaint"),
    [
        (X, Y.mask(Y.index == 14), "'flow', row 14 is empty"),
        (X, np.ma.array(Y, mask=Y.index == 14), "'y', row 14 is empty"),
        (X, "flow", "Give the column itself"),
        (X, Y[1:], "48 rows, but 'flow' has 47"),
        (X, X["soil"], "row 0 holds 'clay'"),
        (X, 1e200 * Y, "'flow'.*Change its units"),
        (spoilt("depth", np.inf), Y, "'depth', row 14 is infinite"),
        (spoilt("depth", "n/d"), Y, "'depth' is numeric, but row 14 holds 'n/d'"),
        (spoilt("depth", "n/d", X.round().astype(str)), Y, "'depth' is numeric, but row 14 holds 'n/d'"),
        (X.assign(depth=X["depth"].map("{:.1f}".format).str.replace(".", ",")), Y, "'depth' is numeric"),
        (spoilt("soil", None), Y, "'soil', row 14 is empty"),
        (X.assign(run=[f"run {k}" for k in range(len(X))]), Y, "'run'.*identifier"),
        (X.assign(day=pd.date_range("2020-01-01", periods=len(X))), Y, "'day'.*days since"),
        (X.set_axis(["a", "b", "a"], axis=1), Y, "Two columns are called 'a'"),
        (np.zeros((limits.MAX_ROWS + 1, 1)), np.zeros(limits.MAX_ROWS + 1), "rows, and the limit"),
        (np.zeros((3, limits.MAX_INPUTS + 1)), np.zeros(3), "inputs, and the limit"),
        (pd.DataFrame({"f": [f"L{k % 501}" for k in range(1002)]}), np.zeros(1002), "levels, and the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_is_refused_with_its_cause(rows, y, complaint):
    with pytest.raises(InputError, match=complaint):
        cheap().fit(rows, y)


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("preset", "quick", "preset is 'quick'"),
        ("categorical", ["Depth"], "Did you mean 'depth'"),
        ("categorical", [False, True, False], "names or positions"),
        ("time_limit", "60", "seconds"),
        ("time_limit", 0, "seconds"),
        ("random_state", -1, "from 0 up"),
        ("n_jobs", 0, "workers"),
        ("bounds", 100, "low, high"),
        ("bounds", (100, 0), "low, high"),
        ("bounds", (0, 5), "above the bound 5"),
    ],
)
def test_a_bad_parameter_is_refused(name, value, complaint):
    with pytest.raises(InputError, match=complaint):
        cheap().set_params(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("method", "argument"),
    [
        ("predict_interval", 95),
        ("predict_interval", [0.5, 0.9]),
        ("predict_quantiles", "median"),
        ("sample_y", 2.5),
    ],
)
def test_a_bad_question_is_refused(model, method, argument):
    with pytest.raises(InputError):
        getattr(model, method)(NEW, argument)


def test_levels_that_always_give_zero_do_not_pass_for_exact_data():
    rng = np.random.default_rng(3)
    codes = rng.integers(0, [10, 4, 4], size=(400, 3))
    effects = [rng.normal(0, size, count) for size, count in ((1.5, 10), (0.7, 4), (0.7, 4))]
    signal = sum(effect[column] for effect, column in zip(effects, codes.T, strict=True))
    y = 25 * np.maximum(signal + rng.normal(0, 0.6, len(codes)), 0)
    X = pd.DataFrame(codes.astype(str), columns=["ligand", "base", "solvent"])
    model = CatSearchRegressor(preset="fast").fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > 0.6
    assert all(
        member.posterior.state.noise.min() >= np.exp(-5) - 1e-12 for member in model.model_.ensemble.members
    )
