"""Which inputs vary together in a table."""

from itertools import combinations

import numpy as np
from scipy import stats
from scipy.linalg import orth

from catsearch.data.schema import Points, Schema
from catsearch.data.text import listed

_STRONG = 0.4  # canonical correlation
_FALSE_ALARMS = 0.01  # over all pairs
_MOST_ROWS = 2000


def varying_together(schema: Schema, points: Points) -> str | None:
    """The inputs that depend on one another, in words, or None."""
    points = points.take(slice(None, None, -(-points.n_rows // _MOST_ROWS)))
    ranks = stats.rankdata(points.x, axis=0)
    features = [np.c_[rank, (rank - rank.mean()) ** 2 / len(rank)] for rank in ranks.T]
    features += [codes[:, None] == np.unique(codes) for codes in points.z.T]
    by_name = dict(zip([*schema.numeric, *schema.factors], features, strict=True))
    bases = {name: orth(by_name[name] - by_name[name].mean(axis=0), 1e-9) for name in schema.columns}
    pairs = list(combinations([name for name, basis in bases.items() if basis.size], 2))
    # An input that rests at some levels follows their factor by definition.
    pairs = [pair for pair in pairs if not set(pair) & set(schema.conditions)]
    found = []
    for a, b in pairs:
        overlap = bases[a].T @ bases[b]
        # Pillai's trace: Pearson's chi-square for two factors, and a rank test for two numbers.
        if (trace := np.sum(overlap**2)) > _STRONG**2:
            significant = stats.chi2.sf(points.n_rows * trace, overlap.size) < _FALSE_ALARMS / len(pairs)
            if significant and np.linalg.norm(overlap, 2) > _STRONG:
                found.append(f"{a!r} with {b!r}")
    if found:
        return listed(found)
    return listed(map(repr, _tied_by_a_sum(schema, points.x))) or None


def _tied_by_a_sum(schema: Schema, x: np.ndarray) -> list[str]:
    """Numbers that the others nearly determine, as the parts of a mixture do although no pair shows it."""
    varying = np.flatnonzero(np.ptp(x, axis=0) > 0)
    if len(varying) < 3 or len(x) < 2 * len(varying) + 10:
        return []
    inflation = np.linalg.inv(np.corrcoef(x[:, varying].T) + 1e-9 * np.eye(len(varying))).diagonal()
    return sorted(schema.numeric[j] for j in varying[inflation > 20])
