"""``catsearch predict``: add a model's predictions to a table of new runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from catsearch.cli.console import say, warn
from catsearch.cli.options import (
    EXISTING_FILE,
    NEW_FILE,
    Number,
    decimal_mark,
    file_options,
    model_argument,
    refuse_to_replace,
)
from catsearch.data.text import clash_prefix, counted, listed
from catsearch.errors import InputError

if TYPE_CHECKING:
    from catsearch.model.fitted import Model
    from catsearch.store.translation import AnyModel


@click.command()
@model_argument
@click.argument("data", type=EXISTING_FILE)
@click.option("--out", type=NEW_FILE, help="The file to write, CSV or xlsx.  [default: beside DATA]")
@click.option(
    "--level",
    type=Number(0, 1, min_open=True, max_open=True),
    default=0.95,
    show_default=True,
    help="The probability that the interval holds the result.",
)
@click.option(
    "--noise/--no-noise",
    default=True,
    help="Give the interval of a new run (the default), or of the noise-free function.",
)
@click.option("--candidate", type=int, metavar="N", help="Predict with this row of the leaderboard alone.")
@file_options
def predict(
    model: Path,
    data: Path,
    out: Path | None,
    level: float,
    noise: bool,
    candidate: int | None,
    sheet: str | None,
    decimal: str | None,
) -> None:
    """Predict new rows, with intervals.

    MODEL is a saved model or its study's folder. The result has the columns of DATA, written in the same
    way, then mean, std, lower, upper and note.
    """
    from catsearch.curves.model import Curves
    from catsearch.data.coltypes import read_inputs
    from catsearch.data.export import check_destination, write_beside
    from catsearch.data.sheet import read_sheet
    from catsearch.store import read_model
    from catsearch.store.translation import parts_of

    fitted = read_model(model)
    parts = parts_of(fitted)
    along = fitted.axis.along if isinstance(fitted, Curves) else None
    target = (
        fitted.axis.target if isinstance(fitted, Curves) else listed(part.schema.target for part in parts)
    )
    for part in () if isinstance(fitted, Curves) else parts:
        for sentence in _doubts(part):
            warn(sentence)
    if candidate is not None:
        fitted = one_candidate(fitted, candidate)
        warn(f"Candidate {candidate} predicts alone, so its intervals are neither calibrated nor validated.")
    schema, source = parts[0].schema, parts[0].dataset.source
    table = read_sheet(data, schema.columns, sheet, decimal_mark(decimal))
    if out is None:
        suffix = (
            ".xlsx" if table.dialect.worksheet else {".tsv": ".tsv", ".txt": ".txt"}.get(data.suffix, ".csv")
        )
        out = data.with_name(f"{data.stem}-predicted{suffix}")
        if out.exists():
            raise InputError(
                f"{out} exists already. Name it with --out to replace it, or choose another name."
            )
    refuse_to_replace(out, data, model)
    check_destination(out, len(table))
    for sentence in table.skipped:
        warn(sentence)

    optional = [*(part.schema.noise_column for part in parts if noise), along]
    optional_found = [name for name in optional if name and table.find(name)]
    joined = [name for names in schema.joined.values() for name in names if table.find(name)]
    numeric, units = [*schema.numeric, *optional_found, *joined], source.units if source else {}
    inputs = read_inputs(table, numeric, schema.all_levels, None, schema.conditions, units)
    predicted = fitted.predict_table(inputs, level=level, noise=noise)
    for sentence in predicted.attrs["notes"]:
        warn(sentence)
    remarks = predicted.select_dtypes(exclude="number")
    notes = remarks.max(axis=1).to_numpy() if remarks.shape[1] > 1 else remarks.iloc[:, 0].to_numpy()
    predicted = predicted.add_prefix(clash_prefix(predicted.columns, table.names))
    write_beside(table, predicted, out)

    if (flagged := notes != "").any():
        first = flagged.argmax()
        warn(
            f"See the column {predicted.columns[-1]!r} in {counted(flagged.sum(), 'row')}. "
            f"Row {table.rows[first]}: {notes[first]}"
        )
    of = "a new run" if noise else "the noise-free function"
    say(
        f"Wrote {out}: {target} for {counted(len(table), 'row')}, with the {100 * level:g}% interval of {of}."
    )


def one_candidate(model: AnyModel, row: int) -> Model:
    from catsearch.model.fitted import Model

    if not isinstance(model, Model):
        raise InputError(
            "Candidates belong to one output. Give the folder of that output, within the study's."
        )
    return model.alone(row)


def _doubts(model: Model) -> Iterator[str]:
    """What the fit said against the model. Whoever predicts may never have seen it."""
    from catsearch.model.verdict import predictive

    if model.origin.search and not model.origin.search.complete:
        yield (
            "This model's search was interrupted, or cut short by its time limit, so a better one may exist. "
            "Run the fit again to finish it."
        )
    if not predictive(model):
        yield (
            f"Do not rely on these predictions: the model does not clearly beat the mean of "
            f"{model.schema.target}. Its report says more."
        )
