"""Saving and loading."""

import errno
import io
import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import catsearch
from catsearch import InputError, store
from catsearch.kernels.outputs import Log
from catsearch.kernels.prior import Prior
from tests.tables import SOILS, answer, assert_same_result, cheap, table

X, Y = table()
NEW = table(12, seed=1)[0]
DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="module")
def model():
    soil = pd.Categorical(X["soil"], [*SOILS, "chalk"], ordered=True)
    return cheap("balanced", 8, bounds=(0, None)).fit(X.assign(soil=soil), Y, groups=X.index // 2)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.catsearch")
    return tmp_path / "model.catsearch"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        description = json.loads(archive.read("model.json"))
        arrays = dict(np.load(io.BytesIO(archive.read("arrays.npz"))))
    change(description, arrays)
    np.savez(packed := io.BytesIO(), **arrays)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(description))
        archive.writestr("arrays.npz", packed.getvalue())


def test_a_loaded_model_is_whole(model, path):
    loaded = catsearch.load(path)
    assert_same_result(loaded, model, NEW)
    np.testing.assert_array_equal(loaded.sample_y(NEW), model.sample_y(NEW))
    np.testing.assert_array_equal(loaded.candidate(3).predict(NEW), model.candidate(3).predict(NEW))
    for part in ("schema", "provenance", "notes", "fold_groups"):
        assert getattr(loaded.model_, part) == getattr(model.model_, part)
    assert loaded.model_.tables.keys() == model.model_.tables.keys() >= {"held_out", "hypotheses"}
    for name, saved in model.model_.tables.items():
        pd.testing.assert_frame_equal(loaded.model_.tables[name], saved)
    assert loaded.groups("soil") == model.groups("soil")
    assert loaded.model_.summary() == model.model_.summary()
    assert clone(loaded).get_params() == model.get_params() | {"categorical": ["soil"]}


def test_a_model_of_an_array_with_known_noise(tmp_path):
    rows = X.assign(soil=pd.factorize(X["soil"])[0]).to_numpy()
    model = cheap(categorical=[1]).fit(rows, Y, noise_std=np.linspace(0.02, 0.1, len(Y)))
    model.save(tmp_path / "model")
    loaded = catsearch.load(tmp_path / "model")
    assert_same_result(loaded, model, rows)
    assert not hasattr(loaded, "feature_names_in_")


def test_a_new_process_predicts_without_the_search_libraries(model, path):
    script = (
        "import json, sys; import pandas as pd; from catsearch.store import read_model\n"
        "answer = read_model(sys.argv[1]).predict(pd.DataFrame(json.load(sys.stdin)), return_std=True)\n"
        "assert not {'optuna', 'pymoo', 'sklearn', 'matplotlib'} & set(sys.modules)\n"
        "print([part.tolist() for part in answer])"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, path], input=json.dumps(NEW.to_dict("list")), text=True
    )
    np.testing.assert_allclose(json.loads(printed), answer(model, NEW), rtol=1e-7)


def test_the_estimator_can_be_pickled(model):
    assert_same_result(pickle.loads(pickle.dumps(model)), model, NEW)


def test_a_file_of_format_1_still_gives_its_answers():
    expected, model = pd.read_csv(DATA / "format_1.csv"), catsearch.load(DATA / "format_1.catsearch")
    columns = ["mean", "std", "lower", "upper"]
    np.testing.assert_allclose(model.model_.predict_table(expected)[columns], expected[columns], rtol=1e-3)
    assert model.groups("soil") == [SOILS[::2], SOILS[1::2]] and model.model_.verdict()


RELEASED = DATA / "format_1_more"
ANSWERS = json.loads((RELEASED / "answers.json").read_text())
RELEASED_NEW = pd.read_csv(RELEASED / "new.csv")


