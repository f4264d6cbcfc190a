"""``catsearch inspect``: show how a table is read, before any time is spent on it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from catsearch.cli.console import say, say_table
from catsearch.cli.fit import fit
from catsearch.cli.options import EXISTING_FILE, file_options, role_options
from catsearch.cli.settings import gather_settings
from catsearch.data.text import counted

if TYPE_CHECKING:
    from catsearch.data.audit import Audit

_LEVELS_SHOWN = 50


@click.command()
@click.argument("data", type=EXISTING_FILE)
@role_options
@file_options
@click.pass_context
def inspect(ctx: click.Context, data: Path, **options: Any) -> None:
    """Show each column's role, runs per level and suspect cells.

    DATA is a table of runs (CSV or workbook), or a study file in TOML.
    """
    audit = gather_settings(ctx, data, options, fit).audit()
    sheet = audit.sheet
    say(
        f"{sheet.path}: {counted(len(sheet), 'row')}, {counted(len(sheet.names), 'column')} ({sheet.dialect})"
    )
    say()
    described = [
        (name, audit.role[name], _describe(audit, name)) for name in sheet.names if name in audit.role
    ]
    say_table([("Column", "Role", "Values"), *described])

    for name in audit.inputs:
        if audit.role[name] == "factor":
            _show_levels(audit, name)

    notices = audit.notices + [note for target in audit.targets for note in audit.runs(target).notes]
    for title, lines in (("Notes", notices), ("To correct before fitting", audit.problems)):
        if lines:
            say()
            say(f"{title}:")
            for line in lines:
                say(f"  {line}")
    if not audit.problems:
        say()
        say(
            "Nothing stops a fit."
            if audit.targets
            else "No bad cells. Add --target COLUMN to check the results too."
        )


def _describe(audit: Audit, name: str) -> str:
    if audit.role[name] == "left out":
        return audit.reason[name]
    values = audit.values[name].dropna()
    if audit.role[name] in ("factor", "groups"):
        return counted(values.nunique(), "level" if audit.role[name] == "factor" else "group")
    if values.empty:
        return "no numbers"
    gaps = len(audit.sheet) - len(values)
    span = f"{values.min():.6g} to {values.max():.6g}, {values.nunique():,} distinct"
    return f"{span}, {counted(gaps, 'row')} without a number" if gaps else span


def _show_levels(audit: Audit, name: str) -> None:
    labels = audit.values[name]
    runs = labels[audit.measured].value_counts().reindex(labels.dropna().unique(), fill_value=0)
    remarks = {0: "no result yet", 1: "a single run, so little can be learned of it"}
    rows = [(str(label), f"{count:>4}", remarks.get(count, "")) for label, count in runs.sort_index().items()]
    say()
    say(f"Runs per level of {name}:")
    say_table(rows[:_LEVELS_SHOWN], indent="  ")
    if len(rows) > _LEVELS_SHOWN:
        say(f"  and {len(rows) - _LEVELS_SHOWN:,} more levels")
