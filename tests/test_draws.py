"""Joint draws, against the posterior's own covariance and the predictive law."""

import numpy as np
import pandas as pd
import pytest

from catsearch import CatSearchRegressor, GPRegressor
from catsearch.ensemble.average import Ensemble
from catsearch.space.definition import SearchSpace

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.random(24), "b": rng.random(24), "kind": np.resize(["p", "q", "r"], 24)})
Y = np.exp(np.sin(7 * X.a) * X.b + (X.kind == "p") + rng.normal(0, 0.1, 24))
NEW = pd.DataFrame({"a": rng.random(120), "b": rng.random(120), "kind": rng.choice(["p", "q", "r"], 120)})
NEW = NEW.assign(a=NEW.a.clip(X.a.min(), X.a.max()), b=NEW.b.clip(X.b.min(), X.b.max()))


@pytest.fixture(scope="module")
def gaussian():
    """One uncalibrated member with no transform, whose draws are Gaussian."""
    model = (
        CatSearchRegressor("fast", SearchSpace(outputs=["none"], links=["identity"], trials=0))
        .fit(X, Y)
        .model_
    )
    return model.schema, Ensemble([model.ensemble.leader], np.ones(1), limits=(-np.inf, np.inf))


def correlation_error(gaussian, **options):
    schema, ensemble = gaussian
    points = schema.encode(NEW)
    drawn = ensemble.draws(points, 20_000, np.random.default_rng(1), noise=False, **options)
    exact = ensemble.leader.covariance(points) * Y.std(ddof=0) ** 2
    scale = np.sqrt(exact.diagonal())
    return np.abs(np.cov(drawn) - exact) / np.outer(scale, scale)


def test_draws_have_the_posterior_covariance(gaussian):
    assert correlation_error(gaussian).max() < 0.05


def test_few_anchors_keep_each_variance_and_each_block(gaussian):
    alone, blocked = correlation_error(gaussian, anchors=3), correlation_error(gaussian, anchors=3, block=40)
    assert alone.diagonal().max() < 0.05 < 0.3 < alone[40:80, 40:80].max()
    assert blocked[40:80, 40:80].max() < 0.05


@pytest.mark.parametrize("anchors", [10, 2000])
def test_copies_of_a_row_differ_by_noise_alone(gaussian, anchors):
    schema, ensemble = gaussian
    points = schema.encode(pd.concat([NEW, NEW]))
    clean, noisy = (ensemble.draws(points, 500, rng, noise, anchors) for noise in (False, True))
    np.testing.assert_array_equal(clean[:120], clean[120:])
    noise = ensemble.leader.posterior.noise_variance(points).mean() * Y.std(ddof=0) ** 2
    assert np.var(noisy[:120] - noisy[120:]) == pytest.approx(2 * noise, rel=0.05)


@pytest.mark.parametrize("noise", [True, False])
def test_draws_follow_the_calibrated_mixture(noise):
    model = CatSearchRegressor("fast", bounds=(0, None)).fit(X, Y)
    drawn = model.sample_y(NEW[:20], 10_000, noise=noise)
    quantiles = model.predict_quantiles(NEW[:20], [0.1, 0.5, 0.9], noise=noise)
    shares = np.mean(drawn[:, None] <= quantiles[..., None], axis=2)
    assert np.abs(shares - [0.1, 0.5, 0.9])[quantiles > 0].max() < 0.025
    assert drawn.min() >= 0


def test_draws_at_exact_runs_and_at_no_rows():
    y = np.sin(3 * X.a)
    model = GPRegressor().fit(X[["a"]], y)
    for anchors in (5, 2000):
        drawn = model.model_.ensemble.draws(model.model_.runs.points, 50, rng, False, anchors)
        assert np.abs(drawn - y.to_numpy()[:, None]).max() < 0.01
    assert model.sample_y(X[:0], 7).shape == (0, 7)
