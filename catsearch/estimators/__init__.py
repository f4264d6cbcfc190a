"""The scikit-learn front door."""

from os import PathLike

from catsearch.estimators.searched import CatSearchRegressor
from catsearch.estimators.stated import GPRegressor
from catsearch.store import read_model

__all__ = ["CatSearchRegressor", "GPRegressor", "load"]


def load(path: str | PathLike[str]) -> CatSearchRegressor | GPRegressor:
    """The fitted estimator that `save` wrote to that file."""
    model = read_model(path)
    kind = CatSearchRegressor if "preset" in model.provenance else GPRegressor
    return kind.from_model(model)
