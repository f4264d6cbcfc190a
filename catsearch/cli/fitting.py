"""Run a study: read the table, search once for each target, and save the results."""

import gc
import hashlib
import time
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from catsearch.cli.cluster import on_cluster
from catsearch.cli.console import BELOW_THRESHOLD, INTERRUPTED, duration, say, warn
from catsearch.cli.curves import audit_of_curves
from catsearch.cli.options import decimal_mark, refuse_to_replace
from catsearch.cli.progress import show_progress
from catsearch.cli.settings import Bounds, StudySettings
from catsearch.cli.signals import interruptible
from catsearch.cli.study import FILES, REPORT_FILE, Study
from catsearch.data.audit import Audit, TargetRuns
from catsearch.data.coltypes import read_descriptors, read_inputs, read_results, refuse
from catsearch.data.sheet import read_sheet
from catsearch.data.text import counted, listed, quote
from catsearch.errors import InputError
from catsearch.version import __version__

# They say how long and where to work, so a stopped study can resume with others.
_FREE_TO_CHANGE = (
    "data",
    "out",
    "overwrite",
    "time_limit",
    "jobs",
    "scheduler",
    "min_q2",
    "space",
    "validation",
    "descriptors",
)


@dataclass(frozen=True)
class _Task:
    """All that the search for one target needs."""

    target: str
    runs: TargetRuns
    bounds: Bounds | None
    validation: tuple[pd.DataFrame, pd.Series] | None
    descriptors: dict[str, pd.DataFrame]
    study: dict[str, Any]
    curves: pd.DataFrame | None  # in place of the target's values


def run_study(settings: StudySettings, started: float) -> int:
    """Fit every target, and give the exit status. `started` is when the command began, in monotonic time."""
    _check(settings)
    if fidelity := _fidelity(settings):
        settings = replace(settings, categorical=(*settings.categorical, *fidelity))
    audit, curves = (
        audit_of_curves(settings) if settings.curve or settings.along else (settings.audit(), None)
    )
    if not audit.targets:
        names = listed(map(quote, audit.sheet.names), 20)
        raise InputError(f"Name the result to model with --target. The columns are {names}.")
    audit.raise_problems()
    bounds = settings.bounds_by_target(audit)
    descriptors, tasks = {}, []
    for name, path in settings.descriptor_files.items():
        name, sheet = (
            audit.sheet.require(name),
            read_sheet(path, [name], decimal=decimal_mark(settings.decimal)),
        )
        descriptors[name] = read_descriptors(sheet, name, audit.values[name].dropna().unique().tolist())
    for target in audit.targets:
        runs = audit.runs(target)
        validation, remarks = _read_validation(settings, runs)
        units = {audit.sheet.require(name): str(unit) for name, unit in settings.units.items()}
        source = replace(
            runs.source, units={**units, **runs.source.units}, notes=(*runs.source.notes, *remarks)
        )
        runs = replace(runs, notes=[*runs.notes, *remarks], source=source)
        tasks.append(
            _Task(
                target, runs, runs.bounds(bounds.get(target)), validation, descriptors, settings.study, curves
            )
        )

    study = Study(settings.out, audit.targets, _fingerprint(settings, audit))
    for folder in {study.folder, *study.folders.values()}:
        for name in FILES:
            refuse_to_replace(
                folder / name,
                *filter(None, [settings.data, settings.validation]),
                *settings.descriptor_files.values(),
            )
    with study.claimed(settings.overwrite) as resumed:
        _introduce(audit)
        if resumed:
            say(f"Resuming the unfinished study in {study.folder}.")
        waiting = [task for task in tasks if not study.is_done(task.target)]
        try:
            with interruptible(), on_cluster(settings.scheduler) if settings.scheduler else nullcontext():
                _fit_all(waiting, audit, study, settings, started)
                study.join_outputs()
        except KeyboardInterrupt:
            if study.replaces_finished:
                warn(f"The finished study in {study.folder} stays until the new one is finished too.")
            warn("Stopped. Run the same command again to resume.")
            return INTERRUPTED
        study.finish()
    if settings.time_limit and (taken := time.monotonic() - started) > 1.1 * settings.time_limit:
        warn(
            f"This took {taken:.1f} s, over the limit of {settings.time_limit:g} s. Starting, fitting one "
            "model and drawing the report cannot be cut short."
        )
    return _judge(study, settings)


