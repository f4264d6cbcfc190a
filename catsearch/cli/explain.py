"""``catsearch explain``: which inputs matter, and how."""

from pathlib import Path

import click

from catsearch.cli.answers import (
    Answer,
    answer_options,
    given_inputs,
    level_option,
    open_model,
    output_option,
    say_remarks,
)
from catsearch.cli.console import say, say_table
from catsearch.cli.options import EXISTING_FILE, file_options, model_argument

_CURVES = 12


@click.command()
@model_argument
@click.option(
    "--inputs",
    type=EXISTING_FILE,
    help="Input laws in TOML, or a table of samples.  [default: the study's, or else as in the runs]",
)
@output_option
@level_option
@answer_options("sensitivity")
@file_options
def explain(
    model: Path,
    inputs: Path | None,
    output: str | None,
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
    from catsearch.analysis.effects import main_effects
    from catsearch.analysis.question import model_of
    from catsearch.analysis.sobol import sensitivity

    answer = Answer(model, "sensitivity", out, overwrite, [inputs], "main-effects")
    fitted = model_of(open_model(model), output)
    laws = given_inputs(inputs, fitted, sheet, decimal)
    indices = sensitivity(fitted, laws, level=level, random_state=seed)
    effects = main_effects(
        fitted, laws, columns=list(indices.index[:_CURVES]), level=level, random_state=seed
    )

    say(f"Share of the variance of {fitted.schema.target}:")
    shares = [
        [
            name,
            *(
                f"{row[k]:.3f} ({row[f'{k}_lower']:.3f} to {row[f'{k}_upper']:.3f})"
                for k in ("first", "total")
            ),
        ]
        for name, row in indices.iterrows()
    ]
    say_table([["input", "alone", "with interactions"], *shares])
    say()
    say_remarks(indices.attrs["notes"])
    answer.write(fitted, [indices.reset_index(), effects], sensitivity=indices, effects=effects)
