"""``catsearch inspect``: show how a table is read, before any time is spent on it."""

from pathlib import Path
from typing import Any

import click

from catsearch.cli.fit import fit
from catsearch.cli.options import EXISTING_FILE, file_options, role_options
from catsearch.cli.settings import gather_settings


@click.command()
@click.argument("data", type=EXISTING_FILE)
@role_options
@file_options
@click.pass_context
def inspect(ctx: click.Context, data: Path, **options: Any) -> None:
    """Show each column's role, runs per level and suspect cells.

    DATA is a table of runs (CSV or workbook), or a study file in TOML.
    """
    click.echo(gather_settings(ctx, data, options, fit).audit())
