"""Show how a table is read, and what should be corrected, before any time is spent on it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from catsearch.data.audit import Audit, Roles
from catsearch.data.cells import Dialect
from catsearch.data.columns import holds_labels
from catsearch.data.limits import MAX_ROWS
from catsearch.data.schema import as_frame
from catsearch.data.sheet import Sheet, read_sheet
from catsearch.data.text import counted, in_columns, printable
from catsearch.errors import InputError

_LEVELS_SHOWN = 50
Names = str | Sequence[str]


class Inspection(Audit):
    """An `Audit` that prints as `catsearch inspect` does."""

    def __repr__(self) -> str:
        return "\n".join(map(printable, _lines(self)))


def inspect(
    table: Any,
    target: Names = (),
    *,
    categorical: Names = (),
    numeric: Names = (),
    ignore: Names = (),
    noise_std: Names = (),
    groups: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Inspection:
    """Give each column of a table its role, and check the table as the command line does.

    Parameters
    ----------
    table : path or data frame
        A CSV file, a workbook, or a table in memory, with the results among its columns.
    target, categorical, numeric, ignore, noise_std : column name or list of them, optional
        The results, and the columns whose role is not left to their cells.
    groups : column name, optional
        Rows that share a value here stay in one fold.
    sheet : str, optional
        The sheet to read, in a workbook that has several.
    decimal : "." or ",", optional
        The decimal mark, for a file whose numbers leave it open.

    Returns
    -------
    Inspection
        Print it to read it. `problems` lists what stops a fit, `notices` what looks odd, and
        `runs(target)` gives the runs to fit.

    Examples
    --------
    >>> runs = inspect("examples/waves.csv", "height").runs("height")
    >>> runs.X.shape[0]
    100
    """
    listed = [
        [names] if isinstance(names, str) else list(names)
        for names in (target, categorical, numeric, ignore, noise_std)
    ]
    roles = Roles(listed[0], listed[1], listed[2], listed[3], listed[4], groups)
    # Rows without a result do not count towards the limit, so some more are read.
    most = 5 * MAX_ROWS
    if isinstance(table, str | os.PathLike):
        expected = [*roles.targets, *roles.categorical, *roles.numeric, *roles.ignore]
        read = read_sheet(table, expected, sheet, decimal, most)
    else:
        read = _sheet_of(table)
    if len(read) > (most if roles.targets else MAX_ROWS):
        raise InputError(
            f"{read.path} has more than {MAX_ROWS:,} rows, which is the limit for fitting. "
            "Fit a random sample, or split the table by a factor and fit each part."
        )
    return Inspection(read, roles)


def _sheet_of(table: Any) -> Sheet:
    """A data frame as a workbook would hold it. Rows keep their labels, if those tell them apart."""
    frame = as_frame(table)
    frame = frame if frame.index.is_unique else frame.reset_index(drop=True)
    names = tuple(frame.columns)
    return Sheet(
        path=Path("The table"),
        sha256="",
        dialect=Dialect(worksheet=""),
        header=names,
        names=names,
        cells=frame.astype(object).where(frame.notna(), "").to_numpy(),
        rows=frame.index.to_numpy(),
        skipped=(),
        marks={"."},
        decimal_stated=False,
        factors=frozenset(name for name in names if holds_labels(frame[name])),
    )


def _lines(audit: Audit) -> Iterator[str]:
    sheet = audit.sheet
    size = f"{sheet.path}: {counted(len(sheet), 'row')}, {counted(len(sheet.names), 'column')}"
    yield f"{size} ({sheet.dialect})" if sheet.sha256 else size
    yield ""
    described = [
        (name, audit.role[name], _describe(audit, name)) for name in sheet.names if name in audit.role
    ]
    yield from in_columns([("Column", "Role", "Values"), *described])
    for name in audit.inputs:
        if audit.role[name] == "factor":
            yield from _levels(audit, name)
    notices = audit.notices + [note for target in audit.targets for note in audit.runs(target).notes]
    for title, lines in (("Notes", notices), ("To correct before fitting", audit.problems)):
        if lines:
            yield from ("", f"{title}:", *(f"  {line}" for line in lines))
    if not audit.problems:
        yield ""
        yield (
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


def _levels(audit: Audit, name: str) -> Iterator[str]:
    labels = audit.values[name]
    runs = labels[audit.measured].value_counts().reindex(labels.dropna().unique(), fill_value=0)
    remarks = {0: "no result yet", 1: "a single run, so little can be learned of it"}
    rows = [(str(label), f"{count:>4}", remarks.get(count, "")) for label, count in runs.sort_index().items()]
    yield from ("", f"Runs per level of {name}:", *in_columns(rows[:_LEVELS_SHOWN], indent="  "))
    if len(rows) > _LEVELS_SHOWN:
        yield f"  and {len(rows) - _LEVELS_SHOWN:,} more levels"
