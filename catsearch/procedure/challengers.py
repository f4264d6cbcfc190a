"""Members that are no candidates of the search, and that can beat all of those where they suit the runs."""

from contextlib import suppress

import numpy as np

from catsearch import heuristics
from catsearch.clock import Clock
from catsearch.members import Borrowing, GaussianProcess, Member, Networks, Ridges
from catsearch.members.directed import Directed
from catsearch.members.networks import shape_for
from catsearch.members.ridges import layout_for
from catsearch.space.definition import SearchSpace


def challengers(leader: GaussianProcess, space: SearchSpace, seed: int, clock: Clock) -> dict[str, Member]:
    runs, structure, found = leader.runs, leader.estimate.structure, dict[str, Member]()
    with suppress(FloatingPointError, np.linalg.LinAlgError), np.errstate(all="ignore"):
        if runs.donor is not None and not clock.expired():
            found["borrowing"] = Borrowing.fit(runs, seed)
        room = _leaves_room(leader)
        if (
            space.networks
            and room
            and shape_for(runs).size <= heuristics.NETWORK_WEIGHTS
            and not clock.expired()
        ):
            found["networks"] = Networks.fit(runs, seed, None, structure.logged)
            if structure.output != "none":
                found["transformed networks"] = Networks.fit(
                    runs, seed + 1, leader.transform, structure.logged
                )
        few = layout_for(runs).size <= heuristics.PARAMETERS_PER_RUN * len(runs)
        if space.ridges and room and few and not clock.expired():
            found["ridges"] = Ridges.fit(runs, seed, leader.transform, structure.logged)
    return found


def left_out_error(member: Member) -> float:
    """The mean squared cross-validated error, over the variance of y."""
    runs = member.runs
    medians = np.clip(member.transform.inverse(member.left_out.mean), *runs.limits)
    return float(np.mean(runs.weights * (runs.y - medians) ** 2) / runs.y.var())


def error_ratio(member: Member, leader: Member) -> float:
    """Of their squared errors. Directions that are fitted to noisy runs have learned some of that noise.

    Where they use up most of the runs they learn all of it, and then seem to have no noise. Their left-out
    errors allow for refitting to first order only, so the second order is charged here.
    """
    ratio = left_out_error(member) / max(left_out_error(leader), 1e-30)
    if not isinstance(member, Directed):
        return ratio
    noise = np.median(member.noise_variance(member.runs.points) / member.left_out.variance)
    return ratio * (1 + heuristics.NOISY_DIRECTIONS * float(noise)) * _second_order(member)


def _second_order(member: Member) -> float:
    leverage = float(member.left_out.leverage.mean())
    return 1 + (leverage / (1 - leverage)) ** 2


def _leaves_room(leader: GaussianProcess) -> bool:
    """Fitted directions pay where a Gaussian process is neither nearly perfect nor lost in noise."""
    runs, (fewest, most), (least, largest) = leader.runs, heuristics.DIRECTED_RUNS, heuristics.DIRECTED_ERRORS
    return bool(
        fewest <= len(runs) <= most
        and runs.varying_inputs
        and runs.noise_std is None
        and not runs.descriptors
        and least**2 < left_out_error(leader) < largest**2
    )
