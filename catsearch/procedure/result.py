"""Put the finished work together as a frozen model."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from catsearch.clock import Clock
from catsearch.data.dataset import Dataset, ValidationRows
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.scores import held_out_table, scores_of
from catsearch.gp.estimate import Estimate
from catsearch.gp.threads import one_thread
from catsearch.model.fitted import Model
from catsearch.model.records import Candidates, SearchRecord, Validation
from catsearch.procedure import presets
from catsearch.procedure.folds import FoldResult
from catsearch.procedure.leaderboard import candidate_row, leaderboard, member_row
from catsearch.procedure.members import Plan, Selection
from catsearch.procedure.origin import origin_of
from catsearch.procedure.rivals import forest_predictions
from catsearch.procedure.validation import learn_from_folds
from catsearch.search.candidate import Candidate, Recipe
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


@dataclass
class Work:
    """What is finished so far."""

    selection: Selection | None = None
    folds: list[FoldResult] = field(default_factory=list)
    refits: dict[Candidate, dict[str, float]] = field(default_factory=dict)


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
    validation, fallback, calibration = None, plan.fallback, selection.dispersion.calibration
    if work.folds:
        fallback, calibration, held_out = learn_from_folds(work.folds, runs, selection.dispersion)
        validation = Validation(scores_of(held_out, "outer folds"), held_out)
    whole = replace(selection.ensemble(fallback), calibration=calibration)
    ensemble = whole.without_idle()
    if validation_rows is not None:
        validation = _validated_on(validation_rows, ensemble, selection, plan.seed)
    search = SearchRecord(
        preset=request.preset,
        space=request.space.model_dump(mode="json"),
        time_limit=request.time_limit,
        folds=len(work.folds),
        fallback=fallback * float(selection.shares.fallback.sum()),
        complete=complete and selection.complete,
        recipes=[
            [list(move) for move in leader.recipe if move.kind != "stated"]
            for leader in selection.leaders[:_RECIPES_KEPT]
        ],
        fold_groups={
            name: [[list(group) for group in fold.groups[f]] for fold in work.folds]
            for f, name in enumerate(dataset.schema.factors)
        },
    )
    notes = [
        *(validation_rows.notes if validation_rows else ()),
        *_search_notes(selection, search),
        *(note for member in ensemble.members for note in member.notes()),
        *_outlook_of_unfinished(dataset, ensemble),
    ]
    return Model(
        dataset=dataset,
        ensemble=ensemble,
        candidates=_candidates(dataset, request, work, whole.weights),
        origin=replace(origin_of(runs, request.seed, clock.elapsed()), search=search),
        held_out=validation,
        remarks=tuple(notes),
    )


def _validated_on(rows: ValidationRows, ensemble: Ensemble, selection: Selection, seed: int) -> Validation:
    plain = Ensemble([selection.members[selection.plain]], np.ones(1))
    held_out = held_out_table(ensemble.predictive(rows.points), rows.y).assign(
        plain_gp=plain.predictive(rows.points).moments()[0],
        random_forest=forest_predictions(ensemble.runs, rows.points, seed),
    )
    return Validation(scores_of(held_out, "validation table"), held_out)


def _candidates(dataset: Dataset, request: Request, work: Work, weights: np.ndarray) -> Candidates:
    """The leaderboard: the search's candidates, then the members of other kinds."""
    selection, schema = work.selection, dataset.schema
    assert selection is not None
    tried, others = selection.candidates, selection.members[len(selection.sources) :]
    rows = [
        candidate_row(c, schema) | {"hypothesis": selection.hypotheses.names(c)} | work.refits.get(c, {})
        for c in tried
    ]
    rows += [member_row(member, schema) for member in others]
    member_rows = [*map(tried.index, selection.sources), *range(len(tried), len(rows))]
    for row, weight in zip(member_rows, weights, strict=True):
        rows[row]["weight"] = weight
    board, front = leaderboard(rows, request.space.criteria)
    verdicts = selection.hypotheses.verdicts
    return Candidates(
        board=board,
        member_rows=tuple(row for row, weight in zip(member_rows, weights, strict=True) if weight),
        estimates={row: Estimate(c.structure, c.fit.theta) for row, c in enumerate(tried) if c.fit},
        front_criteria=front,
        nsga2_front=selection.tradeoff.front if selection.tradeoff else None,
        hypotheses=pd.DataFrame(verdicts) if verdicts else None,
    )


def _search_notes(selection: Selection, search: SearchRecord) -> Iterator[str]:
    if selection.tradeoff and not selection.tradeoff.floor_met:
        yield selection.tradeoff.failure
    if not search.complete:
        yield "The search was stopped before its budget was spent. This is the best model so far."
    elif presets.preset(search.preset).fold and not search.folds:
        yield "The table has too few independent rows to hold any out, so the model is not validated."


def _outlook_of_unfinished(dataset: Dataset, ensemble: Ensemble) -> Iterator[str]:
    """A warning if the runs without a result would have had extreme ones: the tail is then undersampled."""
    missing = dataset.unfinished.get("failed", ())
    missing = missing if len(missing) else dataset.unfinished.get("pending", ())
    if len(missing) < 3:
        return
    means = ensemble.map(
        lambda predictive: predictive.moments()[0], dataset.schema.encode(missing), noise=True
    )
    typical = np.median(means)
    below = np.mean(ensemble.runs.y < typical)
    if not _EXTREME_SHARE < below < 1 - _EXTREME_SHARE:
        side, tail, share = ("above", "upper", below) if below > 0.5 else ("below", "lower", 1 - below)
        yield (
            f"The runs without a result are predicted at about {typical:.4g}, {side} {share:.0%} of the "
            f"measured ones. If they failed, the {tail} tail of {dataset.schema.target!r} rests on few runs."
        )
