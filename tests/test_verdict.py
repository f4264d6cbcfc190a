"""The verdict says what the record shows. Records are made up here, so that the truth is known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from catsearch import CatSearchRegressor, GPRegressor
from catsearch.ensemble.scores import scores_of
from catsearch.errors import CatSearchWarning
from catsearch.model.records import Validation
from catsearch.model.verdict import coverage_band, summary, verdict
from catsearch.model.wording import format_number, format_q2


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(60), "soil": np.resize(list("abcdef"), 60)})
    return X, np.sin(5 * X["x"]) + 3 * X["soil"].isin(["a", "c", "e"]) + rng.normal(0, 0.1, 60)


@pytest.fixture(scope="module")
def model(table):
    return CatSearchRegressor(preset="fast").fit(*table).model_


def validated(model, error=0.2, claimed=1.0, plain=0.6, forest=0.9, rows=200):
    """The model, as if it had missed unit-variance results by `error` and claimed a multiple of that."""
    rng = np.random.default_rng(1)
    normal = stats.norm.ppf((np.arange(rows) + 0.5) / rows)
    y, scores, std = normal, rng.permutation(normal), error * claimed
    mean = y - error * scores
    held_out = pd.DataFrame(
        {
            "observed": y,
            "mean": mean,
            "std": std,
            "lower": mean - 1.96 * std,
            "upper": mean + 1.96 * std,
            "level": 2 * stats.norm.cdf(np.abs(scores) / claimed) - 1,
            "plain_gp": y + plain * rng.permutation(normal),
            "random_forest": y + forest * rng.permutation(normal),
        }
    )
    return replace(model, held_out=Validation(scores_of(held_out, "outer folds"), held_out))


def with_candidates(model, **changes):
    return replace(model, candidates=replace(model.candidates, **changes))


def test_accuracy_comes_first_beside_both_rivals(model):
    first = verdict(validated(model, plain=0.2))[0]
    assert "On 200 rows unseen by the search, Q² is 0.96" in first
    assert "Gaussian process reaches 0.96, which is within sampling noise" in first
    assert "forest reaches 0.19, which is clearly worse" in first


def test_a_better_rival_is_admitted(model):
    assert "process reaches 0.990, which is clearly better" in verdict(validated(model, 0.5, plain=0.1))[0]


@pytest.mark.parametrize(
    ("claimed", "rows", "words"),
    [
        (1.0, 200, "intervals hold:"),
        (0.6, 200, "too narrow"),
        (2.0, 200, "wider than they need be"),
        (1.0, 15, "too few"),
    ],
)
def test_intervals_are_judged_against_sampling_noise(model, claimed, rows, words):
    assert words in verdict(validated(model, claimed=claimed, rows=rows))[1]


@pytest.mark.parametrize("rows", [2, 30, 100, 20_000])
@pytest.mark.parametrize("level", [0.02, 0.5, 0.95])
def test_coverage_band_is_the_binomial_one(rows, level):
    assert coverage_band(rows, level) == pytest.approx(
        np.array(stats.binom.interval(0.95, rows, level)) / rows
    )


def test_a_model_no_better_than_the_mean_claims_nothing(model):
    useless = validated(model, error=1.0, plain=1.0, forest=1.0)
    assert verdict(useless)[0].startswith("No predictive model found")
    assert "groups" not in " ".join(verdict(useless))
    assert summary(useless)["factors"]["soil"]["groups"] == [list("abcdef")]


def test_a_useless_model_is_told_from_a_useless_table(model):
    assert verdict(validated(model, error=1.0))[0].startswith("Do not rely on this model")


def test_pure_noise_gives_no_predictive_model(table):
    noise = np.random.default_rng(2).normal(size=60)
    assert (
        CatSearchRegressor().fit(table[0], noise).model_.verdict()[0].startswith("No predictive model found")
    )


def test_a_weak_model_is_called_weak(model):
    assert "weak model" in verdict(validated(model, error=0.8))[0]


def test_without_validation_no_score_is_given(model, table):
    for unvalidated in (model, GPRegressor().fit(*table).model_):
        assert "not validated" in verdict(unvalidated)[0]
        assert "Q²" not in " ".join(verdict(unvalidated))


def test_groups_are_named_with_their_probability(model):
    text = " ".join(verdict(model))
    assert "2 groups that give like results: {a, c, e} and {b, d, f}. The probability of exactly" in text


def test_hypotheses_get_their_odds(model):
    row = {"name": "wet", "factor": "soil", "claim": "groups", "verdict": "rejected"}
    row |= {"gain_over_no_structure": -np.log(50), "lead_over_best_rival": np.nan}
    tested = with_candidates(model, hypotheses=pd.DataFrame([row]))
    sentence = (
        'The hypothesis "wet" on soil is rejected: it explains the runs 50 times worse than levels with '
        "no structure."
    )
    assert sentence in verdict(tested)
    assert (
        json.loads(json.dumps(summary(tested), allow_nan=False))["hypotheses"][0]["lead_over_best_rival"]
        is None
    )


def test_structures_are_compared_by_their_weights_alone(model):
    board, text = model.leaderboard, verdict(model)[-1]
    assert board["description"][board["weight"].idxmax()] in text and "likely" not in text
    assert len(model.member_rows) == 1 or f"most weight, {board['weight'].max():.0%}" in text


def test_a_constant_result_has_an_undefined_q2(table):
    with pytest.warns(CatSearchWarning):
        constant = CatSearchRegressor().fit(table[0], np.full(60, 3.0)).model_
    assert "Q² is undefined" in verdict(constant)[0]
    assert json.loads(json.dumps(summary(constant), allow_nan=False))["predictive"] is False


def test_numbers_are_rounded_without_misleading():
    assert [format_q2(q2) for q2 in (0.5, 0.99971, -0.001, np.nan)] == [
        "0.50",
        "0.99971",
        "0.00",
        "undefined",
    ]
    assert [format_number(x) for x in (0.012345, 999.7, 123456.0, 1e-7)] == [
        "0.0123",
        "1,000",
        "123,000",
        "1e-07",
    ]
