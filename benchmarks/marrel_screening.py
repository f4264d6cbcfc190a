"""Screen Marrel-d20 with 300 runs, then search it as it is and with 80 more inert inputs."""

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks.marrel_functions import TEST_ROWS, Study, marrel_d20
from benchmarks.pages import markdown, write_page
from benchmarks.studies import options, search
from catsearch import screen

WIDE = Study(marrel_d20, 100, 300)
MAIN = [f"x{j}" for j in range(1, 6)]
INERT = [f"x{j}" for j in range(16, 21)]
LEAST_SHARE = 0.01  # of the variance, for an input to count as used
ALLOWED_ERROR = 1.15


def searched(
    X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, results: np.ndarray, preset: str
) -> tuple[float, list[str]]:
    """The held-out error, and the main inputs that the predictions do not depend on."""
    model = search(X.assign(y=y), preset)
    predicted = model.predict(new)
    # Half the mean squared change when one column is drawn again is its total effect.
    changes = {name: model.predict(new.assign(**{name: np.roll(new[name], 1)})) - predicted for name in MAIN}
    unused = [
        name for name, change in changes.items() if np.mean(change**2) / 2 < LEAST_SHARE * results.var()
    ]
    return float(np.sqrt(np.mean((predicted - results) ** 2)) / results.std()), unused


def measure(seed: int, preset: str) -> dict:
    X, y, new, results = WIDE.draw(seed)
    selected = screen(X.iloc[:, :20], y)["selected"]
    error, unused = searched(X.iloc[:, :20], y, new.iloc[:, :20], results, preset)
    wide_error, wide_unused = searched(X, y, new, results, preset)
    return {
        "Selected": " ".join(name[1:] for name in selected.index[selected]),
        "screened": selected[["x2", "x4", "x5"]].all() and selected[INERT].sum() <= 1,
        "missed": not selected["x1"],
        "Unused, 20 inputs": " ".join(unused) or "none",
        "Unused, 100 inputs": " ".join(wide_unused) or "none",
        "Error, 20 inputs": error,
        "Error, 100 inputs": wide_error,
        "Ratio": wide_error / error,
    }


def main() -> None:
    given = options(__doc__, seeds=10).parse_args()
    table = pd.DataFrame([measure(seed, given.preset) for seed in tqdm(range(given.seeds), disable=None)])
    table = table.rename_axis("Seed")
    ratio = np.exp(np.log(table["Ratio"]).mean())
    counts = {
        "`screen` selects inputs 2, 4 and 5, and at most one of 16 to 20": table["screened"],
        "The model of 20 inputs uses all of inputs 1 to 5": table["Unused, 20 inputs"] == "none",
    }
    aims = [
        (aim, "8 seeds in 10", f"{met.sum()} in {len(met)}", met.mean() >= 0.8) for aim, met in counts.items()
    ]
    within = f"{ratio:.2f}; seeds within the aim: {(table['Ratio'] <= ALLOWED_ERROR).sum()} in {len(table)}"
    aims.append(
        (
            "Error ratio on adding 80 inert inputs, geometric mean",
            f"at most {ALLOWED_ERROR}",
            within,
            ratio <= ALLOWED_ERROR,
        )
    )
    summary = pd.DataFrame(aims, columns=["Check", "Aim", "Measured", "Verdict"]).set_index("Check")
    blocks = [
        "In Marrel-d20, inputs 1 to 5 carry 89% of the variance, 6 to 15 the rest, and 16 to 20 none. "
        f"Each seed is one Latin hypercube of {WIDE.runs} runs, searched under the `{given.preset}` preset "
        f"with and without 80 more inert columns. The error is √(1 - Q²) on {TEST_ROWS:,} independent "
        "rows. An input counts as used when its total effect on the predictions is at least "
        f"{LEAST_SHARE:.0%} of the output's variance.",
        markdown(summary.assign(Verdict=np.where(summary["Verdict"], "met", "**missed**"))),
        f"`screen` misses input 1, which acts only with input 2, for {table['missed'].sum()} of the seeds.",
        markdown(table.drop(columns=["screened", "missed"]), "{:.3f}"),
    ]
    write_page(given.out / "marrel-screening.md", "Screening Marrel-d20", "marrel_screening", blocks)


if __name__ == "__main__":
    main()
