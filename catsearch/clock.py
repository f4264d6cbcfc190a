"""The one owner of time: deadlines, shares of a time limit, and stopping on Ctrl-C."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Clock:
    """A span of wall time, in seconds since the epoch, so that it holds in other processes too."""

    start: float = field(default_factory=lambda: time.time())
    deadline: float = math.inf

    @classmethod
    def lasting(cls, seconds: float | None) -> Clock:
        """From now, for so long, or without end."""
        now = time.time()
        return cls(now, math.inf if seconds is None else now + seconds)

    @property
    def length(self) -> float:
        return self.deadline - self.start

    def elapsed(self) -> float:
        return time.time() - self.start

    def expired(self) -> bool:
        return time.time() > self.deadline

    def first(self, share: float) -> Clock:
        """The opening share of this span."""
        return Clock(self.start, self.start + share * self.length)

    def from_now(self, seconds: float = math.inf) -> Clock:
        """What is left of this span, or its next so many seconds."""
        now = time.time()
        return Clock(now, min(self.deadline, now + seconds))


UNLIMITED = Clock(0.0)
EXPIRED = Clock(0.0, -math.inf)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, carrying the best result that the finished work allows."""

    def __init__(self, partial: Any) -> None:
        super().__init__()
        self.partial = partial

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker's partial result is of no use to its parent.
        return KeyboardInterrupt, ()


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """Unwrap an interrupt that arrives inside compiled code, which numba raises as a SystemError."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__cause__
        if cause is None:
            raise
        raise KeyboardInterrupt from None
