"""Where the optimiser sets out from."""

from collections.abc import Callable

import numpy as np

from catsearch import heuristics
from catsearch.estimation.fit import Fit
from catsearch.gp.layout import CORE, Layout, Slot
from catsearch.kernels import Resemblance


def cold_starts(layout: Layout, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The prior's centre, then short lengths with little noise, then draws from the prior.

    The second start is for wiggly functions, which the first would explain away as noise.
    """
    centre, scale, *_ = layout.prior
    starts = [
        centre
        + scale
        * rng.standard_normal(layout.size)
        * (heuristics.START_JITTER if k < 2 else heuristics.START_SCATTER)
        for k in range(max(count, 2))
    ]
    starts[0][layout.lengths] += heuristics.SMOOTH_START
    starts[1][layout.lengths] = centre[layout.lengths] + heuristics.WIGGLY_START
    for slot in layout.slots:
        apart = 1 - np.eye(slot.kernel.n_levels)
        jiggle = 1 + 0.1 * rng.random(len(apart))
        for start, distance in zip(starts, heuristics.START_LEVEL_DISTANCES, strict=False):
            shared = np.exp(-(distance**2))
            seen = Resemblance(1 - (1 - shared) * apart, distance * apart * jiggle * jiggle[:, None])
            start[slot.parameters] = slot.kernel.start(seen)
    if (first := layout.precision if layout.nugget is None else layout.nugget) is not None:
        starts[1][first] = centre[first] + heuristics.WIGGLY_START_NOISE
    return starts[:count]


def inherited_theta(
    layout: Layout, parent: np.ndarray, parent_layout: Layout
) -> tuple[np.ndarray, list[Slot]]:
    """The parent's parameters where they apply, and the slots whose level kernels are new."""
    theta = layout.prior.centre.copy()
    for key, span in layout.blocks.items():
        in_core = key._replace(term=CORE)
        sources = [key, in_core, in_core._replace(column=None)] if key.kind == "length" else [key]
        source = next((parent_layout.blocks[name] for name in sources if name in parent_layout.blocks), None)
        changed = key.kind == "output" and parent_layout.structure.output != layout.structure.output
        if source is not None and key.kind != "levels" and not changed:
            theta[span] = parent[source]
    renewed = []
    earlier = {slot.key: slot for slot in parent_layout.slots}
    for slot in layout.slots:
        before = earlier.get(slot.key) or earlier.get(slot.key._replace(term=CORE))
        copied = None if before is None else slot.kernel.start_from(before.kernel, parent[before.parameters])
        if copied is not None:
            theta[slot.parameters] = copied
        elif slot.kernel.size:
            renewed.append(slot)
    return theta, renewed


def inherited_starts(
    layout: Layout, parent: Fit, parent_layout: Layout, views: Callable[[int], list[Resemblance]]
) -> list[np.ndarray]:
    """The parent's parameters where they apply. A new level kernel starts from each view of its factor."""
    theta, renewed = inherited_theta(layout, parent.theta, parent_layout)
    if layout.precision is not None and parent_layout.precision is None:
        theta[layout.precision] = -np.log(parent.core_variance)
    # A nugget tuned to the parent's exact fit would make any change look catastrophic.
    if layout.nugget is not None:
        least = np.log(heuristics.INHERITED_NOISE_SHARE * parent.misfit + 1e-16)
        theta[layout.nugget] = max(theta[layout.nugget], least)
    starts = [theta.copy() for _ in range(max((len(views(slot.factor)) for slot in renewed), default=1))]
    for slot in renewed:
        for k, start in enumerate(starts):
            seen = views(slot.factor)
            start[slot.parameters] = slot.kernel.start(seen[min(k, len(seen) - 1)])
    return starts
