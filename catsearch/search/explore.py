"""The search over structures: an optuna study whose trials each make one move from one parent."""

import logging
from collections.abc import Callable

import optuna

from catsearch.search.budget import Budget
from catsearch.search.candidate import Recipe
from catsearch.search.objectives import objectives
from catsearch.search.pool import CandidatePool
from catsearch.search.sampler import LearnedSampler
from catsearch.search.steps import Outcome, Steps
from catsearch.space.proposals import proposals

_STUDY_NAME = "catsearch structures"

# optuna announces each study. This drops the lines on ours, and leaves the user's verbosity alone.
logging.getLogger("optuna.storages._in_memory").addFilter(lambda line: _STUDY_NAME not in line.getMessage())


def explore(
    pool: CandidatePool, budget: Budget, known: list[Recipe], progress: Callable[[float], None]
) -> None:
    """Fit the baselines, the stated structures and the `known` recipes, then the budget's trials."""
    for index in range(len(pool.space.baselines)):
        if not (pool.out_of_time() and pool.ranked()):
            pool.baseline(index)
    for index in range(len(pool.space.stated)):
        pool.given(index)
    for recipe in known:
        pool.replay(_still_allowed(recipe, pool))
    if not pool.ranked() or pool.space.runs.constant:
        return
    # An earlier search's leaders spare half the trials.
    steps, total = Steps(pool), len(pool.candidates) + budget.trials // (2 if known else 1)
    sampler = _sampler(steps, budget)
    study = optuna.create_study(study_name=_STUDY_NAME, directions=["minimize"] * 3, sampler=sampler)
    while len(pool.candidates) < total and not pool.out_of_time() and steps.offer():
        trial = study.ask()
        if (outcome := _first_new(trial, steps)) and outcome.child.fit:
            study.tell(trial, objectives(outcome.child.fit))
        else:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        progress(len(pool.candidates) / total)


def _first_new(trial: optuna.Trial, steps: Steps) -> Outcome | None:
    """Only a fit counts as a trial, so the sampler chooses again until its step leads to a new structure."""
    while len(steps.open):
        if outcome := steps.take(trial.suggest_int(f"one of {len(steps.open)}", 0, len(steps.open) - 1)):
            return outcome
    return None


def _still_allowed(recipe: Recipe, pool: CandidatePool) -> Recipe:
    """An earlier search's recipe, less the moves that this version, space or table does not offer."""
    allowed = {proposal.move for proposal in proposals(pool.space)}
    return recipe[0], *(move for move in recipe[1:] if move in allowed)


def _sampler(steps: Steps, budget: Budget) -> optuna.samplers.BaseSampler:
    if steps.pool.space.definition.sampler == "random":
        return optuna.samplers.RandomSampler(steps.pool.seed)
    return LearnedSampler(steps, budget.front_worth)
