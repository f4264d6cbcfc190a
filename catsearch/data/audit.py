"""Give each column of a sheet its role, and collect what the user must correct or should know."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from catsearch.data import checks
from catsearch.data.amounts import LIMIT, amounts_doubt
from catsearch.data.coltypes import (
    Results,
    label_faults,
    labels_of,
    number_faults,
    read_results,
    refuse,
    unit_faults,
)
from catsearch.data.conditions import condition_of
from catsearch.data.descriptors import fixed_columns
from catsearch.data.kinds import holds_numbers, is_padded
from catsearch.data.limits import MAX_DESCRIPTORS, MAX_INPUTS, MAX_LEVELS, check_size
from catsearch.data.numerals import Numbers
from catsearch.data.runs import Bounds
from catsearch.data.sheet import Sheet
from catsearch.data.source import Source
from catsearch.data.summaries import summary_doubt
from catsearch.data.text import (
    CLASH_PREFIX,
    NO_VALUE,
    PENDING,
    PREDICTION_COLUMNS,
    REMARK_COLUMNS,
    as_argument,
    name_rows,
    quote,
)
from catsearch.data.unfinished import unfinished_notes
from catsearch.errors import InputError

_ADDED = re.compile(f"(.*_|)({'|'.join(PREDICTION_COLUMNS + REMARK_COLUMNS)})")
_REMARKS = re.compile(r"(notes?|comments?|remarks?|commentaires?|remarques?|bemerkung(en)?)", re.IGNORECASE)


@dataclass(frozen=True)
class Roles:
    """What the user says of the columns. The others are typed from their cells.

    `noise_std` names one column for each target, or none. Rows that share a value of `groups` stay in one
    fold. A column in `numeric` or `categorical` is an input, however suspect it looks. `units` are those of
    earlier runs, which any unit beside these numbers must match.
    """

    targets: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ignore: Sequence[str] = ()
    noise_std: Sequence[str] = ()
    groups: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TargetRuns:
    """The rows that have a result for one target, indexed by spreadsheet row, and those that have none."""

    X: pd.DataFrame
    y: pd.Series
    noise_std: pd.Series | None
    groups: pd.Series | None
    pending: pd.DataFrame
    failed: pd.DataFrame
    notes: list[str]
    source: Source
    detection_limits: Bounds = (None, None)

    def bounds(self, declared: Bounds | None = None) -> Bounds | None:
        """The estimator's `bounds`: those declared, narrowed to the detection limits, which censors there."""
        if self.detection_limits == (None, None):
            return declared
        lows, highs = (
            [end for end in ends if end is not None]
            for ends in zip(declared or (None, None), self.detection_limits, strict=True)
        )
        return max(lows, default=None), min(highs, default=None)

    @property
    def fit_options(self) -> dict[str, Any]:
        """All but `X` and `y`, as arguments for `CatSearchRegressor.fit` and `add_runs`."""
        return {name: getattr(self, name) for name in ("noise_std", "groups", "pending", "failed", "source")}