@pytest.fixture
def retuned(monkeypatch):
    """Call it to play a later release: other priors, thresholds and knees."""

    def retune():
        monkeypatch.setattr(Prior, "precision", lambda prior, theta: np.full(len(theta), 1e3))
        monkeypatch.setattr(Log, "knees", lambda output, theta: np.array([output.lowest, output.highest]))
        monkeypatch.setattr("catsearch.kernels.inputs.REACH", 0.0)
        monkeypatch.setattr("catsearch.kernels.inputs.STEEPEST", 0.1)
        monkeypatch.setattr("catsearch.data.runs._crowds_at_zero", lambda y: False)

    return retune


def assert_released_answers(model, name):
    expected = ANSWERS[name]
    predicted = model.predict_table(RELEASED_NEW).drop(columns="note")
    pd.testing.assert_frame_equal(predicted, pd.DataFrame(expected["predictions"]), rtol=1e-5, atol=1e-7)
    for row, answers in expected["candidates"].items():
        np.testing.assert_allclose(
            np.ravel(answer(model.candidate(int(row)), RELEASED_NEW[:2])), answers, rtol=1e-4
        )
    assert (model.validation_, model.notes_) == (expected["validation"], expected["notes"])
    assert model.leaderboard_["weight"].tolist() == expected["weights"]
    assert model.model_.provenance == expected["provenance"]
    for table_name, rows in expected["tables"].items():
        pd.testing.assert_frame_equal(model.model_.tables[table_name], pd.DataFrame(rows))


@pytest.mark.parametrize("name", ANSWERS)
def test_format_1_opens_whole_and_survives_retuning_and_saving_again(name, retuned, tmp_path):
    retuned()
    model = catsearch.load(RELEASED / f"{name}.catsearch")
    assert_released_answers(model, name)
    model.save(tmp_path / "again")
    assert_released_answers(catsearch.load(tmp_path / "again"), name)


def test_a_model_of_format_1_reports_and_takes_more_runs(tmp_path):
    model = catsearch.load(RELEASED / "command.catsearch").set_params(preset="fast")
    model.report(tmp_path / "page.html")
    assert "flow (l/s)" in (tmp_path / "page.html").read_text("utf-8")
    assert len(model.add_runs(*table(6, seed=5)).model_.runs) == 45


def test_format_1_with_narrowed_intervals_is_refused(tmp_path):
    path = Path(shutil.copy(DATA / "format_1.catsearch", tmp_path))
    rewrite(path, lambda description, _: description["calibration"].update(scale=0.01))
    with pytest.raises(InputError, match="damaged"):
        catsearch.load(path)


def test_retuning_changes_no_saved_model(retuned, monkeypatch, tmp_path):
    model = cheap(trials=10, space={"outputs": ["log"]}).fit(X, np.exp(Y))
    model.save(tmp_path / "model")
    far = pd.concat([NEW, NEW.assign(depth=0.1)])
    expected, groups = model.predict_table(far), model.groups("soil")
    retuned()
    monkeypatch.setattr("catsearch.levels.relations.Partitions", lambda responses: None)
    loaded = catsearch.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict_table(far), expected)
    assert loaded.groups("soil") == groups and len(groups) == 2


def test_retired_options_and_moves_do_not_stop_a_saved_model(model, path):
    def retire(description, _):
        search = description["outputs"][0]["origin"]["search"]
        search["space"] |= {"retired": True, "sampler": "retired"}
        search["recipes"][0].append(["retired", 3, None])

    rewrite(path, retire)
    loaded = catsearch.load(path)
    assert_same_result(loaded, model, NEW)
    assert loaded.space.trials == 8 and loaded.add_runs(*table(6, seed=5)).score(X, Y) > 0.9


def test_parameters_are_found_by_name_and_not_by_place(model, path):
    def reverse(description, _):
        for member in description["outputs"][0]["members"]:
            member["state"].get("parameters", []).reverse()

    rewrite(path, reverse)
    assert_same_result(catsearch.load(path), model, NEW)


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, lambda description, _: description.update(format=store.FORMAT + 1, written_by="9.0"))
    with pytest.raises(InputError, match=r"catsearch 9\.0.*Upgrade"):
        catsearch.load(path)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.999])
