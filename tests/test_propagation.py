"""Output quantiles and exceedance probabilities, against laws that are known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from catsearch import CatSearchRegressor, CatSearchWarning, InputError, propagate
from catsearch.analysis.distributions import numeric_law
from catsearch.analysis.propagation import Propagation
from catsearch.analysis.rare import RAREST

SHARES = {"north": 0.8, "south": 0.2}
LAWS = {"x": stats.norm(0.5, 0.1), "track": SHARES}


def fitted(n, noise=0.0):
    """y = 10 x, plus 2 on the southern track."""
    X = pd.DataFrame({"x": np.linspace(0, 1, n), "track": np.resize(["south", "north"], n)})
    y = 10 * X.x + 2 * (X.track == "south") + np.random.default_rng(0).normal(0, noise, n)
    return CatSearchRegressor("fast").fit(X, y)


def above(limit, std=1.0):
    return 0.8 * stats.norm.sf(limit, 5, std) + 0.2 * stats.norm.sf(limit, 7, std)


def quantile(p, std=1.0):
    return optimize.brentq(lambda limit: above(limit, std) - 1 + p, -20, 30)


@pytest.fixture(scope="module")
def model():
    return fitted(30)


@pytest.fixture(scope="module")
def found(model):
    return propagate(model, LAWS)


def test_quantiles_and_probabilities_match_the_exact_law(found):
    for p in (0.05, 0.5, 0.95, 0.999):
        estimate, lower, upper = figure = found.quantile(p, level=0.999)
        assert lower < quantile(p) < upper and abs(estimate - quantile(p)) < 0.05
        assert (figure.estimate, figure.lower, figure.upper) == (estimate, lower, upper)
    for limit in (4, 8, 10):
        estimate, lower, upper = found.exceedance(limit, level=0.999)
        assert lower < above(limit) < upper and estimate == pytest.approx(above(limit), rel=0.02, abs=2e-4)


def test_a_limit_that_no_sample_passes_is_not_called_impossible(found):
    assert tuple(found.exceedance(50)) == (0, 0, RAREST)
    with pytest.raises(InputError, match="cannot show"):
        found.quantile(1 - 1e-7)


def test_the_curve_falls_and_holds_the_limits_asked_for(found):
    curve = found.curve([8.25])
    assert (
        curve["estimate"].is_monotonic_decreasing
        and curve["estimate"].between(curve.lower, curve.upper).all()
    )
    assert curve.loc[curve["asked"], ["limit", "estimate"]].values.tolist() == [
        [8.25, found.exceedance(8.25)[0]]
    ]


def test_noise_widens_the_output_and_the_two_errors_stay_apart():
    noisy = fitted(150, noise=1.0)
    many, few = (propagate(noisy, LAWS, samples=count).quantile(0.95) for count in (2**16, 2**11))
    assert many.estimate == pytest.approx(quantile(0.95, np.sqrt(2)), abs=0.3)
    assert propagate(noisy, LAWS, noise=False).quantile(0.95).estimate < many.estimate - 0.3
    assert many.model_error > 5 * many.monte_carlo_error
    assert many.model_error == pytest.approx(few.model_error, rel=0.3)


def test_the_monte_carlo_error_is_the_scatter_between_seeds(model):
    runs = [propagate(model, LAWS, samples=8192, draws=20, random_state=seed) for seed in range(20)]
    for figures in ([run.quantile(0.9) for run in runs], [run.exceedance(4) for run in runs]):
        scatter = np.std([figure.estimate for figure in figures])
        assert 0.6 < np.mean([figure.monte_carlo_error for figure in figures]) / scatter < 1.7


def test_a_table_of_samples_keeps_its_dependence_and_its_own_error(model):
    x = np.random.default_rng(0).random(2000)
    figure = propagate(
        model, pd.DataFrame({"track": np.where(x > 0.5, "south", "north"), "x": x})
    ).exceedance(7)
    assert figure.estimate == pytest.approx(np.mean(x > 0.5), abs=0.002)
    assert figure.monte_carlo_error == pytest.approx(np.sqrt(0.25 / 2000), rel=0.01)


def test_a_toml_file_gives_the_same_as_scipy(model, found, tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(
        'data = "runs.csv"\n[inputs]\nx = {distribution = "normal", mean = 0.5, std = 0.1}\n'
        "track = {north = 0.8, south = 0.2}\n"
    )
    assert tuple(propagate(model, path).quantile(0.95)) == pytest.approx(tuple(found.quantile(0.95)))


@pytest.mark.parametrize(
    ("given", "mean", "std"),
    [
        ({"distribution": "lognormal", "mean": 3, "std": 1}, 3, 1),
        ({"distribution": "triangular", "low": 1, "mode": 1, "high": 4}, 2, np.sqrt(0.5)),
        ({"distribution": "normal", "mean": 0, "std": 1, "low": 0}, *np.sqrt([2 / np.pi, 1 - 2 / np.pi])),
        ({"distribution": "gamma", "a": 4, "scale": 2}, 8, 4),
        ({"distribution": "randint", "low": 1, "high": 3}, 2, np.sqrt(2 / 3)),
        ({"distribution": "beta", "a": 2, "b": 2, "low": 10, "high": 20}, 15, np.sqrt(5)),
        ({"low": 1, "high": 5, "step": 2}, 3, np.sqrt(8 / 3)),
        ({"1": 0.5, "3": 0.5}, 2, 1),
        (stats.Normal(mu=2, sigma=3), 2, 3),
    ],
)
def test_laws_have_the_moments_that_their_parameters_say(given, mean, std):
    values = numeric_law("x", given).quantile((np.arange(20_000) + 0.5) / 20_000)
    assert (values.mean(), values.std()) == pytest.approx((mean, std), rel=0.005)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trak": SHARES}, "Did you mean 'track'"),
        ({"track": {"nort": 1}}, "Did you mean 'north'"),
        ({"track": {"north": 80, "south": 20}}, "sum to 100"),
        ({"track": stats.uniform()}, "is a factor"),
        ({"x": (0, 1)}, "could be a range"),
        ({"x": "high"}, "is numeric"),
        ({"x": stats.norm(0, -1)}, "impossible"),
        ({"x": {"mean": 0, "std": 1}}, "Name the law"),
        ({"x": {"distribution": "normall"}}, "Did you mean 'normal'"),
        ({"x": {"distribution": "normal", "mean": 0, "sd": 1}}, "unknown key 'sd'"),
        ({"x": {"distribution": "uniform", "low": 1, "high": 1}}, "less than high"),
    ],
)
def test_bad_laws_are_refused(model, change, message):
    with pytest.raises(InputError, match=message):
        propagate(model, LAWS | change)


def test_a_missing_law_and_several_models_are_refused(model):
    with pytest.raises(InputError, match="No law is given for 'track'"):
        propagate(model, {"x": 0.5})
    with pytest.raises(InputError, match="no sound joint probability"):
        propagate([model, model], LAWS)


def test_laws_that_reach_past_the_runs_get_a_warning(model):
    with pytest.warns(CatSearchWarning, match="38% of the sampled inputs lie well outside the runs, in x"):
        propagate(model, LAWS | {"x": stats.uniform(0, 2)})


@pytest.mark.parametrize(("runs", "rank"), [(500, 484), (93, 92), (59, 59), (58, np.nan)])
def test_wilks_bound_takes_the_tabulated_rank(runs, rank):
    found = Propagation.__new__(Propagation)
    found._results = np.arange(1.0, runs + 1)
    assert found.order_bound() == pytest.approx(rank, nan_ok=True)
