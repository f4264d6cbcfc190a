"""Checks of the plain options that public functions take."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from catsearch.errors import InputError, did_you_mean


def check_choice(option: str, value: object, allowed: Sequence[object]) -> None:
    """Refuse a value that is not among those allowed."""
    if value not in allowed:
        raise InputError(f"{option} is {value!r}; use one of {list(allowed)}.{did_you_mean(value, allowed)}")


def check_count(option: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """The value as a whole number within its limits."""
    if isinstance(value, Integral) and least <= int(value) and (most is None or int(value) <= most):
        return int(value)
    allowed = f"of at least {least}" if most is None else f"from {least:,} to {most:,}"
    raise InputError(f"{option} is {value!r}; give a whole number {allowed}.")


def check_probability(option: str, value: Any) -> float:
    """The value as a number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{option} must lie strictly between 0 and 1, such as 0.95; got {value!r}.")
    return float(value)


def seed_from(random_state: Any) -> int:
    """A seed from whatever scikit-learn takes as `random_state`, or from a NumPy generator."""
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        seed = int(random_state)
        return seed if seed < 2**32 else int(np.random.default_rng(seed).integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None:
        return int(np.random.randint(2**31))  # noqa: NPY002  (as in scikit-learn, np.random.seed governs it)
    if isinstance(random_state, np.random.Generator | np.random.SeedSequence | np.random.BitGenerator):
        return int(np.random.default_rng(random_state).integers(2**31))
    raise InputError(f"random_state is {random_state!r}; give a whole number from 0 up.")


def generator_from(random_state: Any) -> np.random.Generator:
    """A generator seeded by `seed_from`."""
    return np.random.default_rng(seed_from(random_state))
