"""`design`, `explain`, `propagate` and `suggest`, run as a user runs them."""

import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from catsearch import CatSearchRegressor
from catsearch.cli import main
from catsearch.cli.conditions import Conditions
from catsearch.data.schema import Schema

INPUTS = ["ligand", "solvent", "additive"]
SHELF = pd.DataFrame(
    product(["P1", "P2", "=N"], ["1,4-dioxane", "éther"], ["None", "salt", "water"]), columns=INPUTS
)
FRENCH = {"sep": ";", "decimal": ","}
FIT = ["--target", "yield", "--preset", "fast", "--bounds", "0:100", "--jobs", 1]


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def read(path):
    return pd.read_csv(path, keep_default_na=False, **FRENCH).replace("'=N", "=N")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Twelve yields, a pending run and a failed one, of eighteen combinations."""
    folder = tmp_path_factory.mktemp("bench")
    runs = SHELF.sample(14, random_state=0)
    yields = np.where(
        runs.ligand == "=N", 0, 40.5 + 30 * (runs.solvent == "éther") + 9 * (runs.additive == "salt")
    )
    runs.insert(1, "yield", [*(f"{value:g}".replace(".", ",") for value in yields[:12]), "", "failed"])
    runs.to_csv(folder / "runs.csv", index=False, **FRENCH)
    run("fit", folder / "runs.csv", *FIT, "--out", folder / "study")
    return folder


@pytest.fixture
def here(fitted, tmp_path, monkeypatch):
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_a_bench_sheet_is_filled_in_and_read_back(here):
    output = run("suggest", "study", "--n", 8, "--maximize", "yield", "--untried", "ligand=P9", "--forbid",
                 "solvent=1,4-dioxane,ligand=P9")  # fmt: skip
    sheet, earlier = read("study/suggestions.csv"), read("runs.csv")
    assert "Only 7 of the 8" in output and output.count("Only 7") == 1
    assert list(sheet) == [*earlier, "mean", "std", "lower", "upper", "reason"] and set(sheet["yield"]) == {
        ""
    }
    assert sheet.merge(earlier, on=INPUTS).empty and set(sheet.solvent[sheet.ligand == "P9"]) == {"éther"}
    assert "What to run next" in Path("study/report.html").read_text("utf-8")

    sheet["yield"] = ["0", "55,5", "failed", "61", "12", "80", ""]
    pd.concat([earlier, sheet]).to_csv("runs.csv", index=False, **FRENCH)
    assert "on 17 runs" in run("fit", "runs.csv", *FIT, "--out", "second")
    assert "no run left" in run("suggest", "--maximize", "second", "--fix", "solvent=éther")


def test_no_file_is_replaced_unasked(here):
    Path("study/suggestions.csv").write_text("results typed by hand")
    assert "--overwrite" in run("suggest", "study", "--learn", status=2)
    assert "being read" in run("suggest", "study", "--learn", "--pending", "runs.csv", "--out", "runs.csv",
                               "--overwrite", status=2)  # fmt: skip
    assert Path("study/suggestions.csv").read_text() == "results typed by hand"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "one goal"),
        (["--maximize", "purity"], "predicts 'yield'"),
        (["--learn", "--fix", "solvant=éther"], "Did you mean 'solvent'"),
        (["--learn", "--forbid", "ligand=P1,additive=slat"], "Did you mean 'salt'"),
        (["--learn", "--range", "ligand=0:1"], "not a numeric input"),
    ],
)
def test_slips_are_named(here, arguments, message):
    assert message in run("suggest", "study", *arguments, status=2)


def test_conditions_keep_commas_and_equals_signs_in_labels():
    typed = Conditions(Schema(("T, °C", "ligand"), ("T, °C",), {"ligand": ("=N",)}))
    assert typed.combination("T, °C=100:,ligand==N") == {"T, °C": (100, None), "ligand": ["=N"]}
    assert typed.combination("ligand=2,6-lutidine,T, °C=90") == {"T, °C": [90], "ligand": ["2,6-lutidine"]}


def test_explain_ranks_the_inputs(here):
    run("explain", "study")
    assert read("study/sensitivity.csv")["input"].tolist() == INPUTS
    assert len(read("study/sensitivity-main-effects.csv")) == 8


def test_propagate_reads_laws_or_samples(here):
    Path("laws.toml").write_text(
        'ligand = {P1 = 0.25, "=N" = 0.75}\nsolvent = "éther"\nadditive = ["None"]', "utf-8"
    )
    run("propagate", "study", "laws.toml", "--limit", 35, "--limit", 100, "--quantile", 0.9)
    curve = read("study/propagation-exceedance.csv").query("asked")
    assert curve["estimate"].tolist() == pytest.approx([0.25, 0], abs=0.03) and curve["upper"].iloc[1] == 0
    assert read("study/propagation.csv")["estimate"].tolist() == pytest.approx([70.5], abs=8)
    assert "give at least 20" in run("propagate", "study", "runs.csv", "--overwrite", status=2)


STUDY = """
data = "runs.csv"
preset = "fast"
jobs = 1
constraints = ["resin + filler + fibre = 1"]
forbidden = [{ cure = "oven", fibre = { low = 0.6 } }]
goal = { strength = "maximize" }

