"""Rerun Carpintero Perez et al. (2025): 23 level kernels on 42 data sets, beside the search."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks import problems
from benchmarks.carpintero_page import WHOLE_SPACE_TRIALS, write_results
from benchmarks.studies import options, product_structure, search
from catsearch import InputError, SearchSpace
from catsearch.data.dataset import read_dataset
from catsearch.estimation.fit import OptimiserOptions
from catsearch.estimation.stated import EstimationSettings
from catsearch.gp.clustering import as_grouping, cuts, distances
from catsearch.gp.criteria import q2
from catsearch.kernels import LevelKernel, Nested, level_kernel
from catsearch.model.fitted import Model
from catsearch.procedure.stated import stated_model

DATA_SETS = [(name, size) for name, p in problems.PROBLEMS.items() if name != "branin" for size in p.sizes]
KERNELS = {
    "Ho": level_kernel("hypersphere", negative=False),
    "Ho_NC": level_kernel("hypersphere"),
    "He": level_kernel("hypersphere", negative=False, variances=True),
    "He_NC": level_kernel("hypersphere", variances=True),
    "Ho_2": level_kernel("lowrank", rank=2, negative=False),
    "Ho_3": level_kernel("lowrank", rank=3, negative=False),
    "EHH": level_kernel("ehh"),
    "LVGP": level_kernel("lvgp"),
    "CS": level_kernel("cs", negative=True),
    "One_hot": level_kernel("onehot"),
    "No_cat": level_kernel("none"),
}
NESTINGS = (("CS", "He"), ("He", "He"), ("Ho", "CS"), ("CS", "CS"))  # between, within
EFFORTS = {"short": OptimiserOptions(15, 0.1), "long": OptimiserOptions(3000, 1e-4, warm_up=25)}
# What the fixed kernels lack is taken from the search too.
PLAIN = {
    "outputs": ["none"],
    "log_inputs": False,
    "warp_inputs": False,
    "sums": False,
    "trends": ["constant"],
}

Groups = dict[str, list[list[str]]]  # by factor


def clustered(distance: np.ndarray, labels: list[str]) -> list[list[str]]:
    """The hierarchical clustering with the best silhouette."""
    return [[labels[a] for a in group] for group in as_grouping(cuts(distance, len(labels))[0])]


def msd_groups(train: pd.DataFrame, factor: str) -> list[list[str]]:
    """From the mean and the standard deviation of each level's results."""
    encoding = train.groupby(factor)["y"].agg(["mean", "std"])
    return clustered(distances(encoding.to_numpy()), list(encoding.index))


def lv_groups(lvgp: Model, factor: str) -> list[list[str]]:
    """From the level matrix of a first fit with LVGP."""
    correlation = lvgp.level_correlation(factor)
    return clustered(np.sqrt(np.maximum(2 - 2 * correlation.to_numpy(), 0)), list(correlation.index))


def _timed(fit: Callable, test: pd.DataFrame) -> tuple[Model | None, dict[str, float]]:
    """A fit that fails has an infinite error, and stays in the comparison."""
    began = time.process_time()
    try:
        model = fit()
    except InputError:
        return None, {"rrmse": np.inf, "seconds": time.process_time() - began}
    seconds = time.process_time() - began
    return model, {"rrmse": np.sqrt(1 - q2(test["y"].to_numpy(), model.predict(test))), "seconds": seconds}


def fixed_kernels(
    name: str, train: pd.DataFrame, test: pd.DataFrame, settings: EstimationSettings
) -> Iterator[dict]:
    dataset = read_dataset(train.drop(columns="y"), train["y"])
    schema, runs = dataset.schema, dataset.runs

    def fitted(kernels: dict[str, LevelKernel]) -> tuple[Model | None, dict[str, float]]:
        structure = product_structure(schema, runs, kernels)
        return _timed(partial(stated_model, structure, dataset, settings), test)

    fits = {method: fitted(dict.fromkeys(schema.factors, kernel)) for method, kernel in KERNELS.items()}
    yield from ({"method": method} | scores for method, (_, scores) in fits.items())
    lvgp, first = fits["LVGP"]
    sources: dict[str, Groups] = {
        "_MSD": {factor: msd_groups(train, factor) for factor in schema.factors},
        "_LV": {factor: lv_groups(lvgp, factor) for factor in schema.factors},
    }
    if true := problems.PROBLEMS[name].groups:
        ((factor, levels),) = schema.factors.items()
        labels = problems.level_names(name, factor, len(levels))
        sources[""] = {factor: [labels[group].tolist() for group in true]}
    for suffix, groups in sources.items():
        for between, within in NESTINGS:
            _, scores = fitted({f: Nested(groups[f], between.lower(), within.lower()) for f in groups})
            scores["seconds"] += first["seconds"] if suffix == "_LV" else 0
            yield {"method": f"Nested_{between}_{within}{suffix}"} | scores


def searches(train: pd.DataFrame, test: pd.DataFrame, preset_name: str) -> Iterator[dict]:
    variants = {
        "search": (preset_name, PLAIN),
        "search, Matérn 5/2 only": (preset_name, PLAIN | {"kernels": ["matern52"]}),
        "search, fast": ("fast", PLAIN),
        # These serve only to compare the samplers.
        "search, random": (preset_name, PLAIN | {"sampler": "random"}),
        "whole space": ("fast", {"trials": WHOLE_SPACE_TRIALS}),
        "whole space, random": ("fast", {"trials": WHOLE_SPACE_TRIALS, "sampler": "random"}),
    }
    for method, (budget, settings) in variants.items():
        model, scores = _timed(partial(search, train, budget, space=SearchSpace(**settings)), test)
        yield {"method": method, "log_evidence": model.leaderboard_["log_evidence"].max()} | scores


def measure(data_sets: list[tuple[str, int]], seeds: int, preset_name: str, priors: bool) -> pd.DataFrame:
    search(problems.split("f2", 30, 0)[0], "fast")  # compiles, so that no method is charged for that
    rows = []
    for name, size, seed in tqdm(
        [(*pair, seed) for seed in range(seeds) for pair in data_sets], disable=None
    ):
        train, test = problems.split(name, size, seed)
        case = {"problem": name, "runs": size, "seed": seed}
        for label, effort in EFFORTS.items():
            settings = EstimationSettings(shrinkage=priors, options=effort)
            rows += [case | {"effort": label} | row for row in fixed_kernels(name, train, test, settings)]
        rows += [case | {"effort": "search"} | row for row in searches(train, test, preset_name)]
    return pd.DataFrame(rows)


def main() -> None:
    parser = options(__doc__, seeds=1)
    parser.add_argument("--no-priors", action="store_true", help="fit the fixed kernels by plain likelihood")
    given = parser.parse_args()
    results = measure(DATA_SETS, given.seeds, given.preset, not given.no_priors)
    given.out.mkdir(parents=True, exist_ok=True)
    results.to_csv(given.out / "carpintero.csv", index=False, float_format="%.4g")
    write_results(pd.read_csv(given.out / "carpintero.csv"), given.preset, given.out)


if __name__ == "__main__":
    main()
