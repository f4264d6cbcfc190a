"""The commands, run as a user runs them."""

import errno
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from catsearch import CatSearchRegressor, load
from catsearch.cli import main
from catsearch.cli.signals import interruptible
from catsearch.cli.study import FILES, Study, _folder_names
from catsearch.store import read_model

N = 30
rng = np.random.default_rng(0)
RUNS = pd.DataFrame({"x": rng.uniform(size=N).round(4), "soil": np.resize(["grès", "None", "=A1"], N)})
RUNS["y"] = (np.sin(5 * RUNS.x) + np.resize([0, 0.2, 2], N) + rng.normal(0, 0.05, N)).round(4)
FIT = ["fit", "runs.csv", "--target", "y", "--preset", "fast"]


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def summary(folder="study"):
    return json.loads(Path(folder, "summary.json").read_text())["study"]


def means(folder="study"):
    return read_model(Path(folder, "model.catsearch")).predict_table(RUNS)["mean"].tolist()


def contents(folder="study"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    RUNS.to_csv(folder / "runs.csv", index=False)
    run("fit", folder / "runs.csv", *FIT[2:], "--out", folder / "study")
    return folder / "study"


@pytest.fixture(autouse=True)
def in_a_folder_with_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RUNS.to_csv("runs.csv", index=False)


@pytest.fixture
def no_drawing(monkeypatch):
    """Drawing takes longer than these searches, and has its own tests."""
    monkeypatch.setattr("catsearch.report.write_report", lambda self, path: Path(path).write_text("report"))


@pytest.fixture
def searches(monkeypatch, no_drawing):
    """The estimators that were fitted. The search for the target in `.stop` gets SIGTERM midway."""

    class Searches(list):
        stop = None

    seen, fit = Searches(), CatSearchRegressor.fit

    def watched(self, X, y, progress, **options):
        def advance(stage, fraction):
            if seen.stop == y.name and fraction > 0.4:
                seen.stop = None
                signal.raise_signal(signal.SIGTERM)

        seen.append(self)
        return fit(self, X, y, progress=advance, **options)

    monkeypatch.setattr(CatSearchRegressor, "fit", watched)
    return seen


def imported_by(*arguments):
    code = "import sys\nfrom catsearch.cli import main\nmain(standalone_mode=False)\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, check=True)
    return set(done.stdout.decode().split())


def test_help_and_predict_import_nothing_that_they_do_not_need(study):
    assert not imported_by("--help") & {"numpy", "pandas"}
    assert not imported_by("predict", study, "runs.csv") & {
        "sklearn",
        "optuna",
        "pymoo",
        "matplotlib",
        "joblib",
    }


def test_package_runs_as_a_module_under_an_ascii_locale():
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "catsearch", "inspect", "runs.csv"]
    assert b"3 levels" in subprocess.run(command, env=ascii_only, capture_output=True, check=True).stdout


def test_inspect_shows_dialect_roles_levels_and_suspect_cells():
    rows = [
        "1\xa0200,5;Bejisa;1;2,5",
        "#DIV/0!;bejisa ;2;1,5",
        "900;Dina;3;0,5",
        "950;Bejisa;2;4",
        ";;;",
    ]
    Path("houle.csv").write_bytes(
        "\r\n".join(["durée;trace;code;Hs max (m)", *rows, *rows[2:]]).encode("cp1252")
    )
    shown = " ".join(run("inspect", "houle.csv").split())
    assert "windows-1252 text, separated by semicolons, decimal comma" in shown
    assert "durée numeric 900 to 1200.5" in shown and "Bejisa 3" in shown
    assert "row 3 holds '#DIV/0!'" in shown and "'bejisa' (row 3)" in shown
    assert "--categorical code" in shown


def test_labels_cannot_steer_the_terminal():
    RUNS.replace("None", "\x1b[31mred").to_csv("runs.csv", index=False)
    assert r"\x1b[31mred" in run("inspect", "runs.csv")


def test_fit_writes_the_study_and_the_model_that_python_gives(study):
    assert sorted(path.name for path in study.iterdir()) == sorted(FILES)
    assert summary(study)["interrupted"] is False
    direct = CatSearchRegressor(preset="fast").fit(RUNS[["x", "soil"]], RUNS.y)
    np.testing.assert_allclose(means(study), direct.predict(RUNS[["x", "soil"]]), rtol=1e-9)
    assert pd.read_csv(study / "leaderboard.csv")["weight"].sum() == pytest.approx(1)


