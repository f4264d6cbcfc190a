"""Type a sheet's columns: by their cells for fitting, by a model's schema for predicting."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catsearch.data.amounts import LIMIT, QUANTITY, UNDETECTED, amount_in, time_in
from catsearch.data.kinds import PADDED, SPREADSHEET_ERROR, holds_numbers
from catsearch.data.numerals import Numbers, readings
from catsearch.data.sheet import Sheet
from catsearch.data.text import NO_VALUE, UNSAVED, listed, name_rows, quote, tidy
from catsearch.errors import InputError, warn_user

_TRUTH = {"true": "True", "false": "False"}


def labels_of(sheet: Sheet, cells: Sequence[str]) -> list[str]:
    """A factor's labels, spelt the same whichever program saved the file."""
    distinct = set(cells) - {""}
    if all(cell.casefold() in _TRUTH for cell in distinct):
        return [_TRUTH.get(cell.casefold(), cell) for cell in cells]
    if sheet.dialect.decimal == "," and all("," in readings(cell) and "." not in cell for cell in distinct):
        return [cell.replace(",", ".") for cell in cells]
    return list(cells)


def number_faults(
    name: str, cells: Sequence[str], numbers: Numbers, rows: np.ndarray, needed: np.ndarray, remedy: str
) -> list[str]:
    """A message for each kind of bad cell among the `needed` ones. `remedy` follows "Correct the cell"."""
    bad = np.flatnonzero(np.isnan(numbers.values) & needed).tolist()
    doubtful = [i for i in bad if numbers.ambiguous[i]]
    empty = [i for i in bad if not cells[i]]
    wrong = [i for i in bad if cells[i] not in ("", UNSAVED) and not numbers.ambiguous[i]]
    faults = _unsaved_faults(name, cells, rows, bad)
    if doubtful:
        cell = cells[doubtful[0]]
        ways = readings(cell)
        faults.append(
            f"In column {name!r}, row {rows[doubtful[0]]} holds {quote(cell)}, which may mean "
            f"{min(ways.values(), key=abs):g} or {max(ways.values(), key=abs):g}. "
            "Name the file's decimal mark with --decimal point or --decimal comma."
        )
    if wrong:
        held = listed((f"row {rows[i]} holds {quote(cells[i])}" for i in wrong), 5)
        advice = f"Correct the {'cell' if len(wrong) == 1 else 'cells'}"
        if all(amount_in(cells[i]) or time_in(cells[i]) for i in wrong):
            advice = "Write the whole column in one unit, beside every number or beside none"
        elif len(wrong) > 1 and all(QUANTITY.fullmatch(cells[i]) for i in wrong):
            advice = "Write plain numbers, with any minus sign in front"
        faults.append(f"Column {name!r} is numeric, but {held}. {advice}{remedy}.")
    if empty:
        faults.append(
            f"Column {name!r} is empty in {name_rows(rows[empty].tolist())}. Fill in every value{remedy}."
        )
    return faults


def _unsaved_faults(name: str, cells: Sequence[str], rows: np.ndarray, bad: Iterable[int]) -> list[str]:
    if not (unsaved := [i for i in bad if cells[i] == UNSAVED]):
        return []
    return [
        f"Column {name!r} has formulas whose values were never calculated and saved, in "
        f"{name_rows(rows[unsaved].tolist())}. Open the workbook in a spreadsheet program, recalculate it "
        "and save it."
    ]


def unit_faults(name: str, unit: str, known: str | None) -> list[str]:
    """A message if the unit beside a column's numbers is not the one that the model's runs had."""
    if unit and known and unit.replace("°", "") != known.replace("°", ""):
        return [f"Column {name!r} is in {unit!r}, but the model's runs are in {known!r}. Convert it."]
    return []


