"""Linear constraints on the numeric inputs: read from text, tested, and sampled from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog

from catsearch.data.schema import Schema
from catsearch.data.text import listed
from catsearch.errors import InputError, did_you_mean

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_SIGNS = {"<=": -1, "<": -1, "≤": -1, ">=": 1, ">": 1, "≥": 1, "==": 0, "=": 0}
_STEPS_PER_DIMENSION, _MOST_STEPS = 25, 400  # of the walk, which forgets its start in far fewer
_PROJECTIONS = 30


class Constraint(NamedTuple):
    """weights · x is at most `bound`, or `equal` to it."""

    weights: np.ndarray
    bound: float
    equal: bool
    text: str


def read_constraints(texts: Any, schema: Schema) -> list[Constraint]:
    """From texts such as "a + b + c = 1" and "0 <= 2 * a - b <= 3"."""
    texts = [] if texts is None else texts if isinstance(texts, list | tuple) else [texts]
    return [constraint for text in texts for constraint in _read(text, schema)]


def _read(text: Any, schema: Schema) -> list[Constraint]:
    def refusal(detail: str = "") -> InputError:
        return InputError(
            f"Cannot read the constraint {text!r}.{detail} Compare sums of numeric inputs, as in "
            f'"a + b = 1" or "2 * a - b <= 3". They are {listed(schema.numeric, 20) or "none"}.'
        )

    if not isinstance(text, str):
        raise refusal()
    # Names may hold spaces and signs, so the longest one that fits is taken.
    names = "|".join(map(re.escape, sorted(schema.numeric, key=len, reverse=True))) or "(?!)"
    name = rf"({names})(?!\w)"
    term = re.compile(
        rf"\s*([-+])?\s*(?:(?:({_NUMBER})\s*\*?\s*)?{name}(?:\s*\*\s*({_NUMBER}))?|({_NUMBER}))\s*"
    )
    sides, signs, at, fresh = [np.zeros(len(schema.numeric) + 1)], [], 0, True
    while at < len(text):
        if not fresh and (sign := next((sign for sign in _SIGNS if text.startswith(sign, at)), None)):
            sides.append(np.zeros_like(sides[0]))
            signs.append(_SIGNS[sign])
            at, fresh = at + len(sign), True
        elif (found := term.match(text, at)) and (fresh or found[1]):
            size = float(found[2] or found[5] or 1) * float(found[4] or 1) * (-1 if found[1] == "-" else 1)
            sides[-1][schema.numeric_index(found[3]) if found[3] else -1] += size
            at, fresh = found.end(), False
        else:
            word = re.split(r"[-+*<>=]", text[at:].lstrip("-+* "))[0].strip()
            raise refusal(did_you_mean(word, schema.numeric) if word not in schema.numeric else "")
    gaps = [(left - right) * (-sign or 1) for left, right, sign in zip(sides, sides[1:], signs, strict=False)]
    if fresh or not gaps or not all(gap[:-1].any() for gap in gaps):
        raise refusal()
    return [Constraint(gap[:-1], -gap[-1], not sign, text) for gap, sign in zip(gaps, signs, strict=True)]


def obeyed(constraints: Sequence[Constraint], x: np.ndarray, tolerance: float = 1e-9) -> np.ndarray:
    """Which rows obey all, to within this share of the terms' size. An input that is NaN adds nothing."""
    kept = np.ones(len(x), bool)
    for weights, bound, equal, _ in constraints:
        terms = np.nan_to_num(x) * weights
        excess = terms.sum(axis=1) - bound
        kept &= (np.abs(excess) if equal else excess) <= tolerance * np.abs(terms).sum(axis=1)
    return kept


def tied_by(constraints: Sequence[Constraint]) -> np.ndarray:
    """The positions of the inputs that they name."""
    return (
        np.flatnonzero(np.any([one.weights for one in constraints], axis=0)) if constraints else np.arange(0)
    )


@dataclass(frozen=True)
class Polytope:
    """What the constraints leave of a box, in coordinates u that run from 0 to 1 over the tied inputs."""

    columns: np.ndarray
    low: np.ndarray
    width: np.ndarray
    faces: np.ndarray  # faces @ u <= heights, the box included
    heights: np.ndarray
    directions: np.ndarray  # (inputs, dimensions), along which the equalities stay true
    centre: np.ndarray

    @classmethod
    def within(cls, constraints: Sequence[Constraint], low: np.ndarray, high: np.ndarray) -> Polytope:
        columns = tied_by(constraints)
        low, width, box = low[columns], (high - low)[columns], np.eye(len(columns))
        weights = np.array([one.weights[columns] for one in constraints])
        rows, bounds = weights * width, np.array([one.bound for one in constraints]) - weights @ low
        sizes = np.where(rows.any(axis=1), np.linalg.norm(rows, axis=1), 1)
        rows, bounds, equal = (
            rows / sizes[:, None],
            bounds / sizes,
            np.array([one.equal for one in constraints]),
        )
        faces, heights = np.r_[rows[~equal], box, -box], np.r_[bounds[~equal], box.diagonal(), 0 * low]
        directions = null_space(np.r_[rows[equal], np.zeros((1, len(columns)))])
        # The centre of the largest ball that fits.
        ball = linprog(
            np.r_[0 * low, -1],
            np.c_[faces, np.linalg.norm(faces @ directions, axis=1)],
            heights,
            np.c_[rows[equal], np.zeros(equal.sum())],
            bounds[equal],
            bounds=(0, 1),
        )
        if not ball.success:
            texts = listed(dict.fromkeys(repr(one.text) for one in constraints))
            raise InputError(
                f"No run within the inputs' ranges obeys {texts}. Widen a range, or drop a rule."
            )
        return cls(columns, low, width, faces, heights, directions, ball.x[:-1])

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform rows of the tied inputs, each the end of its own hit-and-run walk (Smith 1984)."""
        u, dimensions = np.tile(self.centre, (count, 1)), self.directions.shape[1]
        for _ in range(min(_STEPS_PER_DIMENSION * dimensions, _MOST_STEPS) if count else 0):
            line = rng.standard_normal((count, dimensions)) @ self.directions.T
            speeds = self.faces @ line.T / np.maximum(self.heights[:, None] - self.faces @ u.T, 1e-12)
            back, forth = 1 / speeds.min(axis=0), 1 / speeds.max(axis=0)
            u += line * (back + (forth - back) * rng.random(count))[:, None]
        return self.low + self.width * u

    def nearby(self, x: np.ndarray) -> np.ndarray:
        """Rows of the tied inputs, moved onto it by alternating projections. They often end on a face."""
        u = (x - self.low) / np.where(self.width > 0, self.width, 1)
        own = len(self.faces) - 2 * len(self.columns)
        for _ in range(_PROJECTIONS):
            u = self.centre + (u - self.centre) @ self.directions @ self.directions.T
            for face, height in zip(self.faces[:own], self.heights, strict=False):
                u -= np.outer(np.maximum(u @ face - height, 0), face)
            u = np.clip(u, 0, 1)
        return self.low + self.width * u
