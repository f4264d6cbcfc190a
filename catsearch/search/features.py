"""What the sampler knows of a step: the tags of its move, the state of its parent, and the trials so far."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from catsearch.data.runs import Runs
from catsearch.search.candidate import Candidate
from catsearch.space.bound import BoundSpace
from catsearch.space.moves import Move
from catsearch.space.proposals import Proposal

STATES = (
    "constant", "not the leader", "gap to the leader", "exactness", "noisy", "parameters per run", "runs",
    "inputs", "levels", "several factors", "sums", "transformed", "warped", "rich levels", "trials",
)  # fmt: skip
_SCOPES = ("move", "option", "kind", "theme")
RECORDS = (
    *(f"{what} of the {scope}" for scope in _SCOPES for what in ("tries", "mean gain", "best gain")),
    *(f"tries of the {scope} on this parent" for scope in _SCOPES[2:]),
    *(f"the parent came by this {scope}" for scope in _SCOPES[1:3]),
    "the residuals point to it",
)
_CLEAR_GAIN = 10.0  # in ranking score


def tags(proposal: Proposal) -> list[str]:
    kind, option, factor = proposal.move
    return [
        "any",
        proposal.theme,
        f"{kind} move",
        f"{kind}: {option}",
        *["one factor"] * (factor is not None),
    ]


def state_of(parent: Candidate, gap: float, space: BoundSpace, trials: int) -> np.ndarray:
    """In the order of STATES, each of order 1. `gap` is from the leader's ranking score."""
    fit, structure, runs = parent.fitted, parent.structure, space.runs
    error = np.sqrt(fit.corrected_error)
    return np.round(
        [
            1.0,
            gap > 0,
            np.log1p(gap) / 3,
            np.clip(-np.log10(error), 0, 3) / 1.5 - 0.5,
            np.clip(2 * error, 0, 1.5) - 0.5,
            2 * min(fit.n_parameters / len(runs), 1) - 0.5,
            np.clip(np.log(len(runs) / 90), -1.5, 1.5),
            np.log1p(min(len(space.inputs), 30)) - 1.2,
            np.log1p(min(max(runs.n_levels, default=0), 30)) - 2,
            len(space.factors) > 1,
            len(structure.terms) > 1,
            structure.output != "none",
            bool(structure.warped or structure.logged),
            any(kernel.size > 2 for _, kernel in structure.core.levels),
            np.log1p(min(trials, 100)) / 2 - 1.5,
        ],
        2,
    )


def _centred_basis(columns: np.ndarray) -> np.ndarray | None:
    """(runs, columns), orthonormal. None if the runs are too few for a test on so many."""
    if not 0 < len(columns) < columns.shape[1] / 2:
        return None
    return np.linalg.qr((columns - columns.mean(axis=1, keepdims=True)).T)[0]


def _noise_bases(runs: Runs) -> dict[str, np.ndarray | None]:
    x, z = runs.points
    levels = np.vstack([x.T[:0], *(codes == np.unique(codes)[1:, None] for codes in z.T)])
    return {"inputs": _centred_basis(x.T), "levels": _centred_basis(levels)}


def _noise_signs(parent: Candidate, runs: Runs, bases: dict[str, np.ndarray | None]) -> dict[Move, float]:
    """How clearly the size of the parent's residuals varies with each thing: Koenker's test, as a log."""
    errors = parent.fitted.loo_errors
    sizes = np.sqrt(np.abs(errors))
    sizes -= sizes.mean()
    predicted = np.argsort(np.argsort(runs.y / runs.deviation - errors)) / len(runs) - 0.5
    signs, variance = {}, sizes @ sizes / len(sizes)
    for name, basis in (bases | {"size": _centred_basis(np.array([predicted, predicted**2]))}).items():
        if basis is not None and variance > 0 and name not in parent.structure.noise:
            excess = np.sum((sizes @ basis) ** 2) / variance - basis.shape[1]
            signs[Move("noise", name)] = round(float(np.log1p(max(excess, 0))), 2)
    return signs


class Records:
    """How each move, and the moves like it, have fared in this search."""

    def __init__(self, proposals: list[Proposal], runs: Runs) -> None:
        self._moves, self._runs = [move for _, move in proposals], runs
        self._bases = _noise_bases(runs)
        self._fixed: dict[Candidate, np.ndarray] = {}
        keys: list[tuple[Hashable, ...]] = [(move, move[:2], move.kind, theme) for theme, move in proposals]
        self._numbers: dict[tuple[int, Hashable], int] = {}
        self._scopes = np.array(
            [[self._numbers.setdefault(pair, len(self._numbers)) for pair in enumerate(key)] for key in keys]
        )
        self._tries, self._total, self._best = np.zeros((3, len(self._numbers)))
        self._on_parent: dict[Candidate, np.ndarray] = defaultdict(lambda: np.zeros(len(self._numbers)))
        self._shared = np.zeros((len(proposals), 3 * len(_SCOPES)))

    def add(self, parent: Candidate, proposal: int, gain: float) -> None:
        """`gain` is the child's ranking score less its parent's."""
        scopes, gain = self._scopes[proposal], round(float(np.tanh(gain / _CLEAR_GAIN)), 2)
        self._tries[scopes] += 1
        self._total[scopes] += gain
        self._best[scopes] = np.maximum(self._best[scopes], gain)
        self._on_parent[parent][scopes] += 1
        each = np.column_stack([np.log1p(self._tries), self._total / (self._tries + 1), self._best])
        self._shared = each[self._scopes].reshape(len(self._scopes), -1)

    def of(self, parent: Candidate) -> np.ndarray:
        """(proposals, RECORDS)."""
        if parent not in self._fixed:
            used, signs = np.zeros(len(self._numbers) + 1), _noise_signs(parent, self._runs, self._bases)
            for move in parent.recipe:
                used[[self._numbers.get((1, move[:2]), -1), self._numbers.get((2, move.kind), -1)]] = 1
            self._fixed[parent] = np.c_[
                used[self._scopes[:, 1:3]], [signs.get(move, 0) for move in self._moves]
            ]
        tries = np.log1p(self._on_parent[parent][self._scopes[:, 2:]])
        return np.hstack([self._shared, tries, self._fixed[parent]])
