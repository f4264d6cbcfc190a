"""The budgets of each preset, and what they cost."""

from collections.abc import Sequence
from typing import NamedTuple

from catsearch import heuristics
from catsearch.errors import InputError, did_you_mean
from catsearch.search.budget import Budget


class Preset(NamedTuple):
    search: Budget
    fold: Budget | None = None  # of the search in each outer fold
    shortlist: int = 0  # candidates that get real refits
    repeats: int = 1  # of the five folds, for those refits


PRESETS = {
    "fast": Preset(Budget(22, 25, 0.2, 250, 1, 5)),
    "balanced": Preset(
        Budget(100, 40, 0.05, 400, 3, 8, 12, 4, 20.0),
        Budget(36, 30, 0.1, 250, 1, 8, 12, 4, hopeless_gap=heuristics.FOLD_HOPELESS_GAP),
        3,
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


def _step_seconds(rows: float, n_inputs: int, most_levels: int) -> float:
    """Of one likelihood with its gradient."""
    return (
        5e-4
        + rows**2 * (1.5e-8 + 7e-10 * n_inputs)
        + 2e-11 * rows**3
        + 2e-9 * rows * min(most_levels, 90) ** 2
    )


def least_seconds(n_rows: int, n_inputs: int, most_levels: int = 0) -> float:
    """What no time limit can shorten: to check the runs, and to condition and calibrate one model on them."""
    return 2.5 * _step_seconds(n_rows, n_inputs, most_levels)


def estimate_seconds(
    name: str, n_rows: int, n_inputs: int, levels: Sequence[int] = (), curve: bool = False
) -> float:
    """A rough cost on one core of a recent computer, good to a factor of about three."""
    most_levels, per_factor = max(levels, default=0), 1 + len(levels[1:]) / 2

    def step(rows: float) -> float:
        return _step_seconds(rows, n_inputs, most_levels)

    def search(budget: Budget, rows: float) -> float:
        first = min(rows, budget.first_rows(n_inputs, most_levels))
        final = 12 * budget.finalists * step(rows) if rows > first else 0.0
        return (6 + budget.on_rows(int(first) or 1).trials) * 14 * step(first) + final

    chosen = preset(name)
    seconds = search(chosen.search, n_rows)
    if chosen.fold is not None:
        refits = (
            chosen.repeats * 20 * 14 * step(min(0.8 * n_rows, chosen.fold.first_rows(n_inputs, most_levels)))
        )
        seconds += N_FOLDS * (search(chosen.fold, 0.8 * n_rows) + refits)
    return seconds * per_factor * (3.5 if curve else 1)
