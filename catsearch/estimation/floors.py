"""What NSGA-II may give up for better intervals. Every door takes its defaults from here."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Floors(BaseModel):
    """The floors on leave-one-out Q², which all hold, and the rule that picks a point of the front.

    With Q²₀ the likelihood optimum's, they are Q² ≥ `q2_floor`, Q² ≥ Q²₀ - `q2_drop`,
    Q² ≥ `q2_ratio` Q²₀, and an error of at most `error_ratio` times the optimum's.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    q2_floor: float | None = Field(default=None, lt=1)
    q2_drop: float = Field(default=0.05, ge=0)
    q2_ratio: float | None = Field(default=None, gt=0, le=1)
    error_ratio: float = Field(default=1.05, ge=1)
    choose: Literal["noise_floor", "likelihood", "iae", "centre"] = "noise_floor"

    def error_ceiling(self, error: float) -> float:
        """The floors as one limit on 1 - Q², given the optimum's. It keeps its digits for Q² near 1."""
        ceilings = [error + self.q2_drop]
        if self.q2_floor is not None:
            ceilings.append(1 - self.q2_floor)
        if self.q2_ratio is not None:
            ceilings.append(error + (1 - self.q2_ratio) * abs(1 - error))  # also sound for a negative Q²
        if self.error_ratio < float("inf"):
            ceilings.append(error * self.error_ratio**2)
        return min(ceilings)


DEFAULT_FLOORS = Floors()
POPULATION, GENERATIONS = 80, 50  # as in Marrel and Iooss (2024)
