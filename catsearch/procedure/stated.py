"""The model of one stated structure, with no search."""

from dataclasses import replace
from typing import Any

import numpy as np

from catsearch.clock import Clock
from catsearch.data.dataset import Dataset
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.calibration import Calibration
from catsearch.errors import InputError, warn_user
from catsearch.estimation.stated import ESTIMATORS, EstimationSettings, fit_stated
from catsearch.gp.estimate import Estimate
from catsearch.gp.threads import one_thread
from catsearch.kernels import Structure
from catsearch.levels.bridge import with_bridges
from catsearch.members import GaussianProcess
from catsearch.model.fitted import Model
from catsearch.model.records import Candidates
from catsearch.procedure.leaderboard import candidate_row, leaderboard, trade_off
from catsearch.procedure.origin import origin_of
from catsearch.search.candidate import Candidate


def stated_model(
    structure: Structure,
    dataset: Dataset,
    settings: EstimationSettings,
    parameters: dict[str, Any] | None = None,
) -> Model:
    """Estimate the structure's hyperparameters. `parameters` are the estimator's, for the record."""
    clock, runs = Clock(), dataset.runs
    with one_thread(), np.errstate(all="ignore"):
        try:
            likelihood, optimum = fit_stated(structure, runs, settings)
            estimator = ESTIMATORS["likelihood" if runs.constant else settings.estimation]
            fit, scale, degrees, tradeoff = estimator(likelihood, optimum, settings)
        except FloatingPointError as error:
            remedy = (
                "Try it with more runs or a simpler trend" if structure.nugget else "Try it with a nugget"
            )
            raise InputError(f"This model cannot be fitted: {error}. {remedy}.") from error
        estimate = Estimate(structure, fit.theta, settings.restricted, delta_method=False, sites=fit.sites)
        member = GaussianProcess(estimate, runs)
        if runs.descriptors:
            member = GaussianProcess(estimate, with_bridges(runs, member))
        ensemble = Ensemble.guarded([member], np.ones(1))
        ensemble = replace(ensemble, calibration=Calibration(scale, degrees=degrees))
    candidate = Candidate(structure, (), replace(fit, seconds=clock.elapsed()), fit.log_evidence)
    board, front = leaderboard(
        [candidate_row(candidate, dataset.schema) | trade_off(fit, runs) | {"weight": 1.0}], None
    )
    notes = (tradeoff.failure,) if tradeoff and not tradeoff.floor_met else ()
    for note in notes:
        warn_user(note)
    return Model(
        dataset=dataset,
        ensemble=ensemble,
        candidates=Candidates(board, (0,), {0: estimate}, front, tradeoff.front if tradeoff else None),
        origin=replace(origin_of(runs, settings.seed, clock.elapsed()), parameters=parameters),
        remarks=notes,
    )
