"""What a search may try and what the expert believes: the contents of a search-space file."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from catsearch.data.columns import Label
from catsearch.errors import InputError, did_you_mean
from catsearch.kernels import REGISTRY
from catsearch.kernels.base import check_choice
from catsearch.kernels.outputs import OUTPUTS
from catsearch.kernels.structure import NUMERIC_KERNELS, TRENDS
from catsearch.model.front import CRITERIA


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Hypothesis(_Section):
    """A named belief about one factor: these groups, or this order."""

    name: str
    factor: str
    groups: tuple[tuple[Label, ...], ...] | None = None
    order: tuple[Label, ...] | None = None

    @model_validator(mode="after")
    def _one_claim(self) -> Self:
        if bool(self.groups) == bool(self.order):
            raise ValueError("give either groups or order")
        return self


class Estimation(_Section):
    """The floor on Q² in NSGA-II, and the rule that picks a point of its front."""

    q2_floor: float | None = Field(default=None, lt=1)
    q2_drop: float = Field(default=0.05, ge=0)
    q2_ratio: float | None = Field(default=None, gt=0, le=1)
    error_ratio: float = Field(default=1.05, ge=1)
    choose: Literal["noise_floor", "likelihood", "iae", "centre"] = "noise_floor"


class SearchSpace(_Section):
    """See docs/search-spaces.md. Lists that are left out allow everything."""

    kernels: tuple[str, ...] = Field(default=NUMERIC_KERNELS, min_length=1)
    levels: tuple[str, ...] | None = Field(default=None, min_length=1)
    factors: dict[str, tuple[str, ...]] = {}
    outputs: tuple[str, ...] = Field(default=tuple(OUTPUTS), min_length=1)
    trends: tuple[str, ...] = Field(default=TRENDS, min_length=1)
    log_inputs: bool = True
    warp_inputs: bool = True
    sums: bool = True
    nugget: bool = True
    screening: bool = True
    keep: tuple[str, ...] = ()
    trials: int | None = Field(default=None, ge=0, le=10_000)
    sampler: Literal["tpe", "random"] = "tpe"
    weights: Literal["evidence", "bic", "stacking"] = "evidence"
    criteria: tuple[str, ...] | None = Field(default=None, min_length=1)
    estimation: Estimation = Estimation()
    hypotheses: tuple[Hypothesis, ...] = ()

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError("Search space: " + " ".join(map(_explained, error.errors()[:1]))) from None

    @field_validator("kernels", "levels", "outputs", "trends", "criteria", "factors")
    @classmethod
    def _known_names(cls, names: Any, info: Any) -> Any:
        known = {"kernels": NUMERIC_KERNELS, "outputs": OUTPUTS, "trends": TRENDS, "criteria": CRITERIA}
        for listed in names.values() if isinstance(names, dict) else [names or ()]:
            if not listed and isinstance(names, dict):
                raise ValueError("list at least one level kernel")
            for name in listed:
                check_choice("an entry", name, list(known.get(info.field_name, REGISTRY)))
        return names

    @field_validator("hypotheses")
    @classmethod
    def _distinct_names(cls, hypotheses: tuple[Hypothesis, ...]) -> tuple[Hypothesis, ...]:
        if len({hypothesis.name for hypothesis in hypotheses}) < len(hypotheses):
            raise ValueError("give each hypothesis a name of its own")
        return hypotheses

    @classmethod
    def read(cls, source: "SearchSpace | str | PathLike[str] | None") -> "SearchSpace":
        """The default space, a space as it is, or the one in a TOML file."""
        if source is None or isinstance(source, SearchSpace):
            return source or cls()
        try:
            return cls(**tomllib.loads(Path(source).read_text(encoding="utf-8-sig")))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot use the search space {source}. {error}") from None


def _explained(error: Any) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
    if error["type"] == "extra_forbidden":
        known = [*SearchSpace.model_fields, *Hypothesis.model_fields, *Estimation.model_fields]
        return f"unknown key {place!r}.{did_you_mean(error['loc'][-1], known)}"
    return f"{place}: {error['msg'].removeprefix('Value error, ')}"
