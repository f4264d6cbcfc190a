"""The scikit-learn front door."""

from os import PathLike

from catsearch.estimators.searched import CatSearchRegressor
from catsearch.estimators.stated import GPRegressor
from catsearch.model.fitted import Model
from catsearch.store import read_model

__all__ = ["CatSearchRegressor", "GPRegressor", "load"]


def load(path: str | PathLike[str]) -> CatSearchRegressor | GPRegressor:
    """Open a saved model of any released format.

    Parameters
    ----------
    path : str or path
        A file that `save` or `catsearch fit` wrote.

    Returns
    -------
    CatSearchRegressor or GPRegressor
        Fitted, and of the class that saved it.
    """
    model = read_model(path)
    if isinstance(model, Model) and not model.origin.search:
        return GPRegressor.from_model(model)
    return CatSearchRegressor.from_model(model)
