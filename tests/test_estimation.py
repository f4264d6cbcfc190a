"""The optimiser, constrained NSGA-II, the robust prior and leave-one-out estimation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import catsearch
from benchmarks.marrel_functions import STUDIES
from catsearch import CatSearchWarning, GPRegressor, InputError
from catsearch.clock import EXPIRED
from catsearch.estimation.floors import Floors
from catsearch.estimation.loo import LeaveOneOutError
from catsearch.estimation.nsga2 import nsga2
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.estimation.robust import RobustPosterior
from catsearch.gp import criteria
from catsearch.gp.crossvalidation import leave_one_out
from catsearch.gp.layout import Key
from catsearch.kernels import LVGP, Nested
from tests.oracle import Oracle, differences, likelihood_of, some_theta

X, Y, NEW, _ = STUDIES["G-Sobol, 2 inputs"].draw(102)
NEW = NEW[:20]
SMALL = {"population": 16, "generations": 8}
ESTIMATIONS = ["likelihood", "nsga2", "robust", "loo"]


def leader(model):
    return model.model_.ensemble.leader.posterior


def deleted(likelihood, theta):
    """Leave-one-out errors and variances of the transformed output, by deleting each row."""
    oracle, every = Oracle(likelihood, theta), np.arange(len(likelihood.runs))
    pairs = [oracle.predict(likelihood.runs.points.take([i]), np.delete(every, i)) for i in every]
    mean, variance = (np.ravel(part) for part in zip(*pairs, strict=True))
    return oracle.t - mean, variance + oracle.variance * oracle.noise


def robust_nll(likelihood, theta):
    oracle, n = Oracle(likelihood, theta), len(likelihood.runs)
    lengths = np.exp([value[0] for key, value in oracle.values.items() if key.kind == "length"])
    nugget = 0 if oracle.known else np.exp(oracle.values.get(Key("nugget"), [-np.inf])[0])
    t = np.sum(n ** (-1 / len(lengths)) / lengths) + nugget
    return oracle.nll() - 0.2 * np.log(t) + n ** (-1 / len(lengths)) * (0.2 + len(lengths)) * t


def loo_criterion(likelihood, theta):
    return len(likelihood.runs) / 2 * np.log(np.mean(deleted(likelihood, theta)[0] ** 2))


@pytest.mark.parametrize("noise", ["estimated", "absent", "known"])
@pytest.mark.parametrize("name", ["matern52", "pooled", "everything"])
def test_rival_objectives_and_their_gradients(name, noise):
    likelihood = likelihood_of(name, noise)
    theta = some_theta(likelihood)
    rivals = {
        robust_nll: RobustPosterior(likelihood, shrinkage=False),
        loo_criterion: PenalisedLikelihood(
            LeaveOneOutError(likelihood.structure, likelihood.runs), shrinkage=False
        ),
    }
    for oracle, objective in rivals.items():
        value, state = objective.value(theta)
        assert value == pytest.approx(oracle(likelihood, theta), abs=1e-4)
        gradient, curvature = objective.slopes(state)
        expected = differences(lambda point, objective=objective: objective.value(point)[0], theta)
        assert_allclose(gradient, expected, rtol=1e-5, atol=1e-5)
        assert np.linalg.eigvalsh(curvature).min() > -1e-9


def test_the_robust_prior_replaces_shrinkage_on_lengths_and_nugget():
    likelihood = likelihood_of("pooled")
    near, far = some_theta(likelihood), some_theta(likelihood)
    far[[*likelihood.layout.lengths, likelihood.layout.nugget]] += 3
    penalties = [
        RobustPosterior(likelihood).value(theta)[0] - robust_nll(likelihood, theta) for theta in (near, far)
    ]
    assert penalties[0] == pytest.approx(penalties[1], abs=1e-4)
    assert penalties[0] > 1e-3  # the warp keeps its own


@pytest.mark.parametrize(
    ("estimation", "oracle"),
    [
        ("likelihood", lambda likelihood, theta: Oracle(likelihood, theta).nll()),
        ("robust", robust_nll),
        ("loo", loo_criterion),
    ],
)
def test_each_estimator_reaches_the_minimum_of_its_criterion(estimation, oracle):
    posterior = leader(
        GPRegressor("matern32", estimation=estimation, nugget=False, shrinkage=False).fit(X[:25], Y[:25])
    )
    best = optimize.minimize(
        lambda theta: oracle(posterior.likelihood, theta), [-1.0, -1.0], method="Nelder-Mead"
    )
    assert oracle(posterior.likelihood, posterior.theta) < best.fun + 0.02


def test_robust_predictions_are_student_with_n_minus_q_degrees():
    model = GPRegressor(estimation="robust", trend="linear", restricted=False).fit(X[:12], Y[:12])
    posterior = leader(model)
    oracle = Oracle(posterior.likelihood, posterior.theta)
    mean, covariance = oracle.predict(model.model_.schema.encode(NEW))
    assert oracle.freedom == 12 - 3
    scale = np.sqrt(covariance.diagonal() + oracle.variance * oracle.noise[0])
    law = stats.t(12 - 3, Y[:12].mean() + Y[:12].std() * mean, Y[:12].std() * scale)
    assert_allclose(model.predict_interval(NEW, 0.99).T, law.interval(0.99), rtol=1e-5)
    assert_allclose(model.predict(NEW, return_std=True), (law.mean(), law.std()), rtol=1e-3)


def test_leave_one_out_estimation_scales_the_variance_to_its_errors():
    model = GPRegressor("matern12", estimation="loo").fit(X, Y)
    posterior = leader(model)
    errors, variances = deleted(posterior.likelihood, posterior.theta)
    points = model.model_.schema.encode(NEW)
    plain = Y.var() * (posterior.predict(points)[1] + posterior.noise_variance(points))
    assert abs(np.mean(errors**2 / variances) - 1) > 0.05
    assert_allclose(
        model.predict(NEW, return_std=True)[1] ** 2, plain * np.mean(errors**2 / variances), rtol=1e-5
    )
    assert model.leaderboard_["loo_pva"][0] == pytest.approx(0, abs=1e-9)


def test_leave_one_out_estimation_cannot_squash_the_output():
    plain, loo = (
        leader(GPRegressor(output="asinh", estimation=name).fit(X, Y)) for name in ("likelihood", "loo")
    )
    assert_allclose(loo.theta[loo.layout.output], plain.theta[plain.layout.output])


@pytest.fixture(scope="module")
def optimum():
    """A covariance too rough for the function, so that its intervals are far too wide."""
    posterior = leader(GPRegressor("matern32", nugget=False, shrinkage=False).fit(X, Y))
    return PenalisedLikelihood(posterior.likelihood, shrinkage=False), posterior.theta


@pytest.fixture(scope="module")
def loose(optimum):
    return {
        rule: nsga2(*optimum, **SMALL, floors=Floors(error_ratio=np.inf, choose=rule))
        for rule in ("noise_floor", "likelihood", "iae", "centre")
    }


def test_the_front_reports_true_scores_and_no_dominated_point(optimum, loose):
    objective, result = optimum[0], loose["iae"]
    front = result.front
    assert front.columns.tolist() == ["nll", "loo_iae", "loo_q2", "chosen", "feasible", "optimum"]
    assert len(front) > 3 and front["chosen"].sum() == front["optimum"].sum() == 1
    assert_allclose(result.thetas[front["optimum"]][0], optimum[1])
    assert_allclose(result.thetas[front["chosen"]][0], result.theta)
    for row in (0, len(front) - 1):
        errors, variances = deleted(objective.likelihood, result.thetas[row])
        iae = criteria.iae(criteria.central_levels(errors / np.sqrt(variances)))
        expected = objective.value(result.thetas[row])[0], iae, 1 - np.mean(errors**2)
        assert_allclose(front.loc[row, ["nll", "loo_iae", "loo_q2"]].astype(float), expected, rtol=1e-5)
    others = front[~front["optimum"]]
    assert np.all(np.diff(others["nll"]) > 0) and np.all(np.diff(others["loo_iae"]) < 0)
    assert np.all((objective.lower <= result.thetas) & (result.thetas <= objective.upper))


def test_the_front_is_as_good_as_a_fine_grid():
    posterior = leader(GPRegressor("matern32", nugget=False, shrinkage=False).fit(X, Y))
    likelihood = posterior.likelihood
    front = nsga2(
        PenalisedLikelihood(likelihood, False),
        posterior.theta,
        30,
        20,
        floors=Floors(q2_drop=np.inf, error_ratio=np.inf),
    ).front
    grid = []
    for step in np.mgrid[-1:1:25j, -1:1:25j].reshape(2, -1).T:
        state = likelihood.evaluate(posterior.theta + step)
        errors, variances = leave_one_out(likelihood, state)
        grid.append((state.nll, criteria.iae(criteria.central_levels(errors / np.sqrt(variances)))))
    nll, iae = np.array(grid).T
    for allowed in front["nll"].min() + np.array([1, 3, 8]):
        assert front["loo_iae"][front["nll"] <= allowed].min() < iae[nll <= allowed].min() + 0.005


def test_the_rules_for_choosing(loose):
    front, floor = loose["iae"].front, criteria.iae_noise_floor(len(Y))
    chosen = {rule: result.front["chosen"].idxmax() for rule, result in loose.items()}
    assert chosen["likelihood"] == front["nll"].idxmin()
    assert chosen["iae"] == front["loo_iae"].idxmin()
    assert chosen["noise_floor"] == front["nll"][front["loo_iae"] <= floor].idxmin()
    assert chosen["likelihood"] < chosen["noise_floor"] < chosen["iae"]
    assert chosen["likelihood"] < chosen["centre"] < chosen["iae"]


@pytest.mark.parametrize(
    ("option", "floor"),
    [
        ({"q2_drop": 0.002}, lambda q2: q2 - 0.002),
        ({"q2_ratio": 0.998}, lambda q2: 0.998 * q2),
        ({"error_ratio": 1.02}, lambda q2: 1 - 1.02**2 * (1 - q2)),
        ({"q2_floor": 0.994}, lambda q2: 0.994),
    ],
)
def test_each_floor_holds(optimum, loose, option, floor):
    result = nsga2(*optimum, **SMALL, floors=Floors(**{"error_ratio": np.inf, "choose": "iae"} | option))
    front = result.front
    assert result.q2_floor == pytest.approx(floor(front["loo_q2"][front["optimum"]].item()))
    assert result.floor_met and front["loo_q2"][front["feasible"]].min() >= result.q2_floor
    assert front["feasible"][front["chosen"]].item()
    assert loose["iae"].front["loo_q2"].min() < result.q2_floor  # so the floor had work to do


def test_a_relative_floor_admits_an_optimum_whose_q2_is_negative():
    model = GPRegressor(estimation="nsga2", q2_ratio=0.9, length_scales={"x1": 50, "x2": 50}, **SMALL)
    front = model.fit(X, np.random.default_rng(0).normal(size=len(X))).nsga2_front_
    start = front[front["optimum"]].iloc[0]
    assert start["loo_q2"] < 0 and start["feasible"]


def test_a_floor_out_of_reach_gives_the_best_model_marked_as_failing(tmp_path):
    with pytest.warns(CatSearchWarning, match="fails the floor of 0.99999 on Q²"):
        model = GPRegressor("matern12", estimation="nsga2", q2_floor=0.99999, **SMALL).fit(X, Y)
    model.save(tmp_path / "model.catsearch")
    for held in (model, catsearch.load(tmp_path / "model.catsearch")):
        front = held.nsga2_front_
        assert held.q2_floor_met_ is False and "fails the floor" in held.notes_[-1]
        assert front["loo_q2"][front["chosen"]].item() == front["loo_q2"].max()
        assert held.leaderboard_["loo_q2"][0] == pytest.approx(front["loo_q2"].max())


def test_one_seed_gives_one_front(optimum):
    first, again, other = (nsga2(*optimum, **SMALL, seed=seed).front for seed in (3, 3, 4))
    assert first.equals(again) and not first.equals(other)


def test_the_search_is_skipped_only_at_the_noise_floor_or_past_the_deadline(optimum, loose):
    assert nsga2(*optimum, **SMALL, stop_at_floor=True).evaluations > 16
    calibrated = optimum[0], loose["iae"].theta
    assert nsga2(*calibrated, **SMALL, stop_at_floor=True).evaluations == 1
    assert nsga2(*calibrated, **SMALL, stop_at_floor=True, floors=Floors(q2_floor=0.9999)).evaluations > 16
    late = nsga2(*optimum, clock=EXPIRED)
    assert late.cut_short and late.evaluations == 1 and np.array_equal(late.theta, optimum[1])


def test_points_that_cannot_be_factorised_stay_off_the_front(optimum):
    class Fragile(PenalisedLikelihood):
        def value(self, theta):
            return (np.inf, None) if theta[0] > optimum[1][0] else super().value(theta)

    result = nsga2(Fragile(optimum[0].likelihood, False), optimum[1], **SMALL)
    assert len(result.front) > 1 and np.all(result.thetas[:, 0] <= optimum[1][0])


def test_a_small_search_finds_feasible_points_around_a_thin_optimum():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(72), "kind": np.arange(72) % 12})
    model = GPRegressor("gaussian", {"kind": "lvgp"}, "nsga2", population=12, generations=4)
    front = model.fit(table, np.sin(4 * table["x"] + table["kind"] / 4).round(5)).nsga2_front_
    assert front["loo_q2"].min() > 1 - 1e-6 and front["feasible"].all()
    assert front["loo_iae"].min() < front["loo_iae"][front["optimum"]].item()


@pytest.mark.parametrize("estimation", ESTIMATIONS)
def test_fixed_lengths_stay_fixed_and_units_do_not_matter(estimation):
    model = GPRegressor(estimation=estimation, length_scales={"x1": 0.4}, **SMALL).fit(X, Y)
    assert model.length_scales_["x1"] == pytest.approx(0.4)
    assert (model.nsga2_front_ is not None) == (model.q2_floor_met_ is True) == (estimation == "nsga2")
    expected = 1e6 * model.predict_interval(NEW)
    assert_allclose(model.fit(X, 1e6 * Y).predict_interval(NEW), expected, rtol=1e-6)


@pytest.mark.filterwarnings("ignore::catsearch.errors.CatSearchWarning")
@pytest.mark.parametrize("estimation", ESTIMATIONS)
@pytest.mark.parametrize(
    "case", ["constant", "two rows", "factors only", "no parameter", "known noise", "replicates"]
)
def test_awkward_tables(estimation, case):
    kinds = pd.DataFrame({"kind": np.where(Y > 1, "high", "low")})
    table, y, options, noise_std = {
        "constant": (X, np.full(50, 3.0), {}, None),
        "two rows": (X[:2], Y[:2], {}, None),
        "factors only": (kinds, Y, {}, None),
        "no parameter": (kinds, (Y > 1) + 1.0, {"levels": "independent", "nugget": False}, None),
        "known noise": (X, Y, {"output": "log"}, 0.05),
        "replicates": (pd.concat([X[:25]] * 2), np.r_[Y[:25], Y[:25] + 0.05], {}, None),
    }[case]
    model = GPRegressor(estimation=estimation, **options, **SMALL).fit(table, y, noise_std)
    lower, upper = model.predict_interval(table, 0.99).T
    assert np.isfinite(model.predict(table, return_std=True)).all()
    assert np.mean((lower - 1e-6 <= y) & (y <= upper + 1e-6)) > 0.9


@pytest.mark.parametrize("estimation", ESTIMATIONS)
@pytest.mark.parametrize("levels", [LVGP(1), {"name": Nested((("a", "c"), ("b", "d")))}, {"name": "ehh"}])
def test_a_loaded_model_keeps_its_parameters_and_its_law(estimation, levels, tmp_path):
    table = X.assign(name=list("abcdd") * 10)
    model = GPRegressor(
        "matern32", levels, estimation, shrinkage=False, length_scales={"x2": 0.5}, n_starts=np.int64(2),
        bounds=(0, None), random_state=7, q2_drop=np.inf, choose="iae", population=8, generations=2,
    ).fit(table, Y)  # fmt: skip
    model.save(tmp_path / "model.catsearch")
    loaded = catsearch.load(tmp_path / "model.catsearch")
    assert loaded.get_params() == model.get_params()
    assert_allclose(loaded.predict_interval(table), model.predict_interval(table))
    assert_allclose(loaded.fit(table, Y).predict_interval(table), model.predict_interval(table))


def test_columns_of_an_array_can_be_named_by_position():
    table = np.c_[X, np.arange(50) % 4]
    model = GPRegressor(levels={2: "lvgp"}, length_scales={0: 0.4}).fit(table, Y)
    assert "x2: lvgp" in model.leaderboard_["structure"][0]
    assert model.length_scales_["x0"] == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"estimation": "nsga"}, "Did you mean 'nsga2'"),
        ({"population": 1}, "population is 1"),
        ({"generations": 0}, "generations is 0"),
        ({"q2_floor": 90}, "q2_floor is 90.*less than 1"),
        ({"q2_drop": np.nan}, "q2_drop is nan"),
        ({"error_ratio": 0.5}, "error_ratio is 0.5"),
        ({"choose": "best"}, "choose is 'best'.*noise_floor"),
        ({"length_scales": {"x1": "long"}}, "positive numbers"),
    ],
)
def test_bad_options_are_explained(options, complaint):
    with pytest.raises(InputError, match=complaint):
        GPRegressor(**{"estimation": "nsga2"} | options).fit(X, Y)
