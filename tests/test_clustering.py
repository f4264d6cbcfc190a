import numpy as np
import pytest
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import silhouette_score

from catsearch.gp.clustering import as_grouping, cuts, distances, seriate, silhouette


def test_distances_are_root_mean_squares_also_in_a_stack():
    stack = 1e6 + np.random.default_rng(0).random((3, 7, 4))
    assert np.allclose(distances(stack), [squareform(pdist(rows)) / 2 for rows in stack], atol=1e-7)


@pytest.mark.parametrize("count", [3, 4, 9, 60])
def test_cuts_agree_with_scipy_and_scikit_learn(count):
    for seed in range(5):
        condensed = pdist(np.random.default_rng(seed).standard_normal((count, 2)))
        distance, tree = squareform(condensed), linkage(condensed, "average")
        found = cuts(distance, 8)
        expected = {as_grouping(cut_tree(tree, k).ravel()) for k in range(2, min(8, count - 1) + 1)}
        assert set(map(as_grouping, found)) == expected
        widths = [silhouette_score(distance, membership, metric="precomputed") for membership in found]
        assert [silhouette(distance, membership) for membership in found] == pytest.approx(widths)
        assert widths == sorted(widths, reverse=True)


def test_cuts_of_few_or_equal_levels():
    assert cuts(np.zeros((1, 1)), 8) == cuts(1 - np.eye(2), 8) == []
    assert len(cuts(np.zeros((5, 5)), 8)) == 3


def test_seriate_unrolls_a_horseshoe():
    angle = np.random.default_rng(0).permutation(np.linspace(0, 1.6 * np.pi, 20))
    steps = np.diff(angle[seriate(distances(np.c_[np.cos(angle), np.sin(angle)]))])
    assert np.all(steps > 0) or np.all(steps < 0)