def test_french_file_with_a_failed_run_gives_the_same_model(study, no_drawing):
    text = RUNS.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    Path("runs.csv").write_bytes(f"Essais;;\r\n{text}0,5;None;failed\r\n;;\r\n".encode("cp1252"))
    assert "should take about" in run(*FIT)
    assert means() == means(study)
    assert summary()["rows_failed"] == [N + 3]
    assert any(f"row {N + 3}" in note for note in read_model("study/model.catsearch").notes)


def test_predict_keeps_the_dialect_and_flags_what_is_new(study):
    Path("new.csv").write_bytes(
        "case;SOIL;x\r\n007;grès;0,50\r\n008;gres;9\r\n009;'=A1;0,1\r\n".encode("cp1252")
    )
    shown = run("predict", study, "new.csv", "--level", "0.8")
    assert "'soil' holds 'gres'" in shown and "Did you mean 'grès'?" in shown
    lines = Path("new-predicted.csv").read_bytes().decode("cp1252").split("\r\n")
    assert lines[0] == "case;SOIL;x;mean;std;lower;upper;note"
    assert lines[1].startswith("007;grès;0,50;") and lines[3].startswith("009;'=A1;0,1;")
    written = pd.read_csv("new-predicted.csv", sep=";", decimal=",", encoding="cp1252", na_filter=False)
    rows = pd.DataFrame({"soil": ["grès", "gres", "=A1"], "x": [0.5, 9, 0.1]})
    expected = read_model(study / "model.catsearch").predict_table(rows, level=0.8)
    pd.testing.assert_frame_equal(written[list(expected)], expected, check_dtype=False)


def test_predict_loses_no_file_and_no_column(study):
    run("predict", study, "runs.csv")
    assert "exists already" in run("predict", study, "runs.csv", status=2)
    assert "would replace" in run("predict", study, "runs.csv", "--out", "./runs.csv", status=2)
    run("predict", study, "runs-predicted.csv", "--out", "again.csv")
    again = pd.read_csv("again.csv")
    assert again["predicted_mean"].equals(again["mean"])


def test_predict_names_what_is_wrong_with_new_rows(study):
    Path("new.csv").write_text("x,soil\n0.5,None\nn/d,None\n")
    assert "row 3 holds 'n/d'" in run("predict", study, "new.csv", status=2)
    Path("new.csv").write_text("x,soils\n0.5,None\n")
    assert "Did you mean 'soils'?" in run("predict", study, "new.csv", status=2)
    assert "runs.csv" in run("predict", "runs.csv", "new.csv", status=2)


def test_report_is_drawn_again_with_its_figures(study):
    run("report", study, "--out", "again.html", "--figures", "figures")
    assert "grès" in Path("again.html").read_text("utf-8")
    assert {path.suffix for path in Path("figures").iterdir()} == {".svg", ".csv"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--min-q2", "0.5"], "--preset balanced"),
        (["--bounds", "0-100"], "LOW:HIGH"),
        (["--bounds", "x=0:1"], "not a target"),
        (["--bounds", "0:1"], "bound"),
        (["--ignore", "sol"], "Did you mean 'soil'?"),
        (["--time-limit", "nan"], "finite"),
        (["--space", "runs.csv"], "search space"),
    ],
)
def test_refused_fit_leaves_nothing_behind(options, message):
    assert message in run(*FIT, *options, status=2)
    assert not Path("study").exists()


def test_scheduler_without_dask_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "catsearch[dask]" in run(*FIT, "--scheduler", "tcp://127.0.0.1:8786", status=2)


def test_table_past_the_limit_is_refused():
    Path("runs.csv").write_text("x,y\n" + "0.5,1\n" * 10_001)
    assert "10,000" in run(*FIT, status=2)


def test_study_is_replaced_only_when_asked(study, no_drawing):
    shutil.copytree(study, "study")
    assert "--overwrite" in run(*FIT, status=2)
    assert contents() == contents(study)
    run(*FIT, "--overwrite", "--seed", "3")
    assert summary()["settings"]["seed"] == 3


def test_full_disk_leaves_the_earlier_study_and_can_be_resumed(study, monkeypatch, no_drawing):
    def full(self, path):
        raise OSError(errno.ENOSPC, "No space left on device")

    shutil.copytree(study, "study")
    with monkeypatch.context() as patch:
        patch.setattr("catsearch.report.write_report", full)
        assert "No space left" in run(*FIT, "--overwrite", status=2)
    assert contents() == contents(study)
    assert "Resuming" in run(*FIT, "--overwrite")


