"""The expert's hypotheses: fit each in the leader's setting, and give it a verdict."""

from typing import Any

import numpy as np

from catsearch.kernels import CompoundSymmetry, Cosine, Factor, LevelKernel, Nested, Ordinal
from catsearch.search.candidates import Candidate, Pool
from catsearch.space.definition import Hypothesis
from catsearch.space.moves import Move
from catsearch.space.scope import Scope

DECISIVE = 3.0  # log evidence: odds of 20 to 1


def _kernels(hypothesis: Hypothesis) -> list[LevelKernel]:
    if hypothesis.groups:
        return [
            Nested(hypothesis.groups, "he"),
            Nested(hypothesis.groups),
            Nested(hypothesis.groups, variances=True),
        ]
    order = hypothesis.order or ()
    return [Ordinal(order), Ordinal(order, smooth=True), Ordinal(order, variances=True), Cosine(order)]


class Hypotheses:
    """Those of the search space, and one for each ordered pandas category."""

    def __init__(self, scope: Scope) -> None:
        schema = scope.schema
        self.stated = list(scope.space.hypotheses) + [
            Hypothesis(name=f"order of {name}", factor=name, order=order)
            for name, order in schema.ordered.items()
            if len(order) > 2
        ]
        self.factors = [schema.factor_index(hypothesis.factor) for hypothesis in self.stated]
        self.bound = [
            [kernel.bind(Factor(h.factor, schema.factors[h.factor])) for kernel in _kernels(h)]
            for h in self.stated
        ]
        self.kernels = {kernel for kernels in self.bound for kernel in kernels}
        self.verdicts: list[dict[str, Any]] = []

    def names(self, candidate: Candidate) -> str:
        """The hypotheses that the candidate embodies."""
        claims = {f: kernel.claims() for f, kernel in candidate.structure.core.levels}
        return ", ".join(
            hypothesis.name
            for hypothesis, f, kernels in zip(self.stated, self.factors, self.bound, strict=True)
            if claims.get(f) and claims[f] == kernels[0].claims()
        )

    def test(self, pool: Pool) -> None:
        """Compare each hypothesis with no structure, and with the best rival claim of its kind.

        All share the leader's other choices, so that only the claim differs.
        """
        if not (self.stated and pool.ranked()):
            return
        leader = pool.ranked()[0]

        def best(moves: list[Move]) -> float:
            structures = [(move, pool.parent(leader).apply(move)) for move in moves]
            return max(
                (pool.child(leader, move, s, patient=True).score for move, s in structures if s),
                default=-np.inf,
            )

        scores = [
            best([Move("stated", kernel, f) for kernel in kernels])
            for f, kernels in zip(self.factors, self.bound, strict=True)
        ]
        for hypothesis, f, kernels, score in zip(self.stated, self.factors, self.bound, scores, strict=True):
            plain = [CompoundSymmetry(n_levels=kernels[0].n_levels, variances=on) for on in (False, True)]
            gain = score - best([Move("stated", kernel, f) for kernel in plain])
            best([Move(kernels[0].name, 0, f)])  # what the data would have claimed by themselves
            claim = kernels[0].claims()
            rivals = [
                candidate.score
                for candidate in pool.ranked()
                if (kernel := dict(candidate.structure.core.levels).get(f))
                and kernel.claims().keys() == claim.keys()
                and kernel.claims() != claim
                and candidate.structure.with_core(candidate.structure.core.with_levels({f: plain[0]}))
                == leader.structure.with_core(leader.structure.core.with_levels({f: plain[0]}))
            ]
            lead = score - max(rivals, default=-np.inf)
            # Levels in the true groups may be graded within them, so a rival alone rejects no clear gain.
            if gain > DECISIVE and lead > -max(DECISIVE, gain):
                verdict = "supported"
            else:
                verdict = "rejected" if min(gain, lead) < -DECISIVE else "indistinguishable"
            self.verdicts.append(
                {
                    "name": hypothesis.name,
                    "factor": hypothesis.factor,
                    "claim": "groups" if hypothesis.groups else "order",
                    "verdict": verdict,
                    "gain_over_no_structure": gain,
                    "lead_over_best_rival": lead if rivals else np.nan,
                }
            )