def label_faults(name: str, cells: Sequence[str], rows: np.ndarray, needed: np.ndarray) -> list[str]:
    """A message for the empty cells of a factor, and one for its spreadsheet errors."""
    unfit = {
        cell for cell in set(cells) if not cell or (cell[0] == "#" and SPREADSHEET_ERROR.fullmatch(cell))
    }
    bad = [i for i, cell in enumerate(cells) if cell in unfit and needed[i]] if unfit else []
    faults = _unsaved_faults(name, cells, rows, bad)
    if empty := [i for i in bad if not cells[i]]:
        faults.append(
            f"Column {name!r} is empty in {name_rows(rows[empty].tolist())}. "
            "Give every row its label, such as 'None' where nothing was used."
        )
    if wrong := [i for i in bad if cells[i] not in ("", UNSAVED)]:
        faults.append(
            f"Column {name!r} holds the spreadsheet error {quote(cells[wrong[0]])} in "
            f"{name_rows(rows[wrong].tolist())}. Put the label there."
        )
    return faults


class Results(NamedTuple):
    """A target's column. A result past a detection limit has the limit as its value."""

    values: pd.Series
    measured: np.ndarray  # the rows that claim a result
    faults: list[str]
    unit: str
    limits: tuple[float | None, float | None]  # of detection, below and above
    notes: list[str]


def read_results(sheet: Sheet, name: str, known_unit: str | None = None) -> Results:
    """Read a target, in which a result may be missing, or past a detection limit as ``<5`` is."""
    written = sheet.text(name)
    measured = np.array([cell.casefold() not in NO_VALUE for cell in written])
    past = [
        match if match and amount_in(match["amount"]) else None for match in map(LIMIT.fullmatch, written)
    ]
    cells = [match["amount"] if match else cell for match, cell in zip(past, written, strict=True)]
    sides = np.array([0 if match is None else -1 if match["sign"][0] in "<≤＜" else 1 for match in past])
    numbers, unit = sheet.amounts(cells)
    values = pd.Series(numbers.values, sheet.rows, name=name)
    undetected = np.array([bool(UNDETECTED.fullmatch(cell)) for cell in cells])
    faults, limits, notes = unit_faults(name, unit, known_unit), [], []
    if not measured.any():
        faults.append(f"The target {name!r} has no results. Fill it in, or choose another --target.")
    elif values.isna().all() and UNSAVED not in cells and not holds_numbers(cells):
        example = quote(cells[measured.argmax()])
        faults.append(f"The target {name!r} holds text, such as {example}. Choose a column of numbers.")
    else:
        remedy = ", or write 'failed' for a run without a result"
        faults += number_faults(name, cells, numbers, sheet.rows, measured & ~undetected, remedy)
        if undetected.any():
            faults.append(
                f"Column {name!r} holds {quote(cells[undetected.argmax()])} or the like in "
                f"{name_rows(sheet.rows[undetected].tolist())}. For a result below the detection limit, "
                "write that limit, as in '<0.5'. Write 'failed' only if the run was not measured at all."
            )
    for side, sign, word in ((-1, "<", "below"), (1, ">", "above")):
        censored = values[sides == side].dropna()
        # The limit that hides most. The model has one on each side, and no result may pass it.
        limit = None if censored.empty else side * float((side * censored).min())
        limits.append(limit)
        if limit is None:
            continue
        if len(beyond := values[side * values > side * limit]):
            faults.append(
                f"Column {name!r} has the detection limit {sign}{limit:g} in row "
                f"{(censored == limit).idxmax()}, but a result or another limit {word} it in "
                f"{name_rows(beyond.index.tolist())}. A model has one such limit, so write "
                f"'{sign}{limit:g}' there too."
            )
        notes.append(
            f"{name!r} is {word} the detection limit {limit:g} in {name_rows(censored.index.tolist())}. "
            f"Those results are censored: a prediction of {limit:g} means {limit:g} or {word}."
        )
    return Results(values, measured, faults, unit, (limits[0], limits[1]), notes)


