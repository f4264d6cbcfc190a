"""The answers to the user's own questions that a page can show beside the model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from catsearch.errors import InputError

if TYPE_CHECKING:
    from catsearch.analysis.along import CurvePropagation
    from catsearch.analysis.propagation import Propagation


class Tails(NamedTuple):
    """What a page shows of a propagation, without the sample behind it."""

    output: str
    notes: list[str]
    quantiles: pd.DataFrame
    risks: pd.DataFrame
    exceedance: pd.DataFrame | None
    lower_tail: pd.DataFrame | None


@dataclass(frozen=True, eq=False)
class Analyses:
    """Each is what the function of that name returned, or `main_effects` for `effects`.

    `name` tells these from others of their kind on one page. `warnings` adds to those in their notes.
    """

    sensitivity: pd.DataFrame | None = None
    effects: pd.DataFrame | None = None
    propagation: Propagation | CurvePropagation | Tails | None = None
    suggestions: pd.DataFrame | None = None
    name: str = ""
    warnings: tuple[str, ...] = ()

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

    def tails(self) -> Tails | None:
        from catsearch.analysis.along import CurvePropagation

        if (found := self.propagation) is None or isinstance(found, Tails):
            return found
        if isinstance(found, CurvePropagation):
            return Tails(found.output, found.notes, found.quantiles(), found.risks(), None, None)
        below = found.stated_limits(below=True)
        return Tails(
            found.output,
            found.notes,
            found.quantiles(),
            found.risks(),
            found.curve() if found.stated_limits() or not below else None,
            found.curve(below=True) if below else None,
        )

    def all_warnings(self) -> list[str]:
        from catsearch.analysis.question import Caution

        notes = [] if self.propagation is None else list(self.propagation.notes)
        for table in (self.sensitivity, self.effects, self.suggestions):
            notes += [] if table is None else table.attrs.get("notes", [])
        return [*self.warnings, *(str(note) for note in notes if isinstance(note, Caution))]
