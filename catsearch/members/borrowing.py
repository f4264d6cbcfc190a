"""A member that learns from another output, which is known at settings where this one is missing.

The other output is taken as a coarse run of this one: a multiple of it, plus a correction, gives the result.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from catsearch.data.runs import Donor, Runs
from catsearch.data.schema import Points, Schema
from catsearch.estimation.fit import OptimiserOptions, fit
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.estimation.starts import cold_starts
from catsearch.gp.crossvalidation import LeftOut
from catsearch.gp.likelihood import Likelihood
from catsearch.kernels import CompoundSymmetry, Structure, Term
from catsearch.kernels.partial import autoregressive
from catsearch.members.base import Member, register_member
from catsearch.members.gaussian import GaussianProcess

_OPTIONS = OptimiserOptions(iterations=40, tolerance=0.05)


def _marked(points: Points, code: int = 1) -> Points:
    """With one more factor, which is 0 for the donor's runs and 1 for this output's."""
    return Points(points.x, np.c_[points.z, np.full(points.n_rows, code)])


def _stacked(runs: Runs, donor: Donor) -> Runs:
    """This output's runs, then the donor's, brought to its mean, spread and sign where both are known."""
    both = ~np.isnan(donor.at_runs)
    own, other = runs.y[both], donor.at_runs[both]
    slope = np.copysign(own.std() / (other.std() or 1.0), np.cov(own, other)[0, 1])
    parts = _marked(runs.points), _marked(runs.points.take(both), 0), _marked(donor.points, 0)
    points = Points(*map(np.concatenate, zip(*parts, strict=True)))
    y = np.r_[runs.y, own.mean() + slope * (np.r_[other, donor.y] - other.mean())]
    blocks = np.r_[runs.blocks, runs.blocks[both], runs.blocks.max() + 1 + np.arange(len(donor.y))]
    return Runs(points, y, (*runs.n_levels, 2), points.x.min(axis=0), points.x.max(axis=0), blocks)


def _with_output(schema: Schema) -> Schema:
    return replace(schema, factors=schema.factors | {"": (0, 1)})


@register_member("borrowing")
class Borrowing(Member):
    def __init__(self, runs: Runs, donor: Donor, process: GaussianProcess) -> None:
        super().__init__(runs)
        self.donor, self.process, self.transform = donor, process, process.transform

    @classmethod
    def fit(cls, runs: Runs, seed: int) -> Self:
        """Raises FloatingPointError if the runs have no donor to speak of, or if it cannot be fitted."""
        if runs.donor is None or np.count_nonzero(~np.isnan(runs.donor.at_runs)) < 3:
            raise FloatingPointError("no other output is known at three of the runs")
        stacked, rng, fits = _stacked(runs, runs.donor), np.random.default_rng(seed), []
        levels = tuple((f, CompoundSymmetry(n_levels=runs.n_levels[f])) for f in runs.varying_factors)
        for kernel in ("gaussian", "matern52"):
            plain = Structure((Term(kernel, stacked.varying_inputs, levels),))
            likelihood = Likelihood(autoregressive(plain, len(runs.n_levels), 2, (0, 1)), stacked)
            fits.append(
                fit(PenalisedLikelihood(likelihood), cold_starts(likelihood.layout, 2, rng), _OPTIONS)
            )
        return cls(
            runs, runs.donor, GaussianProcess(max(fits, key=lambda one: one.log_evidence).estimate, stacked)
        )

    def predict(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        return self.process.predict(_marked(points))

    def mean(self, points: Points) -> np.ndarray:
        return self.process.mean(_marked(points))

    def noise_variance(self, points: Points) -> np.ndarray:
        return self.process.noise_variance(_marked(points))

    def covariance(self, points: Points, others: Points | None = None) -> np.ndarray:
        return self.process.covariance(_marked(points), None if others is None else _marked(others))

    @cached_property
    def left_out(self) -> LeftOut:
        return LeftOut(*(part[: len(self.runs)] for part in self.process.left_out))

    @property
    def round_off(self) -> float:
        return self.process.round_off

    def describe(self, schema: Schema) -> str:
        return f"borrowing from {self.donor.name}"

    def in_words(self, schema: Schema) -> str:
        return (
            f"{schema.target} is a multiple of {self.donor.name}, which is known at {len(self.donor.y)} "
            "further settings, plus a smooth correction."
        )

    def to_state(self, schema: Schema) -> dict[str, Any]:
        name, at_runs, (x, z), y = self.donor
        process = self.process.to_state(_with_output(schema))
        return {"donor": name, "at_runs": at_runs, "x": x, "z": z, "y": y, "process": process}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, runs: Runs) -> Self:
        x, z = state["x"], state["z"].astype(np.intp)
        # The compiled loops do not check their indices.
        if (
            x.shape[1:] != runs.low.shape
            or z.shape != (len(x), len(runs.n_levels))
            or np.any((z < 0) | (z >= runs.n_levels))
        ):
            raise ValueError("the runs of its other output do not match its columns")
        donor = Donor(state["donor"], state["at_runs"], Points(x, z), state["y"])
        return cls(
            runs,
            donor,
            GaussianProcess.from_state(state["process"], _with_output(schema), _stacked(runs, donor)),
        )
