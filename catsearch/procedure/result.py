"""Put the finished work together as a frozen model."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catsearch.clock import Clock
from catsearch.data.dataset import Dataset, ValidationRows
from catsearch.data.runs import Runs
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.parts import scores_by_part
from catsearch.ensemble.scores import held_out_table, scores_of
from catsearch.gp.threads import one_thread
from catsearch.kernels import Structure
from catsearch.levels.relations import FactorStudy
from catsearch.model.fitted import Model
from catsearch.model.records import Candidates, SearchRecord, Validation
from catsearch.procedure import presets
from catsearch.procedure.calibrate import calibration_from, own_residuals
from catsearch.procedure.folds import FoldResult
from catsearch.procedure.forecast import forecast_error
from catsearch.procedure.leaderboard import candidate_row, leaderboard, member_row
from catsearch.procedure.members import Plan, Selection
from catsearch.procedure.origin import origin_of
from catsearch.procedure.rivals import forest_predictions
from catsearch.procedure.splits import Split
from catsearch.procedure.validation import Lessons, ScoredFold, held_out_rows
from catsearch.search.candidate import Recipe
from catsearch.space.definition import SearchSpace

_RECIPES_KEPT = 3
_EXTREME_SHARE = 0.15  # of the results, at either end


class Request(NamedTuple):
    """All that decides the result of a search, beside the runs."""

    preset: str
    space: SearchSpace
    seed: int
    time_limit: float | None = None
    known: tuple[Recipe, ...] = ()  # the leaders of an earlier search
    splits: tuple[Split, ...] = ()  # the user's own outer folds


@dataclass
class Work:
    """What is finished so far."""

    selection: Selection | None = None
    folds: list[FoldResult] = field(default_factory=list)
    refits: dict[Structure, dict[str, float]] = field(default_factory=dict)
    level_folds: dict[int, list[FoldResult]] = field(default_factory=dict)  # for each described factor


@one_thread()
def assemble(
    dataset: Dataset,
    request: Request,
    plan: Plan,
    work: Work,
    validation_rows: ValidationRows | None,
    clock: Clock,
    complete: bool,
) -> Model:
    """The model. `complete` says that nothing after the search itself was cut short."""
    selection, runs = work.selection, dataset.runs
    assert selection is not None
    suspects = [suspect.row for suspect in selection.suspects]
    folds = [
        ScoredFold(fold, runs, suspects)
        for fold in work.folds
        if runs.scored[np.setdiff1d(fold.rows, suspects)].any()
    ]
    lessons = Lessons(folds)
    if lessons.trading_helps:
        selection = selection.with_traded_leader()
    weights = lessons.weights(selection.prior)
    whole = selection.ensemble(weights)
    ensemble = whole.without_idle()
    with np.errstate(all="ignore"):
        ensemble = replace(ensemble, calibration=lessons.calibration(own_residuals(ensemble)))
    validation = None
    if folds:
        rows = held_out_rows(folds)
        validation = _validation(
            rows, runs.points.take(rows["run"].to_numpy()), "outer folds", dataset, ensemble
        )
    if validation_rows is not None:
        knowing = ensemble.describing(validation_rows.descriptors, dataset.schema)
        rows = _predicted(validation_rows, knowing, selection, plan.seed)
        validation = _validation(rows, validation_rows.points, "validation table", dataset, ensemble)
    if validation and (untried := _untried_scores(work, dataset, suspects)):
        validation = replace(validation, scores={**validation.scores, "untried_levels": untried})
    search = SearchRecord(
        preset=request.preset,
        space=request.space.model_dump(mode="json"),
        time_limit=request.time_limit,
        folds=len(work.folds),
        fallback=sum(weight for name, weight in weights.items() if name in selection.committee),
        complete=complete and selection.complete,
        recipes=[
            [list(move) for move in leader.recipe if move.kind != "stated"]
            for leader in selection.leaders[:_RECIPES_KEPT]
        ],
    )
    notes = [
        *(validation_rows.notes if validation_rows else ()),
        *_search_notes(selection, search),
        *(note for member in ensemble.members for note in member.notes()),
        *_inferred_limits(ensemble.runs),
        *_outlook_of_unfinished(dataset, ensemble),
    ]
    claims, names = list(selection.hypotheses.claims), list(dataset.schema.factors)
    studies = {claim.factor: FactorStudy(ensemble, claim.factor, claims) for claim in claims}
    verdicts = [
        {"name": claim.name, "factor": names[claim.factor]} | studies[claim.factor].verdicts[claim.name]
        for claim in claims
    ]
    return Model(
        dataset=dataset,
        ensemble=ensemble,
        candidates=_candidates(dataset, request, selection, work.refits, whole.weights, verdicts),
        origin=replace(origin_of(runs, request.seed, clock.elapsed()), search=search),
        held_out=validation,
        left_out=tuple(selection.suspects),
        remarks=tuple(notes),
        known_relations={names[f]: study.relations() for f, study in studies.items()},
    )


def _predicted(rows: ValidationRows, ensemble: Ensemble, selection: Selection, seed: int) -> pd.DataFrame:
    plain = Ensemble([selection.members[selection.plain]], np.ones(1))
    return held_out_table(ensemble.predictive(rows.points, noise_std=rows.noise_std), rows.y).assign(
        plain_gp=plain.predictive(rows.points).mean(),
        random_forest=forest_predictions(ensemble.runs, rows.points, seed),
    )


def _validation(
    rows: pd.DataFrame, points: Points, source: str, dataset: Dataset, ensemble: Ensemble
) -> Validation:
    """The held-out scores, and the delivered model's own forecast of its error on runs like its own."""
    scores = scores_of(rows, source)
    expected = forecast_error(ensemble)
    if source == "outer folds":  # their models had fewer runs, so the delivered one should be no worse
        expected = min(expected, scores["rmse"])
    return Validation(
        scores | {"expected_rmse": expected}, rows, scores_by_part(dataset.schema, points, rows)
    )