def test_ctrl_c_while_drawing_keeps_the_model(study, monkeypatch):
    def interrupted(self, path):
        raise KeyboardInterrupt

    monkeypatch.setattr("catsearch.report.write_report", interrupted)
    run(*FIT, status=130)
    assert means() == means(study)


def test_locked_file_leaves_the_earlier_study_whole(study, monkeypatch, no_drawing):
    def as_under_excel(source, destination, replace=os.replace):
        if Path(destination).name == "leaderboard.csv":
            raise PermissionError(errno.EACCES, "Access is denied", os.fspath(source))
        replace(source, destination)

    shutil.copytree(study, "study")
    monkeypatch.setattr(os, "replace", as_under_excel)
    shown = run(*FIT, "--overwrite", "--seed", "3", status=2)
    assert "leaderboard.csv: Access is denied" in shown and "close it" in shown
    assert contents() == contents(study)


def test_ctrl_c_does_not_replace_a_finished_study(study, searches, monkeypatch):
    def interrupted(self, path):
        raise KeyboardInterrupt

    shutil.copytree(study, "study")
    searches.stop = "y"
    assert "finished study in study stays" in run(*FIT, "--overwrite", "--seed", "3", status=130)
    assert "--overwrite" in run(*FIT, "--seed", "3", status=2)
    with monkeypatch.context() as patch:
        patch.setattr("catsearch.report.write_report", interrupted)
        run(*FIT, "--overwrite", "--seed", "3", status=130)
    assert contents() == contents(study)
    assert "Resuming" in run(*FIT, "--overwrite", "--seed", "3")
    assert summary()["settings"]["seed"] == 3


def test_second_command_into_a_busy_folder_is_refused(study):
    with Study(Path("study"), ["y"], "another fit, before its first checkpoint").claimed(overwrite=False):
        assert "Another catsearch command" in run(*FIT, "--overwrite", status=2)
        assert "Another catsearch command" in run("add", study, "runs.csv", "--out", "study", status=2)
        assert Path("study/.unfinished/fingerprint").read_text().startswith("another fit")
    assert not Path("study").exists()


def test_predict_says_that_a_model_was_interrupted_or_is_useless(study, searches):
    assert "Note" not in run("predict", study, "runs.csv", "--out", "out.csv")
    searches.stop = "y"
    run(*FIT, status=130)
    assert "was interrupted" in run("predict", "study", "runs.csv", "--out", "out.csv")
    RUNS.assign(y=np.random.default_rng(1).normal(size=N)).to_csv("runs.csv", index=False)
    run(*FIT, "--overwrite")
    assert "Do not rely" in run("predict", "study", "runs.csv", "--out", "out.csv")


def test_units_and_detection_limits_reach_the_model_and_later_rows(no_drawing):
    lab = RUNS.assign(x=RUNS.x.map("{} mg".format), y=RUNS.y.astype(object).mask(RUNS.y < 0, "<0"))
    lab[:-3].to_csv("runs.csv", index=False)
    lab[-3:].to_csv("more.csv", index=False)
    assert "below the detection limit 0" in run(*FIT)
    run("add", "study", "more.csv", "--overwrite")
    runs = read_model("study/model.catsearch").runs
    assert (len(runs), runs.bounds, (runs.sides < 0).sum()) == (N, (0, None), (RUNS.y < 0).sum())
    Path("new.csv").write_text("x,soil,y\n0.5 g,None,1\n")
    assert "runs are in 'mg'" in run("predict", "study", "new.csv", status=2)
    assert "runs are in 'mg'" in run("add", "study", "new.csv", "--overwrite", status=2)


def test_add_does_not_undo_a_command_that_ended_while_it_started(study, monkeypatch):
    def read_then_replaced(path):
        model = read_model(path)
        shutil.move(edited(study, "model.json", lambda text: text + b" "), path)
        return model

    shutil.copytree(study, "study")
    monkeypatch.setattr("catsearch.store.read_model", read_then_replaced)
    assert "was replaced while" in run("add", "study", "runs.csv", "--overwrite", status=2)


