"""``catsearch add``: fit a model's runs and new ones together."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from catsearch.cli.console import say, warn
from catsearch.cli.options import (
    EXISTING_FILE,
    NEW_FOLDER,
    decimal_mark,
    file_options,
    model_argument,
    refuse_to_replace,
)
from catsearch.cli.study import FILES, REPORT_FILE, Study
from catsearch.data.text import counted
from catsearch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from catsearch.data.audit import TargetRuns
    from catsearch.model.fitted import Model
    from catsearch.store.translation import AnyModel


@click.command()
@model_argument
@click.argument("data", type=EXISTING_FILE)
@click.option("--out", type=NEW_FOLDER, help="The new study's folder.  [default: the folder of MODEL]")
@click.option("--overwrite", is_flag=True, help="Replace the study that is in that folder.")
@click.option("--noise-std", metavar="COLUMN", help="The known noise.  [default: the column used before]")
@click.option("--groups", metavar="COLUMN", help="The groups of rows.  [default: the column used before]")
@click.option("--jobs", type=int, metavar="N", default=-1, help="The cores to use.  [default: all]")
@file_options
def add(
    model: Path,
    data: Path,
    out: Path | None,
    overwrite: bool,
    noise_std: str | None,
    groups: str | None,
    jobs: int,
    sheet: str | None,
    decimal: str | None,
) -> None:
    """Add runs to a model, and search again from where it stood.

    MODEL is a saved model or its study's folder. DATA holds the new runs, such as a filled-in bench sheet,
    or the whole table after it has grown.
    """
    from catsearch.cli.progress import show_progress
    from catsearch.cli.signals import interruptible
    from catsearch.curves.model import Curves
    from catsearch.estimators import CatSearchRegressor
    from catsearch.store import read_model
    from catsearch.store.translation import parts_of

    as_read, earlier = model.read_bytes(), read_model(model)
    parts = parts_of(earlier)
    if isinstance(earlier, Curves):
        raise InputError(
            f"{model} is a model of curves. Add the rows to its table, and run catsearch fit again."
        )
    if parts[0].origin.search is None:
        raise InputError(f"{model} holds one stated structure. Fit it again on all the runs, in Python.")
    new = [_new_runs(part, data, noise_std, groups, sheet, decimal_mark(decimal)) for part in parts]
    study = Study(out or model.parent, [part.schema.target for part in parts], fingerprint="")
    for name in FILES:
        refuse_to_replace(study.folder / name, data)
    with study.claimed(overwrite), interruptible():
        if model.read_bytes() != as_read:
            raise InputError(f"{model} was replaced while this command started. Run the command again.")
        fitted, every = [], _every_run(earlier, new)
        for part, runs in zip(parts, new, strict=True):
            say(f"Read {counted(len(runs.y), 'run')} from {data}. The model has {len(part.runs):,}.")
            for note in runs.source.notes:
                warn(note)
            estimator = CatSearchRegressor.from_model(part)
            estimator.set_params(n_jobs=jobs, bounds=runs.bounds(estimator.bounds))
            with show_progress() as progress:
                others = every and (every[0], every[1].drop(columns=part.schema.target))
                estimator.add_runs(runs.X, runs.y, progress=progress, others=others, **runs.fit_options)
            fitted.append(estimator.model_)
        for one in fitted:
            study.save(one.schema.target, one, one.summary())
            for note in one.remarks:
                warn(note)
            for sentence in ("", *one.verdict(), f"Report: {study.folders[one.schema.target] / REPORT_FILE}"):
                say(sentence)
        study.join_outputs()
        study.finish()


def _every_run(earlier: AnyModel, new: list[TargetRuns]) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """The inputs and the results of old and new runs, if there are several outputs to borrow from."""
    import pandas as pd

    from catsearch.estimators.several import all_runs
    from catsearch.model.several import Outputs

    if not isinstance(earlier, Outputs):
        return None
    inputs = pd.concat([runs.X for runs in new])
    inputs = inputs[~inputs.index.duplicated()]
    results = {name: runs.y for name, runs in zip(earlier.models, new, strict=True)}
    return all_runs(earlier, inputs, pd.DataFrame(results, inputs.index))


def _new_runs(
    model: Model, data: Path, noise: str | None, groups: str | None, sheet: str | None, decimal: str | None
) -> TargetRuns:
    """The file's runs, with its columns typed and its labels spelt as the model has them."""
    from dataclasses import replace

    from catsearch.data.audit import Audit, Roles
    from catsearch.data.coltypes import read_inputs
    from catsearch.data.limits import MAX_ROWS
    from catsearch.data.sheet import read_sheet

    schema, source = model.schema, model.dataset.source
    if source is not None:
        noise, groups = noise or source.noise_column, groups or source.groups_column
    if model.runs.noise_std is not None and noise is None:
        raise InputError("The earlier runs had known noise. Name its column with --noise-std.")
    table = read_sheet(data, [*schema.columns, schema.target], sheet, decimal, 5 * MAX_ROWS)
    spelt = {table.require(name, ", which the model needs"): name for name in schema.columns}
    joined = {
        found: name for names in schema.joined.values() for name in names if (found := table.find(name))
    }
    spelt |= joined
    used = {*spelt, *(table.require(name) for name in (schema.target, noise, groups) if name)}
    roles = Roles(
        targets=[schema.target],
        categorical=list(schema.factors),
        numeric=[*schema.numeric, *joined],
        ignore=[name for name in table.names if name not in used],
        noise_std=[noise] if noise else [],
        groups=groups,
        units=source.units if source else {},
    )
    audit = Audit(table, roles)
    audit.raise_problems()
    runs = audit.runs(audit.targets[0])
    labels = read_inputs(table, [], schema.all_levels, needed=audit.measured)
    return replace(
        runs,
        X=runs.X.rename(columns=spelt).assign(**labels),
        pending=runs.pending.rename(columns=spelt),
        failed=runs.failed.rename(columns=spelt),
    )
