"""The checks of a table, for every door: signs of an identifier, a code, a slip, a copy of the target."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

import numpy as np
import pandas as pd

from catsearch.data.limits import MAX_LEVELS
from catsearch.data.schema import Points
from catsearch.data.series import series_in
from catsearch.data.text import listed, quote

# Below this many runs, all-different labels and perfect correlations arise by chance.
_ENOUGH_RUNS = 8
_ID_NAME = re.compile(
    r"(run|row|case|sample|sim|simulation|exp|experiment|trial|test|entry|obs|essai|versuch|job)?"
    r"[ _.\-]*(id|idx|index|(?-i:[Nn]o)|nr|n°|num|number|numéro|#)?\.?"
    r"|.*[ _.\-](id|idx)|(?-i:.*[a-z]I[dD])|unnamed: \d+",
    re.IGNORECASE,
)


def are_names(labels: pd.Series) -> bool:
    """Whether nearly every run has a label of its own, from which nothing can be learned."""
    return len(labels) >= _ENOUGH_RUNS and labels.nunique() > 0.9 * len(labels)


def are_run_numbers(name: str, values: pd.Series) -> bool:
    """Whether whole numbers that hardly repeat stand under a name such as ``run`` or ``sample_id``."""
    return bool(_ID_NAME.fullmatch(name)) and _are_whole(values) and values.nunique() > 0.9 * len(values)


def are_series_numbers(name: str, values: pd.Series, numeric: pd.DataFrame) -> bool:
    """Whether whole numbers under such a name mark the rows of one run, as the other inputs do already."""
    if not (_ID_NAME.fullmatch(name) and _are_whole(values)) or numeric.isna().any(axis=None):
        return False
    others = numeric.drop(columns=name).to_numpy()
    series = series_in(Points(others, np.empty((len(others), 0), int)))
    return series is not None and np.array_equal(pd.factorize(series.runs)[0], values.factorize()[0])


def count_rows(values: pd.Series) -> bool:
    """Whether the numbers go up by one from each row to the next."""
    return len(values) >= _ENOUGH_RUNS and _are_whole(values) and bool((np.diff(values) == 1).all())


def are_codes(values: pd.Series) -> bool:
    """Whether the numbers are a few small consecutive integers, each repeated."""
    distinct = np.unique(values)
    few = 3 <= len(distinct) <= min(40, len(values) / 2)
    return few and _are_whole(values) and 0 <= distinct[0] <= 2 and bool((np.diff(distinct) == 1).all())


def near_identical(labels: Iterable[str]) -> list[list[str]]:
    """The sets of labels that differ only in case, accents, spacing or a final full stop."""
    spellings: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label).casefold())
        spellings.setdefault("".join(plain.split()).removesuffix("."), []).append(label)
    return [alike for alike in spellings.values() if len(alike) > 1]


def likely_typos(labels: pd.Series) -> dict[str, str]:
    """Words that occur once and nearly match a common one. Labels with digits often do so by design."""
    counts = labels.value_counts()
    words = [label for label in counts.index[:MAX_LEVELS] if label.isalpha()]
    common = [word for word in words if counts[word] >= 3]
    nearest = {word: get_close_matches(word, common, 1, 0.8) for word in words if counts[word] == 1}
    return {word: found[0] for word, found in nearest.items() if found}


def spelling_doubt(name: str, spellings: Iterable[str]) -> str:
    """The sentence on one set of `near_identical` labels."""
    return f"In column {name!r}, {listed(spellings)} differ only in case, accents or punctuation."


def typo_notes(labels: pd.Series) -> list[str]:
    """A sentence on each of the `likely_typos`."""
    return [
        f"In column {labels.name!r}, only row {(labels == typo).idxmax()} has {quote(typo)}. "
        f"Is {quote(meant)} meant?"
        for typo, meant in likely_typos(labels).items()
    ]


def confounded_factors(factors: Iterable[pd.Series]) -> list[str]:
    """A sentence on each set of factors whose levels always come together."""
    by_pattern: dict[bytes, list[str]] = {}
    for labels in factors:
        codes, levels = labels.factorize()
        if len(levels) > 1:
            by_pattern.setdefault(codes.tobytes(), []).append(repr(labels.name))
    return [
        f"The factors {listed(names)} always vary together, so their effects cannot be told apart."
        for names in by_pattern.values()
        if len(names) > 1
    ]


def is_total(values: pd.Series) -> bool:
    """Whether the last number is the sum of those above it."""
    above, last = values.iloc[:-1], values.iloc[-1]
    return (
        above.nunique() >= 5 and abs(last) > above.abs().max() and abs(above.sum() - last) <= 1e-6 * abs(last)
    )


def likeness(column: pd.Series, target: pd.Series) -> Literal["copy", "linear", "close"] | None:
    """How closely an input follows the target.

    A ``copy`` has the target's values, or its ranks under a kindred name, as ``log_yield`` has.
    ``linear`` may be the target in other units, or a true cause. ``close`` may be a second result.
    """
    pairs = np.c_[column.to_numpy(float), target.to_numpy(float)]
    x, y = pairs[~np.isnan(pairs).any(axis=1)].T
    n_distinct = len(np.unique(x))
    if n_distinct < 2 or np.ptp(y) == 0:
        return None
    if len(x) >= _ENOUGH_RUNS and (x == y).all():
        return "copy"
    if n_distinct < _ENOUGH_RUNS:
        return None
    linear = abs(np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1])
    ranked = abs(np.corrcoef(_ranks(x), _ranks(y))[0, 1])
    rounded = np.abs(x - y).max() < 0.01 * np.ptp(y)
    kindred = _stem(str(target.name)) <= _stem(str(column.name))
    if kindred and ranked > 0.9999:
        return "copy"
    if linear > 1 - 1e-6 or rounded or (kindred and ranked > 0.995):
        return "linear"
    return "close" if max(linear, ranked) > 0.95 else None


def likeness_doubt(name: str, target: str, kind: str) -> str:
    """The sentence on a `likeness`."""
    return {
        "copy": f"Column {name!r} is a copy of the target {target!r}, so every score would be too good.",
        "linear": f"Column {name!r} is the target {target!r} again, nearly or in other units.",
        "close": f"Column {name!r} follows the target {target!r} closely.",
    }[kind]


def _ranks(values: np.ndarray) -> np.ndarray:
    """Twice the mid-ranks."""
    ordered = np.sort(values)
    return np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")


def _are_whole(values: pd.Series) -> bool:
    return bool((values % 1 == 0).all())


def _stem(name: str) -> set[str]:
    """The words of a column's name, without its bracketed unit."""
    return set(re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", name.casefold()))) or {name}
