"""Read one in-memory column as numbers or as labels, naming the row of any cell that does not fit."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from catsearch.data.amounts import is_amount
from catsearch.data.kinds import holds_numbers
from catsearch.data.text import tidy
from catsearch.errors import InputError

Label = str | int | float | bool


class CellTypeError(InputError, TypeError):
    """A cell is neither text nor a number. scikit-learn expects a TypeError here."""


def as_label(value: Any) -> Label:
    """The value as plain data that JSON can hold."""
    if isinstance(value, np.float32):  # its 0.1 would become 0.10000000149
        return float(str(value))
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value if isinstance(value, Label) else str(value)


def label_key(label: Any) -> str:
    """What labels are matched by, so that 3, 3.0 and "3" are one level but "03" is another."""
    label = as_label(label)
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label).strip()


def unmasked(values: Any) -> np.ndarray:
    """The values as an array in which masked cells are empty, where NumPy would show what they hide."""
    return np.ma.filled(values.astype(object), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)


def _row(column: pd.Series, faulty: np.ndarray) -> tuple[Hashable, Any]:
    first = int(np.argmax(faulty))
    return column.index[first], column.iloc[first]


def numbers(column: pd.Series, remedy: str = "Correct the cell.") -> np.ndarray:
    """The column as finite float64 values."""
    if column.dtype.kind in "cMm":
        raise InputError(
            f"Column {column.name!r} holds {column.dtype} values. Complex data not supported, nor dates: "
            "convert it to real numbers (for dates, days since a start), or leave it out."
        )
    parsed = column if types.is_numeric_dtype(column) else pd.to_numeric(column, errors="coerce")
    values = parsed.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    if not (faulty := ~np.isfinite(values)).any():
        return values
    row, cell = _row(column, faulty)
    if not types.is_scalar(cell):
        raise CellTypeError(
            f"Column {column.name!r}, row {row} holds a {type(cell).__name__}, "
            "but each argument must be a string or a real number. Correct the cell."
        )
    if pd.isna(cell) or isinstance(cell, Real):
        what = "is empty (NaN)" if pd.isna(cell) else "is infinite (inf)"
        raise InputError(f"Column {column.name!r}, row {row} {what}. Fill in the cell, or drop the row.")
    if is_amount(str(cell)):
        remedy += " catsearch.inspect(table, target).runs(target) reads units and detection limits."
    raise InputError(f"Column {column.name!r} is numeric, but row {row} holds {cell!r}. {remedy}")


def labels(column: pd.Series) -> tuple[np.ndarray, list[Label]]:
    """Codes and distinct labels, in order of first appearance, so that renaming levels changes no code."""
    try:
        codes, distinct = column.array.factorize()
    except TypeError as error:
        raise CellTypeError(f"Column {column.name!r} holds cells that are not labels: {error}.") from error
    if (empty := codes < 0).any():
        raise InputError(
            f"Column {column.name!r}, row {_row(column, empty)[0]} is empty (NaN). "
            "Give it a label, such as 'unknown', or drop the row."
        )
    levels: dict[str, tuple[int, Label]] = {}
    found = [as_label(distinct[i]) for i in range(len(distinct))]  # iterating would widen a float32
    merged = [levels.setdefault(label_key(label), (len(levels), label))[0] for label in found]
    return np.array(merged, dtype=np.intp)[codes], [label for _, label in levels.values()]


def holds_labels(column: pd.Series) -> bool:
    """Whether the column is a factor. A few stray words among many numbers do not make it one."""
    if isinstance(column.dtype, pd.CategoricalDtype) or types.is_bool_dtype(column):
        return True
    if column.dtype.kind in "iufcMm":
        return False
    if types.infer_dtype(column) == "boolean":
        return True
    text = np.array([isinstance(cell, str) for cell in column.dropna()])
    if not text.all():
        return bool(text.mean() > 0.5)
    return not holds_numbers([tidy(cell) for cell in column.dropna().tolist()], typed_as_text=True)
