"""Each kind of model as plain data: of one output, or made of such models for several outputs or curves."""

import numpy as np

from catsearch.curves.basis import Basis, Recipe
from catsearch.curves.model import Curves, HeldOutCurves
from catsearch.curves.table import Axis
from catsearch.ensemble.calibration import Calibration
from catsearch.model.fitted import Model
from catsearch.model.several import Outputs
from catsearch.store.single import FORMAT, Arrays, Plain, fetched, filed, plain_model, single_model
from catsearch.version import __version__

__all__ = ["FORMAT", "AnyModel", "model_from", "parts_of", "translated"]

AnyModel = Model | Outputs | Curves


def parts_of(model: AnyModel) -> list[Model]:
    """The models of one result each, of which it is made."""
    if isinstance(model, Model):
        return [model]
    return list(model.parts if isinstance(model, Curves) else model.models.values())


def translated(model: AnyModel) -> tuple[Plain, Arrays]:
    """The contents of `model.json` and of `arrays.npz`. The names of part k's arrays start with k/."""
    if isinstance(model, Model):
        return plain_model(model)
    parts = list(map(plain_model, parts_of(model)))
    arrays = {f"{k}/{name}": array for k, (_, own) in enumerate(parts) for name, array in own.items()}
    description = {"format": FORMAT, "written_by": __version__, "parts": [part for part, _ in parts]}
    if isinstance(model, Outputs):
        return description | {"kind": "outputs", "correlation": model.correlation.tolist()}, arrays
    whole = {
        "axis": model.axis._asdict(),
        "curves": model.curves,
        "basis": model.basis._asdict(),
        "calibration": model.calibration._asdict(),
        "limits": model.limits,
        "asked": model.asked,
        "held_out": model.held_out and model.held_out._asdict(),
    }
    return description | {"kind": "curves", "whole": filed(whole, arrays, "curves")}, arrays


def model_from(description: Plain, arrays: Arrays) -> AnyModel:
    """Undo `translated`."""
    if "kind" not in description:
        return single_model(description, arrays)
    parts = [
        single_model(
            part,
            {name.removeprefix(f"{k}/"): array for name, array in arrays.items() if name.startswith(f"{k}/")},
        )
        for k, part in enumerate(description["parts"])
    ]
    if description["kind"] == "curves":
        return _curves(fetched(description["whole"], arrays), tuple(parts))
    correlation = np.array(description["correlation"], dtype=float).reshape(len(parts), len(parts))
    return Outputs({part.schema.target: part for part in parts}, correlation)


def _curves(saved: Plain, parts: tuple[Model, ...]) -> Curves:
    axis = Axis(**saved["axis"] | {"labels": tuple(saved["axis"]["labels"])})
    basis = Basis(**saved["basis"] | {"recipe": Recipe(*saved["basis"]["recipe"])})
    if len(basis.names) != len(parts) or basis.decode(basis.encode(saved["curves"][:1])).shape != (
        1,
        len(axis.labels),
    ):
        raise ValueError("its basis does not match its curves")
    held_out = saved["held_out"] and HeldOutCurves(**saved["held_out"])
    low, high = saved["limits"]
    return Curves(
        axis,
        saved["curves"],
        basis,
        parts,
        Calibration(**saved["calibration"]),
        (low, high),
        saved["asked"],
        held_out,
    )
