"""What each part of the search is worth: `python -m benchmarks.ablation [--tables FOLDER]`."""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from benchmarks.accuracy import EXACT
from benchmarks.cases import cases, score_catsearch
from benchmarks.pages import REPORTS, markdown
from catsearch import SearchSpace

CHANGES = {
    "nothing": {},
    "no sums of terms": {"sums": False},
    "no output transform": {"outputs": ["none"]},
    "no input logs or warps": {"log_inputs": False, "warp_inputs": False},
    "constant trend only": {"trends": ["constant"]},
    "compound symmetry only": {"levels": ["cs"]},
    "random proposals": {"sampler": "random"},
    "weights by BIC": {"weights": "bic"},
    "weights by stacking": {"weights": "stacking"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[13, 14])
    parser.add_argument("--tables", type=Path, help="the folder of the real tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    errors = {}
    for suite in ["published", "development"] + ["real"] * bool(options.tables):
        listed = list(cases(suite, options.seeds, options.tables))
        errors[suite] = {
            name: gmean(
                [max(score_catsearch(c, "fast", space=SearchSpace(**change))["rrmse"], EXACT) for c in listed]
            )
            for name, change in CHANGES.items()
        }
    table = pd.DataFrame(errors).rename_axis("change")
    page = [
        "# Ablation",
        f"Made by `python -m benchmarks.ablation`, with the `fast` preset on seeds {options.seeds}. "
        "Each cell is held-out RRMSE over that of the unchanged search, as a geometric mean. "
        "Above 1, the change does harm.",
        markdown((table / table.iloc[0]).iloc[1:]),
    ]
    (REPORTS / "ablation.md").write_text("\n\n".join(page) + "\n", encoding="utf-8")
    print(page[-1])


if __name__ == "__main__":
    main()
