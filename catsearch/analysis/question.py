"""What every question to a model starts with: the model itself, checked options, and notes."""

from typing import Any

from catsearch.errors import InputError, warn_user
from catsearch.gp.criteria import WEAK_Q2
from catsearch.model.fitted import Model


def model_of(model: Any) -> Model:
    """The model in a fitted estimator, or a model as it is."""
    if isinstance(model, list | tuple):
        raise InputError(
            "Give one model. Separate models of several outputs yield no sound joint probability unless "
            "their errors are independent: model the quantity that decides, such as the smallest margin."
        )
    found = getattr(model, "model_", model)
    if not isinstance(found, Model):
        raise InputError(
            f"This {type(model).__name__} is not a fitted catsearch model. Call fit or catsearch.load first."
        )
    return found


def weakness(model: Model) -> str | None:
    """The start of a sentence, if the model predicts poorly."""
    if model.validation is not None:
        q2, source = model.validation["q2"], "on unseen rows"
    else:
        scores = model.leaderboard["loo_q2"].iloc[model.member_rows].to_numpy()
        q2, source = scores @ model.ensemble.weights, "by leave-one-out, which flatters it"
    return f"The model is weak (Q² is {q2:.2f} {source})" if q2 is not None and q2 < WEAK_Q2 else None


class Caution(str):
    """A note that was also given as a warning."""


def caution(messages: list[str]) -> list[str]:
    """Warn the caller of a public function, and hand the messages back to be kept as notes."""
    for message in messages:
        warn_user(message)
    return list(map(Caution, messages))
