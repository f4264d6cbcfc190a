"""Rerun the Branin study of Rohmer et al. (2022): experts, four criteria, trees and forests."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from benchmarks import problems
from benchmarks.pages import markdown, save_figure, write_page
from benchmarks.studies import options, product_structure, search
from catsearch import SearchSpace
from catsearch.data.dataset import read_dataset
from catsearch.estimation.stated import EstimationSettings
from catsearch.gp.criteria import q2
from catsearch.kernels import CompoundSymmetry, Hypersphere, LowRank, Nested, Ordinal
from catsearch.levels.relations import level_correlation
from catsearch.procedure.folds import Refit
from catsearch.procedure.stated import stated_model
from catsearch.procedure.validation import refit_criteria

SIZES = problems.PROBLEMS["branin"].sizes
LABELS = problems.level_names("branin", "u", 5).tolist()


def _named(*numbers: int) -> tuple[str, ...]:
    return tuple(LABELS[number - 1] for number in numbers)


# The paper's names: E is the right grouping, O the right order, and W marks the wrong ones.
EXPERTS = {
    "E": {"groups": (_named(1, 2, 3, 4), _named(5))},
    "EW": {"groups": (_named(1, 3), _named(2, 4, 5))},
    "O": {"order": _named(1, 2, 3, 4, 5)},
    "OW": {"order": _named(4, 2, 5, 3, 1)},
}
KERNELS = {"CS": CompoundSymmetry(), "Gen": Hypersphere(), "LR2": LowRank(2)} | {
    name: Nested(**claim) if "groups" in claim else Ordinal(warping="spline", **claim)
    for name, claim in EXPERTS.items()
}
# The paper's settings, which are those of R: rpart's stopping rules, and one input tried at each split.
TREES = {
    "Decision tree": DecisionTreeRegressor(min_samples_split=20, min_samples_leaf=7, random_state=0),
    "Random forest": RandomForestRegressor(100, max_features=1, min_samples_split=6, random_state=0),
}


def design(kind: str, size: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training and test tables. The paper's design draws x at random within each level."""
    train, test = problems.split("branin", size, seed)
    if kind == "random":
        x = np.random.default_rng([seed, size]).uniform(*problems.PROBLEMS["branin"].ranges["x"], size)
        train = train.assign(x=x, y=problems.branin(x, train["u"].map(LABELS.index).to_numpy() + 1))
    return train, test


