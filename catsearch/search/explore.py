"""The search over structures: optuna picks the theme of the next move and the parent it starts from."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import optuna

from catsearch import heuristics
from catsearch.search.candidate import Candidate, Recipe
from catsearch.search.pool import CandidatePool
from catsearch.search.ranking import distinct, scorer_for
from catsearch.space.proposals import Proposal, proposals

_PARENTS = ("leader", "second", "untransformed")
_STUDY_NAME = "catsearch structures"

# optuna announces each study. This drops the lines on ours, and leaves the user's verbosity alone.
logging.getLogger("optuna.storages._in_memory").addFilter(lambda line: _STUDY_NAME not in line.getMessage())


class Explorer:
    def __init__(self, pool: CandidatePool, guided: bool) -> None:
        self.pool, self.guided, self.proposals = pool, guided, proposals(pool.space)
        self.themes = list(dict.fromkeys(proposal.theme for proposal in self.proposals))
        self.losses: Counter[Proposal] = Counter()
        self.spent: set[tuple[Candidate, Proposal]] = set()
        self.rng = np.random.default_rng(pool.seed)

    def parent(self, which: str) -> Candidate:
        ranked = self.pool.ranked()
        if which == "untransformed":
            # One line of descent keeps y as it is, lest a transform that flatters the first fits rule all.
            output = self.pool.space.plain.output
            return next(
                (candidate for candidate in ranked if candidate.structure.output == output), ranked[0]
            )
        return distinct(ranked, 1 + (which == "second"))[-1]

    def advance(self, parent: Candidate, theme: str | None) -> Candidate | None:
        """Fit the first move of the theme that leads from the parent to something new."""
        left = [p for p in self.proposals if theme in (p.theme, None) and (parent, p) not in self.spent]
        if self.guided:
            left.sort(key=lambda proposal: -proposal.priority / (1 + self.losses[proposal]))
        else:
            left = [left[k] for k in self.rng.permutation(len(left))]
        for proposal in left:
            self.spent.add((parent, proposal))
            structure = self.pool.parent(parent).apply(proposal.move)
            if structure is not None and structure not in self.pool.candidates:
                child = self.pool.child(parent, proposal.move, structure)
                score = scorer_for(self.pool.candidates.values())
                self.losses[proposal] += score(child) < score(parent) + heuristics.WORTHWHILE_GAIN
                return child
        return None

    def advance_any(self) -> Candidate | None:
        """Any move that is left, so that a small space is enumerated."""
        return next(filter(None, (self.advance(parent, None) for parent in self.pool.ranked())), None)


def explore(pool: CandidatePool, trials: int, known: list[Recipe], progress: Callable[[float], None]) -> None:
    """Fit the baselines, the stated structures and the `known` recipes, then up to `trials` more."""
    for index in range(len(pool.space.baselines)):
        if not (pool.out_of_time() and pool.ranked()):
            pool.baseline(index)
    for index in range(len(pool.space.stated)):
        pool.given(index)
    for recipe in known:
        pool.replay(_still_allowed(recipe, pool))
    if not pool.ranked() or pool.space.runs.constant:
        return
    explorer, total = Explorer(pool, pool.space.definition.sampler == "tpe"), len(pool.candidates) + trials
    opening = [theme for theme in heuristics.OPENING if theme in explorer.themes and explorer.guided]
    choices: dict[str, Any] = {
        "theme": optuna.distributions.CategoricalDistribution(explorer.themes),
        "parent": optuna.distributions.CategoricalDistribution(_PARENTS),
    }
    sampler = _sampler(explorer.guided, pool.seed)
    study = optuna.create_study(study_name=_STUDY_NAME, directions=["maximize"] * 2, sampler=sampler)
    while len(pool.candidates) < total and not pool.out_of_time():
        leader = pool.ranked()[0]
        if opening:
            study.enqueue_trial({"theme": opening.pop(0), "parent": "leader"})
        trial = study.ask(choices)
        child = explorer.advance(explorer.parent(trial.params["parent"]), trial.params["theme"])
        study.tell(trial, _gains(child, leader, scorer_for(pool.candidates.values())))
        if opening and trial.params["theme"] == "observations":
            total += (
                child is not None
            )  # these come on top of the budget, since exact runs have no use for them
        elif not (child or explorer.advance_any()):
            return
        progress(len(pool.candidates) / total)


def _still_allowed(recipe: Recipe, pool: CandidatePool) -> Recipe:
    """An earlier search's recipe, less the moves that this version, space or table does not offer."""
    allowed = {proposal.move for proposal in proposals(pool.space)}
    return recipe[0], *(move for move in recipe[1:] if move in allowed)


def _gains(child: Candidate | None, leader: Candidate, score: Callable[[Candidate], float]) -> list[float]:
    """The two objectives: gains on the leader of the time, in ranking score and in leave-one-out error."""
    if child is None or child.fit is None:
        return [-1e6, -1e6]
    error_gain = np.log(leader.fitted.corrected_error / child.fit.corrected_error)
    return [round(score(child) - score(leader), 2), round(float(error_gain), 3)]


def _sampler(guided: bool, seed: int) -> optuna.samplers.BaseSampler:
    if not guided:
        return optuna.samplers.RandomSampler(seed)
    # Few draws for each choice: more would repeat the best theme long after it has run dry.
    return optuna.samplers.TPESampler(
        seed=seed, n_startup_trials=5, n_ei_candidates=2, multivariate=True, constant_liar=False
    )
