"""A structure laid out on some runs: its parameter vector, and the arrays that `pairs` works on."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from catsearch.data.runs import Runs
from catsearch.gp import pairs
from catsearch.gp.noise import noise_priors
from catsearch.kernels import LevelKernel, Structure
from catsearch.kernels.inputs import Continuation, warp, warp_prior
from catsearch.kernels.outputs import OUTPUTS
from catsearch.kernels.prior import Prior, joined, prior
from catsearch.kernels.structure import NUMERIC_KERNELS

CORE = "core"
_ONE = np.ones(1)


class Key(NamedTuple):
    """Names a block of parameters in a way that related structures share."""

    kind: str  # "length", "variance", "levels", "warp", "output", or one of `noise_priors`
    term: Hashable = None  # CORE, or the inputs and factors of another term
    column: int | None = None  # None for pooled inputs


class Slot(NamedTuple):
    """One factor of one term."""

    term: int
    factor: int
    kernel: LevelKernel
    parameters: slice
    key: Key


class KernelInputs(NamedTuple):
    """Rows in the form that `pairs` reads."""

    axes: np.ndarray
    level_index: np.ndarray
    level_entries: np.ndarray


class Layout:
    """Where each hyperparameter of a structure lies in theta, and its prior.

    Length-scales, variances and the nugget are logs. Length-scales are relative to the training
    range; variances and the nugget are relative to the core term's variance.
    """

    def __init__(self, structure: Structure, runs: Runs) -> None:
        self.structure = structure
        self.blocks: dict[Key, slice] = {}
        self.slots: list[Slot] = []
        self.size = 0
        self._priors: list[Prior] = []
        terms, lengths, scales = [], [], []
        variances = [-1]  # the core's variance is the unit of the others, and no parameter
        columns: list[int] = []
        names: list[Hashable] = []
        self.term_names = names
        for t, term in enumerate(structure.terms):
            name: Hashable = (term.inputs, term.factors) if t else CORE
            if name in names:
                name = (name, t)
            names.append(name)
            if t:
                variances.append(self._add(Key("variance", name), prior(1, -1.5, 1.5, -25, 14)).start)
            kind, first_axis, first_slot = NUMERIC_KERNELS.index(term.kernel), len(columns), len(self.slots)
            # Lengths grow with the dimension, or all rows would start out unrelated.
            length_prior = prior(1, 0.5 * np.log(len(term.inputs) or 1), 1.0, -5, 9)
            for j in term.inputs:
                key = Key("length", name, None if j in term.pooled else j)
                lengths.append(self._add(key, length_prior).start)
                columns.append(j)
                scales.append(pairs.AXIS_SCALE[kind])
            for f, kernel in term.levels:
                # A term that repeats the core's kernel of several parameters also shares them.
                shared = kernel.size > 1 and (f, kernel) in structure.core.levels
                key = Key("levels", CORE if shared else name, f)
                self.slots.append(
                    Slot(
                        t,
                        f,
                        kernel.on_descriptors(runs.descriptors.get(f)),
                        self._add(key, kernel.prior),
                        key,
                    )
                )
            terms.append((kind, first_axis, len(columns), first_slot, len(self.slots)))
        first_warp = self.size
        warps = {j: self._add(Key("warp", None, j), warp_prior(1)).start for j in structure.warped}
        self.warps = slice(first_warp, self.size)
        self.output = self._add(Key("output"), OUTPUTS[structure.output].prior)
        first_noise = self.size
        for part, column, block in noise_priors(structure, runs):
            self._add(Key(part, None, column), block)
        self.noise = slice(first_noise, self.size)
        self.nugget, self.precision = (
            self.blocks[Key(name)].start if Key(name) in self.blocks else None
            for name in ("nugget", "precision")
        )
        self.prior = joined(self._priors)
        redundant = {slot.key: slot.kernel.size - slot.kernel.n_free for slot in self.slots}
        self.n_free = self.size - sum(redundant.values())

        keys = [slot.key for slot in self.slots]
        self.first_alike = [keys.index(key) for key in keys]
        self.terms = np.array(terms)
        self.columns, self.lengths = np.array(columns, dtype=int), np.array(lengths, dtype=int)
        self._warped = np.array(structure.warped, dtype=int)
        self.axis_scales = np.array(scales)
        self.variance_parameters = np.array(variances[1:], dtype=int)
        targets = [(p, -1) for p in variances] + [
            (p, warps.get(j, -1)) for p, j in zip(lengths, columns, strict=True)
        ]
        self.targets = np.array(targets)

    def _add(self, key: Key, block: Prior) -> slice:
        if key not in self.blocks:
            self.blocks[key] = slice(self.size, self.size + len(block.centre))
            self.size += len(block.centre)
            self._priors.append(block)
        return self.blocks[key]

    def variances(self, theta: np.ndarray) -> np.ndarray:
        if len(self.terms) == 1:
            return _ONE
        return np.concatenate([_ONE, np.exp(theta[self.variance_parameters])])

    def level_matrices(self, theta: np.ndarray) -> list[np.ndarray]:
        matrices: dict[int, np.ndarray] = {}
        for k, slot in enumerate(self.slots):
            first = self.first_alike[k]
            matrices[k] = slot.kernel.matrix(theta[slot.parameters]) if first == k else matrices[first]
        return list(matrices.values())

    def axes(
        self, theta: np.ndarray, unit: np.ndarray, past: Continuation | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scaled coordinates, and their derivatives by their inputs' warp parameters."""
        scaling = self.columns, self.axis_scales, theta, self.lengths
        if not self.structure.warped:
            axes = pairs.scaled(unit, *scaling)
            return axes, axes
        unit, warp_slopes, warped = unit.copy(), np.zeros(unit.shape), self._warped
        unit[warped], warp_slopes[warped] = warp(unit.take(warped, axis=0), theta[self.warps], past)
        return pairs.scaled(unit, *scaling), pairs.scaled(warp_slopes, *scaling)

    def level_index(self, z: np.ndarray, sizes: list[int]) -> np.ndarray:
        """For level matrices of these sizes, stacked: the line of each row's level."""
        starts = np.cumsum([0, *sizes])[:-1, None]
        return np.ascontiguousarray(z.T[[slot.factor for slot in self.slots]] + starts)

    def level_entries(self, z: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
        level_entries, start = np.empty((sum(map(len, matrices)), len(z))), 0
        for slot, T in zip(self.slots, matrices, strict=True):
            T.take(z[:, slot.factor], axis=1, out=level_entries[start : start + len(T)], mode="clip")
            start += len(T)
        return level_entries
