"""One posterior over how the levels relate: all equal, in groups, along a path, or each on its own.

docs/levels.md gives the model, and `python -m benchmarks.levels` measures it.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.special import gammaln, logsumexp

from catsearch.gp.clustering import distances, seriate
from catsearch.levels.effects import Measurements
from catsearch.levels.evidence import whitenings
from catsearch.levels.particles import filtered, size_priors

# On a path each level stands alone. Without that rival, a smooth row of levels would be cut into groups.
PRIOR = {"no effect": 0.55, "equal": 0.3, "alike": 0.075, "apart": 0.04, "path": 0.035}
STATED_PRIOR = 0.1  # added for the partitions that the user states, together
WIDTHS = {"equal": np.zeros(1), "alike": np.array([0.01, 0.07, 0.14])}
_LOOSE = np.array([0.4])
_WORK = 4000  # particles times levels, in one pass of the filter
_FEWEST_PARTICLES, _PASSES = 12, 2
_COMPARED_CELLS = 4_000_000  # partitions times pairs of levels, in the choice of the best


def same_group(memberships: np.ndarray) -> np.ndarray:
    """For each pair of levels, in SciPy's condensed order, whether one group holds both."""
    first, second = np.triu_indices(memberships.shape[-1], 1)
    return memberships[..., first] == memberships[..., second]


def log_orders(count: int) -> float:
    """The log of the number of orders of so many levels, in which a reversed one is the same."""
    return float(gammaln(count + 1) - np.log(2))


class Partitions:
    """`paths` are orders worth considering, and `stated` are the user's own partitions."""

    def __init__(
        self, measured: Measurements, paths: Sequence[np.ndarray] = (), stated: Sequence[np.ndarray] = ()
    ) -> None:
        self.spreads, self.count, self._paths = whitenings(measured), len(measured.scores), paths
        ends = np.array([np.zeros(self.count, int), np.arange(self.count)])
        self.no_effect, self.apart = (self.evidence(membership) for membership in ends)
        alone = np.logaddexp(self.apart + np.log(PRIOR["apart"]), self.best_path[1] + np.log(PRIOR["path"]))
        found = [(ends, np.array([self.no_effect + np.log(PRIOR["no effect"]), alone])), *self._searched()]
        self.open = tuple(map(np.concatenate, zip(*found, strict=True)))  # before any are stated
        found += [
            (
                membership[None],
                np.array([self.stated_evidence(membership) + np.log(STATED_PRIOR / len(stated))]),
            )
            for membership in stated
        ]
        memberships, log_masses = map(np.concatenate, zip(*found, strict=True))
        # Each group goes by its first level, so that equal partitions are equal rows.
        named = np.array([(row[:, None] == row).argmax(axis=1) for row in memberships])
        self.memberships, which = np.unique(named, axis=0, return_inverse=True)
        self.weights = np.bincount(which.ravel(), np.exp(log_masses - logsumexp(log_masses)))

    def evidence(self, membership: np.ndarray) -> float:
        """Of groups of equal levels."""
        return float(logsumexp([one.of_partition(membership, WIDTHS["equal"]) for one in self.spreads]))

    def stated_evidence(self, membership: np.ndarray) -> float:
        """An expert may mean equal levels, like ones, or ones that are merely closer to each other."""
        readings = [*WIDTHS.values(), _LOOSE]
        found = [one.of_partition(membership, widths) for one in self.spreads for widths in readings]
        return float(logsumexp(found) - np.log(len(readings)))

    def path_evidence(self, order: np.ndarray, stated: bool = False) -> float:
        """A stated order may have long steps and short ones. With those a found one would mimic groups."""
        spacings = (True, False) if stated else (True,)
        found = [one.of_path(order, even) for one in self.spreads for even in spacings]
        return float(logsumexp(found) - np.log(len(spacings)))

    @cached_property
    def best_path(self) -> tuple[np.ndarray, float]:
        """The likeliest order that was found, and its evidence times its prior among all orders."""
        paths = [seriate(distances(self.spreads[0].means)), *self._paths]
        found = [self.path_evidence(path) for path in paths]
        return paths[int(np.argmax(found))], max(found) - log_orders(self.count)

    def _searched(self) -> list[tuple[np.ndarray, np.ndarray]]:
        rng, found = np.random.default_rng(0), []
        most = max(_WORK // self.count, _FEWEST_PARTICLES)
        for kind, widths in WIDTHS.items():
            # Levels that are merely alike must gather in twos on average, or any close pair would do.
            priors = size_priors(self.count, max(self.count // (2 if widths.any() else 1), 2))
            for one in self.spreads:
                shares = one.shares(widths)
                for _ in range(_PASSES):
                    memberships, log_masses = filtered(one.sums(shares), shares, priors, most, rng)
                    found.append((memberships, log_masses + one.log_prior + np.log(PRIOR[kind] / _PASSES)))
        return found

    @cached_property
    def together(self) -> np.ndarray:
        """(C, C): the probability that two levels are in one group."""
        shares = np.zeros((self.count, self.count))
        for membership, weight in zip(self.memberships, self.weights, strict=True):
            shares += weight * (membership[:, None] == membership)
        return shares.round(10).clip(0, 1)

    def probability(self, membership: np.ndarray) -> float:
        """Of exactly this partition."""
        named = (membership[:, None] == membership).argmax(axis=1)
        return float(self.weights[(self.memberships == named).all(axis=1)].sum())

    @cached_property
    def best(self) -> tuple[np.ndarray, float]:
        """The partition of highest expected adjusted Rand index (Fritsch and Ickstadt 2009), and that."""
        apart = 1 - self.together[np.triu_indices(self.count, 1)]
        most = max(_COMPARED_CELLS // len(apart), 30)
        likeliest = np.argsort(-self.weights, kind="stable")[:most]
        cuts = cut_tree(linkage(apart, "average")).T[:: -(-self.count // most)]
        choices = np.r_[self.memberships[likeliest[:50]], cuts]
        chosen, true = (
            same_group(rows).astype(np.float32) for rows in (choices, self.memberships[likeliest])
        )
        pairs, true_pairs = chosen.sum(axis=1, dtype=float)[:, None], true.sum(axis=1, dtype=float)
        chance = pairs * true_pairs / len(apart)
        reach = (pairs + true_pairs) / 2 - chance
        indices = np.where(reach > 1e-6, (chosen @ true.T - chance) / np.maximum(reach, 1e-6), 1.0)
        expected = np.round(indices @ self.weights[likeliest] / self.weights[likeliest].sum(), 9)
        return choices[np.argmax(expected)], float(expected.max())
