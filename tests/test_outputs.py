"""Several outputs, curves, fidelities and conditional inputs. All tables are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import clone

import catsearch
from catsearch import CatSearchRegressor, InputError, SearchSpace
from catsearch.cli import main
from catsearch.procedure.calibrate import calibration_from, own_residuals
from catsearch.report.record import provenance_section

pytestmark = pytest.mark.filterwarnings("ignore:Column .* lies well outside")
TIMES = np.linspace(0, 5, 40)


def quick(**options):
    return CatSearchRegressor("fast", SearchSpace(trials=6), **options)


def inputs(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"a": rng.random(rows), "b": rng.random(rows), "u": rng.choice(list("pqr"), rows)})


def rmse(found, true):
    return np.sqrt(np.mean((np.asarray(found) - np.asarray(true)) ** 2))


def two_outputs(rows, seed, noise=0.1):
    X, shared = inputs(rows, seed), noise * np.random.default_rng(seed + 9).standard_normal(rows)
    return X, pd.DataFrame(
        {"gain": np.sin(3 * X["a"]) + (X["u"] == "p") + shared, "cost": X["b"] - 2 * shared}
    )


@pytest.fixture(scope="module")
def several():
    X, Y = two_outputs(60, 0)
    return quick(cv=3, bounds={"gain": (-5, None)}).fit(
        X, Y.mask((Y.index < 5)[:, None] & (Y.columns == "cost"))
    )


def test_several_outputs_have_one_estimator_and_keep_their_own_rows(several):
    X, Y = two_outputs(100, 1)
    assert several.predict(X).shape == (100, 2) and several.predict_interval(X).shape == (100, 2, 2)
    assert rmse(several.predict(X), Y) < 0.25 and several.validation_["gain"]["q2"] > 0.8
    assert [len(one.model_.runs) for one in several.outputs_.values()] == [60, 55]
    np.testing.assert_array_equal(several.outputs_["cost"].predict(X), several.predict(X)[:, 1])
    assert several.outputs_["gain"].bounds == (-5, None) and not hasattr(several, "nsga2_front_")
    with pytest.raises(InputError, match="outputs_"):
        several.groups("u")


def test_their_draws_are_joint(several):
    draws = several.sample_y(inputs(3, 2), 2000)
    assert draws.shape == (3, 2, 2000) and np.corrcoef(draws[0])[0, 1] < -0.6
    np.testing.assert_allclose(
        draws.std(axis=2), several.predict(inputs(3, 2), return_std=True)[1], rtol=0.15
    )


def test_they_have_one_file_and_one_report_and_take_more_runs(several, tmp_path):
    several.save(tmp_path / "model")
    loaded, X = catsearch.load(tmp_path / "model"), inputs(5, 3)
    np.testing.assert_allclose(loaded.sample_y(X, 5), several.sample_y(X, 5), atol=1e-6)
    loaded.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert (
        "Model of gain and cost" in page
        and 'id="output-2-candidate-0"' in page
        and "#output-2-candidate-0" in page
    )
    assert [len(one.model_.runs) for one in loaded.add_runs(*two_outputs(6, 4)).outputs_.values()] == [66, 61]


def test_a_scarce_output_borrows_from_a_plentiful_one(tmp_path):
    def both(X):
        cheap = np.sin(9 * X["a"]) * np.cos(5 * X["b"])
        return pd.DataFrame({"cheap": cheap, "costly": 3 * X["a"] - 2 * cheap})

    X, new = inputs(90, 0)[["a", "b"]], inputs(200, 1)[["a", "b"]]
    Y = both(X).mask((X.index >= 15)[:, None] & (np.arange(2) == 1))
    model, alone = quick().fit(X, Y), quick().fit(X[:15], Y["costly"][:15])
    assert rmse(model.predict(new)[:, 1], both(new)["costly"]) < 0.2 * rmse(
        alone.predict(new), both(new)["costly"]
    )
    model.save(tmp_path / "model")
    np.testing.assert_allclose(catsearch.load(tmp_path / "model").predict(new), model.predict(new), atol=1e-4)
    more = inputs(3, 2)[["a", "b"]]
    model.add_runs(more, both(more).assign(costly=np.nan))
    assert rmse(model.predict(new)[:, 1], both(new)["costly"]) < 0.2 * rmse(
        alone.predict(new), both(new)["costly"]
    )


def test_added_runs_keep_the_known_noise_of_every_output():
    model = quick().fit(*two_outputs(20, 0), noise_std={"gain": 0.1, "cost": 0.2})
    model.add_runs(*two_outputs(2, 1), noise_std=0.3)
    assert model.outputs_["cost"].model_.runs.noise_std.tolist() == [0.2] * 20 + [0.3] * 2


def curves(rows, seed):
    X = inputs(rows, seed)
    size, rate = (1 + X["a"] + (X["u"] == "p")).to_numpy(), 0.3 + X["b"].to_numpy()
    values = size[:, None] * np.exp(-rate[:, None] * TIMES) * np.cos((2 + X["a"].to_numpy()[:, None]) * TIMES)
    return X, pd.DataFrame(values, columns=[f"z_{time:.3f}" for time in TIMES])


def in_long_form(X, Y):
    long = X.loc[X.index.repeat(len(TIMES))].assign(time=np.tile(TIMES, len(X))).reset_index(drop=True)
    return long, pd.Series(Y.to_numpy().ravel(), name="z")


@pytest.fixture(scope="module")
def damped():
    return quick(curve=True, cv=3).fit(*curves(45, 0))


def test_curves_are_predicted_with_intervals_that_hold(damped):
    X, Y = curves(150, 1)
    lower, upper = np.moveaxis(damped.predict_interval(X), 2, 0)
    assert rmse(damped.predict(X), Y) < 0.05 * Y.std().mean()
    assert np.mean((lower <= Y) & (upper >= Y)) > 0.88
    assert damped.validation_["q2"] > 0.98 and damped.validation_["rows"] == 45
    assert damped.sample_y(X[:2], 7).shape == (2, 40, 7) and damped.predict_table(X).shape == (150, 161)


def test_curves_are_saved_reported_and_reduced_to_their_peak(damped, tmp_path):
    X, Y = curves(20, 1)
    damped.save(tmp_path / "model")
    loaded = catsearch.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_interval(X), damped.predict_interval(X), atol=1e-5)
    loaded.report(tmp_path / "page.html")
    assert "Predicted curves over unseen ones" in (tmp_path / "page.html").read_text("utf-8")
    assert rmse(loaded.at("peak").predict(X), Y.iloc[:, 0]) < 0.02
    assert len(loaded.add_runs(X[:2], Y[:2]).model_.curves) == 47


def test_the_provenance_of_curves_states_what_the_user_asked():
    space = catsearch.SearchSpace(trials=4)
    model = CatSearchRegressor("balanced", space, curve=True, cv=2, bounds=(-9, 9)).fit(*curves(20, 1))
    facts = dict(provenance_section(model.model_).tables[0].rows)
    assert (facts["Preset"], facts["Search space"]) == ("balanced", "trials = 4")
    assert facts["Declared bounds"] == "at least -9 and at most 9"


@pytest.fixture(scope="module")
def ramps():
    """a + t b, with the variance (1 + t²) / 12 and its peak at t = 2."""
    X, times = inputs(30, 0)[["a", "b"]], np.linspace(0, 2, 11)
    values = X[["a"]].to_numpy() + X[["b"]].to_numpy() * times
    return quick(curve=True).fit(X, pd.DataFrame(values, columns=[f"z_{t:g}" for t in times]))


UNIT = {name: {"low": 0, "high": 1} for name in "ab"}


def test_sensitivity_along_a_curve_is_the_analytic_one(ramps):
    found = catsearch.sensitivity(ramps, UNIT).xs("a", level="input")
    along = found.dropna()
    np.testing.assert_allclose(along["total"], 1 / (1 + along["position"] ** 2), atol=0.02)
    assert found.loc["peak", "first"] == pytest.approx(0.2, abs=0.02) and len(along) == 11
    assert found.loc["whole curve", "total"] == pytest.approx(
        1 / np.mean(1 + along["position"] ** 2), abs=0.02
    )


def test_propagation_along_a_curve_is_the_analytic_one(ramps, tmp_path):
    found = catsearch.propagate(ramps, UNIT, limits=[2.5])
    middle, chance = found.quantile(0.5).dropna(), found.exceedance(2.5).loc["peak"]
    np.testing.assert_allclose(middle["estimate"], (1 + middle["position"]) / 2, atol=0.03)
    assert chance["lower"] < 1 / 16 < chance["upper"] < 0.08
    assert found.below(0.25).loc["z_0", "estimate"] == pytest.approx(0.25, abs=0.01)
    with pytest.raises(InputError, match=r"model\.at"):
        catsearch.suggest(ramps, n=2, goal="maximize")


@pytest.mark.slow
def test_the_command_line_analyses_curves(ramps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ramps.save("model.catsearch")
    Path("laws.toml").write_text("[inputs]\na = {low=0, high=1}\nb = {low=0, high=1}\n", encoding="utf-8")
    assert "its peak" in command("explain model.catsearch")
    assert "above 2.5" in command("propagate model.catsearch laws.toml --limit 2.5")
    assert "Chances along the curve" in Path("report.html").read_text("utf-8")
    command("suggest model.catsearch --at 1.5 --maximize --n 2")
    assert pd.read_csv("suggestions.csv")["b"].max() > 0.9


def test_long_form_gives_the_model_of_wide_form():
    (X, Y), (new, _) = curves(24, 0), curves(3, 1)
    wide, (long, y) = quick(curve=True).fit(X, Y), in_long_form(X, Y)
    for curve in ("time", True):
        model = quick(curve=curve).fit(long, y)
        np.testing.assert_allclose(model.predict(new), wide.predict(new))
    np.testing.assert_allclose(model.predict(in_long_form(new, Y[:3])[0]), wide.predict(new).ravel())
    with pytest.raises(InputError, match="row 0 covers 'time' only"):
        clone(model).set_params(curve="time").fit(long.drop(range(20, 40)), y.drop(range(20, 40)))


def test_a_travelling_pulse_is_aligned():
    def pulses(X):
        return (1 + X[["b"]].to_numpy()) * np.exp(-(((TIMES - 1 - 3 * X[["a"]].to_numpy()) / 0.4) ** 2))

    model = quick(curve=True).fit(inputs(40, 0), pulses(inputs(40, 0)))
    assert model.model_.basis.recipe.aligned
    assert rmse(model.predict(inputs(50, 1)), pulses(inputs(50, 1))) < 0.03


def test_faulty_curves_are_named():
    X, Y = curves(12, 0)
    with pytest.raises(InputError, match=r"'z_0.128', row 3"):
        quick(curve=True).fit(X, Y.mask((Y.index == 3)[:, None] & (np.arange(40) == 1)))
    with pytest.raises(InputError, match="10,000"):
        quick(curve=True).fit(X, np.zeros((12, 10_001)))
    with pytest.raises(InputError, match="column of y for each point"):
        quick(curve=True).fit(X, Y.iloc[:, 0])


def test_fine_runs_are_scored_and_predicted_from_coarse_ones():
    def fine(x):
        return np.sin(11 * x) * x + x**2

    x = np.r_[np.linspace(0, 1, 25), np.linspace(0, 1, 25)[::4]]
    X = pd.DataFrame({"x": x, "mesh": ["coarse"] * 25 + ["fine"] * 7})
    y = np.where(X["mesh"] == "fine", fine(x), 0.6 * fine(x) + 2 * x - 3)
    model, new = quick(fidelity={"mesh": "fine"}, cv=4).fit(X, y), np.linspace(0, 1, 50)
    assert rmse(model.predict({"x": new, "mesh": ["fine"] * 50}), fine(new)) < 0.01
    assert model.validation_["rows"] == 7 and "where mesh is fine" in model.verdict()[0]
    with pytest.raises(InputError, match=r"'fin'.*'fine'"):
        quick(fidelity={"mesh": "fin"}).fit(X, y)


def few_fine_runs(seed):
    """Synthetic waves on 11 coarse and 5 fine runs, and the fine results at new places."""
    speed, phase, scale, slope = np.random.default_rng(seed).uniform([6, 0, 0.5, -1], [11, 6, 1.5, 1])
    x, new = np.linspace(0, 1, 11)[np.r_[:11, 0, 2, 5, 8, 10]], np.linspace(0.01, 0.99, 60)
    X = pd.DataFrame({"x": x, "mesh": ["coarse"] * 11 + ["fine"] * 5})
    y, truth = (np.sin(speed * at + phase) * np.exp(at) for at in (x, new))
    y[:11] = scale * y[:11] + slope * x[:11]
    return X, y, pd.DataFrame({"x": new, "mesh": "fine"}), truth


def test_few_fine_runs_favour_the_leaders_that_leave_little_variance(monkeypatch):
    def mean_log_error():
        model = CatSearchRegressor("fast", fidelity={"mesh": "fine"})
        tables = map(few_fine_runs, range(6))
        return np.mean([np.log(rmse(model.fit(X, y).predict(new), truth)) for X, y, new, truth in tables])

    weighed = mean_log_error()
    monkeypatch.setattr("catsearch.procedure.weights._variance_between", lambda *_: 1.0)
    assert weighed < mean_log_error() - 0.1


def test_doubt_about_the_size_of_few_fine_residuals_lengthens_the_tails():
    X, y, *_ = few_fine_runs(0)
    own = own_residuals(quick(fidelity={"mesh": "fine"}).fit(X, y).model_.ensemble)
    sure = own._replace(log_likelihoods=400 * own.log_likelihoods)
    added = [
        calibration_from(one).tail - calibration_from(one._replace(few_scored=False)).tail
        for one in (own, sure)
    ]
    assert added[0] > 0.3 and added[1] < added[0] / 4


def test_an_input_is_fitted_where_it_applies(tmp_path):
    def runs(rows, seed):
        X = inputs(rows, seed).assign(c=np.random.default_rng(seed + 5).random(rows))
        X = X.assign(b=X["b"].where(X["u"] == "p"), c=X["c"].where(X["u"] != "p"))
        return X, X["a"] ** 2 + np.sin(5 * X["b"]).fillna(0) + (2 * X["c"] * X["a"]).fillna(1)

    model, (X, y) = quick().fit(*runs(50, 0)), runs(100, 1)
    assert rmse(model.predict(X), y) < 0.02 and "'b' is taken not to apply" in " ".join(model.notes_)
    model.save(tmp_path / "model")
    np.testing.assert_allclose(
        catsearch.load(tmp_path / "model").predict(X.fillna(7)), model.predict(X), atol=1e-5
    )
    assert model.function()(a=0.5, c=0.5, u="q") == pytest.approx(0.75, abs=0.02)
    with pytest.raises(InputError, match="'b', row 0"):
        model.predict({"a": 0.5, "b": np.nan, "c": 0.5, "u": "p"})
    with pytest.raises(InputError, match="'a', row 3"):
        quick().fit(X.assign(a=X["a"].mask(X.index == 3)), y)


def command(line):
    result = CliRunner().invoke(main, line)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.slow
def test_the_command_line_fits_predicts_and_extends_several_outputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, Y = two_outputs(30, 0)
    X.join(Y.astype(object).mask((Y.index < 3)[:, None] & (Y.columns == "cost"), "failed")).to_csv(
        "runs.csv", index=False
    )
    pd.concat(two_outputs(5, 1), axis=1).to_csv("new.csv", index=False)
    command("fit runs.csv --target gain --target cost --preset fast")
    command("predict study new.csv")
    expected = catsearch.load("study/model.catsearch").predict(pd.read_csv("new.csv"))
    np.testing.assert_allclose(
        pd.read_csv("new-predicted.csv")[["gain_mean", "cost_mean"]], expected, rtol=1e-4
    )
    assert list(catsearch.inspect("new-predicted.csv", ["gain", "cost"]).runs("gain").X) == ["a", "b", "u"]
    command("add study new.csv --overwrite")
    assert [len(one.model_.runs) for one in catsearch.load("study/model.catsearch").outputs_.values()] == [
        35,
        32,
    ]


@pytest.mark.slow
def test_the_command_line_fits_curves_in_either_form(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (X, Y), (new, true) = curves(24, 0), curves(4, 1)
    X.join(Y).to_csv("wide.csv", index=False)
    pd.concat(in_long_form(X, Y), axis=1).to_csv("long.csv", index=False)
    new.to_csv("new.csv", index=False)
    in_long_form(new, true)[0].to_csv("points.csv", index=False)
    command("fit wide.csv --curve z_* --preset fast --out wide")
    command("fit long.csv --target z --along time --preset fast --out long")
    command("predict wide new.csv")
    command("predict long points.csv")
    wide = pd.read_csv("new-predicted.csv").filter(like="_mean").to_numpy()
    np.testing.assert_allclose(pd.read_csv("points-predicted.csv")["mean"], wide.ravel(), atol=0.05)
    assert rmse(wide, true) < 0.1
