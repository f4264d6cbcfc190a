"""The steps on offer at each trial: every allowed move, from a few leaders and from members of the front."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from catsearch import heuristics
from catsearch.search.candidate import Candidate
from catsearch.search.features import Records, state_of
from catsearch.search.objectives import Front
from catsearch.search.pool import CandidatePool
from catsearch.search.ranking import distinct, scorer_for
from catsearch.space.proposals import proposals


class Outcome(NamedTuple):
    child: Candidate
    leader_gain: float  # in the logs of the ranking score's rise and of the error, if it leads
    front_gain: float  # as a share of the hypervolume


class Steps:
    """A step is a parent's place times the number of proposals, plus a proposal's place."""

    def __init__(self, pool: CandidatePool) -> None:
        self.pool, self.proposals = pool, proposals(pool.space)
        self._front, self._records = (
            Front(max(len(pool.space.runs), 20)),
            Records(self.proposals, pool.space.runs),
        )
        self._spent: dict[Candidate, np.ndarray] = defaultdict(lambda: np.zeros(len(self.proposals), bool))
        self._trials = 0
        for candidate in pool.ranked():
            self._front.add(candidate)

    def offer(self) -> bool:
        """Set out the parents, their features and the open steps. False if the space is used up."""
        ranked, plain = self.pool.ranked(), self.pool.space.plain.output
        # One line of descent keeps y as it is, lest a transform that flatters the first fits rule all.
        untransformed = [candidate for candidate in ranked if candidate.structure.output == plain][:1]
        front = sorted(self._front.members(), key=lambda candidate: self._spent[candidate].sum())
        wanted = dict.fromkeys([*distinct(ranked, 2), *untransformed, *front[: heuristics.FRONT_PARENTS]])
        self.parents = [one for one in wanted if not self._spent[one].all()]
        self.parents = self.parents or [one for one in ranked if not self._spent[one].all()][:1]
        if not self.parents:
            return False
        self._score = scorer_for(ranked)
        self._lead, self._error = self._score(ranked[0]), ranked[0].fitted.corrected_error
        space = self.pool.space
        self.states = np.array(
            [state_of(one, self._lead - self._score(one), space, self._trials) for one in self.parents]
        )
        self.records = np.array([self._records.of(one) for one in self.parents])
        self.open = np.flatnonzero(~np.concatenate([self._spent[one] for one in self.parents]))
        return True

    def take(self, choice: int) -> Outcome | None:
        """Fit the open step at this place, or close it if it leads to nothing new."""
        place, number = divmod(int(self.open[choice]), len(self.proposals))
        parent, move = self.parents[place], self.proposals[number].move
        self._spent[parent][number], self.open = True, np.delete(self.open, choice)
        structure = self.pool.parent(parent).apply(move)
        if structure is None or structure in self.pool.candidates:
            return None
        child = self.pool.child(parent, move, structure)
        self._trials += 1
        self._records.add(parent, number, self._score(child) - self._score(parent))
        gain = 0.0
        if (rise := self._score(child) - self._lead) > 0:
            gain = np.log1p(rise) + max(np.log(self._error / child.fitted.corrected_error), 0)
        return Outcome(child, float(gain), self._front.add(child))
