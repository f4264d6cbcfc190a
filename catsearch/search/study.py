"""The whole procedure: the search, the same again in outer folds, refits, and the finished model."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from catsearch.data.schema import Points
from catsearch.errors import InputError
from catsearch.gp.compiled import one_thread
from catsearch.kernels.factorised import correlation_of
from catsearch.model.ensemble import Ensemble
from catsearch.model.fitted import Estimate, Model
from catsearch.search import presets
from catsearch.search.blend import Blend, blend
from catsearch.search.candidates import Candidate, Recipe
from catsearch.search.fallback import UNCHECKED_SHARE, USUAL_SHARE
from catsearch.search.folds import FoldResult, FoldTask, forest_predictions
from catsearch.search.journal import Journal
from catsearch.search.leaderboard import leaderboard
from catsearch.search.record import provenance
from catsearch.search.selection import Search
from catsearch.search.validation import learn_from_folds, refit_criteria, scores_of
from catsearch.search.weights import distinct
from catsearch.space.scope import Scope

Progress = Callable[[str, float], None]
_SECONDS_WORTH_A_POOL = 8.0
_ENOUGH_HELD_OUT = 800  # rows; further folds would cost much and tell little more
_FEWEST_TO_VALIDATE = 10


def _interrupted(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, KeyboardInterrupt) or _interrupted(error.__cause__))


@dataclass
class Study:
    """`run` does the work. `model` gives the best model from whatever is finished, at any moment."""

    scope: Scope
    preset_name: str
    seed: int
    time_limit: float | None = None
    n_jobs: int | None = None
    checkpoint: Path | None = None
    progress: Progress = lambda stage, share: None
    known: list[Recipe] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.began, self.preset = time.time(), presets.preset(self.preset_name)
        runs = self.scope.runs
        self.cost = presets.estimate_seconds(self.preset_name, len(runs), len(self.scope.schema.columns))
        self.journal = Journal(
            self.checkpoint, provenance(runs), self.scope.space, self.preset, self.seed, self.known
        )
        self.rng = np.random.default_rng(self.seed)
        enough = len(runs) >= _FEWEST_TO_VALIDATE and np.ptp(runs.blocks) > 0 and np.ptp(runs.y) > 0
        self.splits = [
            self._split() for _ in range(self.preset.repeats if self.preset.fold and enough else 0)
        ]
        self.fallback = USUAL_SHARE if self.splits else UNCHECKED_SHARE
        self.workers = effective_n_jobs(self.n_jobs) if self.cost > _SECONDS_WORTH_A_POOL else 1
        share = 0.92 if not self.splits else 0.4 if self.workers == 1 else 0.8
        budget = self.preset.search
        if self.scope.space.trials is not None:
            budget = budget._replace(trials=self.scope.space.trials)
        self.search = Search(
            self.scope, budget, self.seed, self._at(share), self.journal.within("all"), self.workers
        )
        self.folds: list[FoldResult] = []
        self.refits: dict[Candidate, dict[str, float]] = {}
        self.blended: Blend | None = None
        self.complete = False

    def _at(self, share: float) -> float:
        """The moment at which that share of the time limit is spent."""
        return np.inf if self.time_limit is None else self.began + share * self.time_limit

    def _split(self) -> list[np.ndarray]:
        folds = self.scope.runs.folds(presets.N_FOLDS, self.rng)
        return folds[: 1 + int(np.searchsorted(np.cumsum([len(rows) for rows in folds]), _ENOUGH_HELD_OUT))]

    def _tasks(self, split: list[np.ndarray], stage: str) -> list[FoldTask]:
        assert self.preset.fold
        budget = self.preset.fold._replace(trials=min(self.preset.fold.trials, self.search.budget.trials))
        seconds = 0.5 * (self._at(1) - self.began) * min(self.workers, len(split)) / len(split)
        journal = self.journal.within(stage)
        return [
            FoldTask(self.scope, rows, budget, self.seed, journal, self._at(0.92), seconds) for rows in split
        ]

    @contextmanager
    def _in_background(self, calls: list[Any]) -> Iterator[Iterator[Any]]:
        """Results in order. Workers start at once, and are stopped if the block is left early."""
        results = Parallel(self.workers if calls else 1, return_as="generator", pre_dispatch="all")(calls)
        try:
            yield results
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
                results.close()

    def run(self) -> None:
        try:
            with one_thread():
                self._search_and_validate()
                self._refit_shortlist()
        except BaseException as error:
            self.search.deadline = -np.inf  # what remains of making the model must be quick
            # numba wraps an interrupt that arrives inside compiled code.
            if isinstance(error, SystemError) and _interrupted(error):
                raise KeyboardInterrupt from None
            raise
        self.complete = True
        self.progress("done", 1.0)

    def _search_and_validate(self) -> None:
        # Compiles once here, rather than once in each worker.
        self.search.pool.baseline(0)
        tasks = self._tasks(self.splits[0], "fold") if self.splits else []
        share = 0.35 if tasks else 1.0
        with self._in_background([delayed(task.search)() for task in tasks]) as results:
            self.search.run(self.known, lambda done: self.progress("search", share * done))
            if not self.search.ranked():
                failure = next(iter(self.search.pool.candidates.values())).failure
                raise InputError(f"No model could be fitted ({failure}). Check the table for extreme values.")
            self.blended = blend(self.search, whole_front=True, share=self.fallback)
            for count, result in enumerate(results, 1):
                self.folds += [result] if result else []
                self.progress("validation", share + 0.5 * count / len(tasks))

    def _refit_shortlist(self) -> None:
        """Rohmer's criteria. They fill the leaderboard and the front, and never change the weights."""
        search = self.search
        if not self.splits or time.time() > self._at(0.9):
            return
        fitted = [candidate for candidate in search.candidates() if candidate.fit]
        by_hypothesis = {search.hypotheses.names(candidate): candidate for candidate in reversed(fitted)}
        shortlist = [
            *distinct(search.ranked(), self.preset.shortlist),
            search.plain(),
            *by_hypothesis.values(),
        ]
        shortlist = list(dict.fromkeys(shortlist))
        recipes = [candidate.recipe for candidate in shortlist]
        tasks = [
            replace(task, seconds=np.inf) for split in self.splits for task in self._tasks(split, "refit")
        ]
        repeats = []
        with self._in_background([delayed(task.refit)(recipes) for task in tasks]) as results:
            for count, split in enumerate(self.splits, 1):
                folds = [(rows, next(results)) for rows in split]
                repeats += [folds] if all(refits for _, refits in folds) else []
                self.progress("refits", 0.85 + 0.15 * count / len(self.splits))
        runs = self.scope.runs
        for k, candidate in enumerate(shortlist if repeats else []):
            posterior = search.pool.parent(search.pool.candidates[candidate.structure]).posterior
            correlations = [correlation_of(posterior.level_covariance(f)) for f in range(len(runs.n_levels))]
            own = [[(rows, refits[k]) for rows, refits in folds] for folds in repeats]
            self.refits[candidate] = refit_criteria(own, runs.y, correlations)

    def rivals(self, points: Points) -> dict[str, np.ndarray]:
        """What the plain GP and a random forest predict at new rows."""
        plain = Ensemble([self.search.posterior(self.search.plain())], np.ones(1))
        forest = forest_predictions(self.scope.runs, points, self.seed)
        return {"plain_gp": plain.law(points).moments()[0], "random_forest": forest}

    def model(self) -> Model:
        with one_thread():
            return self._model()

    def _model(self) -> Model:
        search, schema, runs = self.search, self.scope.schema, self.scope.runs
        blended = self.blended or blend(search, whole_front=True, share=self.fallback)
        tables, validation, fallback, calibration = {}, None, self.fallback, blended.spread.calibration
        if self.folds:
            fallback, calibration, tables["held_out"] = learn_from_folds(self.folds, runs, blended.spread)
            validation = scores_of(tables["held_out"], "outer folds")
        shares = blended.shares.weights(fallback)
        weights = {blended.candidates[k]: shares[k] for k in np.flatnonzero(shares)}
        members = [blended.members[k] for k in np.flatnonzero(shares)]
        if blended.tradeoff:
            tables["nsga2_front"] = blended.tradeoff.front
        candidates = search.candidates()
        extras = {
            c: {"weight": weights.get(c, 0.0), "hypothesis": search.hypotheses.names(c)}
            | self.refits.get(c, {})
            for c in candidates
        }
        board, front = leaderboard(candidates, schema, extras, self.scope.space.criteria)
        if search.hypotheses.verdicts:
            tables["hypotheses"] = pd.DataFrame(search.hypotheses.verdicts)
        record = provenance(
            runs,
            preset=self.preset_name,
            seed=self.seed,
            space=self.scope.space.model_dump(mode="json"),
            time_limit=self.time_limit,
            seconds=time.time() - self.began,
            candidates=len(candidates),
            folds=len(self.folds),
            fallback=fallback * float(blended.shares.fallback.sum()),
            front_criteria=list(front),
            complete=self.complete and not self._cut_short(),
            recipes=[
                [list(move) for move in c.recipe if move.kind != "stated"]
                for c in distinct(search.ranked(), 3)
            ],
        )
        return Model(
            schema=schema,
            runs=runs,
            ensemble=Ensemble(members, np.array(list(weights.values())), calibration),
            member_rows=[candidates.index(candidate) for candidate in weights],
            leaderboard=board,
            estimates={row: Estimate(c.structure, c.fit.theta) for row, c in enumerate(candidates) if c.fit},
            validation=validation,
            tables=tables,
            fold_groups={
                name: [[list(group) for group in fold.groups[f]] for fold in self.folds]
                for f, name in enumerate(schema.factors)
            },
            provenance=record,
            notes=self._notes(record["complete"], members),
        )

    def _cut_short(self) -> bool:
        stopped = any(c.fit and c.fit.cut_short for c in self.search.candidates())
        return stopped or self.search.pool.stopped or time.time() > self._at(0.9)

    def _notes(self, complete: bool, members: list[Any]) -> list[str]:
        notes = []
        if self.blended and self.blended.tradeoff and not self.blended.tradeoff.floor_met:
            notes.append(self.blended.tradeoff.failure)
        if not complete:
            notes.append("The search was stopped before its budget was spent. This is the best model so far.")
        if self.preset.fold and not self.folds and complete:
            notes.append(
                "The table has too few independent rows to hold any out, so the model is not validated."
            )
        if (jitter := max(member.extra_jitter * member.likelihood.jitter for member in members)) > 1e-10:
            notes.append(f"A jitter of {jitter:.0e} of the variance was added to factorise the covariance.")
        return notes
