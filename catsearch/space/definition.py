"""What a search may try and what the expert believes: the contents of a search-space file."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from catsearch.data.columns import Label
from catsearch.errors import InputError, did_you_mean
from catsearch.estimation.floors import DEFAULT_FLOORS, Floors
from catsearch.kernels import REGISTRY
from catsearch.kernels.outputs import OUTPUTS
from catsearch.kernels.structure import LINKS, NOISE_SOURCES, NUMERIC_KERNELS, TRENDS
from catsearch.members import MEMBER_KINDS
from catsearch.model.front import CRITERIA
from catsearch.options import check_choice
from catsearch.space.stated import StatedStructure, StatedTerm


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


class SearchSpace(_Section):
    """What a search may try, and what the user believes. Lists that are left out allow everything.

    Parameters
    ----------
    **settings
        The keys of a search-space file, which docs/search-spaces.md describes.

    Examples
    --------
    >>> SearchSpace(kernels=["matern52"], sums=False).sums
    False
    """

    kernels: tuple[str, ...] = Field(default=NUMERIC_KERNELS, min_length=1)
    levels: tuple[str, ...] | None = Field(default=None, min_length=1)
    factors: dict[str, tuple[str, ...]] = {}
    outputs: tuple[str, ...] = Field(default=tuple(OUTPUTS), min_length=1)
    trends: tuple[str, ...] = Field(default=TRENDS, min_length=1)
    links: tuple[str, ...] = Field(default=LINKS, min_length=1)
    noise: tuple[str, ...] = NOISE_SOURCES
    outliers: bool = True
    networks: bool = True
    ridges: bool = True
    log_inputs: bool = True
    warp_inputs: bool = True
    sums: bool = True
    nugget: bool = True
    screening: bool = True
    keep: tuple[str, ...] = ()
    trials: int | None = Field(default=None, ge=0, le=10_000)
    sampler: Literal["learned", "tpe", "random"] = "learned"  # "tpe" is the default's earlier name
    weights: Literal["evidence", "bic", "stacking"] = "evidence"
    criteria: tuple[str, ...] | None = Field(default=None, min_length=1)
    estimation: Floors = DEFAULT_FLOORS
    structures: tuple[StatedStructure, ...] = ()
    members: tuple[str, ...] = ()
    hypotheses: tuple[Hypothesis, ...] = ()

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError(f"Search space: {explained(error)}") from None

    @field_validator(
        "kernels", "levels", "outputs", "trends", "criteria", "factors", "members", "links", "noise"
    )
    @classmethod
    def _known_names(cls, names: Any, info: Any) -> Any:
        known = {
            "kernels": NUMERIC_KERNELS,
            "outputs": OUTPUTS,
            "trends": TRENDS,
            "criteria": CRITERIA,
            "members": MEMBER_KINDS,
            "links": LINKS,
            "noise": NOISE_SOURCES,
        }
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
    def from_saved(cls, saved: Mapping[str, Any]) -> SearchSpace:
        """A saved model's space, less the keys that this version has retired or cannot honour."""
        usable = {}
        for key, value in saved.items():
            with suppress(InputError):
                usable[key] = getattr(cls(**{key: value}), key)
        return cls(**usable)

    @classmethod
    def read(cls, source: SearchSpace | str | PathLike[str] | None) -> SearchSpace:
        """The default space, a space as it is, or the one in a TOML file."""
        if source is None or isinstance(source, SearchSpace):
            return source or cls()
        try:
            return cls(**tomllib.loads(Path(source).read_text(encoding="utf-8-sig")))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot use the search space {source}. {error}") from None


def explained(failure: ValidationError) -> str:
    """The first of pydantic's complaints, in plain words."""
    error = failure.errors()[0]
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
    if error["type"] == "extra_forbidden":
        sections = (SearchSpace, Hypothesis, Floors, StatedStructure, StatedTerm)
        known = [key for section in sections for key in section.model_fields if key != error["loc"][-1]]
        return f"unknown key {place!r}.{did_you_mean(error['loc'][-1], known)}"
    return f"{place}: {error['msg'].removeprefix('Value error, ')}"
