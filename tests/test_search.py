"""The search as a whole: its record, its folds, its weights, and stopping and going on."""

import math
import time
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone

import catsearch
from catsearch import InputError
from catsearch.clock import UNLIMITED
from catsearch.data.dataset import read_dataset
from catsearch.procedure import presets
from catsearch.procedure.folds import Fold
from catsearch.procedure.members import Plan, fit_members
from catsearch.procedure.weights import average_weights
from catsearch.search import pool as candidates
from catsearch.search.journal import Journal
from catsearch.space.bound import BoundSpace
from tests.tables import SOILS, answer, assert_same_result, cheap, table, truth

X, Y = table()
NEW, NEW_Y = table(60, seed=1)


@pytest.fixture(scope="module")
def model():
    return cheap("balanced", 12).fit(X, Y)


@pytest.fixture(scope="module")
def ranked():
    dataset = read_dataset(X, Y)
    schema, runs = dataset.schema, dataset.runs
    space, plan = (
        BoundSpace(catsearch.SearchSpace(), schema, runs),
        Plan(presets.preset("fast").search, 0),
    )
    return [
        candidate for candidate in fit_members(space, plan, UNLIMITED, Journal()).candidates if candidate.fit
    ]


@pytest.fixture
def fits(monkeypatch):
    """The structure and the number of rows of each fit that is made, and not recalled."""
    made, fit = [], candidates.fit

    def counted(objective, *arguments):
        made.append((objective.likelihood.structure, len(objective.likelihood.runs)))
        return fit(objective, *arguments)

    monkeypatch.setattr(candidates, "fit", counted)
    return made


def folds_of(model):
    return model.model_.tables["held_out"]["fold"].to_numpy()


def test_the_model_is_accurate_and_its_validation_says_so(model):
    assert model.score(NEW, NEW_Y) > 0.99
    held_out = model.model_.tables["held_out"]
    np.testing.assert_array_equal(held_out["observed"], Y)
    assert model.validation_["q2"] == pytest.approx(1 - np.mean((held_out["mean"] - Y) ** 2) / np.var(Y))
    assert model.validation_["q2"] > 0.95 > model.validation_["q2_random_forest"]
    assert model.weights_.sum() == pytest.approx(1)


def test_a_failed_candidate_is_recorded_and_ends_nothing(monkeypatch):
    fit = candidates.fit

    def fails_with_a_transform(objective, *arguments):
        if objective.likelihood.structure.output != "none":
            raise np.linalg.LinAlgError("not positive definite")
        return fit(objective, *arguments)

    monkeypatch.setattr(candidates, "fit", fails_with_a_transform)
    model = cheap("balanced", 6).fit(X, Y)
    failed = model.leaderboard_[model.leaderboard_["failure"] != ""]
    assert len(failed) and set(failed["failure"]) == {"LinAlgError: not positive definite"}
    assert not failed["weight"].any() and not failed["pareto"].any()
    assert model.validation_["q2"] > 0.9
    with pytest.raises(InputError, match="no fitted candidate"):
        model.candidate(failed.index[0])


def test_when_every_candidate_fails_the_cause_is_named(monkeypatch):
    monkeypatch.setattr(candidates, "fit", lambda *arguments: math.exp(1000))
    with pytest.raises(InputError, match=r"No model could be fitted \(OverflowError"):
        cheap("balanced").fit(X, Y)


@pytest.mark.parametrize("n_levels", [2, 3, 6])
def test_no_structure_appears_twice(n_levels):
    """With two or three levels, several families of kernels coincide."""
    rows = X["soil"].isin(SOILS[:n_levels])
    model = cheap(trials=40).fit(X[rows], Y[rows])
    structures = [estimate.structure for estimate in model.model_.estimates.values()]
    assert len(set(structures)) == len(structures) > 30
    weighted = [row for row in model.model_.estimates if model.weights_[row] > 0]
    means = np.array([model.candidate(row).predict(X[rows]) for row in weighted])
    assert len(np.unique(means.round(6), axis=0)) == len(means)


