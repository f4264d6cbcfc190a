"""Lower tails, rare and joint events, and runs that refine a limit, against exact probabilities."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from catsearch import (
    CatSearchRegressor,
    CatSearchWarning,
    InputError,
    design,
    propagate,
    sensitivity,
    suggest,
)

NORMAL = {name: {"distribution": "normal", "mean": 0, "std": 1} for name in "ab"}
QUICK = {"samples": 2**15, "draws": 40}
X = design(dict.fromkeys("ab", (-6, 6)), 20)


@pytest.fixture(scope="module")
def model():
    """Under the study's laws, the two outputs are independent and standard normal."""
    Y = pd.DataFrame({"sum": X.a + X.b, "gap": X.a - X.b}) / np.sqrt(2)
    return CatSearchRegressor("fast").fit(X, Y, study={"inputs": NORMAL, "limits": {"sum": {"low": -3}}})


@pytest.fixture(scope="module")
def found(model):
    return propagate(model, **QUICK)


@pytest.mark.parametrize("truth", [0.2, 1e-3, 1e-7])
def test_both_tails_are_right_however_rare(found, truth):
    for risk in (found.below(stats.norm.ppf(truth), 0.99), found.exceedance(stats.norm.isf(truth), 0.99)):
        assert risk.estimate == pytest.approx(truth, rel=0.25) and risk.lower < truth < risk.upper


def test_events_on_two_outputs(found):
    limits, one = {"sum": (None, 3), "gap": (-3, None)}, stats.norm.sf(3)
    assert found.outside(limits).estimate == pytest.approx(2 * one, rel=0.15)
    assert found.outside(limits, every=True).estimate == pytest.approx(one**2, rel=0.25)
    assert found["gap"].quantile(0.9).estimate == pytest.approx(stats.norm.ppf(0.9), abs=0.02)


def test_the_studys_limit_is_put_into_a_sentence(found):
    (sentence,) = found.risks()["sentence"]
    assert sentence.startswith("The probability that sum is below -3 is about 0.001")
    assert "comes from sampling" in sentence and sentence == str(found.below(-3))


def test_a_rare_event_that_is_half_noise():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.uniform(-5, 5, 200)})
    noisy = CatSearchRegressor("fast").fit(table, table.a + rng.normal(size=200), noise_std=1.0)
    risk = propagate(noisy, {"a": stats.norm()}, **QUICK).exceedance(7)
    a = np.linspace(-8, 8, 801)
    predictive = noisy.model_.ensemble.predictive(noisy.model_.schema.encode({"a": a}))
    by_quadrature = np.trapezoid(stats.norm.pdf(a) * (1 - predictive.probabilities(0 * a + 7)), a)
    assert 0.5 < risk.estimate / by_quadrature < 1.3 and "tail of the noise" in str(risk)


def test_a_copula_constraints_and_forbidden_rows_shape_the_law(model):
    joined = {"inputs": NORMAL, "copula": [{"inputs": ["a", "b"], "correlation": 0.6}]}
    risk = propagate(model, joined, **QUICK).exceedance(5)
    assert risk.estimate == pytest.approx(stats.norm.sf(5 / np.sqrt(1.6)), rel=0.2)
    with pytest.warns(CatSearchWarning, match="copula on"):
        indices = sensitivity(model, joined, output="sum")
    # The squared correlation of a with a + b is (1 + 0.6) / 2.
    assert indices["first_joint"].tolist() == pytest.approx([0.8, 0.8], abs=0.02)
    assert indices["first"].tolist() == pytest.approx([0.5, 0.5], abs=0.02)
    chart = model.outputs_["sum"].figures(sensitivity=indices)["sobol-indices"]
    assert chart.draw().axes[0].get_xlim()[1] > indices["first_joint"].max()
    cut = {"inputs": NORMAL, "forbidden": [{"a": {"high": 0}}], "constraints": ["b >= 0"]}
    assert propagate(model, cut, **QUICK).quantile(0.001).estimate > 0
    blend = {"inputs": {name: {"low": 0, "high": 2} for name in "ab"}, "constraints": ["a + b = 1"]}
    assert propagate(model, blend, output="gap", **QUICK).quantile(0.75).estimate == pytest.approx(
        0.5 / np.sqrt(2), abs=0.02
    )
    with pytest.raises(InputError, match="cannot follow a law"):
        propagate(model, {"inputs": NORMAL, "constraints": ["a + b = 1"]})


def test_sensitivity_uses_the_studys_laws_and_its_intervals_are_consistent():
    study = {"inputs": {"a": {"low": -2, "high": 2}, "b": {"low": -1, "high": 1}}}
    table = X.assign(idle=np.random.default_rng(0).random(20))
    indices = sensitivity(CatSearchRegressor("fast").fit(table, X.a + X.b, study=study))
    assert indices["total"].tolist() == pytest.approx([0.8, 0.2, 0], abs=0.01)
    assert (indices.first_upper <= indices.total_upper).all()


def test_refining_runs_go_to_the_likely_part_of_the_limit():
    def margin(rows):
        return 2.5 - rows.a - 0.4 * np.sin(2 * rows.b)

    estimates = []
    for seed in range(3):
        first = design(dict.fromkeys("ab", (-4, 4)), 12, random_state=seed)
        fitted = CatSearchRegressor("fast").fit(first, margin(first))
        before = propagate(fitted, NORMAL, **QUICK).below(0)
        batch = suggest(fitted, 8, "refine", limits={"y": (0, None)}, inputs=NORMAL)[["a", "b"]]
        assert margin(batch).abs().median() < 0.6 and batch.b.abs().median() < 1.5
        after = propagate(fitted.add_runs(batch, margin(batch)), NORMAL, **QUICK).below(0)
        assert after.model_error < before.model_error / 2
        estimates.append(after.estimate)
    truth = stats.norm.sf(2.5 - 0.4 * np.sin(2 * stats.norm.ppf((np.arange(1000) + 0.5) / 1000))).mean()
    assert np.median(estimates) == pytest.approx(truth, rel=0.15)


def bound(table, laws, **options):
    fitted = CatSearchRegressor("fast").fit(table, table.sum(axis=1), **options)
    found = propagate(fitted, laws, samples=4096, draws=20)
    return found.order_bound(0.9), " ".join(found.notes)


def test_wilks_bound_is_right_or_withheld_with_the_reason():
    rng, uniform = np.random.default_rng(0), {"a": stats.uniform(), "b": stats.uniform()}
    table = pd.DataFrame(rng.random((80, 2)), columns=["a", "b"])
    table = table.iloc[np.argsort(table.sum(axis=1))]
    # Of 80 runs, the 77th bounds the 90% quantile. Those that crashed may have been the highest.
    assert bound(table[:78], uniform, failed=table[78:])[0] == table.iloc[76].sum()
    assert np.isnan(bound(table[:74], uniform, failed=table[74:])[0])
    for runs, laws, reason in (
        (table, uniform | {"a": stats.uniform(0.5, 0.5)}, "do not follow these laws, in a"),
        (design(uniform, 40), uniform, "more evenly"),
        ((table * 6).astype(int), dict.fromkeys("ab", range(6)), "one of each copy"),
    ):
        value, notes = bound(runs, laws)
        assert np.isnan(value) and reason in notes
