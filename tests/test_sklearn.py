"""Both estimators as members of scikit-learn."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from catsearch import CatSearchWarning, GPRegressor
from tests.tables import cheap, table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::catsearch.errors.CatSearchWarning")]
BOTH = pytest.mark.parametrize("estimator", [cheap(), GPRegressor()], ids=["searched", "stated"])


@parametrize_with_checks([cheap(trials=2), GPRegressor(n_starts=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


@BOTH
@pytest.mark.parametrize("output", ["pandas", "default"])
def test_pipeline_passes_labels_through(estimator, output):
    scale = make_column_transformer((StandardScaler(), ["depth", "slope"]), remainder="passthrough")
    pipeline = make_pipeline(scale.set_output(transform=output), clone(estimator)).fit(*table())
    assert pipeline.score(*table(seed=1)) > 0.95
    assert len(pipeline[-1].model_.schema.factors) == 1


@BOTH
def test_cross_validation_with_each_level_missing_in_turn(estimator):
    X, y = table()
    with pytest.warns(CatSearchWarning, match="no training run had"):
        errors = -cross_val_score(
            estimator, X, y, groups=X["soil"], cv=GroupKFold(6), scoring="neg_root_mean_squared_error"
        )
    assert np.all(errors < np.ptp(y) / 2)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [(cheap(), {"random_state": [0, 1]}), (GPRegressor(), {"levels": ["none", "lvgp"]})],
    ids=["searched", "stated"],
)
def test_grid_search_with_a_level_that_one_fold_lacks(estimator, grid):
    X, y = table()
    X.loc[0, "soil"] = "chalk"
    X["soil"] = X["soil"].astype("category")
    search = GridSearchCV(estimator, grid, cv=KFold(3), error_score="raise").fit(X, y)
    assert search.best_score_ > 0.8
    assert "chalk" in search.best_estimator_.level_correlation("soil").index
