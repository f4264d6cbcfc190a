"""A structure with its hyperparameters: with the runs, all that a Gaussian process's answers depend on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Schema
from catsearch.gp.layout import Key, Layout
from catsearch.gp.likelihood import Likelihood, output_of
from catsearch.gp.links import Sites
from catsearch.gp.posterior import Posterior
from catsearch.kernels import Structure, Term
from catsearch.kernels.inputs import Continuation


class Tuning(NamedTuple):
    """What predictions take from tunable constants. A saved model keeps its own."""

    prior_precision: np.ndarray  # of each hyperparameter, for the delta method
    output_knees: np.ndarray  # in the units of y
    continuation: Continuation


@dataclass(frozen=True, eq=False)
class Estimate:
    """One candidate's structure and hyperparameters.

    Attributes
    ----------
    structure, theta
        The hyperparameters lie in `theta` as `Layout` says.
    restricted
        Whether σ² comes from the restricted likelihood.
    delta_method
        Whether variances include the uncertainty of `theta`.
    sites
        The pseudo-results at `theta`, if the structure has any and they are known.
    saved_tuning
        What a loaded model was saved with.
    """

    structure: Structure
    theta: np.ndarray
    restricted: bool = True
    delta_method: bool = True
    sites: Sites | None = None
    saved_tuning: Tuning | None = None

    def tuning(self, runs: Runs, layout: Layout) -> Tuning:
        """The saved constants, or else today's."""
        if self.saved_tuning is not None:
            return self.saved_tuning
        knees = output_of(self.structure.output, runs).knees(self.theta[layout.output])
        return Tuning(layout.prior.precision(self.theta), knees, Continuation.of(runs))

    def posterior(self, runs: Runs) -> Posterior:
        """The process given these runs."""
        continuation = None if self.saved_tuning is None else self.saved_tuning.continuation
        likelihood = Likelihood(self.structure, runs, self.restricted, continuation)
        # A candidate that was fitted on a sample of the runs has sites for that sample only.
        if self.sites is not None and len(self.sites.offsets) == len(runs):
            likelihood.use(self.sites)
        precision, knees, _ = self.tuning(runs, likelihood.layout)
        return Posterior(likelihood, self.theta, precision if self.delta_method else None, knees)


def _block_name(key: Key, layout: Layout, schema: Schema, term_numbers: list[int]) -> tuple[Any, ...]:
    """The kind of a block of parameters, the number of its term and the name of its column."""
    term = None if key.term is None else term_numbers[layout.term_names.index(key.term)]
    names = list(schema.factors) if key.kind.endswith("levels") else schema.numeric
    return key.kind, term, None if key.column is None else names[key.column]


def estimate_to_json(estimate: Estimate, schema: Schema, runs: Runs) -> dict[str, Any]:
    """Plain data in which each block of hyperparameters has a name. See docs/saved-models.md."""
    layout = Layout(estimate.structure, runs)
    tuning, numbers = estimate.tuning(runs, layout), list(range(len(estimate.structure.terms)))
    parameters = [
        dict(zip(("name", "term", "column"), _block_name(key, layout, schema, numbers), strict=True))
        | {"values": estimate.theta[span].tolist(), "prior_precision": tuning.prior_precision[span].tolist()}
        for key, span in layout.blocks.items()
        if span.stop > span.start
    ]
    return {
        "structure": estimate.structure.to_json(),
        "parameters": parameters,
        "restricted": estimate.restricted,
        "delta_method": estimate.delta_method,
        "output_knees": tuning.output_knees.tolist(),
        "log_knees": tuning.continuation.log_knees[list(estimate.structure.logged)].tolist(),
        "warp_reach": tuning.continuation.warp_reach,
        "steepest": tuning.continuation.steepest,
    }


def estimate_from_json(saved: dict[str, Any], schema: Schema, runs: Runs) -> Estimate:
    """The estimate, wherever today's layout puts its blocks. Raises ValueError or LookupError if damaged."""
    structure = Structure.from_json(saved["structure"])
    # The compiled loops do not check their indices.
    levels = [pair for term in structure.terms for pair in term.levels]
    if any(f < 0 or kernel.n_levels != schema.n_levels[f] for f, kernel in levels):
        raise ValueError("its kernels do not match its factors")
    if not set(structure.inputs) <= set(range(len(schema.numeric))):
        raise ValueError("its kernels do not match its inputs")
    terms = [Term.from_json(term) for term in saved["structure"]["terms"]]
    numbers = [0, *(terms.index(term, 1) for term in structure.terms[1:])]
    layout = Layout(structure, runs)
    blocks = {(block["name"], block["term"], block["column"]): block for block in saved["parameters"]}
    theta, precision = np.empty(layout.size), np.empty(layout.size)
    for key, span in layout.blocks.items():
        if span.stop > span.start:
            block = blocks[_block_name(key, layout, schema, numbers)]
            theta[span], precision[span] = block["values"], block["prior_precision"]
    log_knees = np.zeros(len(schema.numeric))
    log_knees[list(structure.logged)] = saved["log_knees"]
    continuation = Continuation(log_knees, float(saved["warp_reach"]), float(saved["steepest"]))
    tuning = Tuning(precision, np.array(saved["output_knees"], dtype=float), continuation)
    return Estimate(structure, theta, saved["restricted"], saved["delta_method"], saved_tuning=tuning)
