"""``catsearch propagate``: quantiles of the output, and its chance to pass a limit."""

from pathlib import Path

import click

from catsearch.cli.answers import Answer, answer_options, level_option, say_frame, say_remarks
from catsearch.cli.console import say, warn
from catsearch.cli.options import (
    EXISTING_FILE,
    MODEL_FILE,
    Number,
    decimal_mark,
    file_options,
    model_argument,
)


@click.command()
@model_argument
@click.argument("inputs", type=EXISTING_FILE)
@click.option(
    "--quantile",
    type=Number(0, 1, min_open=True, max_open=True),
    multiple=True,
    help="The probability of a quantile to give. Repeatable.  [default: 0.05, 0.5, 0.95, 0.99]",
)
@click.option("--limit", type=Number(), multiple=True, help="Give the chance to be above this. Repeatable.")
@level_option
@click.option("--samples", type=int, metavar="N", help="Rows of inputs.  [default: 65536, or all of a table]")
@click.option("--noise/--no-noise", default=True, help="Include the scatter of single runs (the default).")
@answer_options("propagation")
@file_options
def propagate(
    model: Path,
    inputs: Path,
    quantile: tuple[float, ...],
    limit: tuple[float, ...],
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
    an [inputs] table, or a table of samples.
    """
    from catsearch.analysis import propagation
    from catsearch.analysis.inputs import read_file
    from catsearch.store import read_model

    answer = Answer(model, "propagation", out, overwrite, [inputs], "exceedance")
    fitted = read_model(model)
    laws = read_file(inputs, fitted.schema, sheet, decimal_mark(decimal))
    found = propagation.propagate(
        fitted,
        laws,
        level=level,
        samples=samples,
        noise=noise,
        quantiles=quantile,
        limits=limit,
        random_state=seed,
    )
    quantiles, curve = found.quantiles(), found.curve()

    say(f"Quantiles of {fitted.schema.target}:")
    say_frame(quantiles, 5)
    if limit:
        say(f"Probability that {fitted.schema.target} is above the limit:")
        say_frame(curve[curve["asked"]].drop(columns="asked"), 4)
    say_remarks(found.notes)
    for row in curve[
        curve["asked"] & (curve["estimate"] * found.samples < 10) & (curve["upper"] > 0)
    ].itertuples():
        warn(f"Few samples pass {row.limit:g}, so quote the upper end of its interval, or use more samples.")
    if len(_sibling_targets(model)) > 1:
        found.notes.append(
            "Each target has its own model. Their probabilities combine into a joint one only if the "
            "targets, and the models' errors, are independent. For a joint risk, model the smallest "
            "margin as one target."
        )
        warn(found.notes[-1])
    answer.write(fitted, [quantiles, curve], propagation=found)


def _sibling_targets(model: Path) -> list[str]:
    """The targets of the study that made this model, if its summary is beside it."""
    import json
    from contextlib import suppress

    from catsearch.cli.study import SUMMARY_FILE

    with suppress(OSError, ValueError, LookupError, TypeError):
        roles = json.loads(model.with_name(SUMMARY_FILE).read_bytes())["study"]["roles"]
        return [name for name in roles if roles[name] == "target" and model.name == MODEL_FILE]
    return []
