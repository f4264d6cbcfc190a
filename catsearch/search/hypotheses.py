"""The expert's hypotheses: fit each in a leading candidate's setting, and give it a verdict."""

from typing import Any, NamedTuple

import numpy as np

from catsearch.gp.criteria import DECISIVE
from catsearch.kernels import (
    CompoundSymmetry,
    Cosine,
    Factor,
    LevelKernel,
    Nested,
    NoEffect,
    Ordinal,
    Structure,
)
from catsearch.search.candidate import Candidate
from catsearch.search.pool import CandidatePool
from catsearch.space.bound import BoundSpace
from catsearch.space.definition import Hypothesis
from catsearch.space.moves import Move


class _Claim(NamedTuple):
    """A hypothesis on the codes of its factor."""

    hypothesis: Hypothesis
    factor: int
    kind: str  # "groups" or "order"
    kernels: list[LevelKernel]  # that embody it; none if it rules nothing out

    @property
    def content(self) -> tuple | None:
        return self.kernels[0].claims()[self.kind] if self.kernels else None

    def is_contradicted_by(self, other: tuple | None) -> bool:
        """Groups that only split the stated ones further leave them standing."""
        if other is None or self.content is None or other == self.content:
            return False
        return self.kind == "order" or not all(
            any(set(part) <= set(group) for group in self.content) for part in other
        )


def _claim(hypothesis: Hypothesis, space: BoundSpace) -> _Claim:
    """Raises InputError if the hypothesis names a column or a level that the table lacks."""
    f, groups, order = space.schema.factor_index(hypothesis.factor), hypothesis.groups, hypothesis.order or ()
    factor = Factor(hypothesis.factor, space.schema.factors[hypothesis.factor])
    kernels: list[LevelKernel]
    if groups:
        kernels = [Nested(groups), Nested(groups, "he"), Nested(groups, variances=True)]
    else:
        kernels = [Ordinal(order), Ordinal(order, smooth=True), Ordinal(order, variances=True), Cosine(order)]
        kernels.append(Ordinal(order, "spline"))  # few parameters, however many levels
    bound = list(dict.fromkeys(kernel.bind(factor) for kernel in kernels))
    # One group, a group for each level and an order of two levels all come down to compound symmetry.
    return _Claim(hypothesis, f, "groups" if groups else "order", bound if bound[0].claims() else [])


class Hypotheses:
    """Those of the search space, and one for each ordered pandas category."""

    def __init__(self, space: BoundSpace) -> None:
        stated = list(space.definition.hypotheses) + [
            Hypothesis(name=f"order of {name}", factor=name, order=order)
            for name, order in space.schema.ordered.items()
            if len(order) > 2
        ]
        self.claims = [_claim(hypothesis, space) for hypothesis in stated]
        self.kernels = {kernel for claim in self.claims for kernel in claim.kernels}
        self.verdicts: list[dict[str, Any]] = []

    def names(self, candidate: Candidate) -> str:
        """The hypotheses that the candidate embodies."""
        return ", ".join(
            claim.hypothesis.name
            for claim in self.claims
            if claim.content and _claimed(candidate.structure, claim) == claim.content
        )

    def test(self, pool: CandidatePool) -> None:
        """Compare each hypothesis with no structure, and with the best rival claim of its kind.

        All share one leading candidate's other choices, so that only the claim differs.
        """
        if not (self.claims and pool.ranked()):
            return
        settings = {f: _setting(pool, f) for f in dict.fromkeys(claim.factor for claim in self.claims)}
        # All are fitted before any is judged, since each is a rival of the others.
        scores = [_fit(pool, settings[claim.factor], claim) for claim in self.claims]
        self.verdicts = [
            _judged(claim, score - plain, score - _best_rival(pool, settings[claim.factor], claim))
            for claim, (score, plain) in zip(self.claims, scores, strict=True)
        ]


def _claimed(structure: Structure, claim: _Claim) -> tuple | None:
    kernel = dict(structure.core.levels).get(claim.factor)
    return kernel.claims().get(claim.kind) if kernel else None


def _setting(pool: CandidatePool, f: int) -> Candidate:
    """The best candidate in which a claim would govern all that the factor does.

    A main effect of its own would do the claim's work, and leave the claim nothing to gain.
    """
    probe = CompoundSymmetry(negative=True, n_levels=pool.space.runs.n_levels[f])

    def is_governed(candidate: Candidate) -> bool:
        terms = candidate.structure.with_levels({f: probe}).terms
        return all(dict(term.levels).get(f, probe) == probe for term in terms)

    if not (is_governed(leader := pool.ranked()[0]) or pool.out_of_time()):
        pool.step(leader, Move("sum", "alone"))
    return next(filter(is_governed, pool.ranked()), leader)


def _fit(pool: CandidatePool, setting: Candidate, claim: _Claim) -> tuple[float, float]:
    """The best evidence with the claim, and with no structure. NaN where there is no finished fit."""

    def best(kernels: list[LevelKernel]) -> Candidate | None:
        children = []
        for move in (Move("stated", kernel, claim.factor) for kernel in kernels):
            if not pool.out_of_time() and (structure := pool.parent(setting).apply(move)):
                children.append(pool.child(setting, move, structure, patient=True))
        return max((child for child in children if child.fit), key=lambda child: child.score, default=None)

    if not claim.kernels:
        return 0.0, 0.0
    count, family = claim.kernels[0].n_levels, claim.kernels[0].name
    stated = best(claim.kernels)
    unstructured: list[LevelKernel] = [CompoundSymmetry(n_levels=count, variances=on) for on in (False, True)]
    if "none" in pool.space.families[claim.factor]:
        unstructured.append(NoEffect(n_levels=count))
    plain = best(unstructured)
    if stated is None or plain is None:
        return np.nan, np.nan
    # Rivals: what the data would have claimed by themselves, and how they would amend the claim.
    for parent, variant in ((setting, 0), (stated, 0), (stated, 1)):
        if not pool.out_of_time():
            found = pool.step(parent, Move(family, variant, claim.factor))
            pool.step(found, Move("variances", True, claim.factor))
    return (np.nan, np.nan) if pool.out_of_time() else (stated.score, plain.score)


def _best_rival(pool: CandidatePool, setting: Candidate, claim: _Claim) -> float:
    """The best evidence for a contradicting claim in the same setting, or NaN if there is none."""
    blank = {claim.factor: CompoundSymmetry(n_levels=pool.space.runs.n_levels[claim.factor])}
    surroundings = setting.structure.with_levels(blank)
    rivals = (
        candidate.score
        for candidate in pool.ranked()
        if claim.is_contradicted_by(_claimed(candidate.structure, claim))
        and candidate.structure.with_levels(blank) == surroundings
    )
    return max(rivals, default=np.nan)


def _judged(claim: _Claim, gain: float, lead: float) -> dict[str, Any]:
    if np.isnan(gain):
        verdict = "untested"
    elif gain < -DECISIVE or lead < -DECISIVE:
        verdict = "rejected"
    else:
        verdict = "supported" if gain > DECISIVE else "indistinguishable"
    return {
        "name": claim.hypothesis.name,
        "factor": claim.hypothesis.factor,
        "claim": claim.kind,
        "verdict": verdict,
        "gain_over_no_structure": gain,
        "lead_over_best_rival": lead,
    }
