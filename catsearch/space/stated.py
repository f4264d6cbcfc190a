"""A structure in the user's own names and labels, as `GPRegressor` and search-space files state it."""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from catsearch.data.columns import as_label
from catsearch.data.runs import Runs
from catsearch.data.schema import Schema
from catsearch.errors import InputError
from catsearch.gp.links import SOFT_LINKS
from catsearch.gp.noise import allows_output
from catsearch.kernels import Described, Factor, LevelKernel, Structure, Term, level_kernel
from catsearch.kernels.outputs import OUTPUTS


def plain_data(value: Any) -> Any:
    """The value as JSON and TOML can hold it. A level kernel becomes its name, or its name and options."""
    if isinstance(value, LevelKernel):
        changed = {
            option.name: getattr(value, option.name)
            for option in fields(value)
            if option.default is MISSING
            or plain_data(getattr(value, option.name)) != plain_data(option.default)
        }
        return plain_data({"name": value.name} | changed) if changed else value.name
    if isinstance(value, Mapping):
        return {str(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [plain_data(item) for item in value]
    return None if value is None else as_label(value)


def stated_kernel(kernel: Any) -> LevelKernel:
    """A level kernel from itself, its name, or a mapping of its `name` and its options."""
    if isinstance(kernel, LevelKernel):
        return kernel
    if isinstance(kernel, Mapping):
        if "name" not in kernel:
            raise InputError(f"The level kernel {kernel} has no name. Add one, such as name = 'lvgp'.")
        return level_kernel(**kernel)
    return level_kernel(str(kernel))


def _keyed_by_text(levels: Any) -> Any:
    return plain_data(levels) if isinstance(levels, Mapping) else levels


Column = str | int


class StatedTerm(BaseModel):
    """A numeric kernel on some inputs, times a level kernel for each of some factors."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kernel: str = "matern52"
    inputs: tuple[Column, ...] = ()
    levels: Annotated[dict[str, Any], BeforeValidator(_keyed_by_text)] = {}
    pooled: tuple[Column, ...] = ()  # inputs that share one length-scale


class StatedStructure(BaseModel):
    """A sum of terms, the first of which is the core, with the transforms and the trend."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    terms: tuple[StatedTerm, ...] = Field(min_length=1)
    output: str = "none"
    log_inputs: bool | tuple[Column, ...] = False
    warp_inputs: bool | tuple[Column, ...] = False
    trend: str = "constant"
    nugget: bool = True
    noise: tuple[str, ...] = ()
    link: str = "identity"

    @classmethod
    def of(cls, structure: Structure, schema: Schema) -> Self:
        """The statement that `bind` turns into this structure."""
        factors = list(schema.factors.items())

        def named(inputs: tuple[int, ...]) -> tuple[str, ...]:
            return tuple(sorted((schema.numeric[j] for j in inputs), key=schema.columns.index))

        terms = tuple(
            StatedTerm(
                kernel=term.kernel,
                inputs=named(term.inputs),
                levels={factors[f][0]: kernel.unbind(factors[f][1]) for f, kernel in term.levels},
                pooled=named(term.pooled),
            )
            for term in structure.terms
        )
        return cls(
            terms=(terms[0], *sorted(terms[1:], key=repr)),  # by name, so that it is the same on any table
            output=structure.output,
            log_inputs=named(structure.logged) or False,
            warp_inputs=named(structure.warped) or False,
            trend=structure.trend,
            nugget=structure.nugget,
            noise=structure.noise,
            link=structure.link,
        )

    def as_data(self) -> dict[str, Any]:
        """Plain data, in which each term names its kernel and leaves out what is empty."""
        data = self.model_dump(mode="json")
        terms = [
            {key: value for key, value in term.items() if value and (key != "kernel" or term["inputs"])}
            for term in data["terms"]
        ]
        return data | {"terms": terms}

    def bind(self, schema: Schema, runs: Runs) -> Structure:
        """The structure on a table's positions and codes. Columns that never vary drop out."""
        varying = runs.varying_inputs

        def positions(names: bool | tuple[Column, ...]) -> tuple[int, ...]:
            if isinstance(names, bool):
                return varying if names else ()
            found = {schema.numeric_index(schema.column_name(name)) for name in names}
            return tuple(j for j in varying if j in found)

        def levels(term: StatedTerm) -> Iterable[tuple[int, LevelKernel]]:
            for key, kernel in term.levels.items():
                name = schema.column_name(
                    int(key) if key.lstrip("-").isdigit() and key not in schema.columns else key
                )
                if (f := schema.factor_index(name)) in runs.varying_factors:
                    bound = stated_kernel(kernel).bind(Factor(name, schema.factors[name]))
                    count = len(runs.descriptors[f].names) if f in runs.descriptors else 0
                    if isinstance(bound, Described) and count <= max(bound.columns, default=0):
                        raise InputError(
                            f"Column {name!r} lacks the descriptors that its kernel uses. Give them."
                        )
                    yield f, bound

        logged = positions(self.log_inputs)
        if self.log_inputs is True:
            logged = tuple(j for j in logged if runs.low[j] > 0)
        if unfit := [j for j in logged if runs.low[j] < 0]:
            raise InputError(
                f"Column {schema.numeric[unfit[0]]!r} goes down to {runs.low[unfit[0]]:g}, so it has no log. "
                "Take it out of log_inputs."
            )
        structure = Structure(
            tuple(
                Term(term.kernel, positions(term.inputs), tuple(levels(term)), positions(term.pooled))
                for term in self.terms
            ),
            self.output,
            logged,
            positions(self.warp_inputs),
            self.trend,
            self.nugget,
            tuple(source for source in self.noise if source != "batches" or runs.batched),
            self.link,
        )
        if self.link in SOFT_LINKS and (self.output != "none" or runs.noise_std is not None or runs.constant):
            raise InputError(
                f"The {self.link} link needs output='none', results that vary, and no known noise."
            )
        if not OUTPUTS[self.output].applies(runs.y):
            raise InputError(
                f"The {self.output} transform does not suit {schema.target!r}, which runs from "
                f"{runs.y.min():g} to {runs.y.max():g}. With zeros or negative results, "
                "use output='bounded' or 'asinh'."
            )
        if not allows_output(self.output, runs):
            raise InputError("With known noise, use output='none' or 'log'.")
        return structure.given_outputs(runs.level_quantiles)
