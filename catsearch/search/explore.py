"""The search over structures: optuna picks the kind of move and the parent that it starts from."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna

from catsearch.search.candidates import Candidate, Pool, Recipe
from catsearch.space.moves import Move, all_moves

# Tried in this order on the leader before optuna has anything to learn from.
OPENING = (
    "output", "lvgp", "lowrank", "sum", "warps", "lvgp", "trend", "cs", "output", "kernel", "sum", "logs",
    "lowrank", "nested", "variances", "lvgp", "onehot", "prune", "output", "sum", "trend", "ordinal",
    "lowrank", "kernel",
)  # fmt: skip
_PARENTS = 4


class Explorer:
    def __init__(self, pool: Pool) -> None:
        self.pool, self.moves = pool, all_moves(pool.scope)
        self.uses: Counter[Move] = Counter()
        self.spent: set[tuple[Candidate, str]] = set()

    def advance(self, kind: str, parent: Candidate) -> Candidate | None:
        """Fit the least used move of this kind that leads from the parent to something new."""
        if (parent, kind) not in self.spent:
            for move in sorted(self.moves[kind], key=self.uses.__getitem__):
                structure = self.pool.parent(parent).apply(move)
                if structure is not None and structure not in self.pool.candidates:
                    self.uses[move] += 1
                    return self.pool.child(parent, move, structure)
            self.spent.add((parent, kind))
        return None

    def advance_any(self, kind: str, rank: int) -> Candidate | None:
        """The wanted move, or else the nearest that is left, so that a small space is enumerated."""
        ranked = self.pool.ranked()
        for parent in ranked[rank:][:1] + ranked:
            for other in [
                kind,
                *sorted(self.moves, key=lambda k: sum(map(self.uses.__getitem__, self.moves[k]))),
            ]:
                if child := self.advance(other, parent):
                    return child
        return None


def explore(pool: Pool, trials: int, known: list[Recipe], progress: Callable[[float], None]) -> None:
    """Fit the baselines and the `known` recipes, then up to `trials` further candidates, into the pool."""
    for index in range(len(pool.scope.baselines)):
        if not (pool.out_of_time and pool.ranked()):
            pool.baseline(index)
    for recipe in known:
        pool.replay(recipe)
    explorer, total = Explorer(pool), len(pool.candidates) + trials
    if not (explorer.moves and pool.ranked()) or np.ptp(pool.scope.runs.y) == 0:
        return
    guided = pool.scope.space.sampler == "tpe"
    opening = [kind for kind in OPENING if kind in explorer.moves and guided]
    choices = {
        "kind": optuna.distributions.CategoricalDistribution(list(explorer.moves)),
        "parent": optuna.distributions.CategoricalDistribution(list(range(_PARENTS))),
    }
    with _quiet():
        study = optuna.create_study(directions=["maximize", "maximize"], sampler=_sampler(guided, pool.seed))
        while len(pool.candidates) < total and not pool.out_of_time:
            leader = pool.ranked()[0]
            if opening:
                kind = opening.pop(0)
                if child := explorer.advance(kind, leader):
                    outcome: dict[str, Any] = {
                        "params": {"kind": kind, "parent": 0},
                        "values": _gains(child, leader),
                    }
                    study.add_trial(optuna.trial.create_trial(distributions=dict(choices), **outcome))
            else:
                trial = study.ask(dict(choices))
                if not (child := explorer.advance_any(trial.params["kind"], trial.params["parent"])):
                    return
                asked_for = child.recipe[-1].kind == trial.params["kind"]
                study.tell(trial, _gains(child if asked_for else None, leader))
            progress(len(pool.candidates) / total)


def _gains(child: Candidate | None, leader: Candidate) -> list[float]:
    """The two objectives: gains on the leader of the time, in evidence and in leave-one-out error."""
    if child is None or child.fit is None or leader.fit is None:
        return [-1e6, -1e6]
    errors = [np.mean(fit.loo_errors**2) + 1e-16 for fit in (leader.fit, child.fit)]
    return [round(child.score - leader.score, 2), round(float(np.log(errors[0] / errors[1])), 3)]


def _sampler(guided: bool, seed: int) -> optuna.samplers.BaseSampler:
    if not guided:
        return optuna.samplers.RandomSampler(seed)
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
