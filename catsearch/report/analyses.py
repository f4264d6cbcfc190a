"""The answers to the user's own questions that a page can show beside the model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from catsearch.errors import InputError

if TYPE_CHECKING:
    from catsearch.analysis.along import CurvePropagation
    from catsearch.analysis.propagation import Propagation


@dataclass(frozen=True, eq=False)
class Analyses:
    """Each is what the function of that name returned, or `main_effects` for `effects`."""

    sensitivity: pd.DataFrame | None = None
    effects: pd.DataFrame | None = None
    propagation: "Propagation | CurvePropagation | None" = None
    suggestions: pd.DataFrame | None = None

    def __post_init__(self) -> None:
        marks = {
            "sensitivity": ("sensitivity", "total"),
            "effects": ("main_effects", "input"),
            "propagation": ("propagate", "exceedance"),
            "suggestions": ("suggest", "attrs"),
        }
        for name, (function, mark) in marks.items():
            if (given := getattr(self, name)) is not None and not hasattr(given, mark):
                raise InputError(
                    f"{name} is a {type(given).__name__}. Give what catsearch.{function} returned."
                )


NO_ANALYSES = Analyses()
