"""The expert's hypotheses as candidates of the search. `levels.claims` gives the verdict on each."""

from catsearch.kernels import Cosine, Factor, LevelKernel, Nested, Ordinal
from catsearch.levels.claims import Claim
from catsearch.search.candidate import Candidate
from catsearch.search.pool import CandidatePool
from catsearch.space.bound import BoundSpace
from catsearch.space.definition import Hypothesis
from catsearch.space.moves import Move


def _embodied(hypothesis: Hypothesis, space: BoundSpace) -> tuple[Claim, list[LevelKernel]]:
    """Raises InputError if the hypothesis names a column or a level that the table lacks."""
    f, groups, order = space.schema.factor_index(hypothesis.factor), hypothesis.groups, hypothesis.order or ()
    factor = Factor(hypothesis.factor, space.schema.factors[hypothesis.factor])
    kernels: list[LevelKernel]
    if groups:
        kernels = [Nested(groups), Nested(groups, "he"), Nested(groups, variances=True)]
    else:
        kernels = [Ordinal(order), Ordinal(order, smooth=True), Ordinal(order, variances=True), Cosine(order)]
        kernels.append(Ordinal(order, "spline"))  # few parameters, however many levels
    bound, kind = (
        list(dict.fromkeys(kernel.bind(factor) for kernel in kernels)),
        "groups" if groups else "order",
    )
    # One group, a group for each level and an order of two levels all come down to compound symmetry.
    content = bound[0].claims().get(kind)
    return Claim(hypothesis.name, f, kind, content), bound if content else []


class Hypotheses:
    """Those of the search space, and one for each ordered pandas category."""

    def __init__(self, space: BoundSpace) -> None:
        stated = list(space.definition.hypotheses) + [
            Hypothesis(name=f"order of {name}", factor=name, order=order)
            for name, order in space.schema.ordered.items()
            if len(order) > 2
        ]
        self.claims = dict(_embodied(hypothesis, space) for hypothesis in stated)
        self.kernels = {kernel for kernels in self.claims.values() for kernel in kernels}

    def names(self, candidate: Candidate) -> str:
        """The hypotheses that the candidate embodies."""
        kernels = dict(candidate.structure.core.levels)
        return ", ".join(
            claim.name
            for claim in self.claims
            if claim.content
            and claim.factor in kernels
            and kernels[claim.factor].claims().get(claim.kind) == claim.content
        )

    def fit(self, pool: CandidatePool) -> None:
        """Put each hypothesis in the leader's place, so that it can earn weight like any other candidate."""
        for leader in pool.ranked()[:1]:
            for claim, kernels in self.claims.items():
                for kernel in kernels:
                    if not pool.out_of_time():
                        pool.step(leader, Move("stated", kernel, claim.factor))
