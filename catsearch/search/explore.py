"""The search over structures: optuna picks the theme of the next move and the parent it starts from."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna

from catsearch.search.candidates import Candidate, Pool, Recipe
from catsearch.search.merit import merit_among
from catsearch.search.weights import distinct
from catsearch.space.offers import Offer, offers

# Tried in this order on the leader, before optuna has anything to learn from.
OPENING = (
    "levels", "levels", "transforms", "terms", "transforms", "levels", "shape", "terms", "simplify", "levels",
    "terms", "simplify", "levels", "shape", "transforms", "simplify", "levels", "terms", "simplify", "levels",
    "shape", "simplify", "levels", "transforms",
)  # fmt: skip
_PARENTS = ("leader", "second", "untransformed")
_WORTHWHILE = 2.0  # gain in merit


class Explorer:
    def __init__(self, pool: Pool, guided: bool) -> None:
        self.pool, self.guided, self.offers = pool, guided, offers(pool.scope)
        self.themes = list(dict.fromkeys(offer.theme for offer in self.offers))
        self.losses: Counter[Offer] = Counter()
        self.spent: set[tuple[Candidate, Offer]] = set()
        self.rng = np.random.default_rng(pool.seed)

    def parent(self, which: str) -> Candidate:
        ranked = self.pool.ranked()
        if which == "untransformed":
            # One line of descent keeps y as it is, lest a transform that flatters the first fits rule all.
            output = self.pool.scope.plain.output
            return next(
                (candidate for candidate in ranked if candidate.structure.output == output), ranked[0]
            )
        return distinct(ranked, 1 + (which == "second"))[-1]

    def advance(self, parent: Candidate, theme: str | None) -> Candidate | None:
        """Fit the most promising move of the theme that leads from the parent to something new."""
        left = [o for o in self.offers if theme in (o.theme, None) and (parent, o) not in self.spent]
        if self.guided:
            left.sort(key=lambda offer: -offer.promise / (1 + self.losses[offer]))
        else:
            left = [left[k] for k in self.rng.permutation(len(left))]
        for offer in left:
            self.spent.add((parent, offer))
            structure = self.pool.parent(parent).apply(offer.move)
            if structure is not None and structure not in self.pool.candidates:
                child = self.pool.child(parent, offer.move, structure)
                merit = merit_among(self.pool.candidates.values())
                self.losses[offer] += merit(child) < merit(parent) + _WORTHWHILE
                return child
        return None

    def advance_any(self) -> Candidate | None:
        """Any move that is left, so that a small space is enumerated."""
        return next(filter(None, (self.advance(parent, None) for parent in self.pool.ranked())), None)


def explore(pool: Pool, trials: int, known: list[Recipe], progress: Callable[[float], None]) -> None:
    """Fit the baselines and the `known` recipes, then up to `trials` further candidates, into the pool."""
    for index in range(len(pool.scope.baselines)):
        if not (pool.out_of_time and pool.ranked()):
            pool.baseline(index)
    for recipe in known:
        pool.replay(recipe)
    if not pool.ranked() or np.ptp(pool.scope.runs.y) == 0:
        return
    explorer, total = Explorer(pool, pool.scope.space.sampler == "tpe"), len(pool.candidates) + trials
    opening = [theme for theme in OPENING if theme in explorer.themes and explorer.guided]
    choices: dict[str, Any] = {
        "theme": optuna.distributions.CategoricalDistribution(explorer.themes),
        "parent": optuna.distributions.CategoricalDistribution(_PARENTS),
    }
    with _quiet():
        study = optuna.create_study(directions=["maximize"] * 2, sampler=_sampler(explorer.guided, pool.seed))
        while len(pool.candidates) < total and not pool.out_of_time:
            leader = pool.ranked()[0]
            if opening:
                study.enqueue_trial({"theme": opening.pop(0), "parent": "leader"})
            trial = study.ask(choices)
            child = explorer.advance(explorer.parent(trial.params["parent"]), trial.params["theme"])
            study.tell(trial, _gains(child, leader, merit_among(pool.candidates.values())))
            if not (child or explorer.advance_any()):
                return
            progress(len(pool.candidates) / total)


def _gains(child: Candidate | None, leader: Candidate, merit: Callable[[Candidate], float]) -> list[float]:
    """The two objectives: gains on the leader of the time, in merit and in leave-one-out error."""
    if child is None or child.fit is None:
        return [-1e6, -1e6]
    error_gain = np.log(leader.fitted.corrected_error / child.fit.corrected_error)
    return [round(merit(child) - merit(leader), 2), round(float(error_gain), 3)]


def _sampler(guided: bool, seed: int) -> optuna.samplers.BaseSampler:
    if not guided:
        return optuna.samplers.RandomSampler(seed)
    # Few draws for each choice: more would repeat the best theme long after it has run dry.
    return optuna.samplers.TPESampler(
        seed=seed, n_startup_trials=5, n_ei_candidates=2, multivariate=True, constant_liar=False
    )


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
