"""The next batch of runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from catsearch.analysis.aims import read_aims
from catsearch.analysis.batches import Chooser, Question
from catsearch.analysis.bench import remarks, sheet
from catsearch.analysis.campaign import figures
from catsearch.analysis.distributions import number
from catsearch.analysis.inputs import read_inputs, study_or_samples
from catsearch.analysis.panel import Panel
from catsearch.analysis.question import caution, unwrapped
from catsearch.analysis.region import region_around, stated_choices
from catsearch.analysis.rows import check_names, encode_known, stacked
from catsearch.analysis.rules import Forbidden, read_choices
from catsearch.analysis.study import marginals_of, rules_of, with_study_levels
from catsearch.data import columns
from catsearch.data.schema import as_frame
from catsearch.data.text import fold, listed
from catsearch.errors import InputError
from catsearch.options import check_count, generator_from

MOST_RUNS = 500


def suggest(
    model: Any,
    n: int = 8,
    goal: str | float | Mapping[str, str | float] | None = None,
    *,
    limits: Mapping[str, Any] | None = None,
    inputs: Any = None,
    candidates: Any = None,
    fixed: Mapping[str, Any] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    constraints: Sequence[str] | None = None,
    forbidden: Forbidden | None = None,
    untried: Mapping[str, Sequence[Any]] | None = None,
    pending: Any = None,
    margin: float | None = None,
    like_runs: bool = True,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Choose the next `n` runs jointly. None repeats a finished or pending run.

    Parameters
    ----------
    model
        A fitted estimator, a pipeline that ends in one, or a mapping from outputs to estimators.
    goal : "maximize", "minimize", number, mapping, "learn" or "refine"
        A number is a value to hit. A mapping gives several outputs a goal each. "learn" makes the model more
        accurate everywhere, and "refine" on which side of the `limits` a run falls, under the inputs' laws.
        By default the study's goal, or else "maximize".
    limits : mapping, optional
        (low, high) for any output, with None for an open end. By default the study's.
    inputs : mapping or path, optional
        Ranges or laws as for `propagate`. By default those of the study that the model keeps.
    candidates : DataFrame, optional
        The only rows to choose from. By default: what `inputs` allows, or else every level, and each
        number's range in the runs.
    fixed : mapping, optional
        For any input, its one value, or a list of the values that it may take.
    ranges : mapping, optional
        (low, high) for any numeric input.
    constraints : list of str, optional
        Linear ones, such as "a + b + c = 1" or "2 * a - b <= 3".
    forbidden : list of mappings, DataFrame or function, optional
        Combinations to avoid. In a mapping, an input takes a value, a list, or a (low, high) tuple if it
        is numeric. A function takes a table and returns True for its forbidden rows.
    untried : mapping, optional
        Further levels of any factor, which no run has had yet.
    pending : DataFrame, optional
        Runs under way. The batch is chosen to complement them.
    margin : float, optional
        The smallest gain worth having, in the units of the output. By default 5% of the results' range.
    like_runs : bool
        Keep to what every run obeys: a fixed total, one-hot columns, a level's own values, a log scale.

    Returns
    -------
    DataFrame
        The inputs; the `mean`, `std`, `lower` and `upper` (95%) of each result, as `yield_mean` and so on
        if there are several; and a `reason`. Rows from `candidates` keep their index and their other
        columns. `attrs["notes"]` holds remarks, `attrs["chance_of_gain"]` the chance that some run not yet
        made beats the best allowed one by the margin, and `attrs["chance_of_failing"]` that of each row.
        The other `attrs` are for the report.
    """
    model, steps = unwrapped(model)
    panel, n, rng = Panel(model), check_count("n", n, 1, MOST_RUNS), generator_from(random_state)
    if margin is not None and number(margin, "margin") < 0:
        raise InputError(f"margin is {margin:g}. Give the size of a useful gain, also when minimising.")
    given = study_or_samples(panel.lead, inputs)
    study = panel.study if hasattr(given, "columns") else given
    aims = read_aims(
        study.get("goal", "maximize") if goal is None else goal,
        study.get("limits") if limits is None else limits,
        panel.models,
    )
    if hasattr(given, "columns") and aims.learning != "refine":
        raise InputError(
            "A table of samples serves to refine a limit. To choose among rows, give candidates."
        )
    stated = {
        role: rows for role, rows in (("candidates", candidates), ("pending", pending)) if rows is not None
    }
    tables = {role: panel.schema.frame(_passed(steps, rows)) for role, rows in stated.items()}
    cautions = _add_levels(panel, untried or {}, tables)
    schema = panel.schema = with_study_levels(panel.schema, study)
    for table in tables.values():
        panel.describe_levels(table)
    rules, marginals = rules_of(study, schema).plus(constraints, forbidden), marginals_of(study, schema)
    for name in set(untried or {}) & set(marginals):
        del marginals[name]
    choices = read_choices(schema, fixed or {}, ranges or {})
    known = stacked(
        [panel.made(), *(panel.unfinished(state, panel.models) for state in ("pending", "failed"))]
    )
    # Candidates are runs that the user knows to be possible, so only what is stated can bar one.
    region, habits = region_around(known, marginals, choices, rules, like_runs and candidates is None)
    question = Question(
        panel,
        aims,
        n,
        region,
        choices if candidates is not None else stated_choices(marginals) | choices,
        rules,
        None if candidates is None else encode_known(schema, tables["candidates"]),
        encode_known(schema, tables.get("pending")),
        margin,
        read_inputs(panel.lead, schema, given, complete=True) if aims.learning == "refine" else None,
    )
    chooser = Chooser(question, rng)
    batch = chooser.batch()
    own = None if candidates is None else (tables["candidates"] if steps is None else as_frame(candidates))
    table, attrs = sheet(chooser, batch, None if own is None else own.iloc[batch.rows], steps)
    doubts, notes = remarks(chooser, batch, attrs["explores"])
    if habits.words:
        notes.insert(0, f"As in every run so far, {listed(habits.words, 20)}.")
    table.attrs = attrs | figures(chooser, batch) | {"notes": [*caution(cautions + doubts), *notes]}
    return table


def _passed(steps: Any, rows: Any) -> Any:
    return rows if steps is None else steps.transform(rows)


def _add_levels(
    panel: Panel, untried: Mapping[str, Sequence[Any]], tables: dict[str, pd.DataFrame]
) -> list[str]:
    """Make known every level that the user names, and give a sentence on each that may be a slip."""
    check_names(untried, panel.schema, "untried")
    for name in untried:
        panel.schema.factor_index(name)
    cautions = []
    for name, levels in panel.schema.all_levels.items():
        given = untried.get(name, ())
        sources: dict[str, list[Any]] = {
            "untried": list(given) if pd.api.types.is_list_like(given) else [given]
        }
        sources |= {role: columns.labels(table[name])[1] for role, table in tables.items()}
        for role, labels in sources.items():
            count = len(panel.schema.all_levels[name])
            panel.add_levels({name: labels})
            for label in panel.schema.all_levels[name][count:]:
                if alike := [level for level in levels if fold(str(level)) == fold(str(label))]:
                    cautions.append(
                        f"{label!r} in {role} is taken as a new level of {name!r}. Did you mean {alike[0]!r}?"
                    )
    return cautions
