"""The members' means without their variances, for callers that ask one row at a time or a great many."""

from collections.abc import Sequence

import numpy as np

from catsearch.data.schema import Points
from catsearch.gp.flat import flattened, means_at
from catsearch.gp.untried import n_described
from catsearch.members import GaussianProcess, Member


class Means:
    """All Gaussian processes answer in one compiled call, and the other members one by one.

    Through a soft link, a mean depends on its variance. With `before_links`, such a member gives the mean of
    its process, and the caller sees to the link.
    """

    def __init__(self, members: Sequence[Member], before_links: bool = False) -> None:
        processes = {
            k: member.posterior
            for k, member in enumerate(members)
            if isinstance(member, GaussianProcess) and (before_links or not member.has_soft_link)
        }
        self._others = {k: member for k, member in enumerate(members) if k not in processes}
        self._places, self._count = np.array(list(processes), dtype=np.intp), len(members)
        # Taken one at a time, all unseen levels are alike.
        self._unseen = n_described(members[0].runs)
        self._flat = flattened(list(processes.values()), self._unseen + 1) if processes else None

    def __call__(self, points: Points) -> np.ndarray:
        """(members, rows), each on its member's transformed scale."""
        means = np.empty((self._count, points.n_rows))
        if self._flat:
            x, z = np.ascontiguousarray(points.x), np.minimum(points.z, self._unseen, order="C")
            means[self._places] = means_at(x, z, *self._flat)
        for k, member in self._others.items():
            means[k] = member.mean(points)
        return means
