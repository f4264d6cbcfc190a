"""``catsearch fit``: its options. The work is in `fitting`, which is slow to import."""

from pathlib import Path
from typing import Any

import click

from catsearch.cli.console import STARTED
from catsearch.cli.options import EXISTING_FILE, NEW_FOLDER, Number, file_options, role_options
from catsearch.cli.settings import StudySettings, gather_settings


@click.command()
@click.argument("data", type=EXISTING_FILE)
@role_options
@click.option(
    "--out", type=NEW_FOLDER, default=StudySettings.out, show_default=True, help="The study's folder."
)
@click.option("--overwrite", is_flag=True, help="Replace the study that is in that folder.")
@click.option(
    "--preset",
    type=click.Choice(["fast", "balanced", "thorough"]),
    default=StudySettings.preset,
    show_default=True,
    help="How widely to search. 'fast' skips validation.",
)
@click.option(
    "--space", type=EXISTING_FILE, help="A search space in TOML, with any groups or orders to test."
)
@click.option(
    "--bounds",
    multiple=True,
    metavar="[TARGET=]LOW:HIGH",
    help="Limits that the result cannot pass, as in 0:100 or 0:.",
)
@click.option(
    "--descriptors",
    multiple=True,
    metavar="FACTOR=FILE",
    help="A table with a row of numbers for each level of a factor, untried ones too. Repeatable.",
)
@click.option("--curve", metavar="PATTERN", help="The columns that hold one curve or field, as in 'z_*'.")
@click.option("--along", metavar="COLUMN", help="For curves in long form: the time or position of each row.")
@click.option(
    "--fidelity", metavar="FACTOR=LEVEL", help="The factor of coarse and fine runs, and its finest level."
)
@click.option("--validation", type=EXISTING_FILE, help="A table of other runs on which to score the model.")
@click.option("--min-q2", type=Number(max=1), help="Exit with status 1 if Q² on unseen rows is lower.")
@click.option(
    "--time-limit", type=Number(0, min_open=True), metavar="SECONDS", help="A cap on the whole command."
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    metavar="N",
    default=StudySettings.seed,
    show_default=True,
    help="The random seed.",
)
@click.option(
    "--jobs", type=int, metavar="N", default=StudySettings.jobs, help="The cores to use.  [default: all]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Search on the Dask cluster at this address.")
@file_options
@click.pass_context
def fit(ctx: click.Context, data: Path, **options: Any) -> None:
    """Search for the best model of a table, and write its report.

    DATA is a table of runs (CSV or workbook), or a study file in TOML whose keys are these options.
    Ctrl-C keeps the best model so far, and the same command then resumes.
    """
    from catsearch.cli.fitting import run_study

    ctx.exit(run_study(gather_settings(ctx, data, options, fit), ctx.meta[STARTED]))
