"""Run the procedure on all rows and in the outer folds, within the time and the workers allowed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from catsearch import heuristics
from catsearch.clock import Clock, Interrupted, plain_interrupts
from catsearch.data.dataset import Dataset, ValidationRows
from catsearch.gp.threads import one_thread
from catsearch.kernels.factorised import correlation_of
from catsearch.members import GaussianProcess
from catsearch.model.fitted import Model
from catsearch.model.front import TRADE_OFF, on_front
from catsearch.procedure import presets
from catsearch.procedure.folds import Fold
from catsearch.procedure.members import Plan, Selection, fit_members
from catsearch.procedure.origin import library_versions
from catsearch.procedure.result import Request, Work, assemble
from catsearch.procedure.splits import Split, level_splits, own_splits
from catsearch.procedure.validation import refit_criteria
from catsearch.procedure.workers import count_workers, in_background
from catsearch.search.candidate import Candidate
from catsearch.search.journal import Journal
from catsearch.space.bound import BoundSpace

Progress = Callable[[str, float], None]
_SECONDS_WORTH_A_POOL = 8.0
_FEWEST_TO_VALIDATE = 10


def searched_model(
    dataset: Dataset,
    request: Request,
    validation: ValidationRows | None = None,
    n_jobs: int | None = None,
    checkpoint: Path | None = None,
    progress: Progress = lambda stage, share: None,
) -> Model:
    """Search, validate and average.

    Raises
    ------
    Interrupted
        On Ctrl-C, with the best `Model` that the finished work allows.
    """
    # A worker may have been started in another folder.
    checkpoint = checkpoint and checkpoint.resolve()
    schedule, work = _Schedule.of(dataset, request, n_jobs, checkpoint), Work()
    try:
        with one_thread(), plain_interrupts():
            _search_and_validate(schedule, work, progress)
            _leave_levels_out(schedule, work)
            _refit_shortlist(schedule, work, progress)
    except KeyboardInterrupt:
        if work.selection is None:
            raise KeyboardInterrupt from None
        so_far = assemble(dataset, request, schedule.plan, work, None, schedule.clock, complete=False)
        raise Interrupted(so_far) from None
    in_time = not schedule.clock.first(heuristics.LAST_REFIT_START).expired()
    model = assemble(dataset, request, schedule.plan, work, validation, schedule.clock, complete=in_time)
    progress("done", 1.0)
    return model


@dataclass(frozen=True)
class _Schedule:
    """What is to be done, settled before any of it starts."""

    space: BoundSpace
    plan: Plan
    fold_plan: Plan
    splits: list[list[Split]]  # for each repeat
    shortlist: int
    clock: Clock
    journal: Journal

    @classmethod
    def of(cls, dataset: Dataset, request: Request, n_jobs: int | None, checkpoint: Path | None) -> _Schedule:
        clock, runs, preset = Clock.lasting(request.time_limit), dataset.runs, presets.preset(request.preset)
        space = BoundSpace.checked(request.space, dataset.schema, runs)
        rng, splits = np.random.default_rng(request.seed), []
        if preset.fold and len(runs) >= _FEWEST_TO_VALIDATE and np.ptp(runs.blocks) > 0 and not runs.constant:
            splits = [own_splits(runs, presets.N_FOLDS, rng) for _ in range(preset.repeats)]
        if request.splits and not runs.constant:
            splits = [list(request.splits)]
        cost = presets.estimate_seconds(request.preset, len(runs), len(dataset.schema.columns), runs.n_levels)
        workers = count_workers(n_jobs) if cost > _SECONDS_WORTH_A_POOL else 1
        budget, fold_budget = preset.search, preset.fold or preset.search
        if request.space.trials is not None:
            budget = budget._replace(trials=request.space.trials)
        fold_budget = fold_budget._replace(trials=min(fold_budget.trials, budget.trials))
        return cls(
            space=space,
            plan=Plan(budget, request.seed, request.known, n_jobs=workers),
            # An earlier search's leaders have seen the held-out rows, so the folds start from nothing.
            fold_plan=Plan(fold_budget, request.seed, whole_front=False),
            splits=splits,
            shortlist=preset.shortlist,
            clock=clock,
            journal=Journal(
                checkpoint, runs, library_versions(), request.space, preset, request.seed, request.known
            ),
        )


def _search_and_validate(schedule: _Schedule, work: Work, progress: Progress) -> None:
    space, clock, workers = schedule.space, schedule.clock, schedule.plan.n_jobs
    split = schedule.splits[0] if schedule.splits else []
    time_share, share = heuristics.SEARCH_SHARE_ALONE, 1.0
    calls = []
    if split:
        time_share = (
            heuristics.SEARCH_SHARE_BEFORE_FOLDS if workers == 1 else heuristics.SEARCH_SHARE_BESIDE_FOLDS
        )
        share = 0.35
        seconds = heuristics.FOLDS_SHARE * clock.length * min(workers, len(split)) / len(split)
        terms = (
            schedule.fold_plan,
            clock.first(heuristics.SEARCH_SHARE_ALONE),
            seconds,
            schedule.journal.within("fold"),
        )
        calls = [partial(Fold.of(rows, space).validate, *terms) for rows in split]
        if workers > 1:
            _compile(space)
    with in_background(calls, workers) as results:
        try:
            work.selection = fit_members(
                space,
                schedule.plan,
                clock.first(time_share),
                schedule.journal.within("all"),
                lambda done: progress("search", share * done),
            )
        except Interrupted as stop:
            work.selection = stop.partial
            raise
        for count, result in enumerate(results, 1):
            if result is not None:
                work.folds.append(result)
            progress("validation", share + 0.5 * count / len(split))


def _compile(space: BoundSpace) -> None:
    """A tiny fit, so that code is compiled once here and not once in each worker."""
    with suppress(FloatingPointError), np.errstate(all="ignore"):
        GaussianProcess.fit(space.runs.take(np.arange(_FEWEST_TO_VALIDATE)), 0)


def _leave_levels_out(schedule: _Schedule, work: Work) -> None:
    """The whole procedure again, with a short search, without each few levels of each described factor."""
    space, plan = schedule.space, schedule.fold_plan
    budget = presets.PRESETS["fast"].search
    plan = plan._replace(budget=budget._replace(trials=min(plan.budget.trials, budget.trials // 2)))
    terms = (
        plan,
        schedule.clock.first(heuristics.SEARCH_SHARE_ALONE),
        np.inf,
        schedule.journal.within("levels"),
    )
    for f in space.runs.descriptors if work.folds else ():
        splits = level_splits(space.runs, f, presets.N_FOLDS, np.random.default_rng(plan.seed))
        calls = [partial(Fold.of(split, space).validate, *terms) for split in splits]
        with in_background(calls, schedule.plan.n_jobs) as results:
            work.level_folds[f] = [result for result in results if result is not None]


def _shortlist(selection: Selection, count: int) -> list[Candidate]:
    """The leaders, the front, the plain GP, and the best candidate for each hypothesis."""
    fitted = [candidate for candidate in selection.candidates if candidate.fit]
    scores = pd.DataFrame([selection.trade_offs[candidate.structure] for candidate in fitted])
    front = [fitted[k] for k in np.flatnonzero(on_front(scores, TRADE_OFF, ties=False))]
    by_hypothesis = {selection.hypotheses.names(candidate): candidate for candidate in reversed(fitted)}
    plain = selection.sources[selection.plain]
    return list(dict.fromkeys([*selection.leaders[:count], *front, plain, *by_hypothesis.values()]))


def _refit_shortlist(schedule: _Schedule, work: Work, progress: Progress) -> None:
    """The criteria of Rohmer et al. (2022). They fill the leaderboard and the front, and change no weight."""
    space, clock, splits = schedule.space, schedule.clock, schedule.splits
    if (
        not (splits and schedule.shortlist)
        or work.selection is None
        or clock.first(heuristics.LAST_REFIT_START).expired()
    ):
        return
    suspects = [suspect.row for suspect in work.selection.suspects]
    splits = [[Split(*(np.setdiff1d(rows, suspects) for rows in fold)) for fold in split] for split in splits]
    splits = [[fold for fold in split if len(fold.held_out) and len(fold.training) > 1] for split in splits]
    shortlist = _shortlist(work.selection, schedule.shortlist)
    recipes = [candidate.recipe for candidate in shortlist]
    terms = (
        recipes,
        schedule.fold_plan,
        clock.first(heuristics.SEARCH_SHARE_ALONE),
        schedule.journal.within("refit"),
    )
    searched = {np.setdiff1d(fold.rows, suspects).tobytes(): fold.searched for fold in work.folds}
    calls = [
        partial(Fold.of(rows, space).refit, searched.get(rows.held_out.tobytes()), *terms)
        for split in splits
        for rows in split
    ]
    repeats = []
    with in_background(calls, schedule.plan.n_jobs) as results:
        for count, split in enumerate(splits, 1):
            folds = [(rows.held_out, refits or []) for rows, refits in zip(split, results, strict=False)]
            if folds and all(refits for _, refits in folds):
                repeats.append(folds)
            progress("refits", 0.85 + 0.15 * count / len(splits))
    runs = space.runs
    for k, candidate in enumerate(shortlist if repeats else []):
        posterior = candidate.fitted.estimate.posterior(work.selection.explored)
        correlations = [correlation_of(posterior.level_covariance(f)) for f in range(len(runs.n_levels))]
        own = [[(rows, refits[k]) for rows, refits in folds] for folds in repeats]
        work.refits[candidate.structure] = refit_criteria(own, runs.y, correlations)
