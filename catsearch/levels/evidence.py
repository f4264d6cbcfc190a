"""The evidence for each way in which measured levels can relate. It is relative to every β being zero.

In axes where the spread between unrelated levels is the identity, a level of group g lies at

    β = √(1 - ρ) μ[g] + √ρ ε,   μ and ε standard normal,

where the group's share ρ is 0 if its levels are equal, and small if they are only alike.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

from catsearch.levels.effects import Measurements, blurred

_PATH_LENGTHS = (0.15, 0.5)  # as shares of the path
_PATH_SHARES = (1e-3, 0.03)  # of the variance, by which a level strays from it
_EM_STEPS = 15


def log_mass(precisions: np.ndarray, scores: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """log ∫ exp(hᵀβ - βᵀPβ/2) N(β; 0, diag(variances)) dβ, for stacks of P and h."""
    size, scales = scores.shape[-1], np.sqrt(variances)
    # With h as one more row, the Cholesky factor also holds the whitened h.
    bordered = np.empty((*scores.shape[:-1], size + 1, size + 1))
    bordered[..., :size, :size] = np.eye(size) + precisions * (scales[..., None] * scales[..., None, :])
    bordered[..., size, :size] = bordered[..., :size, size] = scales * scores
    bordered[..., size, size] = 1e100
    root = np.linalg.cholesky(bordered)
    half_log_determinant = np.log(np.einsum("...ii->...i", root)[..., :size]).sum(axis=-1)
    return np.sum(root[..., size, :size] ** 2, axis=-1) / 2 - half_log_determinant


class GroupSums(NamedTuple):
    """All that the evidence of some groups depends on, for each ρ: (groups, shares, ...). They add up."""

    precisions: np.ndarray
    scores: np.ndarray
    own: np.ndarray  # the log mass of the members' own parts

    def log_evidence(self, shares: np.ndarray) -> np.ndarray:
        each = self.own + log_mass(self.precisions, self.scores, 1 - shares)
        return np.logaddexp.reduce(each, axis=-1) - np.log(len(shares))


class Whitened(NamedTuple):
    """The measurements in the axes of one spread, and the log prior of that spread."""

    precisions: np.ndarray
    scores: np.ndarray
    log_prior: float
    lengths: np.ndarray  # the share of the spread that lies along each axis

    @property
    def means(self) -> np.ndarray:
        return np.linalg.solve(np.eye(self.scores.shape[1]) + self.precisions, self.scores[..., None])[..., 0]

    def shares(self, widths: np.ndarray) -> np.ndarray:
        """(widths, R): ρ along each axis. An axis with less of the spread than the width parts no groups."""
        return (widths[:, None] / np.maximum(self.lengths, widths[:, None] + 1e-12)) ** 2

    def sums(self, shares: np.ndarray) -> GroupSums:
        """Of each level as a group of its own."""
        P, h = self.precisions, self.scores
        parts = [(*blurred(P, h, share), log_mass(P, h, share)) for share in shares]
        return GroupSums(*(np.stack(part, axis=1) for part in zip(*parts, strict=True)))

    def of_partition(self, membership: np.ndarray, widths: np.ndarray) -> float:
        shares = self.shares(widths)
        members = (np.unique(membership)[:, None] == membership).astype(float)
        groups = GroupSums(*(np.tensordot(members, part, 1) for part in self.sums(shares)))
        return float(groups.log_evidence(shares).sum()) + self.log_prior

    def of_path(self, order: np.ndarray, even: bool = True) -> float:
        """With β a smooth function of the place in this order: a Matérn 3/2 process.

        Unless the places are `even`, they follow the measured steps, at a cost of one nat for each.
        """
        steps = np.linalg.norm(np.diff(self.means[order] * np.sqrt(self.lengths), axis=0), axis=1)
        reached = np.r_[0, np.cumsum(np.ones(len(steps)) if even else steps / (steps.mean() or 1.0))]
        count, places = len(order), reached[np.argsort(order)] / len(order)
        gaps = np.abs(places - places[:, None])
        values, vectors = np.linalg.eigh(self.precisions)
        roots = vectors * np.sqrt(np.maximum(values, 1e-12))[:, None]
        measured = np.linalg.solve(roots, self.scores[..., None]).ravel()
        inner, found = np.einsum("aki,bkj->aibj", roots, roots), []
        for length in _PATH_LENGTHS:
            smooth = (1 + gaps / length) * np.exp(-gaps / length)
            for share in _PATH_SHARES:
                prior = smooth / max(1 - smooth.mean(), 0.01) + share * np.eye(count)
                matrix = (inner * prior[:, None, :, None]).reshape(len(measured), -1)
                root = np.linalg.cholesky(matrix + np.eye(len(matrix)))
                left = solve_triangular(root, measured, lower=True)
                found.append((measured @ measured - left @ left) / 2 - np.log(root.diagonal()).sum())
        return float(logsumexp(found) - np.log(len(found))) + self.log_prior - (0 if even else count - 2)


def _in_axes_of(spread: np.ndarray, measured: Measurements, log_prior: float) -> Whitened:
    """Offsets get room beyond the spread, or a spread near zero could not be told from no effect at all."""
    spread = spread.copy()
    spread[0, 0] += measured.smallest
    values, vectors = np.linalg.eigh(spread)
    root = vectors * np.sqrt(np.maximum(values, 0))
    return Whitened(
        root.T @ measured.precisions @ root, measured.scores @ root, log_prior, values.clip(0) / values.sum()
    )


def whitenings(measured: Measurements) -> list[Whitened]:
    """Under the spread that the kernel implies, and under the one that the levels themselves show.

    Levels often differ in fewer ways than the kernel allows, which would make neighbours look like a group.
    The second spread comes from EM, and pays for its directions as in Minka (2000).
    """
    P, h, spread, _ = measured
    identity, count = np.eye(len(spread)), len(h)
    for _ in range(_EM_STEPS):
        covariances = spread @ np.linalg.inv(identity + P @ spread)
        means = np.einsum("cij,cj->ci", covariances, h)
        spread = covariances.mean(axis=0) + means.T @ means / max(count - 1, 1)
    root = np.linalg.cholesky(measured.spread)
    error = np.linalg.inv(root.T @ P.mean(axis=0) @ root + 1e-3 * identity)
    values = np.linalg.eigvalsh(np.linalg.solve(root, np.linalg.solve(root, spread).T) + error)
    sharpness = count * (values - values[:, None]) ** 2 / (values * values[:, None])
    cost = np.log1p(sharpness).sum() / 4 + len(values) * np.log1p(count) / 2
    return [_in_axes_of(measured.spread, measured, 0.0), _in_axes_of(spread, measured, -float(cost))]
