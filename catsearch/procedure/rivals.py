"""The random forest that the validation sets beside the model."""

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points

_TREES = 32


def forest_predictions(runs: Runs, new: Points, seed: int) -> np.ndarray:
    """The mean result at the new rows, from a forest on one-hot columns."""
    from sklearn import config_context
    from sklearn.ensemble import RandomForestRegressor

    def table(points: Points) -> np.ndarray:
        unit = (points.x - runs.low) / np.where(runs.high > runs.low, runs.high - runs.low, 1)
        hot = [
            codes[:, None] == np.arange(count) for codes, count in zip(points.z.T, runs.n_levels, strict=True)
        ]
        return np.column_stack([unit, *hot])

    centre, unit = runs.y.mean(), runs.y.std() or 1.0
    forest = RandomForestRegressor(_TREES, random_state=seed, n_jobs=1)
    # On a small table, checking each tree's arguments takes a third of the time.
    with config_context(skip_parameter_validation=True, assume_finite=True):
        forest.fit(table(runs.points), (runs.y - centre) / unit)
        return centre + unit * forest.predict(table(new))
