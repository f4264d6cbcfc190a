"""Read the curves of a file, for `catsearch fit --curve` and `--along`."""

from dataclasses import replace
from fnmatch import fnmatchcase

import pandas as pd

from catsearch.cli.options import decimal_mark
from catsearch.cli.settings import StudySettings
from catsearch.data import limits
from catsearch.data.audit import Audit
from catsearch.data.coltypes import number_faults, refuse
from catsearch.data.sheet import read_sheet
from catsearch.data.text import listed, quote
from catsearch.errors import InputError


def audit_of_curves(settings: StudySettings) -> tuple[Audit, pd.DataFrame | None]:
    """The audit, in which one point stands for the target, and in wide form all points of the runs."""
    if settings.along:
        targets = settings.target or tuple(filter(None, [settings.curve]))
        if len(targets) != 1:
            raise InputError("--along needs one --target: the column that holds the values along the curve.")
        return replace(settings, target=targets, numeric=(*settings.numeric, settings.along)).audit(), None
    if settings.target:
        raise InputError("Give --curve or --target, and not both. Leave other results out with --ignore.")
    sheet = read_sheet(settings.data, (), settings.sheet, decimal_mark(settings.decimal), limits.MAX_ROWS)
    names = [name for name in sheet.names if fnmatchcase(name, settings.curve or "")]
    if len(names) < 2:
        raise InputError(
            f"--curve {settings.curve!r} matches {len(names)} of the columns "
            f"{listed(map(quote, sheet.names))}. "
            "Give a pattern in quotes, such as 'z_*', or use --along for a row for each point."
        )
    limits.check_curves(len(sheet), len(names))
    # A point may well equal an input, as a starting value does, so the inputs are typed before any is a
    # target.
    first = replace(settings, ignore=(*settings.ignore, *names)).audit()
    numeric = tuple(name for name in first.inputs if first.role[name] == "numeric")
    standing = names[len(names) // 2]
    ignored = (*settings.ignore, *(name for name in names if name != standing))
    audit = replace(settings, target=(standing,), numeric=numeric, ignore=ignored).audit()
    sheet, points = audit.sheet, {}
    for name in names:
        numbers = sheet.numbers(cells := sheet.text(name))
        refuse(
            sheet, number_faults(name, cells, numbers, sheet.rows, audit.measured, ", or leave the run out")
        )
        points[name] = numbers.values
    return audit, pd.DataFrame(points, sheet.rows)[audit.measured]
