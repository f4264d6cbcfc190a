"""One stated structure, with no search."""

from dataclasses import dataclass, replace

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Schema
from catsearch.errors import InputError
from catsearch.estimation.fit import Effort, Fit, fit
from catsearch.estimation.penalised import Penalised
from catsearch.estimation.starts import cold_starts, inherited_starts
from catsearch.gp.compiled import one_thread
from catsearch.gp.layout import CORE, Key
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.kernels import CompoundSymmetry, Structure
from catsearch.model.ensemble import Ensemble
from catsearch.model.fitted import Estimate, Model
from catsearch.search.candidates import Candidate
from catsearch.search.leaderboard import leaderboard
from catsearch.search.record import provenance
from catsearch.space.hints import LevelHints


@dataclass(frozen=True)
class Settings:
    restricted: bool = True
    shrinkage: bool = True
    n_starts: int = 4
    effort: Effort = Effort(100, 0.005)  # noqa: RUF009  (immutable)
    seed: int = 0
    lengths: tuple[tuple[int, float], ...] = ()  # fixed length-scales of the core, relative to the range


def fit_stated(structure: Structure, runs: Runs, settings: Settings) -> tuple[Likelihood, Fit]:
    """From cold starts, and from the curves of a first fit with compound symmetry."""
    likelihood = Likelihood(structure, runs, settings.restricted)
    objective = Penalised(likelihood, settings.shrinkage)
    for j, length in settings.lengths:
        span = likelihood.layout.blocks[Key("length", CORE, j)]
        objective.lower[span] = objective.upper[span] = np.log(length)
    starts = cold_starts(likelihood.layout, settings.n_starts, np.random.default_rng(settings.seed))
    plain = {
        f: CompoundSymmetry(n_levels=kernel.n_levels)
        for f, kernel in structure.core.levels
        if kernel.size > 1
    }
    with np.errstate(all="ignore"):
        if plain:
            simpler = structure.with_core(structure.core.with_levels(plain))
            parent, first = fit_stated(simpler, runs, replace(settings, n_starts=2, effort=Effort(25, 0.1)))
            posterior = Posterior(parent, first.theta)
            hints = [LevelHints(posterior, f) for f in range(len(runs.n_levels))]
            starts = (
                inherited_starts(likelihood.layout, first, parent.layout, lambda f: hints[f].views)
                + starts[:-1]
            )
        return likelihood, fit(objective, starts, settings.effort)


def stated_model(structure: Structure, schema: Schema, runs: Runs, settings: Settings) -> Model:
    with one_thread():
        try:
            likelihood, result = fit_stated(structure, runs, settings)
        except FloatingPointError as error:
            raise InputError(f"This model cannot be fitted: {error}. Try it with a nugget.") from error
        candidate = Candidate(structure, (), result, result.log_evidence)
        board, front = leaderboard([candidate], schema, {candidate: {"weight": 1.0}}, None)
        ensemble = Ensemble([Posterior(likelihood, result.theta)], np.ones(1))
    record = provenance(runs, seed=settings.seed, seconds=result.seconds, front_criteria=list(front))
    return Model(
        schema, runs, ensemble, [0], board, {0: Estimate(structure, result.theta)}, provenance=record
    )
