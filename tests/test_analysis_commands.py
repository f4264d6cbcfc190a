"""`explain`, `propagate` and `suggest`, run as a user runs them."""

import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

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
    assert "What to run next" in Path("study/suggestions.html").read_text("utf-8")

    sheet["yield"] = ["0", "55,5", "failed", "61", "12", "80", ""]
    pd.concat([earlier, sheet]).to_csv("runs.csv", index=False, **FRENCH)
    assert "on 17 runs" in run("fit", "runs.csv", *FIT, "--out", "second")
    assert "no run left" in run("suggest", "--maximize", "second", "--fix", "solvent=éther")


def test_no_file_is_replaced_unasked(here):
    Path("study/suggestions.csv").write_text("results typed by hand")
    assert "--overwrite" in run("suggest", "study", "--learn", status=2)
    assert "being read" in run("suggest", "study", "--learn", "--pending", "runs.csv", "--out", "runs.csv",
                               "--overwrite", status=2)  # fmt: skip
    assert "report.html exists" in run("explain", "study", "--out", "study/report.csv", status=2)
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
