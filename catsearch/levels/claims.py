"""The verdict on a user's hypothesis, from the same evidence that gives the groups."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from catsearch.gp.criteria import DECISIVE
from catsearch.levels.partitions import PRIOR, WIDTHS, Partitions, log_orders, same_group


class Claim(NamedTuple):
    """A hypothesis in level codes."""

    name: str
    factor: int
    kind: str  # "groups" or "order"
    content: tuple | None  # None if it rules nothing out

    @property
    def membership(self) -> np.ndarray:
        assert self.content is not None
        sizes = [len(group) for group in self.content]
        return np.repeat(np.arange(len(sizes)), sizes)[np.argsort(np.concatenate(self.content))]


def _contradict(memberships: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """Groups that only split the stated ones further leave them standing. One group is no rival."""
    same = same_group(memberships)
    return (same & ~same_group(stated)).any(axis=-1) & ~same.all(axis=-1)


def _is_along(order: tuple, path: np.ndarray) -> bool:
    return order in (tuple(path), tuple(path[::-1]))


def judged(claim: Claim, partitions: Partitions | None, shown: np.ndarray | None = None) -> dict[str, Any]:
    """The verdict, and the log Bayes factors behind it. With no partitions, the runs could tell nothing.

    `shown` is the order that the levels' responses show of themselves, if there is one.
    """
    gain, lead, agreed = np.nan if partitions is None else 0.0, np.nan, True
    if partitions is not None and claim.content is not None:
        if claim.kind == "groups":
            evidence, (memberships, log_masses) = (
                partitions.stated_evidence(claim.membership),
                partitions.open,
            )
            if (rivals := _contradict(memberships, claim.membership)).any():
                lead = evidence - logsumexp(log_masses[rivals]) + np.log(sum(PRIOR[kind] for kind in WIDTHS))
            best = partitions.best[0]
            agreed = 1 < len(set(best)) < len(best) and not _contradict(best, claim.membership)
        else:
            evidence, path = partitions.path_evidence(np.array(claim.content), True), partitions.best_path[0]
            if not _is_along(claim.content, path):
                lead = evidence - partitions.path_evidence(path, True) + log_orders(len(path))
        gain = evidence - max(partitions.no_effect, partitions.apart)
        if claim.kind == "order" and shown is not None and _is_along(claim.content, shown):
            # Unrelated levels would fall into the stated order once among all orders.
            gain, lead = max(gain, log_orders(len(shown))), np.nan
    if np.isnan(gain):
        verdict = "untested"
    elif gain < -DECISIVE or lead < -DECISIVE:
        verdict = "rejected"
    else:
        verdict = "supported" if gain > DECISIVE and agreed else "indistinguishable"
    return {
        "claim": claim.kind,
        "verdict": verdict,
        "gain_over_no_structure": float(gain),
        "lead_over_best_rival": float(lead),
    }