class Audit:
    """A sheet's columns, typed for fitting.

    Attributes
    ----------
    targets
        The targets' names, as the sheet spells them.
    role
        For each column: ``target``, ``numeric``, ``factor``, ``noise``, ``groups`` or ``left out``.
    values
        The typed columns, indexed by spreadsheet row. Cells that are empty or bad are NaN.
    measured
        A mask of the rows that have a result for some target. Only their inputs must be sound.
    units
        The unit of each column that has one beside its numbers.
    reason
        Why each column that is left out is so.
    problems, notices
        Sentences on what stops a fit, and on what was decided or looks odd.
    """

    def __init__(self, sheet: Sheet, roles: Roles) -> None:
        self.sheet = sheet
        self.role: dict[str, str] = {}
        self.values: dict[str, pd.Series] = {}
        self.reason: dict[str, str] = {}
        self.units: dict[str, str] = {}
        self.problems: list[str] = []
        self.notices = list(sheet.skipped)
        self.targets = list(dict.fromkeys(map(sheet.require, roles.targets)))
        self._noise = [sheet.require(name, " for --noise-std") for name in roles.noise_std]
        self._groups = None if roles.groups is None else sheet.require(roles.groups, " for --groups")
        self._stated = self._stated_roles(roles)
        self._known_units = {sheet.find(name): unit for name, unit in roles.units.items()}

        self._results = {target: self._read_target(target) for target in self.targets}
        self._has_result = {target: results.measured for target, results in self._results.items()}
        self.measured = np.any([*self._has_result.values()] or [np.ones(len(sheet), bool)], axis=0)
        # Empty columns do not count, but a far wider table is refused before it is typed.
        if (width := len(sheet.names) - len(self._stated)) > MAX_INPUTS + MAX_DESCRIPTORS:
            check_size(0, width)
        if self.measured.any():
            for name in sheet.names:
                if name not in self.targets:
                    self._read_column(name)
            self._check_table()

    @property
    def inputs(self) -> list[str]:
        """The names of the numeric inputs and the factors, in the sheet's order."""
        return [name for name in self.sheet.names if self.role.get(name) in ("numeric", "factor")]

    def raise_problems(self) -> None:
        """Raise one error that lists every problem, if there is any."""
        refuse(self.sheet, self.problems)

    def runs(self, target: str) -> TargetRuns:
        """The runs to fit for one of `targets`."""
        inputs = pd.DataFrame({name: self.values[name] for name in self.inputs}, index=self.sheet.rows)
        # As categories, levels that have no result yet reach the model as untried ones.
        inputs = inputs.astype({name: "category" for name in inputs if self.role[name] == "factor"})
        measured = self._has_result[target]
        pending = np.array([cell.casefold() in PENDING for cell in self.sheet.text(target)])
        failed = ~measured & ~pending
        results = self._results[target]
        notes = results.notes + unfinished_notes(target, inputs[measured], inputs[pending], inputs[failed])
        noise = self._noise[self.targets.index(target)] if self._noise else None
        sheet = self.sheet
        source = Source(
            name=sheet.path.name,
            sha256=sheet.sha256,
            columns=sheet.names,
            dialect=sheet.dialect.in_unicode(),
            noise_column=noise,
            groups_column=self._groups,
            units=self.units,
            notes=(*self.notices, *notes),
        )
        return TargetRuns(
            inputs[measured],
            self.values[target][measured],
            None if noise is None else self.values[noise][measured],
            None if self._groups is None else self.values[self._groups][measured],
            inputs[pending],
            inputs[failed],
            notes,
            source,
            results.limits,
        )

    def _stated_roles(self, roles: Roles) -> dict[str, str]:
        if self._noise and len(self._noise) != len(self.targets):
            raise InputError("Give --noise-std once for each --target, in the same order.")
        stated: dict[str, str] = {}
        for option, names in {
            "target": self.targets,
            "categorical": roles.categorical,
            "numeric": roles.numeric,
            "ignore": roles.ignore,
            "noise-std": self._noise,
        }.items():
            for name in (self.sheet.require(name, f" for --{option}") for name in names):
                if stated.setdefault(name, option) != option:
                    raise InputError(
                        f"Column {name!r} is given to both --{stated[name]} and --{option}. Choose one."
                    )
        if self._groups in (*self.targets, *self._noise):
            raise InputError(
                f"Column {self._groups!r} is given to both --{stated[self._groups]} and --groups. Choose one."
            )
        return stated

    def _keep(self, name: str, role: str, values: Any) -> pd.Series:
        self.role[name], self.values[name] = role, pd.Series(values, self.sheet.rows, name=name)
        return self.values[name]

    def _leave_out(self, name: str, reason: str, option: str | None = None) -> None:
        self.role[name], self.reason[name] = "left out", reason
        remedy = f" To use it, pass --{option} {as_argument(name)}." if option else ""
        if self._stated.get(name) != "ignore":
            self.notices.append(f"Column {name!r} is left out: {reason}.{remedy}")

    def _read_target(self, name: str) -> Results:
        results = read_results(self.sheet, name, self._known_units.get(name))
        self._keep(name, "target", results.values)
        self._keep_unit(name, results.unit)
        check_size(int(results.measured.sum()), 0)
        self.problems += results.faults
        return results

    def _read_amounts(self, name: str, cells: list[str]) -> Numbers:
        numbers, unit = self.sheet.amounts(cells)
        self.problems += unit_faults(name, unit, self._known_units.get(name))
        self._keep_unit(name, unit)
        return numbers

    def _keep_unit(self, name: str, unit: str) -> None:
        if unit:
            self.units[name] = unit
            remedy = "" if name in self._stated else f" For labels, pass --categorical {as_argument(name)}."
            self.notices.append(f"Column {name!r} is read as amounts in {unit!r}.{remedy}")

    def _read_column(self, name: str) -> None:
        stated, cells = self._stated.get(name), self.sheet.text(name)
        used = [cell for cell, needed in zip(cells, self.measured, strict=True) if needed]
        if name == self._groups and stated in (None, "ignore"):
            self.problems += label_faults(name, cells, self.sheet.rows, self.measured)
            self._keep(name, "groups", cells)
        elif stated == "ignore":
            self._leave_out(name, "as asked")
        elif stated == "noise-std":
            needed = np.any(
                [self._has_result[t] for t, n in zip(self.targets, self._noise, strict=True) if n == name], 0
            )
            numbers = self._read_amounts(name, cells)
            targets = (
                target for target, noise in zip(self.targets, self._noise, strict=True) if noise == name
            )
            if name in self.units and any(self.units.get(target) != self.units[name] for target in targets):
                self.problems.append(
                    f"The noise {name!r} is in {self.units[name]!r}, and its target is not. Give standard "
                    "deviations in the target's own unit."
                )
            self.problems += number_faults(name, cells, numbers, self.sheet.rows, needed, "")
            self._keep(name, "noise", numbers.values)
        elif stated is None and (reason := self._why_no_input(name, used)):
            option = "numeric" if holds_numbers(used) else "categorical"
            self._leave_out(name, reason, option if all(used) else None)
        elif stated == "numeric" or (
            stated is None and name not in self.sheet.factors and holds_numbers(used)
        ):
            self._read_numeric(name, cells, stated is not None)
        else:
            self._read_factor(name, cells, stated is not None)

    @cached_property
    def _prediction_starts(self) -> set[str]:
        """What stands before each whole set of predicted columns: nothing, or the name of an output."""
        names = set(self.sheet.names)
        starts = {added[1] for name in names if (added := _ADDED.fullmatch(name))}
        return {
            start
            for start in starts
            if start.replace(CLASH_PREFIX, "").removesuffix("_") in {"", *names}
            and {start + column for column in PREDICTION_COLUMNS} <= names
        }

    def _why_no_input(self, name: str, cells: list[str]) -> str | None:
        added, starts = _ADDED.fullmatch(name), self._prediction_starts
        if added and (added[1] in starts or (starts and name in REMARK_COLUMNS)):
            return "it comes from an earlier prediction"
        if not any(cells):
            return "it is empty"
        if not self._is_named(name) and 2 * cells.count("") > len(cells):
            return "it has no name and few values"
        if _REMARKS.fullmatch(name) and not holds_numbers(cells):
            return "it holds remarks"
        return None

    def _is_named(self, name: str) -> bool:
        return bool(self.sheet.header[self.sheet.names.index(name)].strip())

    def _read_numeric(self, name: str, cells: list[str], stated: bool) -> None:
        numbers, needed, argument = self._read_amounts(name, cells), self.measured, as_argument(name)
        values = self._keep(name, "numeric", numbers.values)
        known = values[needed].dropna()
        if not stated:
            nameless = not self._is_named(name) or (not self.sheet.has_header and checks.count_rows(known))
            index = nameless and name == self.sheet.names[0]
            if len(known) and checks.are_run_numbers("index" if index else name, known):
                return self._leave_out(name, "it numbers the runs", "numeric")
            if self._copies_a_target(values):
                return None
            if checks.count_rows(known):
                self.notices.append(
                    f"Column {name!r} counts the rows. If it only identifies them, pass --ignore {argument}."
                )
        gaps = np.array([cell.casefold() in NO_VALUE for cell in cells])
        if not self.targets:
            limits = np.array([bool(LIMIT.fullmatch(cell)) for cell in cells])
            for found, what, those in ((gaps, "no value", "gaps"), (limits, "a detection limit", "those")):
                if found.any():
                    rows = name_rows(self.sheet.rows[found].tolist())
                    self.notices.append(
                        f"Column {name!r} has {what} in {rows}. Only a target may have {those}."
                    )
            needed = ~gaps & ~limits
        elif gaps.any() and self._is_conditional(values.mask(gaps), gaps):
            needed = needed & ~gaps
        remedy = "" if stated else f", or pass --categorical {argument} or --ignore {argument}"
        self.problems += number_faults(name, cells, numbers, self.sheet.rows, needed, remedy)
        return None

    def _is_conditional(self, values: pd.Series, gaps: np.ndarray) -> bool:
        """Whether the column's gaps are exactly the runs of some levels, to which it does not apply."""
        texts = {name: self.sheet.text(name) for name in self.sheet.names if name not in self.targets}
        factors = {
            name: pd.Series(cells)[self.measured]
            for name, cells in texts.items()
            if self._stated.get(name) == "categorical" or not (name in self._stated or holds_numbers(cells))
        }
        return (
            condition_of(pd.Series(np.where(gaps, np.nan, values.fillna(0)))[self.measured], factors)
            is not None
        )

    def _copies_a_target(self, values: pd.Series) -> bool:
        name = str(values.name)
        for target in self.targets:
            likeness = checks.likeness(values, self.values[target])
            if likeness == "copy":
                self._leave_out(name, f"it is a copy of the target {target!r}", "numeric")
                return True
            if likeness == "linear":
                self.problems.append(
                    f"{checks.likeness_doubt(name, target, likeness)} Pass "
                    f"--ignore {as_argument(name)} if it is a copy, or --numeric {as_argument(name)} if it "
                    "is a true input."
                )
            elif likeness == "close":
                self.notices.append(
                    f"{checks.likeness_doubt(name, target, likeness)} If it is another result, and "
                    f"not known before a run, pass --ignore {as_argument(name)}."
                )
        return False

    def _read_factor(self, name: str, cells: list[str], stated: bool) -> None:
        values = self._keep(name, "factor", [label or None for label in labels_of(self.sheet, cells)])
        known, argument = values[self.measured].dropna(), as_argument(name)
        if not stated and len(known) == self.measured.sum() and checks.are_names(known):
            if doubt := amounts_doubt(known, argument):
                return self._leave_out(name, f"it names each run, though {doubt.removesuffix('.')}")
            return self._leave_out(
                name, "it names each run", "numeric" if is_padded(cells) else "categorical"
            )
        if not stated and not is_padded(cells) and (doubt := amounts_doubt(known, argument)):
            self.notices.append(f"Column {name!r} is read as a factor, but {doubt}")
        if not stated and is_padded(cells):
            self.notices.append(
                f"Column {name!r} is read as a factor, because its numbers have leading zeros. "
                f"If they are amounts, pass --numeric {argument}."
            )
        faults = label_faults(name, cells, self.sheet.rows, self.measured)
        self.problems += [f"{fault} To do without the column, pass --ignore {argument}." for fault in faults]
        if known.nunique() > MAX_LEVELS:
            self.problems.append(
                f"Column {name!r} has {known.nunique():,} levels, and the limit is {MAX_LEVELS}. "
                f"Merge the rare ones, or pass --ignore {argument}."
            )
        self._check_spelling(name, values, stated)
        return None

    def _check_spelling(self, name: str, values: pd.Series, stated: bool) -> None:
        argument, variants = as_argument(name), checks.near_identical(values.dropna())
        if not variants:
            self.notices += checks.typo_notes(values)
        for alike in variants[:5]:
            where = (
                f"{quote(label)} ({name_rows(values.index[values == label].tolist(), 3)})" for label in alike
            )
            found = checks.spelling_doubt(name, where)
            if stated:
                self.notices.append(f"{found} They are kept as different levels.")
            else:
                self.problems.append(
                    f"{found} Spell them alike, or pass --categorical {argument} "
                    "if they are different levels."
                )

    def _check_codes(self, names: list[str]) -> None:
        """Small whole numbers may name categories, or the runs of a table in long form."""
        numeric = pd.DataFrame(
            {name: self.values[name][self.measured] for name in names if self.role[name] == "numeric"}
        )
        for name, values in numeric.items():
            if name in self._stated or (known := values.dropna()).empty:
                continue
            if checks.are_series_numbers(name, values, numeric):
                self._leave_out(name, "it numbers the series, whose other inputs tell them apart", "numeric")
            elif checks.are_codes(known):
                self.notices.append(
                    f"Column {name!r} is read as a number, but {known.min():g} to {known.max():g} look like "
                    f"codes. If they name categories, pass --categorical {as_argument(name)}."
                )

    def _check_summaries(self) -> None:
        def columns(*roles: str) -> pd.DataFrame:
            names = [name for name, role in self.role.items() if role in roles]
            return pd.DataFrame({name: self.values[name] for name in names}, index=self.sheet.rows)

        numbers, labels = columns("numeric", "target"), columns("factor")
        if doubt := summary_doubt(numbers, labels, self.measured, self.sheet.last_gap):
            self.problems.insert(0, doubt)
            return
        for name in self.targets:
            if len(values := self.values[name].dropna()) and checks.is_total(values):
                self.problems.append(
                    f"Row {values.index[-1]} holds the sum of {name!r}. Delete the row, or label it 'Total'."
                )

    def _check_table(self) -> None:
        self._check_summaries()
        table = pd.DataFrame({name: self.values[name][self.measured] for name in self.inputs})
        complete = [name for name in table if self.role[name] == "factor" and table[name].notna().all()]
        fixed = (
            {name for names in fixed_columns(table, complete).values() for name in names}
            if len(table)
            else set()
        )
        self._check_codes([name for name in self.inputs if name not in fixed])
        inputs = [name for name in self.inputs if name not in fixed]
        if not inputs:
            self.problems.append("No input column is left. " + " ".join(self.notices))
        check_size(0, len(inputs))
        self.problems += [
            f"The {name} has values but no name. Name it, or pass --ignore {as_argument(name)}."
            for name in inputs
            if not self._is_named(name) and name not in self._stated
        ]
        factors = (self.values[name][self.measured] for name in inputs if self.role[name] == "factor")
        self.notices += checks.confounded_factors(factors)
