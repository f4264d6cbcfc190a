"""``catsearch explain``: which inputs matter, and how."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from catsearch.cli.answers import (
    Answer,
    answer_options,
    at_option,
    given_inputs,
    level_option,
    open_model,
    output_option,
    say_remarks,
)
from catsearch.cli.console import say, say_table
from catsearch.cli.options import EXISTING_FILE, file_options, model_argument

if TYPE_CHECKING:
    import pandas as pd

_CURVES = 12


@click.command()
@model_argument
@click.option(
    "--inputs",
    type=EXISTING_FILE,
    help="Input laws in TOML, or a table of samples.  [default: the study's, or else as in the runs]",
)
@output_option
@at_option
@level_option
@answer_options("sensitivity")
@file_options
def explain(
    model: Path,
    inputs: Path | None,
    output: str | None,
    at: str | None,
    level: float,
    out: Path | None,
    overwrite: bool,
    seed: int,
    sheet: str | None,
    decimal: str | None,
) -> None:
    """Rank the inputs by Sobol index, and draw their main effects.

    MODEL is a saved model or its study's folder.
    """
    from catsearch.analysis.along import PEAK, WHOLE
    from catsearch.analysis.effects import main_effects
    from catsearch.analysis.question import curves_of, model_of
    from catsearch.analysis.sobol import sensitivity

    answer = Answer(model, "sensitivity", out, overwrite, [inputs], "main-effects")
    whole = open_model(model, at)
    if curves := curves_of(whole, output):
        laws = given_inputs(inputs, curves.first, sheet, decimal)
        indices = sensitivity(curves, laws, level=level, random_state=seed)
        _say_shares(f"the whole curve of {curves.axis.target}", indices.loc[WHOLE])
        _say_shares("its peak", indices.loc[PEAK])
        say_remarks(indices.attrs["notes"])
        return answer.write(curves, [indices.reset_index()], sensitivity=indices)
    fitted = model_of(whole, output)
    laws = given_inputs(inputs, fitted, sheet, decimal)
    indices = sensitivity(fitted, laws, level=level, random_state=seed)
    effects = main_effects(
        fitted, laws, columns=list(indices.index[:_CURVES]), level=level, random_state=seed
    )
    _say_shares(fitted.schema.target, indices)
    say_remarks(indices.attrs["notes"])
    answer.write(fitted, [indices.reset_index(), effects], sensitivity=indices, effects=effects)


def _say_shares(subject: str, indices: pd.DataFrame) -> None:
    say(f"Share of the variance of {subject}:")
    joint = ["with the inputs joined to it"] * ("first_joint" in indices)
    shares = [
        [
            name,
            *(
                f"{row[k]:.3f} ({row[f'{k}_lower']:.3f} to {row[f'{k}_upper']:.3f})"
                for k in ("first", "total")
            ),
            *([f"{row['first_joint']:.3f}"] if joint else []),
        ]
        for name, row in indices.sort_values("total", ascending=False, kind="stable").iterrows()
    ]
    say_table([["input", "alone", "with interactions", *joint], *shares])
    say()
