"""The three things that the search trades off: error, simplicity and calibration."""

import numpy as np

from catsearch.estimation.fit import Fit
from catsearch.gp.criteria import miscalibration
from catsearch.search.candidate import Candidate

_TIERS = 4  # of miscalibration that count at all


def objectives(fit: Fit) -> tuple[float, int, int]:
    """All are better when lower. The error is the log of the leave-one-out one, over the deviation of y."""
    return (
        round(float(np.log(fit.corrected_error)) / 2, 3),
        fit.n_parameters,
        miscalibration(fit.loo_iae, fit.n_rows),
    )


class Front:
    """The least error reached within each number of parameters and each tier of miscalibration."""

    def __init__(self, most_parameters: int) -> None:
        self._errors = np.zeros((_TIERS, most_parameters + 1))  # the mean of y has a log error of 0
        self._owners = np.full(self._errors.shape, -1)
        self._widths = np.log1p(1 / np.arange(1, most_parameters + 2))
        self._added: list[Candidate] = []

    @property
    def volume(self) -> float:
        """The hypervolume, with the parameters on a log scale."""
        return float(-self._errors.mean(axis=0) @ self._widths)

    def add(self, candidate: Candidate) -> float:
        """The share of the new hypervolume that this candidate brought."""
        if candidate.fit is None:
            return 0.0
        (error, parameters, tier), before = objectives(candidate.fit), self.volume
        corner = np.s_[min(tier, _TIERS - 1) :, parameters - 1 :]
        self._owners[corner][self._errors[corner] > error] = len(self._added)
        self._errors[corner] = np.minimum(self._errors[corner], error)
        self._added.append(candidate)
        return 1 - before / self.volume if self.volume > before else 0.0

    def members(self) -> list[Candidate]:
        """Those with the least error for some number of parameters, the simplest first."""
        return [self._added[k] for k in dict.fromkeys(self._owners[-1].tolist()) if k >= 0]
