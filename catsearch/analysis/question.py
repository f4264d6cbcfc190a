"""What every question to a model starts with: the model itself, checked options, and notes."""

from collections.abc import Mapping
from typing import Any

from catsearch.curves.model import Curves
from catsearch.data.text import fold, listed
from catsearch.errors import InputError, did_you_mean, warn_user
from catsearch.gp.criteria import WEAK_Q2
from catsearch.model.fitted import Model

_ONE_POINT = (
    "This model predicts whole curves, and this question needs one number from each. Choose it with "
    "model.at('peak') or model.at(position), or with --at on the command line."
)


def unwrapped(model: Any) -> tuple[Any, Any]:
    """What stands in a search object or at a pipeline's end, and the steps before it if they do anything."""
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "named_steps"):
        return model, None
    acts = any(step not in (None, "passthrough") for _, step in model.steps[:-1])
    return model[-1], model[:-1] if acts else None


def curves_of(given: Any, output: Any = None) -> Curves | None:
    """The model of curves, if that is what this is."""
    given = unwrapped(given)[0]
    if not isinstance(found := getattr(given, "model_", given), Curves):
        return None
    if output not in (None, found.axis.target):
        raise InputError(_ONE_POINT)
    return found


def models_of(given: Any) -> dict[str, Model]:
    """The model of each output, from a fitted estimator, a model, or a mapping from names to those."""
    given, steps = unwrapped(given)
    if steps is not None:
        warn_user(
            "The inputs are those of the pipeline's last step, after the earlier steps have changed them."
        )
    found = getattr(given, "model_", given)
    if isinstance(found, Model):
        return {found.schema.target: found}
    if isinstance(each := getattr(found, "models", found), Mapping) and each:
        return {str(name): model_of(one) for name, one in each.items()}
    if isinstance(found, Curves):
        raise InputError(_ONE_POINT)
    if isinstance(found, list | tuple):
        raise InputError(
            "Give one model. Separate models yield no sound joint probability unless their errors are "
            "independent: fit the outputs together, or else give a mapping from their names to the models."
        )
    if hasattr(found, "columns"):
        raise InputError("This is a table, and not a model. Fit a CatSearchRegressor on it, and give that.")
    raise InputError(
        f"This {type(given).__name__} is not a fitted catsearch model. Call fit or catsearch.load first."
    )


def output_name(models: Mapping[str, Any], name: Any) -> str:
    """The output that a user means. None stands for the only one."""
    if name is None and len(models) > 1:
        raise InputError(
            f"This model predicts {listed(map(repr, models))}. Name one with output= (--output)."
        )
    alike = [known for known in models if name is None or fold(known) == fold(str(name))]
    if name not in models and len(alike) != 1:
        raise InputError(
            f"This model predicts {listed(map(repr, models))}, not {name!r}.{did_you_mean(name, models)}"
        )
    return name if name in models else alike[0]


def model_of(given: Any, output: Any = None) -> Model:
    """The model of one output."""
    models = models_of(given)
    return models[output_name(models, output)]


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
