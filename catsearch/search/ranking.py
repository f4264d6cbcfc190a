"""What candidates are ranked by.

Evidence scores the whole learning curve from the first run on, so it undervalues a rich model that
has just enough runs. Leave-one-out scores the curve's end, but on noisy runs parameters overfit it
badly. So it counts only once the evidence itself shows the runs to be nearly exact.
"""

from collections.abc import Callable, Iterable

import numpy as np

from catsearch import heuristics
from catsearch.search.candidate import Candidate


def scorer_for(candidates: Iterable[Candidate]) -> Callable[[Candidate], float]:
    """The ranking score that suits these candidates' runs."""
    likeliest = max(candidates, key=lambda candidate: candidate.score, default=None)
    exact = likeliest and likeliest.fit and likeliest.fit.corrected_error < heuristics.NEARLY_EXACT**2
    return _with_leave_one_out if exact else lambda candidate: candidate.score


def _with_leave_one_out(candidate: Candidate) -> float:
    if (fit := candidate.fit) is None:
        return -np.inf
    share = (
        heuristics.LOO_SHARE
        * _ramp(fit.n_rows, *heuristics.FEW_RUNS)
        * (1 - _ramp(fit.n_parameters / fit.n_rows, *heuristics.CROWDED))
    )
    return candidate.score + share * (fit.loo_log_score - candidate.score)


def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)


def distinct(ranked: list[Candidate], most: int) -> list[Candidate]:
    """The best `most` candidates, passing over each whose predictions nearly copy a better one's."""
    kept: list[Candidate] = []
    errors: list[np.ndarray] = []
    for candidate in ranked:
        own = candidate.fitted.loo_errors
        if not errors or np.mean(
            (np.array(errors) - own) ** 2, axis=1
        ).min() > heuristics.NEAR_COPY**2 * np.mean(own**2):
            kept.append(candidate)
            errors.append(own)
        if len(kept) == most:
            break
    return kept


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those that did not fail, best first."""
    fitted = [candidate for candidate in candidates if candidate.fit]
    return sorted(fitted, key=scorer_for(fitted), reverse=True)
