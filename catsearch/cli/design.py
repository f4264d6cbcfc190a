"""``catsearch design``: write the sheet of a study's first runs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from catsearch.cli.answers import say_frame
from catsearch.cli.console import say
from catsearch.cli.fit import fit
from catsearch.cli.options import EXISTING_FILE, NEW_FILE, decimal_mark, file_options, refuse_to_replace
from catsearch.cli.settings import read_study
from catsearch.data.text import counted, listed
from catsearch.errors import InputError

_ROWS_SHOWN = 10


@click.command()
@click.argument("inputs", type=EXISTING_FILE)
@click.option(
    "--n", "count", type=int, metavar="N", default=30, show_default=True, help="The number of new runs."
)
@click.option(
    "--existing", type=EXISTING_FILE, help="A table of runs that are made. The new ones fill its gaps."
)
@click.option(
    "--target", multiple=True, metavar="COLUMN", help="An empty result column.  [default: the study's]"
)
@click.option("--out", type=NEW_FILE, help="A CSV or xlsx file.  [default: the study's data, or runs.csv]")
@click.option("--overwrite", is_flag=True, help="Replace a file of that name.")
@click.option(
    "--seed", type=click.IntRange(0), metavar="N", help="The random seed.  [default: the study's, or 0]"
)
@file_options
@click.pass_context
def design(
    ctx: click.Context,
    inputs: Path,
    count: int,
    existing: Path | None,
    target: tuple[str, ...],
    out: Path | None,
    overwrite: bool,
    seed: int | None,
    sheet: str | None,
    decimal: str | None,
) -> None:
    """Choose the first runs of a study, and write their sheet.

    INPUTS is a TOML file that gives each input's range, law or levels, such as a study file with an [inputs]
    table. Fill in the sheet's results, and pass it to `catsearch fit`.
    """
    from catsearch.analysis import first_runs, study
    from catsearch.analysis.rows import read_rows
    from catsearch.data.cells import Dialect
    from catsearch.data.export import write_table
    from catsearch.data.sheet import read_sheet

    described = study.read_study(inputs)
    # A file of bare laws has no settings.
    is_study = "inputs" in study.read_toml(inputs) and "inputs" not in described["inputs"]
    settings: dict[str, Any] = read_study(inputs, ctx, fit, planned=True) if is_study else {}
    out, results = out or settings.get("data", Path("runs.csv")), target or settings.get("target", ())
    if out.suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx"):
        raise InputError(f"--out names the sheet, so end {out} in .csv or .xlsx.")
    refuse_to_replace(out, inputs, *filter(None, [existing]))
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists already. Choose another --out, or pass --overwrite to replace it.")
    schema, mark = study.schema_of(described), decimal_mark(decimal or settings.get("decimal"))
    for name in set(results) & set(schema.columns):
        raise InputError(f"{name!r} is both an input and a target. Rename one.")
    made = None if existing is None else read_rows(existing, schema, sheet, mark)
    runs = first_runs.design(
        described, count, existing=made, random_state=settings.get("seed", 0) if seed is None else seed
    )

    names, dialect = [*runs, *results], Dialect(separator=";", decimal=",") if mark == "," else Dialect()
    if existing is not None:  # so that the new rows paste under the old ones
        earlier = read_sheet(existing, schema.columns, sheet, mark)
        runs = runs.rename(columns=earlier.require)
        names = [*earlier.names, *(name for name in results if not earlier.find(name))]
        dialect = earlier.dialect.in_unicode()
    write_table(
        runs.reindex(columns=names),
        out,
        replace(dialect, separator="\t") if out.suffix.lower() == ".tsv" else dialect,
    )
    say_frame(runs.head(_ROWS_SHOWN), 8)
    advice = f"Fill in {listed(results)}" if results else "Add a column of results"
    say(f"Wrote {counted(count, 'run')} to {out}. {advice}, and write 'failed' where a run gives none.")