def _untried_scores(work: Work, dataset: Dataset, suspects: list[int]) -> dict[str, dict[str, float]]:
    """For each described factor, the scores of its levels as predicted by models that had no run of them."""
    found = {}
    for f, folds in work.level_folds.items():
        tables = []
        for fold in folds:
            kept = np.flatnonzero(~np.isin(fold.rows, suspects))
            predictive = fold.predictive.take(kept).calibrated(calibration_from(fold.own))
            tables.append(held_out_table(predictive, dataset.runs.y[fold.rows[kept]]))
        if tables:
            found[list(dataset.schema.factors)[f]] = scores_of(pd.concat(tables), "levels left out")
    return found


def _front(selection: Selection) -> pd.DataFrame | None:
    """NSGA-II's front, on which `chosen` marks the point that predicts."""
    if selection.tradeoff is None:
        return None
    front = selection.tradeoff.front
    return front if selection.traded is None else front.assign(chosen=front["optimum"])


def _candidates(
    dataset: Dataset,
    request: Request,
    selection: Selection,
    refits: dict[Structure, dict[str, float]],
    weights: np.ndarray,
    verdicts: list[dict[str, Any]],
) -> Candidates:
    """The leaderboard: the search's candidates, then the members of other kinds."""
    schema = dataset.schema
    tried, others = selection.candidates, selection.members[len(selection.sources) :]
    rows = [
        candidate_row(c, schema)
        | {"hypothesis": selection.hypotheses.names(c)}
        | refits.get(c.structure, {})
        | selection.trade_offs.get(c.structure, {})
        for c in tried
    ]
    rows += [member_row(member, schema) for member in others]
    member_rows = [*map(tried.index, selection.sources), *range(len(tried), len(rows))]
    for row, weight in zip(member_rows, weights, strict=True):
        rows[row]["weight"] = weight
    board, front = leaderboard(rows, request.space.criteria)
    return Candidates(
        board=board,
        member_rows=tuple(row for row, weight in zip(member_rows, weights, strict=True) if weight),
        estimates={row: c.fit.estimate for row, c in enumerate(tried) if c.fit},
        front_criteria=front,
        nsga2_front=_front(selection),
        hypotheses=pd.DataFrame(verdicts) if verdicts else None,
    )


def _search_notes(selection: Selection, search: SearchRecord) -> Iterator[str]:
    if selection.tradeoff and not selection.tradeoff.floor_met:
        yield selection.tradeoff.failure
    if not search.complete:
        yield "The search was stopped before its budget was spent. This is the best model so far."
    elif presets.preset(search.preset).fold and not search.folds:
        yield "The table has too few independent rows to hold any out, so the model is not validated."


def _inferred_limits(runs: Runs) -> Iterator[str]:
    for side, limit, declared in zip(("below", "above"), runs.limits, runs.bounds, strict=True):
        if declared is None and np.isfinite(limit) and not runs.constant:
            yield (
                f"The results gather at {limit:g}, so none is predicted {side} it. "
                "If results can pass it, declare a wider bound."
            )


def _outlook_of_unfinished(dataset: Dataset, ensemble: Ensemble) -> Iterator[str]:
    """A warning if the runs without a result would have had extreme ones: the tail is then undersampled."""
    missing = dataset.unfinished.get("failed", ())
    missing = missing if len(missing) else dataset.unfinished.get("pending", ())
    if len(missing) < 3:
        return
    means = ensemble.mean(dataset.schema.encode(missing))
    typical = np.median(means)
    below = np.mean(ensemble.runs.y < typical)
    if not _EXTREME_SHARE < below < 1 - _EXTREME_SHARE:
        side, tail, share = ("above", "upper", below) if below > 0.5 else ("below", "lower", 1 - below)
        yield (
            f"The runs without a result are predicted at about {typical:.4g}, {side} {share:.0%} of the "
            f"measured ones. If they failed, the {tail} tail of {dataset.schema.target!r} rests on few runs."
        )
