"""A member of another kind, and a level kernel of the user's own, with no change to the package."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest

import catsearch
from catsearch import InputError
from catsearch.members import MEMBER_KINDS, Member, register_member
from tests.tables import answer, cheap, table


class Ridge(Member):
    """A linear model with an offset for each level."""

    def __init__(self, runs, coefficients, variance):
        super().__init__(runs)
        self.coefficients, self.variance = coefficients, variance

    @staticmethod
    def features(points, runs):
        return np.c_[points.x, points.z == np.arange(runs.n_levels[0])]

    @classmethod
    def fit(cls, runs, seed):
        features = cls.features(runs.points, runs)
        coefficients = np.linalg.lstsq(features, runs.y)[0]
        return cls(runs, coefficients, float(np.var(runs.y - features @ coefficients)))

    def predict(self, points):
        return self.features(points, self.runs) @ self.coefficients, np.full(points.n_rows, self.variance / 5)

    def noise_variance(self, points):
        return np.full(points.n_rows, self.variance)

    def to_state(self, schema):
        return {"coefficients": self.coefficients, "variance": self.variance}

    @classmethod
    def from_state(cls, state, schema, runs):
        return cls(runs, **state)


def linear_table(n_rows, seed):
    X, _ = table(n_rows, seed)
    noise = np.random.default_rng(seed + 10).normal(0, 0.7, n_rows)
    return X, 0.5 * X["depth"] + X["slope"] + 2 * X["soil"].isin(["clay", "peat"]) + noise


X, Y = linear_table(60, 0)
NEW, NEW_Y = linear_table(400, 1)


@pytest.fixture(scope="module")
def model():
    register_member("ridge")(Ridge)
    yield cheap("balanced", 2, {"members": ["ridge"]}).fit(X, Y)
    del MEMBER_KINDS["ridge"]


def test_it_is_averaged_and_calibrated(model):
    ensemble = model.model_.ensemble
    assert model.leaderboard_.set_index("structure").loc["ridge", "weight"] > 0.02
    points = model.model_.schema.encode(NEW)
    (place,) = (k for k, member in enumerate(ensemble.members) if isinstance(member, Ridge))
    own = ensemble.members[place].mean(points)
    np.testing.assert_allclose(ensemble.predictive(points).member_moments()[0][place], own, atol=1e-6)
    low, high = model.predict_interval(NEW).T
    assert 0.9 < NEW_Y.between(low, high).mean() < 0.995
    assert model.sample_y(NEW[:5], 4000).mean(axis=1) == pytest.approx(model.predict(NEW[:5]), abs=0.1)


def test_it_is_saved_and_loaded(model, tmp_path, monkeypatch):
    model.save(tmp_path / "model")
    np.testing.assert_allclose(
        answer(catsearch.load(tmp_path / "model"), NEW), answer(model, NEW), rtol=1e-10
    )
    monkeypatch.delitem(MEMBER_KINDS, "ridge")
    with pytest.raises(InputError, match=r"'ridge'.*registers it"):
        catsearch.load(tmp_path / "model")


def test_it_is_analysed_and_reported(model, tmp_path):
    indices = catsearch.sensitivity(model)
    assert indices.index[-1] == "slope"
    model.report(
        tmp_path / "page.html", sensitivity=indices, suggestions=catsearch.suggest(model, 2, "learn")
    )
    assert "of the kind &#39;ridge&#39;" in (tmp_path / "page.html").read_text("utf-8")
    assert np.isfinite(answer(model, NEW)).all()


@pytest.mark.slow
@pytest.mark.slow
def test_a_kernel_registered_in_a_script_reaches_the_workers(tmp_path):
    script = """
        from dataclasses import dataclass
        from catsearch.kernels import LVGP, register
        from catsearch.procedure import fitting
        from tests.tables import assert_same_result, cheap, table

        @register("mine")
        @dataclass(frozen=True)
        class Mine(LVGP):
            pass

        fitting._SECONDS_WORTH_A_POOL = 0
        X, y = table()
        models = [cheap("balanced", 16, {"levels": ["mine"]}, n_jobs=n).fit(X, y) for n in (1, 2)]
        assert_same_result(*models, X)
        assert models[0].leaderboard_["structure"].str.contains("mine").any()
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)