def edited(study, part, change):
    with (
        zipfile.ZipFile(study / "model.catsearch") as old,
        zipfile.ZipFile("edited.catsearch", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(old.getinfo(name), change(old.read(name)) if name == part else old.read(name))
    return "edited.catsearch"


def test_model_that_would_fill_the_memory_is_refused(study):
    arrays = io.BytesIO()
    np.savez_compressed(arrays, *[np.zeros(2**20)] * 5)
    swollen = edited(study, "arrays.npz", lambda _: arrays.getvalue())
    assert "larger than any model's" in run("predict", swollen, "runs.csv", status=2)
    swollen = edited(study, "model.json", lambda text: text + b" " * 2**25)
    assert "larger than any model's" in run("predict", swollen, "runs.csv", status=2)


def test_edited_model_is_blamed_for_a_failure_and_a_sound_one_is_not(study, monkeypatch):
    model = edited(study, "model.json", lambda text: text.replace(b'"loo_q2":', b'"mine":'))
    assert "edited or damaged" in run("report", model, status=2)
    monkeypatch.setattr("catsearch.report.write_report", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run("report", study, "--out", "again.html")


def test_stopped_study_keeps_its_best_model_and_resumes(study, searches):
    RUNS.assign(z=np.cos(9 * RUNS.x)).to_csv("runs.csv", index=False)
    both = [*FIT[:2], "--target", "z", *FIT[2:]]
    searches.stop = "y"
    assert "same command" in run(*both, status=130)
    assert (summary("study/z")["interrupted"], summary("study/y")["interrupted"]) == (False, True)
    assert np.corrcoef(means("study/y"), RUNS.y)[0, 1] > 0.9
    assert "other data or settings" in run(*both, "--seed", "1", status=2)

    assert "Resuming" in run(*both)
    assert [estimator.model_.schema.target for estimator in searches] == ["z", "y", "y"]
    np.testing.assert_allclose(means("study/y"), means(study), rtol=1e-6)
    assert sorted(path.name for path in Path("study").iterdir() if path.is_dir()) == ["y", "z"]
    assert list(load("study/model.catsearch").model_.models) == ["z", "y"]


def test_ctrl_c_inside_compiled_code_is_still_an_interrupt():
    with pytest.raises(KeyboardInterrupt), interruptible():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt as interrupt:
            raise SystemError("returned a result with an exception set") from interrupt
    with pytest.raises(SystemError), interruptible():
        raise SystemError("with no signal before it")


def test_time_limit_is_shared_among_the_targets(searches):
    RUNS.assign(z=np.cos(9 * RUNS.x)).to_csv("runs.csv", index=False)
    run(*FIT, "--target", "z", "--time-limit", "1000")
    assert 0 < searches[0].time_limit < 500 < searches[1].time_limit < 1000


def test_study_file_sets_the_options_and_the_exit_status(no_drawing):
    Path("plan").mkdir()
    RUNS.iloc[::-2, ::-1].assign(x=RUNS.x + 0.001).to_csv("plan/check.csv", index=False)
    Path("plan/study.toml").write_text(
        'data = "../runs.csv"\ntarget = "y"\nseed = 5\nmin-q2 = 0.999999\nbounds = ["y=-5:"]\n'
        'validation = "check.csv"\n[units]\ny = "m"\n[space]\ntrials = 0\n'
    )
    assert "Nothing stops a fit" in run("inspect", "plan/study.toml")
    assert "0.999999 is not met" in run("fit", "plan/study.toml", status=1)
    assert (summary("plan/study")["meets_min_q2"], summary("plan/study")["settings"]["seed"]) == (False, 5)
    assert "Passed" in run("fit", "plan/study.toml", "--min-q2", "0.5", "--overwrite")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("time_limt = 3", "Did you mean 'time_limit'?"),
        ("seed = 1.5", "seed cannot be 1.5"),
        ('preset = ["fast"]', "one text or number"),
        ("overwrite = true", "unknown key"),
        ("preset = fast", "not TOML"),
        ('[units]\nsol = "m"', "no column 'sol'"),
        ("[space]\ntrails = 3", "Did you mean 'trials'?"),
    ],
)
def test_mistakes_in_a_study_file_are_errors(line, message):
    Path("study.toml").write_text(f'data = "runs.csv"\ntarget = "y"\n{line}\n')
    assert message in run("fit", "study.toml", status=2)


def test_each_target_gets_its_own_safe_folder():
    names = _folder_names(["../up", "T (K)", "t/k", "aux", "%"])
    assert names == ["up", "T_K", "t_k_", "aux_", "target"]