def _check(settings: StudySettings) -> None:
    if settings.min_q2 is not None and settings.preset == "fast":
        raise InputError(
            "--min-q2 needs a score from rows that the search has not seen, and --preset fast skips that "
            "step. Use --preset balanced."
        )
    if settings.jobs == 0:
        raise InputError("--jobs cannot be 0. Give a number of cores, or leave it out to use all.")


def _fidelity(settings: StudySettings) -> dict[str, str] | None:
    if settings.fidelity is None:
        return None
    factor, sign, level = settings.fidelity.partition("=")
    if not sign:
        raise InputError(
            f"Cannot read --fidelity {settings.fidelity!r}. Write FACTOR=LEVEL, as in mesh=fine."
        )
    return {factor.strip(): level.strip()}


def _other_outputs(audit: Audit, target: str) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    if len(audit.targets) == 1:
        return None
    inputs, results = (
        pd.DataFrame({name: audit.values[name][audit.measured] for name in names if name != target})
        for names in (audit.inputs, audit.targets)
    )
    return inputs, results


def _read_validation(
    settings: StudySettings, runs: TargetRuns
) -> tuple[tuple[pd.DataFrame, pd.Series] | None, list[str]]:
    """The validation table, if there is one, and a note on its rows without a result."""
    if settings.validation is None:
        return None, []
    target, X = str(runs.y.name), runs.X
    sheet = read_sheet(settings.validation, [*X.columns, target], decimal=decimal_mark(settings.decimal))
    results = read_results(sheet, sheet.require(target, " to validate on"), runs.source.units.get(target))
    refuse(sheet, results.faults)
    y, measured = results.values, results.measured
    factors = {name: list(X[name].cat.categories) for name in X.select_dtypes("category")}
    numeric = [name for name in X if name not in factors]
    if (noise := runs.source.noise_column) and sheet.find(noise):
        numeric.append(noise)
    inputs = read_inputs(sheet, numeric, factors, measured, X.columns[X.isna().any()], runs.source.units)
    notes = [f"In {sheet.path.name}: {sentence}" for sentence in sheet.skipped]
    if not measured.all():
        notes.append(f"Left out {counted((~measured).sum(), 'row')} of {sheet.path.name} without {target!r}.")
    return (inputs, y[measured].rename(target)), notes


def _fingerprint(settings: StudySettings, audit: Audit) -> str:
    fixed = {name: value for name, value in asdict(settings).items() if name not in _FREE_TO_CHANGE}
    files = [
        given.read_bytes() if isinstance(given, Path) else given
        for given in (settings.space, settings.validation, *settings.descriptor_files.values())
    ]
    return hashlib.sha256(ascii([__version__, audit.sheet.sha256, fixed, files]).encode()).hexdigest()


def _introduce(audit: Audit) -> None:
    say(f"Read {counted(len(audit.sheet), 'row')} from {audit.sheet.path} ({audit.sheet.dialect}).")
    if numeric := [name for name in audit.inputs if audit.role[name] == "numeric"]:
        say(f"Numeric inputs: {listed(numeric, 12)}")
    if factors := [name for name in audit.inputs if audit.role[name] == "factor"]:
        sizes = (f"{name} ({counted(audit.values[name].nunique(), 'level')})" for name in factors)
        say(f"Factors: {listed(sizes, 12)}")
    for notice in audit.notices:
        warn(notice)


