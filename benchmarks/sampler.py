"""The learned sampler beside a uniform one: `python -m benchmarks.sampler [--stored FOLDER]`."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from pymoo.indicators.hv import HV
from scipy.stats import gmean

from benchmarks.ablation import stored_cases
from benchmarks.cases import Case, cases
from benchmarks.pages import REPORTS, markdown
from catsearch import SearchSpace
from catsearch.clock import Clock
from catsearch.data.dataset import read_dataset
from catsearch.gp.threads import one_thread
from catsearch.procedure.presets import PRESETS
from catsearch.search.explore import explore
from catsearch.search.journal import Journal
from catsearch.search.run import Search
from catsearch.space.bound import BoundSpace

WORST_IAE = 0.3


def volumes(case: Case, sampler: str) -> np.ndarray:
    """The hypervolume after the baselines and after each trial of the default search."""
    dataset, budget = read_dataset(case.train.drop(columns="y"), case.train["y"]), PRESETS["balanced"].search
    space = BoundSpace(SearchSpace(sampler=sampler), dataset.schema, dataset.runs)
    pool = Search(space, budget, case.seed, Clock(), Journal()).pool
    with one_thread():
        explore(pool, budget, [], lambda share: None)
    reference = np.array([0.0, np.log(len(dataset.runs)), WORST_IAE])
    fits = [candidate.fit for candidate in pool.candidates.values()]
    points = np.array(
        [
            (np.log(fit.corrected_error) / 2, np.log(fit.n_parameters), fit.loo_iae) if fit else reference
            for fit in fits
        ]
    )
    return np.array(
        [HV(ref_point=reference)(points[:k]) for k in range(len(space.baselines), len(points) + 1)]
    )


def compared(suite: str, case: Case) -> dict[str, object]:
    with warnings.catch_warnings(action="ignore"):
        learned, uniform = volumes(case, "learned"), volumes(case, "random")
    target = min(learned[-1], uniform[-1]) * (1 - 1e-9)
    ours, theirs = (max(int(np.argmax(found >= target)), 1) for found in (learned, uniform))
    return {"suite": suite, "ratio": theirs / ours, "volume": (learned[-1] + 1e-9) / (uniform[-1] + 1e-9)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[13])
    parser.add_argument("--stored", type=Path, help="a folder of stored cases, in place of the suites")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    own = ((suite, case) for suite in ("published", "simulators") for case in cases(suite, given.seeds))
    listed = stored_cases(given.stored) if given.stored else own
    found = pd.DataFrame(Parallel(given.jobs)(delayed(compared)(*one) for one in listed))
    table = pd.concat([found, found.assign(suite="all")]).groupby("suite", sort=False)
    columns = {
        "Cases": ("ratio", "size"),
        "Trials, uniform over learned": ("ratio", gmean),
        "Their median": ("ratio", "median"),
        "Final hypervolume, learned over uniform": ("volume", gmean),
    }
    blocks = [
        "# The sampler",
        "Made by `python -m benchmarks.sampler`. Each case is searched twice with the default preset's "
        "trials, and only the sampler differs: catsearch's learned one, or optuna's `RandomSampler`. The "
        "hypervolume is that of the log of the leave-one-out error, the log of the number of parameters "
        "and the IAE. The trials are those that each search needs to reach the lower of the two final "
        "hypervolumes. Ratios are geometric means. The sampler's weights were learned on random synthetic "
        "tables, and on none of these.",
        markdown(table.agg(**columns).rename_axis("Suite")),
    ]
    (REPORTS / "sampler.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    print(blocks[-1])


if __name__ == "__main__":
    main()