def test_a_truncated_file_is_called_damaged(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="damaged"):
        catsearch.load(path)


def test_a_flipped_byte_never_gives_another_answer(model, path):
    whole, refused = path.read_bytes(), 0
    for at in [*range(0, len(whole), len(whole) // 40), *range(len(whole) - 130, len(whole), 3)]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            np.testing.assert_array_equal(catsearch.load(path).predict(NEW), model.predict(NEW))
        except InputError:
            refused += 1
    assert refused > 40


@pytest.mark.parametrize(
    "change",
    [
        lambda description, arrays: description.pop("inputs"),
        lambda description, arrays: description["outputs"][0]["members"].pop(0),
        lambda description, arrays: arrays.update(z=arrays["z"] + 1),
        lambda description, arrays: arrays.update({"0.y": arrays["0.y"][::-1]}),
        lambda description, arrays: arrays.update({"0.y": arrays["0.y"].astype(object)}),
        lambda description, arrays: description["outputs"][0]["calibration"].update(scale=50.0),
        lambda description, arrays: description["outputs"][0]["calibration"].update(scale=0.01),
    ],
    ids=[
        "no schema",
        "no member",
        "levels out of range",
        "other results",
        "a pickled array",
        "wider intervals",
        "narrower intervals",
    ],
)
def test_inconsistent_contents_are_called_damaged(path, change):
    rewrite(path, change)
    with pytest.raises(InputError, match="damaged"):
        catsearch.load(path)


def test_other_files_are_named_as_no_models(tmp_path):
    X.to_csv(tmp_path / "runs.csv")
    with pytest.raises(InputError, match="not a catsearch model"):
        catsearch.load(tmp_path / "runs.csv")
    for missing in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError, match="Cannot open"):
            catsearch.load(missing)


def test_a_full_disk_leaves_the_earlier_file_whole(model, path, monkeypatch):
    before, write = path.read_bytes(), zipfile.ZipFile.writestr

    def fills_up(archive, name, data):
        if name == "arrays.npz":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(archive, name, data)

    monkeypatch.setattr(zipfile.ZipFile, "writestr", fills_up)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["searched", "logistic", "softplus", "censored", "varying", "known"])
def test_format_2_keeps_its_answers(name, retuned):
    """The tables are synthetic. These files are never made again: they pin what the format means."""
    folder = DATA / "format_2"
    expected = pd.read_csv(folder / "answers.csv", index_col=["model", "row"]).loc[name]
    retuned()
    predicted = catsearch.load(folder / f"{name}.catsearch").predict_table(pd.read_csv(folder / "new.csv"))
    np.testing.assert_allclose(predicted[expected.columns], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "name", ["networks", "ridges", "outputs", "curves", "descriptors", "conditional", "fidelity"]
)
@pytest.mark.filterwarnings("ignore:.*no training run had")
def test_format_3_keeps_its_answers(name, retuned):
    """Synthetic too, and never made again."""
    expected = json.loads((DATA / "format_3" / "answers.json").read_bytes())[name]
    retuned()
    model, rows = catsearch.load(DATA / "format_3" / f"{name}.catsearch"), pd.DataFrame(expected["rows"])
    np.testing.assert_allclose(model.predict(rows), expected["mean"], atol=1e-5)
    np.testing.assert_allclose(model.predict_interval(rows), expected["interval"], atol=1e-4)


def test_groups_saved_in_format_2_are_still_a_finding(tmp_path):
    path = Path(shutil.copy(DATA / "format_2" / "searched.catsearch", tmp_path))

    def split(description, _):
        entry = description["outputs"][0]["relations"][0]
        first, *rest = sorted(code for group in entry["groups"] for code in group)
        entry["groups"] = [[first], rest]

    rewrite(path, split)
    verdict = " ".join(catsearch.load(path).verdict())
    assert "fall into 2 groups" in verdict and "nan" not in verdict
