"""The budgets of each preset, and what they cost."""

from typing import NamedTuple

from catsearch.errors import InputError, did_you_mean
from catsearch.search.budget import Budget


class Preset(NamedTuple):
    search: Budget
    fold: Budget | None = None  # of the search in each outer fold
    shortlist: int = 0  # candidates that get real refits
    repeats: int = 1  # of the five folds, for those refits


PRESETS = {
    "fast": Preset(Budget(26, 25, 0.1, 250, 1, 5)),
    "balanced": Preset(
        Budget(100, 40, 0.05, 400, 3, 8, 12, 4, 20.0), Budget(36, 30, 0.1, 250, 1, 8, 12, 4), 3
    ),
    "thorough": Preset(
        Budget(300, 100, 0.01, 600, 4, 12, 80, 50, 20.0), Budget(110, 50, 0.03, 400, 2, 12, 20, 10), 6, 25
    ),
}
N_FOLDS = 5


def preset(name: str) -> Preset:
    if not isinstance(name, str) or name not in PRESETS:
        raise InputError(f"preset is {name!r}; use one of {list(PRESETS)}.{did_you_mean(name, PRESETS)}")
    return PRESETS[name]


def estimate_seconds(name: str, n_rows: int, n_inputs: int) -> float:
    """A rough cost on one core of a recent computer, good to a factor of about three."""

    def step(rows: float) -> float:
        return 5e-4 + rows**2 * (1.5e-8 + 1e-9 * n_inputs) + 2e-11 * rows**3

    def search(budget: Budget, rows: float) -> float:
        final = 15 * budget.finalists * step(rows) if rows > budget.rows else 0.0
        return (3 + budget.trials) * 18 * step(min(rows, budget.rows)) + final

    chosen = preset(name)
    if chosen.fold is None:
        return search(chosen.search, n_rows)
    refits = chosen.repeats * 3 * chosen.shortlist * 18 * step(min(0.8 * n_rows, chosen.fold.rows))
    return search(chosen.search, n_rows) + N_FOLDS * (search(chosen.fold, 0.8 * n_rows) + refits)
