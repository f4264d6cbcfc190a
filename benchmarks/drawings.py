"""Redraw the benchmarks' figures in reports/, which git does not keep: `python -m benchmarks.drawings`.

Scores are read from the kept tables. Only Marrel's landscapes and Rohmer's correlations are fitted again.
"""

import io
from contextlib import redirect_stdout
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import accuracy, carpintero_page, marrel, marrel_page, rohmer
from benchmarks.pages import REPORTS, save_figure
from catsearch.estimation.stated import EstimationSettings
from catsearch.gp.threads import one_thread

_DESIGNS = 5  # over which `benchmarks.rohmer` takes its medians by default


def rohmer_criteria() -> pd.DataFrame:
    page = (REPORTS / "rohmer.md").read_text(encoding="utf-8").partition("## The four criteria")[2]
    header, _, *rows = (line.strip("| ").split(" | ") for line in page.splitlines() if line.startswith("|"))
    return (
        pd.DataFrame(rows, columns=header).astype({"Runs": int}).set_index(["Runs", "Kernel"]).astype(float)
    )


def draw(folder: Path) -> None:
    save_figure(accuracy.error_against_time(pd.read_csv(accuracy.SCORES)), folder / "accuracy.svg")
    carpintero_page.write_results(pd.read_csv(REPORTS / "carpintero.csv"), "balanced", folder)
    marrel_page.write_results(pd.read_csv(REPORTS / "marrel.csv"), marrel.landscape(), folder)
    rohmer.draw_criteria(rohmer_criteria(), folder / "rohmer-criteria.svg")
    settings = EstimationSettings(n_starts=2)
    fits = [rohmer.four_criteria(rohmer.SIZES[1], seed, 1, settings)[1] for seed in range(_DESIGNS)]
    medians = {name: np.median([fit[name] for fit in fits], 0) for name in rohmer.KERNELS}
    rohmer.draw_correlations(medians, folder / "rohmer-correlations.svg")


def main(out: Path) -> None:
    # Pages are written with the figures, and must not replace those that record how they were measured.
    with TemporaryDirectory() as folder:
        with one_thread(), redirect_stdout(io.StringIO()):
            draw(Path(folder))
        for path in sorted(Path(folder).glob("*.svg")):
            print(f"Wrote {copy(path, out)}")


if __name__ == "__main__":
    main(REPORTS)
