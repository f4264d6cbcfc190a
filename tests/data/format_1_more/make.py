"""Write further models of format 1, from both estimators and the command line, with their answers.

Commit 77a4138 wrote the files, from this folder. They are never made again. The tables are synthetic.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from catsearch import CatSearchRegressor, GPRegressor, SearchSpace, load
from catsearch.cli import main
from catsearch.kernels import Nested
from tests.tables import SOILS, table


def answers(name, new):
    model = load(f"{name}.catsearch")
    rows = model.leaderboard_.index[model.leaderboard_["failure"] == ""] if name == "searched" else []
    return {
        "predictions": model.model_.predict_table(new).drop(columns="note").to_dict("list"),
        "candidates": {row: np.ravel(model.candidate(row).predict(new[:2], True)).tolist() for row in rows},
        "validation": model.validation_,
        "weights": model.leaderboard_["weight"].tolist(),
        "notes": model.notes_,
        "provenance": model.model_.provenance,
        "tables": {name: rows.to_dict("list") for name, rows in model.model_.tables.items()},
    }


if __name__ == "__main__":
    X, y = table(42)
    new = table(8, seed=1)[0]
    new.loc[5, "soil"], new.loc[6, "depth"], new.loc[7, "depth"] = "chalk", 0.1, 14.0
    wet = {"name": "wet", "factor": "soil", "groups": [SOILS[::2], SOILS[1::2]]}
    CatSearchRegressor(space=SearchSpace(trials=150, hypotheses=[wet])).fit(X, np.exp(y)).save(
        "searched.catsearch"
    )
    noisy = CatSearchRegressor("fast", SearchSpace(outputs=["log"]))
    noisy.fit(X, y, noise_std=np.linspace(0.02, 0.1, len(y)), validation=table(20, seed=2)).save(
        "noisy.catsearch"
    )
    CatSearchRegressor("fast").fit(X, np.maximum(y - 4.5, 0)).save("zeros.catsearch")
    stated = GPRegressor(levels={"soil": Nested(wet["groups"], "he")}, estimation="robust", output="power")
    stated.set_params(log_inputs=True, trend="linear").fit(X, y).save("stated.catsearch")

    sheet = X.assign(flow=y.astype(object)).round(3)
    sheet.loc[[3, 9], "flow"], sheet.loc[20, "flow"] = "failed", ""
    sheet.to_csv("runs.csv", index=False, sep=";")
    Path("study.toml").write_text('data = "runs.csv"\ntarget = "flow"\nout = "."\n[units]\nflow = "l/s"\n')
    assert CliRunner().invoke(main, ["fit", "study.toml", "--jobs", "1"]).exit_code == 0
    Path("model.catsearch").rename("command.catsearch")
    for name in ("runs.csv", "study.toml", "leaderboard.csv", "summary.json", "report.html"):
        Path(name).unlink()

    new.to_csv("new.csv", index=False)
    new = pd.read_csv("new.csv")
    found = {name: answers(name, new) for name in ("searched", "noisy", "zeros", "stated", "command")}
    Path("answers.json").write_text(json.dumps(found) + "\n")
