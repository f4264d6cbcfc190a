"""Whether the runs are a random sample of the inputs' laws, as a bound from their order statistics needs."""

import numpy as np
from scipy import stats

from catsearch.analysis.rows import encode_known, first_copies, names_of, stacked
from catsearch.analysis.surface import central
from catsearch.data.schema import Points
from catsearch.data.text import listed
from catsearch.model.fitted import Model

_FALSE_ALARMS = 0.005  # over all inputs
_TOO_EVEN = 1e-3  # the chance that random runs fit their laws as well as these do
_COPIES_EXPECTED = 0.5


def ordered_results(model: Model, sample: Points) -> tuple[np.ndarray, str]:
    """The results in order and a sentence on them, or none and why. `sample` comes from the laws.

    A run without a result might have been the highest, so it counts as that.
    """
    schema, y = model.schema, model.runs.y.copy()
    y[[one.row for one in model.left_out if one.cause == "code"]] = np.inf
    lost = encode_known(schema, *model.dataset.unfinished.values())
    runs, results = stacked([model.runs.points, lost]), np.sort(np.r_[y, np.full(lost.n_rows, np.inf)])
    if reason := _unlike(model, runs, sample):
        return np.empty(0), f"No order-statistic bound is given, because {reason}."
    note = (
        "The order-statistic bound (95% confidence) uses the runs alone. It holds only if they were drawn "
        "independently from these laws and none was dropped."
    )
    if missing := int(np.isinf(results).sum()):
        note += f" The {missing} without a result count as the highest, so a bound among them is not given."
    return results, note


def _unlike(model: Model, runs: Points, sample: Points) -> str:
    counts = np.unique(np.hstack(sample), axis=0, return_counts=True)[1]
    same = np.sum(counts * (counts - 1.0)) / (sample.n_rows * (sample.n_rows - 1.0))
    if first_copies(runs).all() and same * runs.n_rows**2 / 2 > _COPIES_EXPECTED:
        return "random runs would repeat one another under these laws, and the model keeps one of each copy"
    names = [*names_of(model.schema), "the way in which they vary together"]
    # The predicted output sums up how the inputs go together, as far as it matters here.
    own, theirs = (np.c_[rows.x, rows.z, central(model.ensemble, rows, 1)].T for rows in (runs, sample))
    fits = np.array([stats.ks_2samp(a, b, method="asymp").pvalue for a, b in zip(own, theirs, strict=True)])
    if (unlike := np.flatnonzero(fits < _FALSE_ALARMS / len(fits))).size:
        inputs = listed(names[j] for j in unlike if j < len(fits) - 1)
        return f"the runs do not follow these laws, in {inputs or names[-1]}"
    smooth = [j for j in range(runs.x.shape[1]) if len(np.unique(own[j])) > runs.n_rows / 2]
    if (
        smooth
        and stats.chi2.sf(-2 * np.log(np.maximum(1 - fits[smooth], 1e-300)).sum(), 2 * len(smooth))
        < _TOO_EVEN
    ):
        return "the runs are spread more evenly than random ones, as in a space-filling design"
    return ""
