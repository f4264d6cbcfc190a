"""How the levels of a factor relate, in level codes. See docs/levels.md."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from catsearch.ensemble.average import Ensemble
from catsearch.gp.clustering import Grouping, as_grouping, seriate
from catsearch.levels.claims import Claim, judged
from catsearch.levels.differences import Profile, profile
from catsearch.levels.effects import Effects, Measurements
from catsearch.levels.ordering import supported_order
from catsearch.levels.partitions import Partitions
from catsearch.levels.responses import Responses
from catsearch.members import GaussianProcess

NO_EFFECT, GROUPS, ALL_DIFFERENT, UNDECIDED = "no effect", "groups", "all different", "too few runs to say"
SURE = 0.75  # the expected agreement with the truth from which a partition is a finding
_RUNS_PER_CELL = 3  # of two factors' levels, below which groups are not sought within the other's
_MOST_CONTEXTS = 6


class Context(NamedTuple):
    """The groups among the runs at one level of another factor."""

    factor: int
    level: int
    groups: Grouping


class Relations(NamedTuple):
    groups: Grouping  # the best partition
    order: tuple[int, ...] | None
    together: np.ndarray  # (C, C): the probability that two levels are in one group
    distance: np.ndarray  # (C, C): root mean square gap between the levels' responses, in the units of y
    finding: str = UNDECIDED
    probability: float = np.nan  # of exactly these groups
    agreement: float = np.nan  # their expected adjusted Rand index with the true ones
    finer: Grouping | None = None  # if groups nest
    coarser: Grouping | None = None
    contexts: tuple[Context, ...] = ()  # if they depend on another factor


def level_correlation(ensemble: Ensemble, factor: int) -> np.ndarray:
    """The prior correlation between levels at equal other inputs, averaged over the members that have one."""
    matrices = [member.level_correlation(factor) for member in ensemble.members]
    if not (known := [k for k, matrix in enumerate(matrices) if matrix is not None]):
        return np.eye(ensemble.runs.n_levels[factor])
    return np.average(np.array([matrices[k] for k in known]), axis=0, weights=ensemble.weights[known])


def _finding(membership: np.ndarray, agreement: float) -> str:
    if agreement < SURE:
        return UNDECIDED
    return {len(membership): ALL_DIFFERENT, 1: NO_EFFECT}.get(len(set(membership)), GROUPS)


def _sure_groups(measured: Measurements) -> Grouping | None:
    if len(measured.scores) < 3:
        return None
    membership, agreement = Partitions(measured).best
    return as_grouping(membership) if _finding(membership, agreement) == GROUPS else None


class FactorStudy:
    """All that is asked of one factor, each part on first use."""

    def __init__(self, ensemble: Ensemble, factor: int, claims: Sequence[Claim] = ()) -> None:
        self.ensemble, self.factor, self.runs = ensemble, factor, ensemble.runs
        self.claims = [claim for claim in claims if claim.factor == factor]
        self.count, self.responses = self.runs.n_levels[factor], Responses(ensemble, factor)

    @cached_property
    def effects(self) -> Effects | None:
        """None if the runs cannot tell levels apart at all."""
        if self.runs.constant or self.factor not in self.runs.varying_factors or len(self.runs) < 4:
            return None
        processes = [member for member in self.ensemble.members if isinstance(member, GaussianProcess)]
        try:
            leader = processes[0] if processes else GaussianProcess.fit(self.runs, 0)
            return Effects(leader.estimate, self.runs, self.factor)
        except FloatingPointError:
            return None

    @cached_property
    def measured(self) -> Measurements | None:
        return self.effects.measured() if self.effects else None

    @cached_property
    def partitions(self) -> Partitions | None:
        stated = [claim.membership for claim in self.claims if claim.kind == "groups" and claim.content]
        if self.measured is None:
            return None
        paths = [seriate(self.responses.distance)]
        found = Partitions(self.measured, paths)
        # A stated partition can settle what the runs leave open, and never overturns what they show.
        return Partitions(self.measured, paths, stated) if stated and found.best[1] < SURE else found

    @cached_property
    def profile(self) -> Profile:
        if self.effects is not None:
            return profile(self.effects)
        unknown = np.diag(np.full(self.count, 0.0 if self.runs.constant else np.inf))
        return Profile(np.full((self.count, 1), self.runs.y.mean()), np.minimum(unknown, 1e300), 1.0)

    @cached_property
    def verdicts(self) -> dict[str, dict[str, Any]]:
        asked = self.partitions is not None and any(claim.kind == "order" for claim in self.claims)
        shown = supported_order(self.responses, None) if asked else None
        return {claim.name: judged(claim, self.partitions, shown) for claim in self.claims}

    def within(self, factor: int, level: int) -> Partitions | None:
        """The posterior for the effects at one level of another factor."""
        if self.effects is None or not len(
            rows := np.flatnonzero(self.effects.runs.points.z[:, factor] == level)
        ):
            return None
        return Partitions(self.effects.measured(rows))

    def relations(self) -> Relations:
        distance = self.responses.distance
        if (partitions := self.partitions) is None:
            return Relations((tuple(range(self.count)),), None, np.ones_like(distance), distance)
        membership, agreement = partitions.best
        groups, finding = as_grouping(membership), _finding(membership, agreement)
        return Relations(
            groups,
            None if len(groups) == 1 else self._order(membership if finding == GROUPS else None),
            partitions.together,
            distance,
            finding,
            partitions.probability(membership),
            agreement,
            *(self._nesting(groups) if finding == GROUPS else (None, None)),
            contexts=self._contexts(groups) if len(groups) > 1 else (),
        )

    def _order(self, membership: np.ndarray | None) -> tuple[int, ...] | None:
        """A stated order that is supported, or else one that the responses show and that parts no group."""
        for claim in sorted(
            self.claims, key=lambda claim: -self.verdicts[claim.name]["gain_over_no_structure"]
        ):
            if (
                claim.kind == "order"
                and claim.content
                and self.verdicts[claim.name]["verdict"] == "supported"
            ):
                first, last = self.responses.curves[[claim.content[0], claim.content[-1]]].mean(axis=1)
                return claim.content if first <= last else claim.content[::-1]
        if (order := supported_order(self.responses, membership)) is None:
            return None
        if membership is not None and np.count_nonzero(np.diff(membership[order])) >= len(set(membership)):
            return None
        return tuple(order.tolist())

    def _nesting(self, groups: Grouping) -> tuple[Grouping | None, Grouping | None]:
        """The same question, asked within each group and among the groups."""
        assert self.measured is not None
        finer = []
        for group in groups:
            parts = _sure_groups(self.measured.merged([[level] for level in group])) or [range(len(group))]
            finer += [tuple(group[k] for k in part) for part in parts]
        families = _sure_groups(self.measured.merged(groups))
        coarser = families and tuple(
            tuple(sorted(a for g in family for a in groups[g])) for family in families
        )
        return tuple(sorted(finer)) if len(finer) > len(groups) else None, coarser

    def _contexts(self, groups: Grouping) -> tuple[Context, ...]:
        """Sure partitions at each level of the factor that most changes the effects, if they differ."""
        runs, effects = self.runs, self.effects
        most = min(len(runs) / (_RUNS_PER_CELL * self.count), _MOST_CONTEXTS)
        others = [f for f in runs.varying_factors if f != self.factor and runs.n_levels[f] <= most]
        if effects is None or not others or self.count < 3:
            return ()

        def bond(f: int) -> float:
            same = effects.runs.points.z[:, f, None] == effects.runs.points.z[:, f]
            return float(effects.own[same].mean() - effects.own.mean())

        other, found = max(others, key=bond), []
        for level in range(runs.n_levels[other]):
            if (partitions := self.within(other, level)) and _finding(*partitions.best) != UNDECIDED:
                found.append(Context(other, level, as_grouping(partitions.best[0])))
        return tuple(found) if len({context.groups for context in found}) > 1 else ()
