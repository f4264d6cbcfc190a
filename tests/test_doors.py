"""Python and the command line are one product."""

import threading
import tomllib

import matplotlib
import numpy as np
import optuna
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_info, threadpool_limits

import catsearch
from catsearch import CatSearchRegressor, InputError
from catsearch.cli import main
from catsearch.data.dataset import read_dataset
from tests.tables import answer, cheap, table

X, Y = table()


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def model():
    return cheap(trials=6).fit(X, Y)


@pytest.fixture
def study(tmp_path):
    sheet = X.assign(flow=Y.astype(object), sd=0.05, batch=X.index // 2)
    sheet.loc[[3, 9], "flow"], sheet.loc[20, "flow"] = "failed", ""
    sheet.to_csv(tmp_path / "runs.csv", index=False)
    options = "--target flow --noise-std sd --groups batch --preset fast --out"
    run("fit", tmp_path / "runs.csv", *options.split(), tmp_path / "study")
    return tmp_path / "study"


def test_python_makes_the_model_that_the_command_line_makes(study, tmp_path):
    runs = catsearch.inspect(tmp_path / "runs.csv", "flow", noise_std="sd", groups="batch").runs("flow")
    model = CatSearchRegressor("fast").fit(runs.X, runs.y, **runs.fit_options)
    saved = catsearch.load(study / "model.catsearch")
    np.testing.assert_array_equal(answer(model, X), answer(saved, X))
    assert model.notes_ == saved.notes_ and model.model_.dataset.source == saved.model_.dataset.source
    assert [len(model.model_.tables[state]) for state in ("failed", "pending")] == [2, 1]


def test_the_command_line_adds_runs(study, tmp_path):
    more, y = table(7, seed=3)
    more.loc[6] = X.loc[20]
    more.assign(flow=y, sd=0.05, batch=[0, 0, 50, 50, 51, 51, 10], reason="explores").rename(
        columns={"soil": "Soil"}
    ).to_csv(tmp_path / "more.csv", index=False)
    refused = CliRunner().invoke(main, ["add", str(study), str(tmp_path / "more.csv")])
    assert refused.exit_code == 2 and "--overwrite" in refused.output
    run("add", study, tmp_path / "more.csv", "--overwrite")
    model = catsearch.load(study / "model.catsearch").model_
    assert len(model.runs) == 52 and model.runs.blocks[45] == model.runs.blocks[0]
    assert [len(model.tables[state]) for state in ("failed", "pending")] == [2, 0]
    assert "52 runs" in (study / "report.html").read_text("utf-8")


def test_the_command_line_prints_a_structure(study):
    stated = catsearch.load(study / "model.catsearch").candidate(2).structure_
    assert tomllib.loads(run("structure", study, "--candidate", 2)) == {"structures": [stated]}


def test_suggestions_avoid_runs_that_python_calls_pending_or_failed(model):
    candidates = table(20, seed=4)[0]
    first = catsearch.suggest(model, 2, candidates=candidates).index
    told = cheap(trials=6).fit(X, Y, pending=candidates.loc[first[:1]], failed=candidates.loc[first[1:]])
    assert not set(catsearch.suggest(told, 8, candidates=candidates).index) & set(first)


def test_python_is_told_where_failures_cluster():
    deep = X["depth"] > 7
    model = cheap().fit(X[~deep], Y[~deep], failed=X[deep])
    assert any("cluster at high values of 'depth'" in note for note in model.notes_)


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        ([1, 2, 3], "numeric"),
        (["2D", "3D"], "factor"),
        ([True, False], "factor"),
        ([f"{0.37 * k:.2f} {'m' if k % 6 else 'cm'}" for k in range(24)], "refused"),
        ([*np.arange(47) / 7, "n/d"], "refused"),
        ([*np.arange(20) / 7, *["<LOD"] * 10], "refused"),
        (["304", "316L", "A36"], "factor"),
    ],
)
def test_both_doors_type_a_column_alike(cells, role, tmp_path):
    X.assign(column=np.resize(np.array(cells, dtype=object), len(X)), flow=Y).to_csv(
        tmp_path / "t.csv", index=False
    )
    frame = pd.read_csv(tmp_path / "t.csv")
    for audit in (catsearch.inspect(tmp_path / "t.csv", "flow"), catsearch.inspect(frame, "flow")):
        assert ("refused" if audit.problems else audit.role["column"]) == role
    if role == "refused":
        with pytest.raises(InputError, match="'column' is numeric, but"):
            read_dataset(frame.drop(columns="flow"), Y)
    else:
        assert ("column" in read_dataset(frame.drop(columns="flow"), Y).schema.factors) == (role == "factor")


def test_python_checks_a_table_as_the_command_line_does(tmp_path):
    frame = X.assign(flow=Y, litres=1000 * Y, run=range(len(X)))
    frame.to_csv(tmp_path / "runs.csv", index=False)
    printed = run("inspect", tmp_path / "runs.csv", "--target", "flow")
    assert str(catsearch.inspect(frame, "flow")).splitlines()[1:] == printed.splitlines()[1:]
    with pytest.warns(catsearch.CatSearchWarning, match="'litres' is the target 'flow' again"):
        read_dataset(frame.drop(columns="flow"), frame["flow"])


def test_one_page_holds_every_analysis(model, tmp_path):
    laws = {"depth": [2, 5], "slope": 0, "soil": ["clay", "loam"]}
    model.report(
        tmp_path / "page.html",
        sensitivity=catsearch.sensitivity(model),
        effects=catsearch.main_effects(model),
        propagation=catsearch.propagate(model, laws, samples=1024, limits=[5.25]),
        suggestions=catsearch.suggest(model, 3),
    )
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(
        words in page for words in ("What matters", "What could happen", "above 5.25<", "What to run next")
    )
    with pytest.raises(InputError, match=r"catsearch\.propagate returned"):
        model.report(tmp_path / "page.html", propagation=X)


def test_analyses_take_a_legacy_random_state(model):
    def answers():
        state, laws = np.random.RandomState(0), {"depth": [2, 5], "slope": 0, "soil": "clay"}
        return [
            catsearch.sensitivity(model, random_state=state)["total"].tolist(),
            catsearch.propagate(model, laws, samples=256, random_state=state).quantile(0.5),
            catsearch.suggest(model, 2, random_state=state)["depth"].tolist(),
        ]

    assert answers() == answers()


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_data_frames_keep_their_categories(convert):
    frame = X.assign(dose=pd.Categorical(np.resize([str(k / 2 + 0.5) for k in range(13)], len(X))))
    model, expected = cheap().fit(convert(frame), Y), cheap().fit(frame, Y)
    assert len(model.model_.schema.factors["dose"]) == 13
    np.testing.assert_array_equal(answer(model, convert(frame)), answer(expected, frame))


def test_threads_that_fit_and_report_leave_global_settings_alone(tmp_path, capfd):
    def settings():
        return optuna.logging.get_verbosity(), dict(matplotlib.rcParams.copy()), threadpool_info()

    def work(k):
        cheap().fit(X, Y, progress=lambda *_: seen.add(optuna.logging.get_verbosity())).report(
            tmp_path / f"{k}.html"
        )

    seen = set()
    with threadpool_limits(2):
        before, threads = settings(), [threading.Thread(target=work, args=(k,)) for k in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert settings() == before and seen == {before[0]}
    assert len(list(tmp_path.iterdir())) == 3 and "study" not in capfd.readouterr().err
