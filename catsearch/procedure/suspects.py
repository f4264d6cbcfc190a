"""Find the runs that should not be believed: codes for failure, impossible inputs and gross results.

Codes and inputs are told by their values alone. A gross result is told by plain models of the other runs.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln, logsumexp

from catsearch.data.runs import Runs
from catsearch.members import Member
from catsearch.model.records import Suspect

FEWEST_RUNS = 12  # with fewer, nothing tells a slip from a feature
MOST_SHARE = 0.15  # of the runs; more would be a regime, and no accident
ISOLATION = 5.0  # a gap of this many times the span of all other values
GROSS = 0.5  # a miss of this many robust deviations of the results
NOMINATION = 3.5  # a residual of this many robust deviations of all residuals
OUTSIDE = 0.35  # a result this share of the others' range beyond them needs less proof
CERTAINTY = 0.2  # keeping a gross error costs far more than losing a sound run
FORESEEN = 0.5  # if the other odd runs take away this share of a run's miss, they confirm it
NOISE_SHARE = 0.5  # of a pilot's predictive variance, above which the runs are noisy
ORDINARY = 2.5  # a score that clears a run, on a scale that suits skewed results
_REGIME = 3  # noisy runs that must confirm each other
_ROUNDS = 3
_FEWEST_BESIDE_A_CODE = 3  # other values, to show that it stands apart
_NEIGHBOURS, _FLANKS = 4, 3
IN_RANGE = 5.0  # any other result must miss by this many times the worst sound run's score
FLANK = 5.5  # a neighbour that misses by this score, on the same side, marks a true peak
_LEVEL_DISTANCE = 0.02  # squared, between rows that differ in one factor; an input's range is 1
_DEGREES = np.array([5.0, 10.0, 30.0])  # of the sound runs' residuals
_SCALES = np.geomspace(0.4, 2.0, 9)
_RATES = np.array([0.002, 0.01, 0.05])  # of gross errors
_SLIP_SIZE = 3.0  # of a typical gross error, in robust deviations of the results
_CODE = re.compile(r"-?(9{3,}(\.9+)?|9\.9{2,}e\+\d+|1e\+\d+|10{6,})|-99(\.9+)?|-1")


def _deviation(values: np.ndarray) -> float:
    """A standard deviation that ignores the outer tenths."""
    low, high = np.quantile(values, [0.1, 0.9])
    return float((high - low) / 2.563 or values.std() or 1.0)


def _codes(values: np.ndarray, repeats_suffice: bool) -> np.ndarray:
    """The rows that hold a value such as 9999, 1e30 or -1 where no other value comes near it."""
    distinct, counts = np.unique(values, return_counts=True)
    looks_like_one = np.array([False] * len(distinct))
    for end in {*range(min(2, len(distinct))), *range(max(len(distinct) - 2, 0), len(distinct))}:
        looks_like_one[end] = bool(_CODE.fullmatch(f"{distinct[end]:.12g}"))
    others = distinct[~looks_like_one]
    if len(others) < _FEWEST_BESIDE_A_CODE:
        return np.zeros(len(values), bool)
    enough = len(others) >= FEWEST_RUNS / 2
    gap = np.maximum(others[0] - distinct, distinct - others[-1])
    # The only negative value among amounts needs no gap. Among whole numbers, -1 may just come before 0.
    lone_negative = (distinct < 0) & (others[0] >= 0) & bool(others[0] > 0 or (others % 1).any())
    found = looks_like_one & ((gap > np.ptp(others)) | (lone_negative & (repeats_suffice and enough)))
    if repeats_suffice and len(others) > FEWEST_RUNS:  # a penalty of the simulator's own choosing
        for end, rest in ((0, others[1:]), (-1, others[:-1])):
            apart = np.abs(rest - distinct[end]).min() > ISOLATION * np.ptp(rest)
            found[end] |= counts[end] > 1 and distinct[end] != 0 and apart
    return np.isin(values, distinct[found])


def _isolated(values: np.ndarray) -> np.ndarray:
    """The few rows that lie far from all others, and on a log scale too where there is one."""
    for sign in (1, -1) if len(values) > FEWEST_RUNS else ():
        ordered = np.sort(sign * values)
        for kept in range(len(values) - max(int(len(values) * MOST_SHARE / 3), 1), len(values)):
            rest, first = ordered[:kept], ordered[kept]
            if first - rest[-1] <= ISOLATION * np.ptp(rest) or len(np.unique(rest)) < FEWEST_RUNS:
                continue
            if values.min() >= 0 and first != 0:
                logs = np.log(np.abs(rest[rest != 0]))
                if abs(np.log(abs(first)) - logs[-1]) < 2.563 * _deviation(logs):
                    continue
            return sign * values >= first
    return np.zeros(len(values), bool)


def by_value(runs: Runs) -> list[Suspect]:
    """Codes among the results or the inputs, and inputs far from all others."""
    found = {int(row): Suspect(int(row), "code") for row in np.flatnonzero(_codes(runs.y, True))}
    for j, x in enumerate(runs.points.x.T):
        for row in np.flatnonzero(_codes(x, False) | _isolated(x)).tolist():
            found.setdefault(row, Suspect(row, "input", j))
    return list(found.values()) if len(runs) - len(found) >= _FEWEST_BESIDE_A_CODE else []


class _Misses(NamedTuple):
    """How far a pilot misses each run, having been fitted without it."""

    scores: np.ndarray  # over the predicted deviation, and then over the robust deviation of those
    sizes: np.ndarray  # over the robust deviation of the results, on the pilot's scale
    gross: np.ndarray
    in_y: np.ndarray  # the result less the predicted median


def _misses(pilot: Member, runs: Runs, kept: np.ndarray) -> _Misses:
    """`pilot` was fitted to the `kept` runs."""
    mean, variance = np.empty(len(runs)), np.empty(len(runs))
    mean[kept], variance[kept], _ = pilot.left_out
    if not kept.all():
        others = runs.take(~kept)
        mean[~kept], variance[~kept] = pilot.predict(others.points)
        variance[~kept] += pilot.noise_variance(others.points)
    t, slope = pilot.transform.forward(runs.y)
    if runs.noise_std is not None:
        variance = np.maximum(variance, (runs.noise_std * slope) ** 2)
    gap, median = t - mean, np.clip(pilot.transform.inverse(mean), *pilot.runs.limits)
    gap[median == runs.y] = 0.0  # on a limit, as predicted
    scores = gap / np.sqrt(variance)
    scores /= _scales(runs, np.abs(scores), kept, kept & (gap != 0))
    sizes = np.abs(gap) / _deviation(t[kept])
    # A log makes any zero look far off, however near the prediction is.
    on_scale = np.where(runs.y > 0, np.inf, np.abs(runs.y - median) / _deviation(runs.y[kept]))
    return _Misses(scores, sizes, np.minimum(sizes, on_scale) > GROSS, runs.y - median)


def _scales(runs: Runs, sizes: np.ndarray, kept: np.ndarray, telling: np.ndarray) -> np.ndarray:
    """For each run, the robust deviation of the standardised misses: of all runs, or of one of its levels.

    However well the other levels are predicted, that says nothing of one that is plainly noisier, or that has
    no other run. In the second case the pilot's own deviation stands.
    """
    scales = np.full(len(runs), np.median(sizes[telling]) / 0.6745 if telling.any() else 1.0)
    for codes in runs.points.z.T:
        own = pd.Series(sizes[telling]).groupby(codes[telling])
        # Two standard errors below the estimate, whose log has a deviation of 1.17 / √runs.
        least = (own.median() / 0.6745 * np.exp(-2 * 1.17 / np.sqrt(own.size()))).reindex(codes)
        scales = np.fmax(scales, np.where(np.bincount(codes, kept)[codes] == kept, 1.0, least))
    return scales


def _log_student(z: np.ndarray, degrees: np.ndarray | float) -> np.ndarray:
    peak = gammaln((degrees + 1) / 2) - gammaln(degrees / 2) - np.log(np.pi * degrees) / 2
    return peak - (degrees + 1) / 2 * np.log1p(z**2 / degrees)


def _chances(misses: _Misses) -> np.ndarray:
    """The probability that each run is a gross error.

    Sound residuals follow Student's distribution, whose scale and tails are integrated out. So where a
    front or a peak gives residuals of every size, the largest of them are no surprise.
    """
    z = np.minimum(np.abs(misses.scores), 1e12)
    degrees, scales, rates = _DEGREES[:, None, None, None], _SCALES[:, None, None], _RATES[:, None]
    sound = _log_student(z / scales, degrees) - np.log(scales) + np.log1p(-rates)
    per_score = np.maximum(misses.sizes, 1e-300) / np.maximum(z, 1e-300) / _SLIP_SIZE
    slip = _log_student(misses.sizes / _SLIP_SIZE, 1.0) + np.log(per_score) + np.log(rates)
    either = np.logaddexp(sound, np.where(misses.gross, slip, -np.inf))
    evidence = either[..., misses.scores != 0].sum(axis=-1, keepdims=True)
    return 1 - np.exp(logsumexp(evidence - logsumexp(evidence) + sound - either, axis=(0, 1, 2)))


def _have_flanks(runs: Runs, misses: _Misses, doubted: np.ndarray) -> np.ndarray:
    """Which doubted runs lie beside the worst miss of all others, on the same side: a peak, and no slip."""
    x, z = runs.points
    unit = (x - runs.low) / np.where(runs.high > runs.low, runs.high - runs.low, 1.0)
    found = np.zeros(len(runs), bool)
    worst = np.argsort(-np.abs(misses.scores) * ~doubted, kind="stable")[:_FLANKS]
    for row in np.flatnonzero(doubted):
        apart = np.sum((unit - unit[row]) ** 2, axis=1)
        # A peak lies in the numeric inputs, so runs at the same settings are no flanks.
        distance = np.where(apart > 0, apart + _LEVEL_DISTANCE * np.sum(z != z[row], axis=1), np.inf)
        flanks = np.intersect1d(np.argsort(distance, kind="stable")[:_NEIGHBOURS], worst)
        flanks = flanks[np.isfinite(distance[flanks])]
        found[row] = np.any(np.sign(misses.scores[row]) * misses.scores[flanks] > FLANK)
    return found


def by_result(runs: Runs, first: Sequence[Member], pilots: Callable[[Runs], Sequence[Member]]) -> list[int]:
    """The rows whose results are gross errors.

    `first` are plain models of all runs, and `pilots` fits them to fewer, the likeliest first. Runs that
    any of them misses badly are set aside, until the rest show no more. Then each is judged by the rest.
    """
    if len(runs) < FEWEST_RUNS or runs.constant:
        return []
    kept, current = np.ones(len(runs), bool), first
    at_first = [_misses(pilot, runs, kept) for pilot in first]
    worst, misses = np.max([np.abs(found.scores) * found.gross for found in at_first], axis=0), at_first[0]
    for _ in range(_ROUNDS):
        count = min(np.sum(worst > NOMINATION), int(MOST_SHARE * len(runs)))
        sound = ~np.isin(np.arange(len(runs)), np.argsort(-worst, kind="stable")[:count])
        if sound.all():
            return []
        if np.array_equal(sound, kept):
            break
        kept = sound
        # With the ranges of all runs, since past those a logged input is straightened and would hide a pole.
        if (rest := runs.take(np.flatnonzero(kept))).constant or not (current := pilots(rest)):
            return []
        misses = _misses(current[0], runs, kept)
        worst = np.abs(misses.scores) * misses.gross
    with_the_others = np.min(
        [found.in_y / np.where(misses.gross, misses.in_y, 1.0) for found in at_first], axis=0
    )
    confirmed = misses.gross & ~kept & (with_the_others < 1 - FORESEEN)
    pilot, t = current[0], runs.y
    noisy = np.median(pilot.noise_variance(pilot.runs.points) / pilot.left_out.variance) > NOISE_SHARE
    # Among noisy runs, two slips can confirm each other by chance.
    if noisy and confirmed.sum() < _REGIME:
        confirmed[:] = False
    doubted = misses.gross & ~kept & ~confirmed
    # The range reaches out to a run's prediction: that far, the other runs themselves lead.
    predicted = t - misses.in_y
    beyond = np.maximum(t - np.maximum(t[kept].max(), predicted), np.minimum(t[kept].min(), predicted) - t)
    outside = beyond > OUTSIDE * np.ptp(t[kept])
    chances = _chances(misses._replace(gross=doubted))
    doubted &= np.where(
        outside, chances > CERTAINTY, np.abs(misses.scores) > IN_RANGE * np.abs(misses.scores[~doubted]).max()
    )
    return np.flatnonzero(doubted & ~_have_flanks(runs, misses, doubted)).tolist()


def beyond_skew(runs: Runs, gross: list[int], pilot: Member) -> list[int]:
    """Those of the `gross` rows that also surprise this pilot, which was fitted without them.

    The first pilots have constant noise on the scale of y, or need positive results. So the largest of
    some sound counts look gross to them, and ordinary on a scale that draws long tails in.
    """
    scores = _misses(pilot, runs, ~np.isin(np.arange(len(runs)), gross)).scores
    return [row for row in gross if abs(scores[row]) > ORDINARY]
