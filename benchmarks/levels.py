"""Measure `groups`, `order` and the verdicts on hypotheses, on tables whose truth is known."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.stats import kendalltau
from sklearn.metrics import adjusted_rand_score

from benchmarks import level_tables, problems
from benchmarks.level_tables import level_table
from benchmarks.pages import markdown, write_page
from benchmarks.studies import options, search
from catsearch import SearchSpace

FIRST_SEED = 100  # the priors were chosen on lower seeds
_NO_EFFECT = ["no effect", "pure noise", "no effect, heavy-tailed noise"]
_MAIN_NULLS = ("no effect", "a curve per level")


def rand_index(found: list[list[str]], true: list[list[str]]) -> float:
    places = [{label: g for g, group in enumerate(groups) for label in group} for groups in (found, true)]
    return adjusted_rand_score(*([place[label] for label in places[1]] for place in places))


def absolute_tau(order: list[str] | None, true: list[str]) -> float:
    return 0.0 if order is None else abs(kendalltau([true.index(a) for a in order], range(len(true)))[0])


def pair_probabilities(table: pd.DataFrame, group: np.ndarray, fit: Callable) -> pd.DataFrame:
    """For each pair of levels: what `together` gives, and whether they are truly in one group."""
    pairs = np.triu_indices(len(group), 1)
    return pd.DataFrame(
        {"together": fit(table).together("u").to_numpy()[pairs], "true": (group[:, None] == group)[pairs]}
    )


def _calibration(seeds: range, preset: str) -> str:
    pairs = pd.concat(
        [
            pair_probabilities(*level_tables.known_groups(seed), partial(search, preset=preset))
            for seed in seeds
        ]
    )
    edges = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
    names = [f"{low:.1f} to {high:.1f}" for low, high in pairwise(edges)]
    bins = pd.cut(pairs["together"], edges, labels=names, include_lowest=True).rename("Given")
    columns = {
        "Pairs": ("true", "size"),
        "Mean probability": ("together", "mean"),
        "Share together": ("true", "mean"),
    }
    return markdown(pairs.groupby(bins, observed=True).agg(**columns))


def _answers(model, factor: str, labels: list[str], groups: list[list[int]]) -> dict[str, float]:
    found, order = model.groups(factor), model.order(factor)
    true = [[labels[a] for a in group] for group in groups] or [labels]
    grouped = model.grouping(factor)["finding"] == "groups"
    return {
        "grouped": grouped,
        "split": len(found) > 1,
        "shared": len(found) < len(labels),
        "ordered": order is not None,
        "ari": rand_index(found, true),
        "tau": absolute_tau(order, labels),
    }


def _true_groups(name: str, count: int) -> list[list[int]]:
    n_groups = level_tables.FAMILIES[name].n_groups
    return [list(range(g, count, n_groups)) for g in range(n_groups)]


def measure_answers(seeds: int, preset: str) -> pd.DataFrame:
    rows = []
    for name in ("f1", "f2", "beam", "otl", "piston"):
        problem = problems.PROBLEMS[name]
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            model = search(problems.split(name, problem.sizes[1], seed)[0], preset)
            for factor, values in problem.levels.items():
                labels = problems.level_names(name, factor, len(values)).tolist()
                table = name if problem.groups else f"{name}: {factor}"
                rows.append({"table": table} | _answers(model, factor, labels, problem.groups))
    for name in level_tables.FAMILIES:
        for seed in range(FIRST_SEED, FIRST_SEED + (2 * seeds if name in _MAIN_NULLS else seeds)):
            table, labels = level_table(name, seed)
            answers = _answers(search(table, preset), "u", labels, _true_groups(name, len(labels)))
            rows.append({"table": name} | answers)
    return pd.DataFrame(rows)


def measure_verdicts(seeds: int) -> pd.DataFrame:
    """Each hypothesis is stated alone, so that no wrong expert is exposed by a right one."""
    rows = []
    for name in ("three groups of curves", "two offsets", "travelling wave", *_MAIN_NULLS):
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            table, labels = level_table(name, seed)
            shuffled = np.random.default_rng(seed).permutation(labels).tolist()
            true = [[labels[a] for a in group] for group in _true_groups(name, len(labels))]
            halves = [shuffled[: len(labels) // 2], shuffled[len(labels) // 2 :]]
            experts = {"random order": {"order": shuffled}}
            experts |= (
                {"random groups": {"groups": halves}} if rand_index(halves, true or [labels]) < 1 else {}
            )
            experts |= {"true groups": {"groups": true}} if true else {}
            experts |= {"true order": {"order": labels}} if name in level_tables.ORDERED else {}
            for expert, claim in experts.items():
                space = SearchSpace(hypotheses=[{"name": expert, "factor": "u"} | claim])
                verdict = search(table, "fast", space=space).hypotheses_["verdict"].iloc[0]
                rows.append({"Table": name, "Hypothesis": expert, "verdict": verdict})
    return pd.DataFrame(rows)


def _summary(answers: pd.DataFrame, names: list[str], columns: list[str], pooled: str = "") -> str:
    chosen = answers[answers["table"].isin(names)]
    chosen = pd.concat([chosen, chosen.assign(table=pooled)]) if pooled else chosen
    summary = chosen.groupby("table", sort=False).agg(
        **{
            "Tables": ("ari", "size"),
            "Groups claimed": ("grouped", "sum"),
            "Best partition splits": ("split", "sum"),
            "Best partition joins": ("shared", "sum"),
            "Order claimed": ("ordered", "sum"),
            "Mean adjusted Rand index": ("ari", "mean"),
            "Median absolute Kendall tau": ("tau", "median"),
        }
    )
    return markdown(summary[["Tables", "Groups claimed", *columns]].rename_axis("Table"))


def main() -> None:
    given = options(__doc__, seeds=10).parse_args()
    answers, verdicts = measure_answers(given.seeds, given.preset), measure_verdicts(given.seeds)
    hidden = [name for name in answers["table"].unique() if ":" in name]
    claims, taus = ["Best partition joins", "Order claimed"], ["Order claimed", "Median absolute Kendall tau"]
    counts = pd.crosstab([verdicts["Table"], verdicts["Hypothesis"]], verdicts["verdict"])
    blocks = [
        f'Preset "{given.preset}". The published functions have their second published size. The other '
        "tables are in `benchmarks/level_tables.py`. [docs/levels.md](../docs/levels.md) gives the method.",
        "## True groups",
        _summary(answers, ["f1", "f2", "beam", *level_tables.GROUPED], ["Mean adjusted Rand index"]),
        "## A hidden number",
        "No order counts as a tau of 0.",
        _summary(answers, hidden, taus, "otl and piston, pooled"),
        _summary(answers, list(level_tables.ORDERED), taus),
        "## No effect",
        "Every claim and every split here is false.",
        _summary(answers, _NO_EFFECT, ["Best partition splits", "Order claimed"], "all"),
        "## Unrelated levels",
        "Every claim here is false. Noise makes some levels hard to tell apart, and the best "
        "partition may join those.",
        _summary(answers, [name for name in level_tables.UNRELATED if name not in _NO_EFFECT], claims, "all"),
        "## One random number for each level",
        "These levels lie on one axis, so they have a true order. A claim of groups is false.",
        _summary(answers, list(level_tables.SCALAR), ["Order claimed"], "all"),
        "## Calibration of `together`",
        f"On {10 * given.seeds} noisy tables with groups of equal levels, drawn at random.",
        _calibration(range(FIRST_SEED, FIRST_SEED + 10 * given.seeds), "fast"),
        "## Verdicts on hypotheses",
        'Each hypothesis is stated alone, with preset "fast".',
        markdown(counts.reindex(columns=["supported", "indistinguishable", "rejected"], fill_value=0)),
    ]
    write_page(given.out / "levels.md", "Groups, orders and hypotheses, measured", "levels", blocks)


if __name__ == "__main__":
    main()