def _tree_predictions(tree, train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    # With the levels ranked by their means, one threshold finds the best split of them into two sets.
    means = train.groupby("u")["y"].mean()
    inputs, new = (np.c_[table["x"], table["u"].map(means)] for table in (train, test))
    return tree.fit(inputs, train["y"]).predict(new)


def held_out(kind: str, size: int, seed: int, preset: str, settings: EstimationSettings) -> dict[str, float]:
    train, test = design(kind, size, seed)
    dataset = read_dataset(train[["x", "u"]], train["y"])
    schema, runs = dataset.schema, dataset.runs
    predicted = {"catsearch, no expert": search(train, preset).predict(test)}
    for name, kernel in KERNELS.items():
        structure = product_structure(schema, runs, {"u": kernel})
        predicted[name] = stated_model(structure, dataset, settings).predict(test)
    predicted |= {name: _tree_predictions(tree, train, test) for name, tree in TREES.items()}
    return {name: q2(test["y"].to_numpy(), values) for name, values in predicted.items()}


def judge_experts(kind: str, size: int, seed: int, preset: str) -> dict[str, bool]:
    space = SearchSpace(hypotheses=[{"name": name, "factor": "u"} | claim for name, claim in EXPERTS.items()])
    model = search(design(kind, size, seed)[0], preset, space=space)
    embodied = model.leaderboard_["hypothesis"].str.split(", ").explode()
    place = {name: embodied.index[embodied == name][0] for name in EXPERTS}
    verdict = model.hypotheses_.set_index("name")["verdict"]
    return {
        "E above EW": place["E"] < place["EW"],
        "O above OW": place["O"] < place["OW"],
        "E and O above both": max(place["E"], place["O"]) < min(place["EW"], place["OW"]),
        **{f"{name} supported": verdict[name] == "supported" for name in EXPERTS},
        **{f"{name} rejected": verdict[name] == "rejected" for name in EXPERTS},
    }


def four_criteria(
    size: int, seed: int, repeats: int, settings: EstimationSettings
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """On one random design: each kernel's criteria from real refits, and its correlation matrix."""
    train = design("random", size, seed)[0]
    dataset = read_dataset(train[["x", "u"]], train["y"])
    schema, runs = dataset.schema, dataset.runs
    splits = [runs.folds(5, np.random.default_rng(repeat)) for repeat in range(repeats)]
    rows, matrices = {}, {}
    for name, kernel in KERNELS.items():
        structure = product_structure(schema, runs, {"u": kernel})

        def refit(held: np.ndarray, structure=structure) -> Refit:
            ensemble = stated_model(structure, replace(dataset, runs=runs.without(held)), settings).ensemble
            return Refit(ensemble.predictive(runs.points.take(held)), [level_correlation(ensemble, 0)])

        whole = stated_model(structure, dataset, settings)
        refits = [[(held, refit(held)) for held in split] for split in splits]
        scores = refit_criteria(refits, runs.y, [level_correlation(whole.ensemble, 0)])
        rows[name] = {
            "ΔBIC": whole.leaderboard["bic"].iloc[0],
            "1 − Q²": 1 - scores["refit_q2"],
            "Coverage of 95%": scores["refit_coverage"],
            "Instability": scores["refit_instability"],
        }
        matrices[name] = whole.level_correlation("u").loc[LABELS, LABELS].to_numpy()
    table = pd.DataFrame(rows).T.rename_axis("Kernel")
    return table.assign(ΔBIC=table["ΔBIC"] - table["ΔBIC"].min()), matrices


def draw_criteria(criteria: pd.DataFrame, path: Path) -> str:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    figure.suptitle("Rohmer's four criteria on Branin")
    for axes, column in zip(figure.subplots(2, 2).flat, criteria, strict=True):
        for k, size in enumerate(SIZES):
            places = np.arange(len(KERNELS)) + 0.18 * (k - 1)
            axes.plot(places, criteria.loc[size, column], "os^"[k], label=f"{size} runs")
        axes.set_xticks(range(len(KERNELS)), list(KERNELS))
        axes.grid(axis="y", alpha=0.3)
        if column.startswith("Coverage"):
            axes.axhline(0.95, color="grey", linestyle="--")
            axes.set_title("Coverage of 95% intervals (best on the line)", fontsize=10)
        else:
            axes.set_title(f"{column} (lower is better)", fontsize=10)
            axes.set_yscale("linear" if column == "ΔBIC" else "log")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return save_figure(figure, path)


def draw_correlations(matrices: dict[str, np.ndarray], path: Path) -> str:
    figure = Figure(figsize=(11, 2.2), layout="constrained")
    figure.suptitle(f"Correlation between the five levels, at {SIZES[1]} runs")
    for axes, (name, matrix) in zip(figure.subplots(1, len(matrices)), matrices.items(), strict=True):
        edges = np.arange(6) + 0.5
        mesh = axes.pcolormesh(edges, edges, matrix, cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set(title=name, xticks=range(1, 6), yticks=range(1, 6), aspect="equal", ylim=(5.5, 0.5))
    figure.colorbar(mesh, ax=figure.axes, shrink=0.8, pad=0.01)
    return save_figure(figure, path)


def main() -> None:
    parser = options(__doc__, seeds=10)
    parser.add_argument("--repeats", type=int, default=25, help="of the five folds (default: %(default)s)")
    parser.add_argument("--no-priors", action="store_true", help="fit the fixed kernels by plain likelihood")
    given = parser.parse_args()
    settings = EstimationSettings(shrinkage=not given.no_priors, n_starts=2)
    cases = [
        (kind, size, seed) for kind in ("sliced", "random") for size in SIZES for seed in range(given.seeds)
    ]
    index = pd.MultiIndex.from_tuples(cases, names=["Design", "Runs", "seed"])
    scores = pd.DataFrame([held_out(*case, given.preset, settings) for case in cases], index)
    medians = scores.groupby(["Design", "Runs"], sort=False).median().T.rename_axis("Model")
    medians.columns = [f"{size} runs, {kind}" for kind, size in medians.columns]
    experts = pd.DataFrame([judge_experts(*case, given.preset) for case in cases], index)
    counts = experts.groupby(["Design", "Runs"], sort=False).sum().T.rename_axis("Outcome")
    counts.columns = medians.columns
    designs = range(-(-given.seeds // 2))
    fitted = {(n, seed): four_criteria(n, seed, given.repeats, settings) for n in SIZES for seed in designs}
    criteria = pd.concat({case: table for case, (table, _) in fitted.items()}, names=["Runs", "seed"])
    criteria = criteria.groupby(["Runs", "Kernel"], sort=False).median()
    matrices = {name: np.median([fitted[SIZES[1], seed][1][name] for seed in designs], 0) for name in KERNELS}
    blocks = [
        "[docs/papers.md](../docs/papers.md) names the kernels, and compares the results with the paper's.",
        "## Held-out Q²",
        f'The median over {given.seeds} designs, on 1,000 new points, with preset "{given.preset}". '
        "A sliced design is a sliced Latin hypercube, and a random one is the paper's.",
        markdown(medians, "{:.4f}"),
        "## Right and wrong experts",
        f"The four hypotheses are given to the search. Counts are out of {given.seeds} designs; "
        '"above" refers to the leaderboard.',
        markdown(counts),
        "## The four criteria",
        f"Medians over {len(designs)} random designs, as are the correlations below. The last three criteria "
        f"come from refits in 5 folds, repeated {given.repeats} times.",
        draw_criteria(criteria, given.out / "rohmer-criteria.svg"),
        markdown(criteria, "{:.3g}"),
        draw_correlations(matrices, given.out / "rohmer-correlations.svg"),
    ]
    write_page(given.out / "rohmer.md", "Rohmer et al. (2022), rerun on Branin", "rohmer", blocks)


if __name__ == "__main__":
    main()
