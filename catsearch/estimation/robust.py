"""The jointly robust prior of RobustGaSP (Gu 2019), on the restricted likelihood.

With n runs, p length-scales ℓ relative to their inputs' ranges, and the nugget's ratio η:

    log prior = a log t - b t,    t = n^(-1/p) Σ 1/ℓ + η,    a = 0.2,    b = n^(-1/p) (a + p)

It vanishes where the runs are all unrelated or all alike, yet lets any one input fade out. The mode
is sought with no Jacobian term.
"""

import numpy as np

from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.gp.likelihood import Likelihood, State

_A = 0.2
_FLAT = 1e6  # a scale at which a shrinkage prior has no pull


class RobustPosterior(PenalisedLikelihood):
    """The robust prior is on the length-scales and the nugget; `shrinkage` is about the other parameters."""

    def __init__(self, likelihood: Likelihood, shrinkage: bool = True) -> None:
        super().__init__(likelihood, shrinkage)
        layout, lengths = likelihood.layout, np.unique(likelihood.layout.lengths)
        spacing = len(likelihood.runs) ** (-1 / max(len(lengths), 1))
        self._b = spacing * (_A + len(lengths))
        # t = Σ weights exp(signs theta)
        self._signs, self._weights = np.zeros(layout.size), np.zeros(layout.size)
        self._signs[lengths], self._weights[lengths] = -1, spacing
        if len(lengths) and layout.nugget is not None:
            self._signs[layout.nugget] = self._weights[layout.nugget] = 1
        self._applies = bool(len(lengths))
        self.scale[self._weights > 0] = _FLAT

    def _parts(self, theta: np.ndarray) -> np.ndarray:
        return self._weights * np.exp(self._signs * theta)

    def value(self, theta: np.ndarray) -> tuple[float, State | None]:
        value, state = super().value(theta)
        if self._applies:
            t = self._parts(theta).sum()
            value += self._b * t - _A * np.log(t)
        return value, state

    def slopes(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = super().slopes(state)
        if self._applies:
            parts = self._parts(state.theta)
            t, rise = parts.sum(), self._signs * parts
            gradient += (self._b - _A / t) * rise
            curvature += np.diag(max(self._b - _A / t, 0) * parts) + _A / t**2 * np.outer(rise, rise)
        return gradient, curvature