def _fit_all(tasks: list[_Task], audit: Audit, study: Study, settings: StudySettings, started: float) -> None:
    from catsearch.estimators import CatSearchRegressor
    from catsearch.procedure.presets import estimate_seconds, least_seconds
    from catsearch.space.definition import SearchSpace

    space = (
        SearchSpace(**settings.space)
        if isinstance(settings.space, dict)
        else SearchSpace.read(settings.space)
    )

    along = settings.along and audit.sheet.require(settings.along)
    # Saving takes about as long as starting did: both are mostly imports, on this machine as it is today.
    saving = time.monotonic() - started
    for position, task in enumerate(tasks):
        X, limit = task.runs.X, None
        levels = [len(X[name].cat.categories) for name in X.select_dtypes("category")]
        rows = len(X.drop(columns=along).drop_duplicates() if along else X)
        seconds = estimate_seconds(settings.preset, rows, X.shape[1], levels, bool(settings.curve or along))
        least = least_seconds(rows, X.shape[1], max(levels, default=0))
        if settings.time_limit is not None:
            share = (started + settings.time_limit - time.monotonic()) / (len(tasks) - position)
            limit = max(share - saving, 0.1)
            seconds = max(min(seconds, limit), least)
            if least > 1.5 * limit + 1:
                warn(f"The time limit cannot hold: one model of this table takes about {duration(least)}.")
        say()
        say(
            f"Modelling {settings.curve or task.target} on {counted(rows, 'run')}. "
            f"The {settings.preset} search should take about {duration(seconds)}."
        )
        for note in task.runs.notes:
            warn(note)
        estimator = CatSearchRegressor(
            preset=settings.preset,
            space=space,
            bounds=task.bounds,
            time_limit=limit,
            n_jobs=settings.jobs,
            random_state=settings.seed,
            descriptors=task.descriptors or None,
            curve=along or task.curves is not None,
            fidelity=_fidelity(settings),
        )
        if not _search(estimator, task, _other_outputs(audit, task.target), study.checkpoint(task.target)):
            # Workers go on with their tasks, and hold up the exit, until the search's remains are collected.
            gc.collect()
            if hasattr(estimator, "model_") and not study.replaces_finished:
                warn("Saving the best model so far.")
                _save(estimator, task, audit, study, settings, interrupted=True)
            raise KeyboardInterrupt
        searched = time.monotonic()
        _save(estimator, task, audit, study, settings, interrupted=False)
        study.mark_done(task.target)
        saving = time.monotonic() - searched


def _search(estimator: Any, task: _Task, others: Any, checkpoint: Path) -> bool:
    """Fit the estimator, and say whether it got to the end without being stopped."""
    runs = task.runs
    with suppress(KeyboardInterrupt), interruptible(), show_progress() as progress:
        estimator.fit(
            runs.X,
            runs.y if task.curves is None else task.curves,
            **runs.fit_options,
            validation=task.validation,
            progress=progress,
            checkpoint=checkpoint,
            study=task.study,
            others=others,
        )
        return True
    return False


def _save(
    estimator: Any, task: _Task, audit: Audit, study: Study, settings: StudySettings, interrupted: bool
) -> None:
    model, runs = estimator.model_, task.runs
    for note in (note for note in model.notes if note not in runs.source.notes):
        warn(note)
    q2 = (estimator.validation_ or {}).get("q2")
    q2 = None if q2 is None or pd.isna(q2) else float(q2)
    passed = None if settings.min_q2 is None else bool(q2 is not None and q2 >= settings.min_q2)
    if passed is False:
        model = model.with_notes(_shortfall(task.target, q2, settings))
    summary = model.summary() | {
        "study": {
            "interrupted": interrupted,
            "data_sha256": audit.sheet.sha256,
            "roles": audit.role,
            "rows_failed": runs.failed.index.tolist(),
            "rows_pending": runs.pending.index.tolist(),
            "q2": q2,
            "meets_min_q2": passed,
            "settings": asdict(settings),
        }
    }
    study.save(task.target, model, summary)
    say()
    for sentence in model.verdict():
        say(sentence)
    say(f"Report: {study.folders[task.target] / REPORT_FILE}")


def _shortfall(target: str, q2: float | None, settings: StudySettings) -> str:
    found = "was not measured" if q2 is None else f"is {q2:.6g}"
    return f"Q² of {target!r} on unseen rows {found}, so the required {settings.min_q2:g} is not met."


def _judge(study: Study, settings: StudySettings) -> int:
    """Hold each saved score against --min-q2, those of targets finished before a resumption included."""
    if settings.min_q2 is None:
        return 0
    status = 0
    for target in study.folders:
        q2 = study.summary(target)["study"]["q2"]
        if q2 is not None and q2 >= settings.min_q2:
            say(f"Passed: Q² of {target!r} on unseen rows is {q2:.6g}, and {settings.min_q2:g} is required.")
        else:
            say(f"Failed: {_shortfall(target, q2, settings)}")
            status = BELOW_THRESHOLD
    return status
