"""The user's description of a study: its inputs, their rules, and what is asked of the outputs."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from catsearch.analysis.distributions import Marginal, factor_law, labels_in, level_codes, number, numeric_law
from catsearch.analysis.rows import check_names, names_of, with_levels
from catsearch.analysis.rules import Rules
from catsearch.data.columns import as_label, label_key
from catsearch.data.conditions import Condition
from catsearch.data.numerals import is_number
from catsearch.data.schema import Schema
from catsearch.data.text import listed
from catsearch.errors import InputError

type Study = Mapping[str, Any]
KEYS = ("inputs", "constraints", "forbidden", "copula", "goal", "limits", "quantiles")


def read_study(given: Any, kept: Study | None = None, inputs: tuple[str, ...] = ()) -> Study:
    """From a mapping or a TOML file. A whole study stands alone, and bare laws go over the `kept` one."""
    if isinstance(given, str | PathLike):
        given = read_toml(Path(given))
    if not isinstance(given, Mapping):
        raise InputError(
            f"inputs is a {type(given).__name__}. Give a mapping from each input to its law or range, the "
            "path of a TOML file, or for a fitted model a table of samples."
        )
    if isinstance(given.get("inputs"), Mapping) and "inputs" not in inputs:
        for key in given:
            # Its other keys are the options of `fit`, so only a near miss is taken for a slip.
            if key not in KEYS and (near := get_close_matches(str(key), KEYS, cutoff=0.8)):
                raise InputError(f"The study has an unknown key {key!r}. Did you mean {near[0]!r}?")
        for key in {"constraints", "forbidden", "copula"}.difference(inputs).intersection(given["inputs"]):
            raise InputError(f"{key!r} stands among the inputs. In TOML, write it above the line [inputs].")
        return given
    kept = kept or {}
    return {**kept, "inputs": {**kept.get("inputs", {}), **given}}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None


def schema_of(study: Study) -> Schema:
    """The table that the study's inputs would make. An input is a factor if it lists text or truth values."""
    inputs, factors = study["inputs"], {}
    if not inputs or not all(isinstance(name, str) for name in inputs):
        raise InputError("Describe at least one input by name, as in {'T': {'low': 20, 'high': 80}}.")
    for name, given in inputs.items():
        labels = list(map(as_label, labels_in(name, given)))
        # The keys of a TOML table are text, also when they are numbers.
        keyed = isinstance(given, Mapping) and "levels" not in given
        if any(isinstance(v, bool) or (isinstance(v, str) and not (keyed and is_number(v))) for v in labels):
            factors[name] = tuple({label_key(label): label for label in labels}.values())
    numeric = tuple(name for name in inputs if name not in factors)
    conditions = {
        name: _condition(name, inputs[name], factors)
        for name in numeric
        if isinstance(inputs[name], Mapping) and "when" in inputs[name]
    }
    return Schema(tuple(inputs), numeric, factors, conditions=conditions)


def _condition(name: str, given: Mapping[str, Any], factors: dict[str, tuple[Any, ...]]) -> Condition:
    when = given["when"]
    if not isinstance(when, Mapping) or len(when) != 1 or not set(when) <= set(factors):
        raise InputError(
            f'In {name!r}, when must name one factor and its levels, as in when = {{ family = ["forest"] }}. '
            f"The factors are {listed(factors) or 'none'}."
        )
    ((factor, labels),) = when.items()
    active = level_codes(factor, labels_in(factor, labels), factors[factor])
    idle = tuple(label for code, label in enumerate(factors[factor]) if code not in active)
    return Condition(factor, idle, float(numeric_law(name, given).quantile(np.array([0.5]))[0]))


def with_study_levels(schema: Schema, study: Study) -> Schema:
    """A level that the study lists and no run has had is an untried one."""
    inputs = study.get("inputs", {})
    return with_levels(
        schema, {name: labels_in(name, inputs[name]) for name in schema.factors if name in inputs}
    )


def marginals_of(study: Study, schema: Schema) -> dict[str, Marginal]:
    """Of the inputs that the study describes. Columns that a level fixes take their values from it."""
    joined = {name for names in schema.joined.values() for name in names}
    inputs, levels = (
        {name: law for name, law in study.get("inputs", {}).items() if name not in joined},
        schema.all_levels,
    )
    check_names(inputs, schema, "the input laws")
    return {
        name: factor_law(name, inputs[name], levels[name])
        if name in levels
        else numeric_law(name, inputs[name])
        for name in names_of(schema)
        if name in inputs
    }


def rules_of(study: Study, schema: Schema) -> Rules:
    return Rules(schema).plus(study.get("constraints"), study.get("forbidden"))


def copula_of(study: Study, schema: Schema) -> np.ndarray:
    """The correlations between the normal scores of the numeric inputs."""
    matrix, entries = np.eye(len(schema.numeric)), study.get("copula", [])
    for entry in entries if isinstance(entries, list | tuple) else [entries]:
        names = entry.get("inputs") if isinstance(entry, Mapping) else None
        if not isinstance(names, list | tuple) or set(entry) != {"inputs", "correlation"} or len(names) < 2:
            raise InputError(
                f'Cannot read {entry!r} in the copula. Write {{ inputs = ["a", "b"], correlation = 0.6 }}.'
            )
        places = [schema.numeric_index(name) for name in names]
        matrix[np.ix_(places, places)] = number(entry["correlation"], f"The correlation of {listed(names)}")
        np.fill_diagonal(matrix, 1)
    if len(matrix) and np.linalg.eigvalsh(matrix)[0] < 1e-9:
        raise InputError(
            "The copula's correlations cannot all hold at once. Keep each strictly between -1 and 1, and "
            "weaken those that contradict one another."
        )
    return matrix
