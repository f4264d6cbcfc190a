"""``catsearch propagate``: quantiles of the output, and its chance to pass a limit."""

from pathlib import Path

import click

from catsearch.cli.answers import (
    Answer,
    answer_options,
    at_option,
    given_inputs,
    level_option,
    open_model,
    output_option,
    say_frame,
    say_remarks,
)
from catsearch.cli.console import say
from catsearch.cli.options import EXISTING_FILE, Number, file_options, model_argument
from catsearch.errors import InputError


@click.command()
@model_argument
@click.argument("inputs", type=EXISTING_FILE, required=False)
@output_option
@at_option
@click.option(
    "--quantile",
    type=Number(0, 1, min_open=True, max_open=True),
    multiple=True,
    help="The probability of a quantile to give. Repeatable.  [default: 0.05, 0.5, 0.95, 0.99]",
)
@click.option(
    "--limit",
    multiple=True,
    metavar="NUMBER|TARGET=LOW:HIGH",
    help="Give the chance to be above this number, or outside these ends. Repeatable.",
)
@click.option("--below", type=Number(), multiple=True, help="Give the chance to be below this. Repeatable.")
@level_option
@click.option("--samples", type=int, metavar="N", help="Rows of inputs.  [default: 65536, or all of a table]")
@click.option("--noise/--no-noise", default=True, help="Include the scatter of single runs (the default).")
@answer_options("propagation")
@file_options
def propagate(
    model: Path,
    inputs: Path | None,
    output: str | None,
    at: str | None,
    quantile: tuple[float, ...],
    limit: tuple[str, ...],
    below: tuple[float, ...],
    level: float,
    samples: int | None,
    noise: bool,
    out: Path | None,
    overwrite: bool,
    seed: int,
    sheet: str | None,
    decimal: str | None,
) -> None:
    """Find the output's quantiles and risks under uncertain inputs.

    MODEL is a saved model or its study's folder. INPUTS is a TOML file of laws, such as a study file with
    an [inputs] table, or a table of samples. By default it is the study file that the model was fitted from.
    """
    import pandas as pd

    from catsearch.analysis import propagation
    from catsearch.analysis.along import PEAK, CurvePropagation
    from catsearch.analysis.question import curves_of, models_of
    from catsearch.cli.conditions import output_limits

    answer = Answer(model, "propagation", out, overwrite, [inputs], "exceedance", "risks")
    fitted = open_model(model, at)
    along = curves_of(fitted, output)
    models = {along.axis.target: along.first} if along else models_of(fitted)
    ranges = output_limits([text for text in limit if "=" in text or ":" in text], models)
    if ranges and len(ranges) < len(limit):
        raise InputError("Write every --limit in one way: as a number, or as TARGET=LOW:HIGH.")
    found = propagation.propagate(
        fitted,
        given_inputs(inputs, next(iter(models.values())), sheet, decimal),
        output=output,
        level=level,
        samples=samples,
        noise=noise,
        quantiles=quantile,
        limits=ranges or [Number()(text) for text in limit] or None,
        below=below,
        random_state=seed,
    )
    quantiles, risks = found.quantiles(), found.risks()
    if isinstance(found, CurvePropagation):
        for title, table in (("Quantiles", quantiles), ("Chances", risks)):
            if len(table):
                say(f"{title} of the peak of {found.output}:")
                say_frame(table[table["point"] == PEAK].drop(columns=["point", "position"]), 5)
        say_remarks(found.notes)
        return answer.write(fitted, [quantiles, risks], propagation=found)

    say(f"Quantiles of {found.output}:")
    say_frame(quantiles, 5)
    for sentence in risks["sentence"]:
        say(sentence)
        say()
    say_remarks(found.notes)
    curves = [found.curve().assign(side="above")]
    if found.stated_limits(below=True):
        curves.append(found.curve(below=True).assign(side="below"))
    answer.write(models[found.output], [quantiles, pd.concat(curves), risks], propagation=found)
