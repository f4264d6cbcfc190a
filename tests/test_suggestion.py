"""Batches of next runs: what they must never hold, and what they should find."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from catsearch import CatSearchRegressor, CatSearchWarning, InputError, suggest

pytestmark = pytest.mark.filterwarnings("ignore:The model is weak")

GRID = pd.DataFrame(product(["a", "b", "c", "d"], ["None", "salt", "water"]), columns=["ligand", "additive"])
YIELDS = pd.Series([0, 0, 12, 0, 30, 41, 55, 80, 97], name="yield")


def rows(table, columns=("ligand", "additive")):
    return list(table[list(columns)].itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def screen():
    return CatSearchRegressor("fast", bounds=(0, 100)).fit(GRID.drop([7, 9, 11]), YIELDS)


@pytest.fixture(scope="module")
def hill():
    """The top is at x = 0.3 on the kind "high". No run has x between 0.55 and 0.95."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.r_[rng.uniform(0, 0.55, 14), 0.95, 1], "kind": np.resize(["low", "high"], 16)})
    return CatSearchRegressor("fast").fit(X, np.cos(7 * (X.x - 0.3)) + (X.kind == "high"))


@pytest.mark.parametrize("goal", ["maximize", "minimize", "learn"])
def test_fewer_are_returned_when_fewer_remain(screen, goal):
    with pytest.warns(CatSearchWarning, match="Only 3 of the 8.*Of 12 combinations: 9 finished"):
        batch = suggest(screen, 8, goal)
    assert sorted(rows(batch)) == rows(GRID.loc[[7, 9, 11]])
    assert batch[["mean", "lower", "upper"]].stack().between(0, 100).all()


def test_pending_and_forbidden_runs_are_left_out(screen):
    with pytest.warns(CatSearchWarning, match="10 finished, pending or failed, and 1 forbidden"):
        batch = suggest(screen, pending=GRID.loc[[7]], forbidden=[{"ligand": "d", "additive": "None"}])
    assert rows(batch) == [("d", "water")]
    with pytest.warns(CatSearchWarning, match="Only 0"):
        assert suggest(screen, forbidden=lambda table: table.ligand > "a").empty


def test_untried_levels_are_proposed_with_wide_intervals(screen):
    batch = suggest(screen, 4, untried={"ligand": ["e", "f"]}, fixed={"ligand": ["c", "e", "f"]})
    new = batch[batch.ligand != "c"]
    assert set(new.ligand) == {"e", "f"} and new.reason.str.startswith("untried ligand").all()
    assert (new.upper - new.lower).min() > 50


def test_unused_categories_count_as_untried():
    X = GRID[:9].astype({"ligand": pd.CategoricalDtype(["a", "b", "c", "d"])})
    assert set(suggest(CatSearchRegressor("fast").fit(X, YIELDS), 3).ligand) == {"d"}


def test_candidates_keep_their_index_and_are_chosen_once(hill):
    candidates = pd.DataFrame(
        {"kind": ["low", "high", "high", "high"], "x": [0.3, 0.3, 0.3, 0.05]}, list("pqrs")
    )
    with pytest.warns(CatSearchWarning, match="Only 3"):
        batch = suggest(hill, 4, candidates=candidates)
    assert batch.index[0] == "q" and set(batch.index) == set("pqs")


def test_each_goal_finds_its_place(hill):
    top, bottom, gap = (suggest(hill, 1, goal).iloc[0] for goal in ("maximize", "minimize", "learn"))
    assert top.kind == "high" and top.x == pytest.approx(0.3, abs=0.03)
    assert bottom.kind == "low" and bottom.x == pytest.approx(0.3 + np.pi / 7, abs=0.1)
    assert 0.6 < gap.x < 0.92


@pytest.mark.parametrize("goal", ["minimize", "learn"])
def test_a_batch_spreads_out_and_complements_pending_runs(hill, goal):
    batch = suggest(hill, 4, goal, fixed={"kind": "low"})
    assert np.ptp(batch.x) > 0.08 and batch.x.is_unique
    assert abs(suggest(hill, 1, goal, fixed={"kind": "low"}, pending=batch[:1]).x[0] - batch.x[0]) > 0.02


def test_ranges_and_forbidden_stretches_are_honoured(hill):
    batch = suggest(hill, 8, ranges={"x": (0.1, 0.6)}, forbidden={"x": (0.2, 0.4), "kind": "high"})
    assert len(batch) == 8 and batch.x.between(0.1, 0.6).all()
    assert not (batch.x.between(0.2, 0.4) & (batch.kind == "high")).any()
    assert set(suggest(hill, 4, fixed={"x": [0.25, 0.75]}).x) == {0.25, 0.75}


def test_the_chance_of_a_gain_tells_when_to_stop(hill):
    assert suggest(hill, fixed={"kind": "low"}, ranges={"x": (0, 0.5)}).attrs["chance_of_gain"] < 0.05
    assert suggest(hill, goal="minimize").attrs["chance_of_gain"] > 0.8


def test_a_trillion_combinations_are_sampled():
    codes = np.random.default_rng(0).integers(10, size=(60, 12))
    X = (
        pd.DataFrame(codes)
        .map("L{}".format)
        .add_prefix("f")
        .assign(stirred=codes[:, 0] % 2 == 0, turns=np.arange(60) % 10 * 3)
    )
    batch = suggest(CatSearchRegressor("fast").fit(X, codes[:, 1] + 0.1 * codes[:, 2]), 8)
    assert len(set(rows(batch, X)) - set(rows(X, X))) == 8
    assert (batch.turns % 1 == 0).all() and batch.stirred.dtype == bool and batch["mean"].min() > 7
    assert "too many to list" in " ".join(batch.attrs["notes"])


def test_pure_noise_is_called_weak_and_still_gets_a_batch():
    rng = np.random.default_rng(0)
    model = CatSearchRegressor("fast").fit(rng.random((40, 2)), rng.normal(size=40))
    with pytest.warns(CatSearchWarning, match="weak") as caught:
        batch = suggest(model)
    near_copies = np.ptp(batch[["x0", "x1"]], axis=0).max() < 0.3
    assert len(batch) == 8 and not (near_copies and "mostly explores" in str(caught[0].message))


def test_the_same_seed_gives_the_same_batch(hill):
    pd.testing.assert_frame_equal(suggest(hill), suggest(hill.model_))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "whole number"),
        ({"goal": "maximum"}, "Did you mean 'maximize'"),
        ({"fixed": {"kind": "hihg"}}, "Did you mean 'high'"),
        ({"forbidden": [{"knd": "low"}]}, "Did you mean 'kind'"),
        ({"forbidden": lambda table: True}, "each row"),
        ({"ranges": {"x": (1, 0)}}, "low end"),
        ({"ranges": {"kind": (0, 1)}}, "a factor"),
        ({"untried": {"x": [3]}}, "not a factor"),
        ({"candidates": pd.DataFrame({"x": [0.1]})}, "'kind' is missing"),
    ],
)
def test_bad_options_are_refused(hill, options, message):
    with pytest.raises(InputError, match=message):
        suggest(hill, **options)