[inputs]
resin = { low = 0, high = 1 }
filler = { low = 0, high = 1 }
fibre = { low = 0, high = 1 }
cure = ["air", "oven"]
hours = { low = 1, high = 9, step = 1, when = { cure = "oven" } }
"""


def make_runs(path):
    """Fill in a sheet. The best allowed blend has a strength of 19."""
    sheet = pd.read_csv(path)
    np.testing.assert_allclose(sheet.resin + sheet.filler + sheet.fibre, 1)
    assert sheet.strength.isna().all() and sheet.hours.isna().equals(sheet.cure == "air")
    assert sheet.query("cure == 'oven' and fibre >= 0.6").empty
    strength = 10 - 20 * (sheet.resin - 0.3) ** 2 - 20 * (sheet.fibre - 0.5) ** 2 + sheet.hours.fillna(0)
    sheet.assign(strength=strength.astype(object).where(sheet.filler < 0.7, "failed")).to_csv(
        path, index=False
    )
    return strength


def test_a_whole_campaign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(STUDY)
    run("design", "study.toml", "--n", 24)
    assert "exists already" in run("design", "study.toml", status=2)
    first = make_runs("runs.csv")
    assert "is a table" in run("suggest", "runs.csv", "--maximize", status=2)
    run("fit", "study.toml")
    assert "failed run" in run("suggest", "study", "--n", 6)
    assert make_runs("study/suggestions.csv").max() > max(first.max(), 18.5)
    run("add", "study", "study/suggestions.csv", "--overwrite", "--jobs", 1)
    run("report", "study", "--out", "final.html")
    assert f"{30 - Path('runs.csv').read_text().count('failed')} runs" in Path("final.html").read_text(
        "utf-8"
    )
    assert "strength is below 5 is about" in run("propagate", "study", "--below", 5, "--samples", 4096)
    assert "Lower tail" in Path("study/report.html").read_text("utf-8")
    run("design", "study.toml", "--existing", "runs.csv", "--n", 4, "--out", "more.csv")
    assert len(make_runs("more.csv")) == 4


def test_a_slip_in_the_study_is_named_before_the_search(here):
    Path("study.toml").write_text('data = "runs.csv"\ntarget = "yield"\nforbidden = [{ ligand = "P11" }]')
    assert "Did you mean 'P1'" in run("fit", "study.toml", "--out", "other", status=2)


def test_goals_and_limits_are_typed_and_candidates_keep_their_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.linspace(0, 1, 8)
    CatSearchRegressor("fast").fit({"x": x}, pd.DataFrame({"gain": np.sqrt(x), "cost": x**2})).save(
        "both.catsearch"
    )
    Path("shelf.csv").write_text("code,x\n007,0.3\n008,0.48\n009,0.9\n")
    arguments = ["suggest", "both.catsearch", "--n", 1, "--candidates", "shelf.csv", "--overwrite"]
    for aim, code in (
        (["--maximize", "gain", "--limit", "cost=:0.25"], "008"),
        (["--hit", "cost=0.8"], "009"),
    ):
        run(*arguments, *aim)
        assert pd.read_csv("both-suggestions.csv", dtype=str)["code"].tolist() == [code]