def test_replicates_and_groups_stay_in_one_fold():
    twice, y = pd.concat([X[:24], X[:12]], ignore_index=True), np.r_[Y[:24], Y[:12] + 0.1]
    batch = np.r_[np.arange(24) // 2, 100 + np.arange(12)]
    fold = folds_of(cheap("balanced", 0).fit(twice, y, groups=batch))
    assert len(set(fold)) == 5
    np.testing.assert_array_equal(fold[:12], fold[24:])
    np.testing.assert_array_equal(fold[:24:2], fold[1:24:2])


@pytest.mark.parametrize("known_noise", [False, True])
def test_no_held_out_result_reaches_its_own_prediction(known_noise):
    """Every result of one fold is spoilt. All that the fold's search made must stay as it was."""
    y = np.exp(Y - 5)
    options = {"noise_std": np.linspace(0.02, 0.2, len(y))} if known_noise else {}
    results, validate = [], Fold.validate
    model = cheap("balanced", 8, {"outputs": ["log"]} if known_noise else None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Fold, "validate", lambda *arguments: results.append(validate(*arguments)) or results[-1]
        )
        in_first_fold = folds_of(model.fit(X, y, **options)) == 0
        clone(model).fit(X, y.mask(in_first_fold, y / 3), **options)
    first, spoilt = results[0], results[5]
    for part in ("weights", "means", "deviations", "limits"):
        np.testing.assert_array_equal(getattr(spoilt.predictive, part), getattr(first.predictive, part))
    np.testing.assert_array_equal(spoilt.predictive.moments(), first.predictive.moments())
    np.testing.assert_array_equal(spoilt.forest, first.forest)
    assert not np.array_equal(results[6].forest, results[1].forest)


def test_the_final_fit_and_every_fold_call_one_procedure(monkeypatch):
    sizes = []

    def counted(space, *arguments):
        sizes.append(len(space.runs))
        return fit_members(space, *arguments)

    for caller in ("fitting", "folds"):
        monkeypatch.setattr(f"catsearch.procedure.{caller}.fit_members", counted)
    cheap("balanced", 0).fit(X, Y)
    assert sizes[0] == len(X) and len(sizes) == 6 and sum(sizes[1:]) == 4 * len(X)


def test_a_bug_in_a_candidate_is_not_taken_for_a_failure(monkeypatch):
    monkeypatch.setattr(candidates, "fit", lambda *arguments: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        cheap().fit(X, Y)


def test_the_leaderboard_says_which_fits_were_abandoned():
    rows, y = table(80, noise=0)
    board = cheap(trials=40).fit(rows, y).leaderboard_
    assert {"converged", "abandoned"} <= set(board["status"])
    assert not board.loc[board["status"] == "abandoned", "weight"].any()


def test_the_leaders_row_describes_the_parameters_that_predict():
    model = cheap("balanced", 4, {"estimation": {"choose": "iae"}}).fit(X, Y)
    chosen = model.nsga2_front_.query("chosen").iloc[0]
    row = model.model_.member_rows[0]
    assert not chosen["optimum"]
    assert model.leaderboard_.loc[row, "loo_iae"] == pytest.approx(chosen["loo_iae"])
    np.testing.assert_array_equal(
        model.model_.estimates[row].theta, model.model_.ensemble.members[0].estimate.theta
    )


def test_a_result_outside_the_first_sample_can_rule_out_a_log():
    rows, y = table(400)
    y = np.exp(2 * y)
    y[np.random.default_rng(0).permutation(400)[-1]] = 0.0
    assert np.isfinite(answer(cheap().fit(rows, y), NEW)).all()


def test_training_rows_in_a_validation_table_are_left_out_with_a_note():
    mixed = pd.concat([NEW, X[:5]], ignore_index=True), np.r_[NEW_Y, Y[:5]]
    model = cheap().fit(X, Y, validation=mixed)
    assert model.validation_ == cheap().fit(X, Y, validation=(NEW, NEW_Y)).validation_
    assert any("rows 60, 61, 62, 63 and 64 of the validation table" in note for note in model.notes_)


def test_nobody_edits_the_result(model):
    before = model.summary()
    model.notes_.append("mine")
    model.validation_["q2"] = 2.0
    model.model_.provenance["space"]["sums"] = None
    board = model.leaderboard_
    board["weight"] = 0.0
    with pytest.raises(FrozenInstanceError):
        model.model_.ensemble = None
    with pytest.raises(ValueError, match="read-only"):
        model.model_.runs.y[0] = 0
    assert model.summary() == before


@pytest.mark.parametrize("rule", ["evidence", "bic", "stacking"])
def test_near_copies_gain_no_weight(ranked, rule):
    weights = average_weights(ranked, rule, 8)
    copied = max(weights, key=weights.get)
    copies = [
        replace(copied, fit=replace(copied.fit, loo_errors=copied.fit.loo_errors * 1.01)) for _ in range(5)
    ]
    after = ranked.index(copied) + 1
    assert average_weights([*ranked[:after], *copies, *ranked[after:]], rule, 8) == weights


def test_weights_by_bic_favour_the_lowest_bic(ranked):
    weights = average_weights(ranked, "bic", 8)
    by_weight = [candidate.fit.bic for candidate in sorted(weights, key=weights.get, reverse=True)]
    assert by_weight == sorted(by_weight) and by_weight[0] == min(c.fit.bic for c in ranked)


def test_stacked_weights_beat_each_member_on_leave_one_out(ranked):
    weights = average_weights(ranked, "stacking", 8)
    log_density = np.array([candidate.fit.loo_log_density for candidate in weights])
    mixed = np.log(np.array(list(weights.values())) @ np.exp(log_density))
    assert mixed.sum() > log_density.sum(axis=1).max() - 0.05


def test_the_space_chooses_the_rule_for_weights():
    models = [cheap(trials=16, space={"weights": rule}).fit(X, Y) for rule in ("evidence", "bic", "stacking")]
    assert all(model.score(NEW, NEW_Y) > 0.98 for model in models)
    assert all(model.weights_.sum() == pytest.approx(1) for model in models)
    assert len({tuple(model.weights_) for model in models}) > 1


def test_front_on_chosen_criteria(model):
    board = model.leaderboard_
    assert model.front("bic").index.tolist() == [board["bic"].idxmin()]
    front = model.front(["loo_q2", "n_parameters"])
    assert board["loo_q2"].idxmax() in front.index
    assert front.sort_values("n_parameters")["loo_q2"].is_monotonic_increasing
    assert model.pareto_front_["refit_q2"].notna().all()
    with pytest.raises(InputError, match="loo_q2"):
        model.front(["loo_q"])
    with pytest.raises(InputError, match="balanced"):
        cheap(trials=0).fit(X, Y).front(["refit_q2"])


def test_any_candidate_is_a_model_of_its_own(model, tmp_path):
    row = model.pareto_front_.index[0]
    alone = model.candidate(row)
    assert alone.leaderboard_["structure"].tolist() == [model.leaderboard_.loc[row, "structure"]]
    assert alone.validation_ is None and alone.score(NEW, NEW_Y) > 0.95
    alone.save(tmp_path / "alone.catsearch")
    np.testing.assert_array_equal(
        answer(catsearch.load(tmp_path / "alone.catsearch"), NEW), answer(alone, NEW)
    )


def test_a_validation_table_scores_the_model_and_does_not_change_it():
    model = cheap().fit(X, Y, validation=(NEW.iloc[:, ::-1], NEW_Y))
    np.testing.assert_array_equal(answer(model, NEW), answer(cheap().fit(X, Y), NEW))
    low, high = model.predict_interval(NEW).T
    assert model.validation_["q2"] == pytest.approx(model.score(NEW, NEW_Y))
    assert model.validation_["coverage"] == NEW_Y.between(low, high).mean()
    assert model.validation_["source"] == "validation table"


@pytest.mark.parametrize(
    ("validation", "complaint"),
    [
        ((X[:10], Y[:10]), "also training runs"),
        ((NEW[:1], NEW_Y[:1]), "at least 2"),
        ((NEW.drop(columns="soil"), NEW_Y), "'soil' is missing"),
        (NEW, "as a pair"),
    ],
)
def test_an_unusable_validation_table_is_refused_before_the_search(validation, complaint, fits):
    with pytest.raises(InputError, match=complaint):
        cheap().fit(X, Y, validation=validation)
    assert not fits


def test_added_runs_improve_the_model_and_its_folds_start_from_nothing():
    model = cheap("balanced", 4).fit(X[:18], Y[:18])
    before = model.score(NEW, NEW_Y)
    model.add_runs(X[18:].iloc[:, ::-1], Y[18:])
    assert model.score(NEW, NEW_Y) > before
    assert model.validation_ == clone(model).fit(X, Y).validation_


def test_a_table_that_has_grown_adds_only_its_new_runs():
    model = cheap().fit(X[:30], Y[:30]).add_runs(X, Y)
    np.testing.assert_array_equal(model.model_.runs.y, Y)


def test_added_runs_join_their_groups_after_loading(tmp_path):
    batch = np.resize(list("abcdefghij"), len(X))
    cheap("balanced", 0).fit(X[:20], Y[:20], groups=batch[:20]).save(tmp_path / "model")
    model = catsearch.load(tmp_path / "model").add_runs(X[20:33], Y[20:33], groups=batch[20:33])
    fold = folds_of(model.add_runs(X[33:], Y[33:], groups=batch[33:]))
    assert len(set(zip(batch, fold, strict=True))) == 10 and len(set(fold)) == 5


def test_added_runs_may_bring_a_level_and_are_no_longer_pending():
    waiting = NEW[:3].assign(soil=["chalk", "clay", "marl"])
    model = cheap().fit(X, Y, pending=waiting, failed=NEW[3:4])
    assert model.model_.schema.untried == {"soil": ("chalk", "marl")}
    model.add_runs(waiting[:2], [9.0, NEW_Y[0]])
    assert model.model_.schema.factors["soil"] == (*SOILS, "chalk")
    assert model.model_.tables["pending"]["soil"].tolist() == ["marl"]
    assert len(model.model_.tables["failed"]) == 1


@pytest.mark.parametrize(
    ("y", "options", "complaint"),
    [
        ([1, np.nan], {}, "row 1 is empty"),
        ([1, -1], {}, "row 1 is below"),
        ([1, 2], {"noise_std": 1}, "only if"),
    ],
)
def test_refused_runs_leave_the_model_as_it_was(y, options, complaint):
    model = cheap(trials=0, bounds=(0, None)).fit(X, Y)
    before = model.model_
    with pytest.raises(InputError, match=complaint):
        model.add_runs(NEW[:2], y, **options)
    assert model.model_ is before


def test_bounds_hold_everywhere_with_results_on_them():
    y = np.clip(50 * (Y - 4), 0, 100)
    model = cheap("balanced", 4, bounds=(0, 100)).fit(X, y)
    assert (y == 0).any() and (y == 100).any()
    for values in (model.predict(NEW), model.predict_interval(NEW, 0.999), model.sample_y(NEW, 50)):
        assert values.min() >= 0 and values.max() <= 100
    assert model.validation_["q2"] > 0.8


@pytest.mark.parametrize("output", ["none", "log"])
def test_known_noise_is_in_the_units_of_the_result_under_any_transform(output):
    rows, y = table(80, noise=0.3)
    model = cheap(space={"outputs": [output]}).fit(rows, y, noise_std=0.3)
    with_noise, without = (model.predict(NEW, return_std=True, noise=noise)[1] for noise in (True, False))
    assert np.sqrt(np.mean(with_noise**2 - without**2)) == pytest.approx(0.3, rel=0.3)
    assert np.std(model.predict(NEW) - truth(NEW)) < 0.2


def test_runs_known_to_be_noisy_count_for_less():
    noise = np.where(np.arange(len(Y)) % 5 == 0, 3.0, 0.05)
    y = Y + (noise > 1) * stats.norm(0, 3).rvs(len(Y), random_state=0)
    told = cheap("balanced", 2).fit(X, y, noise_std=noise)
    assert told.score(NEW, NEW_Y) > max(0.98, cheap(trials=2).fit(X, y).score(NEW, NEW_Y))
    assert told.validation_["coverage"] > 0.8


def stop_at(wanted):
    def progress(stage, share):
        if stage == wanted:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("stage", ["search", "validation", "refits"])
def test_ctrl_c_keeps_the_best_model_so_far(stage):
    model = cheap("balanced", 2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, progress=stop_at(stage))
    assert model.score(NEW, NEW_Y) > 0.9
    assert not model.model_.provenance["complete"]
    assert any("best model so far" in note for note in model.notes_)
    assert (model.validation_ is None) == (stage == "search")


def test_a_stopped_search_resumes_to_the_same_result(model, fits, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        clone(model).fit(X, Y, progress=stop_at("validation"), checkpoint=tmp_path)
    next(tmp_path.iterdir()).write_text('{"theta": [0.')  # as a kill while writing leaves it
    fits.clear()
    shares = []
    resumed = clone(model).fit(X, Y, progress=lambda _, share: shares.append(share), checkpoint=tmp_path)
    assert sum(rows == len(X) for _, rows in fits) <= 1 < len(fits)
    assert_same_result(resumed, model, NEW)
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_checkpoint_of_other_data_is_not_used(tmp_path):
    cheap().fit(X, Y, checkpoint=tmp_path)
    assert_same_result(
        cheap().fit(X, Y[::-1].to_numpy(), checkpoint=tmp_path), cheap().fit(X, Y[::-1].to_numpy()), NEW
    )


def test_the_time_limit_stops_the_search_and_leaves_a_model(fits, monkeypatch):
    """On a clock that moves one second for each fit."""
    monkeypatch.setattr(time, "time", lambda: float(len(fits)))
    model = catsearch.CatSearchRegressor(time_limit=60).fit(X, Y)
    assert 30 < len(fits) <= 66
    assert not model.model_.provenance["complete"] and model.score(NEW, NEW_Y) > 0.9


def test_large_tables_are_searched_by_successive_halving(fits):
    first = presets.preset("fast").search.rows
    rows, y = table(2 * first)
    model = cheap(trials=6).fit(rows, y)
    sizes = [size for _, size in fits]
    assert set(sizes) == {first, len(y)} and sizes.count(len(y)) < sizes.count(first) / 3
    assert model.leaderboard_["rows"].iloc[0] == len(y)
    assert all(len(member.runs) == len(y) for member in model.model_.ensemble.members)
    assert np.std(model.predict(NEW) - truth(NEW)) < 0.025
