"""Mark the level of a factor at which the runs are finest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from catsearch.data.columns import label_key
from catsearch.data.dataset import Dataset
from catsearch.errors import InputError, did_you_mean


def with_fidelity(dataset: Dataset, fidelity: Mapping[Any, Any] | None) -> Dataset:
    """`fidelity` maps the factor to that level."""
    if fidelity is None:
        return dataset
    if not isinstance(fidelity, Mapping) or len(fidelity) != 1:
        raise InputError(
            f"fidelity is {fidelity!r}; name one factor and its finest level, as in {{'mesh': 'fine'}}."
        )
    ((key, label),), schema = fidelity.items(), dataset.schema
    factor = schema.factor_index(name := schema.column_name(key))
    keys = list(map(label_key, schema.factors[name]))
    if label_key(label) not in keys:
        raise InputError(
            f"Column {name!r} has no run at the level {label!r}.{did_you_mean(label, schema.factors[name])}"
        )
    return replace(dataset, runs=dataset.runs.with_finest(factor, keys.index(label_key(label))))