def refuse(sheet: Sheet, faults: Sequence[str]) -> None:
    """Raise one error that lists every fault, if there is any."""
    if faults:
        raise InputError("\n".join([f"{sheet.path} cannot be used as it is.", *faults]))


def read_inputs(
    sheet: Sheet,
    numeric: Iterable[str],
    factors: Mapping[str, Sequence[Hashable]],
    needed: np.ndarray | None = None,
    conditional: Collection[str] = (),
    units: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The columns that a model needs, typed as the model has them and indexed by spreadsheet row.

    Parameters
    ----------
    sheet
        The table. Its other columns are not looked at.
    numeric, factors
        The names of the numeric inputs, and each factor's known labels, as in a model's schema.
    needed
        A mask of the rows to read, by default all.
    conditional
        Inputs that may be empty, since the model knows where they apply.
    units
        The units of the model's columns, where it knows them.
    """
    needed = np.ones(len(sheet), bool) if needed is None else needed
    purpose = ", which the model needs"
    columns: dict[str, Any] = {}
    faults = []
    for name in numeric:
        cells = sheet.text(sheet.require(name, purpose))
        (numbers, unit), known_unit = sheet.amounts(cells), (units or {}).get(name)
        faults += unit_faults(name, unit, known_unit)
        if unit and not known_unit:
            warn_user(
                f"Column {name!r} of {sheet.path.name} is in {unit!r}. Check that the model's runs are too."
            )
        filled = (
            np.array([cell.casefold() not in NO_VALUE for cell in cells]) if name in conditional else True
        )
        faults += number_faults(name, cells, numbers, sheet.rows, needed & filled, "")
        columns[name] = numbers.values
    for name, known in factors.items():
        cells = sheet.text(sheet.require(name, purpose))
        faults += label_faults(name, cells, sheet.rows, needed)
        spelling = _known_spellings(sheet, list(set(cells)), [str(label) for label in known])
        columns[name] = np.array([spelling[cell] for cell in cells], object)
    refuse(sheet, faults)
    return pd.DataFrame(columns, index=sheet.rows)[needed]


def read_descriptors(sheet: Sheet, factor: str, labels: Sequence[Hashable]) -> pd.DataFrame:
    """A factor's descriptors, indexed by label. The labels are in the factor's column, or else the first."""
    key = sheet.find(factor) or sheet.names[0]
    index = read_inputs(
        replace(sheet, names=tuple(factor if name == key else name for name in sheet.names)),
        [],
        {factor: labels},
    )
    columns: dict[str, Any] = {}
    faults = []
    for name in (name for name in sheet.names if name != key):
        columns[name] = cells = sheet.text(name)
        if any(map(amount_in, cells)) and holds_numbers(cells):
            numbers, filled = (
                sheet.amounts(cells)[0],
                np.array([cell.casefold() not in NO_VALUE for cell in cells]),
            )
            faults += number_faults(name, cells, numbers, sheet.rows, filled, ", or leave it empty")
            columns[name] = numbers.values
    refuse(sheet, faults)
    return pd.DataFrame(columns, index=index[factor].to_numpy())


def _known_spellings(sheet: Sheet, cells: list[str], known: list[str]) -> dict[str, str]:
    """Each cell as the model spells it: ``TRUE`` for ``True``, ``2,50`` for ``2.5``. Others stay unseen."""

    def meaning(label: str, value: float) -> object:
        if np.isnan(value) or PADDED.fullmatch(label):
            return _TRUTH.get(label.casefold(), label)
        return value

    by_meaning: dict[object, list[str]] = {}
    for label in known:
        value = readings(tidy(label)).get(".", np.nan)
        by_meaning.setdefault(meaning(tidy(label), value), []).append(label)
    exact, spelling = set(known), {}
    for cell, value in zip(cells, sheet.numbers(cells).values, strict=True):
        alike = by_meaning.get(meaning(cell, value), [])
        spelling[cell] = alike[0] if cell not in exact and len(alike) == 1 else cell
    return spelling
