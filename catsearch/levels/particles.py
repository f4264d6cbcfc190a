"""Sum over the partitions of the levels with a particle filter, which places one level after another."""

import numpy as np
from scipy.special import gammaln

from catsearch.levels.evidence import GroupSums

CONCENTRATION = 2.0  # of the Dirichlet prior on the groups' sizes
_NEGLIGIBLE = 25.0  # in log weight below the best particle


def size_priors(count: int, most_groups: int) -> np.ndarray:
    """[levels placed, groups among them]: the log factor V of Miller and Harrison (2018).

    The levels are dealt to k groups, some of which may stay empty. The prior of k falls as 1/k from 2 on.
    """
    k, found = np.arange(2, most_groups + 1), np.arange(count + 2)[:, None]
    ways = gammaln(k + 1) - gammaln(np.maximum(k - found, 0) + 1) - np.log(k * np.sum(1 / k))
    ways = np.where(k >= found, ways + gammaln(CONCENTRATION * k), -1e300)
    return np.array([np.logaddexp.reduce(ways - gammaln(CONCENTRATION * k + n), 1) for n in range(count + 1)])


def _survivors(log_weights: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Fearnhead and Clifford's (2003) unbiased thinning: heavy particles stay, and light ones draw lots."""
    alive = np.flatnonzero(log_weights > log_weights.max() - _NEGLIGIBLE)
    if len(alive) <= most:
        return alive, log_weights[alive]
    weights = np.exp(log_weights[alive] - log_weights.max())
    ordered = np.sort(weights)[::-1]
    cuts = np.cumsum(ordered[::-1])[::-1][:most] / (most - np.arange(most))
    cut = cuts[np.argmax(ordered[:most] <= cuts)]
    drawn = np.diff(np.floor(np.cumsum(np.minimum(weights / cut, 1)) + rng.random()), prepend=0) > 0
    return alive[drawn], np.log(np.maximum(weights[drawn], cut)) + log_weights.max()


def filtered(
    levels: GroupSums, shares: np.ndarray, priors: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """At most so many partitions (particles, C), and their log prior times evidence. `priors` are V's.

    Particles share their groups, which stand in one pool. Its first entry is the empty group.
    """
    pool = GroupSums(*(np.zeros_like(part[:1]) for part in levels))
    evidence, sizes, log_weights = np.zeros((3, 1))
    groups, memberships = np.zeros((1, 1), int), np.zeros((1, len(levels.own)), int)
    for placed, level in enumerate(rng.permutation(len(levels.own))):
        joined = GroupSums(*(part + own[level] for part, own in zip(pool, levels, strict=True)))
        joined_evidence, counts = joined.log_evidence(shares), np.count_nonzero(groups, axis=1)[:, None]
        places = np.arange(groups.shape[1])
        children = log_weights[:, None] + (joined_evidence - evidence + np.log(sizes + CONCENTRATION))[groups]
        children += priors[placed + 1, np.maximum(counts, places + 1)] - priors[placed, counts]
        children[places > counts] = -np.inf
        kept, log_weights = _survivors(children.ravel(), most, rng)
        parents, place = np.divmod(kept, len(places))
        groups, memberships = groups[parents], memberships[parents]
        groups[np.arange(len(kept)), place] += len(sizes)
        memberships[:, level] = place
        if groups[:, -1].any():
            groups = np.pad(groups, ((0, 0), (0, 1)))
        used, renumbered = np.unique(groups, return_inverse=True)
        groups = renumbered.reshape(groups.shape)
        pool = GroupSums(*(np.concatenate(pair)[used] for pair in zip(pool, joined, strict=True)))
        evidence, sizes = np.r_[evidence, joined_evidence][used], np.r_[sizes, sizes + 1][used]
    return memberships, log_weights
