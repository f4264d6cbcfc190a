import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import clone

import catsearch
from catsearch import CatSearchRegressor, CatSearchWarning, GPRegressor, InputError
from catsearch.cli import main

LABELS = [f"m{k}" for k in range(20)]
NUMBERS = pd.DataFrame(np.random.default_rng(0).random((20, 40)), LABELS).add_prefix("d")


def table(labels, rows, seed):
    """Synthetic: the result depends on the descriptors d3 and d7."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.random(rows), "metal": rng.permutation(np.resize(labels, rows))})
    own = NUMBERS.loc[X["metal"]].to_numpy()
    return X, np.sin(4 * X["x"]) + 3 * own[:, 3] + 2 * X["x"] * own[:, 7] + 0.03 * rng.standard_normal(rows)


TRIED, UNTRIED = table(LABELS[:14], 98, 1), table(LABELS[14:], 200, 2)


def error(model, X=UNTRIED[0]):
    return np.sqrt(np.mean((model.predict_table(X)["mean"] - UNTRIED[1]) ** 2))


@pytest.fixture(scope="module")
def model():
    return CatSearchRegressor("fast", descriptors={"metal": NUMBERS}, cv=3).fit(*TRIED)


def test_descriptors_predict_untried_levels_with_intervals_that_hold(model):
    assert error(model) < 0.5 * error(CatSearchRegressor("fast").fit(*TRIED))
    predicted = model.predict_table(UNTRIED[0])
    assert UNTRIED[1].between(predicted["lower"], predicted["upper"]).mean() > 0.85
    assert set(predicted["note"]) == {"untried level of metal, predicted from descriptors"}
    assert model.descriptor_relevance("metal").index[0] == "d3"


def test_untried_levels_are_scored_by_leaving_levels_out(model):
    scores = model.validation_["untried_levels"]["metal"]
    assert scores["rmse"] > model.validation_["rmse"] and scores["rmse"] > error(model) / 2
    assert "With whole levels of metal left out" in " ".join(model.verdict())


def test_draws_of_untried_levels_have_the_predicted_spread(model):
    rows = UNTRIED[0].head(6)
    with pytest.warns(CatSearchWarning, match="from the descriptors"):
        draws = model.sample_y(rows, 4000)
    np.testing.assert_allclose(draws.std(axis=1), model.predict_table(rows)["std"], rtol=0.25)


def test_they_survive_saving_cloning_and_more_runs(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = catsearch.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict_table(UNTRIED[0]), model.predict_table(UNTRIED[0]))
    row = model.leaderboard_["structure"].str.contains("descriptors").idxmax()
    assert clone(loaded.candidate(row)).fit(*TRIED).structure_ == loaded.candidate(row).structure_
    assert error(loaded.add_runs(*table(LABELS[:3], 9, 3))) < 2 * error(model)
    loaded.report(tmp_path / "page.html")
    assert "Which descriptors matter?" in (tmp_path / "page.html").read_text("utf-8")


def test_hundreds_of_columns_that_a_label_fixes_are_its_descriptors(model, tmp_path):
    wide = pd.concat([NUMBERS, *(NUMBERS.iloc[:, :1].add_suffix(f"_{k}") * 0 + k for k in range(3))], axis=1)
    wide = wide.join(pd.DataFrame(np.random.default_rng(1).random((20, 540)), LABELS).add_prefix("e"))
    X, new = (rows.join(wide, on="metal") for rows in (TRIED[0], UNTRIED[0]))
    joined = CatSearchRegressor("fast").fit(X, TRIED[1])
    assert len(joined.model_.schema.joined["metal"]) == 580 and joined.n_features_in_ == X.shape[1]
    joined.save(tmp_path / "model")
    assert error(catsearch.load(tmp_path / "model"), new) == pytest.approx(error(joined, new))
    assert error(joined, new) < 0.6 * np.std(UNTRIED[1])
    notes = joined.predict_table(pd.concat([X.head(1), X.head(1).assign(d3=5.0)]))["note"]
    assert notes.iloc[0] == "" and "untried level" in notes.iloc[1]
    assert len(joined.add_runs(new.head(12), UNTRIED[1].head(12)).model_.schema.joined["metal"]) == 580


@pytest.mark.parametrize(
    ("descriptors", "complaint"),
    [
        (NUMBERS, "as a mapping"),
        ({"metl": NUMBERS}, "'metl'.*'metal'"),
        ({"metal": NUMBERS.drop("m3")}, "no row for 'm3'"),
        ({"metal": pd.concat([NUMBERS, NUMBERS.head(1)])}, "'m0' twice"),
        ({"metal": NUMBERS.astype(object).assign(d1=["n/d", *range(19)])}, "'d1', row m0 holds 'n/d'"),
        ({"metal": "metals.csv"}, "data frame"),
        ({"metal": ["x"]}, "'x' does not hold one number"),
    ],
)
def test_faulty_descriptors_are_named(descriptors, complaint):
    with pytest.raises(InputError, match=complaint):
        GPRegressor(descriptors=descriptors).fit(*TRIED)


def test_the_command_line_takes_descriptors_and_a_candidate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRIED[0].assign(y=TRIED[1]).to_csv("runs.csv", index=False)
    UNTRIED[0].to_csv("new.csv", index=False)
    NUMBERS.assign(formula="Fe").rename_axis("name").to_csv("metals.csv", sep=";", decimal=",")
    for command in (
        "fit runs.csv --target y --preset fast --descriptors metal=metals.csv",
        "predict study new.csv --candidate 2",
    ):
        result = CliRunner().invoke(main, command)
        assert result.exit_code == 0, result.output
    expected = catsearch.load("study/model.catsearch").candidate(2).predict_table(UNTRIED[0])["mean"]
    np.testing.assert_allclose(pd.read_csv("new-predicted.csv")["mean"], expected, rtol=1e-4)
    assert np.sqrt(np.mean((expected - UNTRIED[1]) ** 2)) < 0.6 * np.std(UNTRIED[1])
