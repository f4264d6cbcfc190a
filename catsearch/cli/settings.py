"""The settings of a study: the command line's options, over those of a TOML study file."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from catsearch.cli.options import decimal_mark
from catsearch.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from catsearch.data.audit import Audit

Bounds = tuple[float | None, float | None]

# Tables of a study file whose keys are columns.
_TABLES = ("units", "inputs")
# The keys that describe the inputs and the aims. The model keeps them, and the analyses read them.
_DESCRIPTION = ("inputs", "constraints", "forbidden", "copula", "goal", "limits", "quantiles")


@dataclass(frozen=True)
class StudySettings:
    """One field for each option of `catsearch fit`, and the study file's tables."""

    data: Path
    target: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    noise_std: tuple[str, ...] = ()
    groups: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    out: Path = Path("study")
    preset: str = "balanced"
    space: Path | dict[str, Any] | None = None
    bounds: tuple[str, ...] = ()
    descriptors: tuple[str, ...] = ()
    curve: str | None = None
    along: str | None = None
    fidelity: str | None = None
    validation: Path | None = None
    min_q2: float | None = None
    time_limit: float | None = None
    seed: int = 0
    jobs: int = -1
    scheduler: str | None = None
    overwrite: bool = False
    units: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)
    constraints: Any = None
    forbidden: Any = None
    copula: Any = None
    goal: Any = None
    limits: Any = None
    quantiles: Any = None

    @property
    def descriptor_files(self) -> dict[str, Path]:
        """By factor."""
        files = {name: Path(path) for name, _, path in (text.partition("=") for text in self.descriptors)}
        for name, path in files.items():
            if not path.is_file():
                raise InputError(
                    f"--descriptors names no file for {name!r}. Write FACTOR=FILE, as in ligand=ligands.csv."
                )
        return files

    @property
    def study(self) -> dict[str, Any]:
        """What the model keeps of the study file, as plain data."""
        return {key: value for key in _DESCRIPTION if (value := getattr(self, key)) not in (None, {})}

    def audit(self) -> Audit:
        """Read the table of runs and type its columns."""
        from catsearch.data.inspection import inspect

        audit = inspect(
            self.data,
            self.target,
            categorical=(*self.categorical, *self.descriptor_files),
            numeric=self.numeric,
            ignore=self.ignore,
            noise_std=self.noise_std,
            groups=self.groups,
            sheet=self.sheet,
            decimal=decimal_mark(self.decimal),
        )
        for table in _TABLES:
            for name in getattr(self, table):
                audit.sheet.require(name, f" for the study file's [{table}]")
        if self.study and audit.targets and not audit.problems:
            self._check_description(audit)
        return audit

    def _check_description(self, audit: Audit) -> None:
        """A slip in it is named now, and not after the search."""
        from catsearch.analysis.aims import read_aims
        from catsearch.analysis.study import copula_of, marginals_of, rules_of, with_study_levels
        from catsearch.data.schema import Schema

        factors = [name for name in audit.inputs if audit.role[name] == "factor"]
        schema = Schema(
            tuple(audit.inputs),
            tuple(name for name in audit.inputs if name not in factors),
            {name: tuple(audit.values[name].dropna().unique()) for name in factors},
        )
        for read in (marginals_of, rules_of, copula_of):
            read(self.study, with_study_levels(schema, self.study))
        read_aims("learn" if self.goal is None else self.goal, self.limits, dict.fromkeys(audit.targets))

    def bounds_by_target(self, audit: Audit) -> dict[str, Bounds]:
        """The bounds of each target that has any."""
        found: dict[str, Bounds] = {}
        for text in sorted(self.bounds, key=lambda text: "=" in text):
            name, _, span = text.rpartition("=")
            targets = [audit.sheet.require(name, " for --bounds")] if name else audit.targets
            if not set(targets) <= set(audit.targets):
                raise InputError(f"--bounds names {name!r}, which is not a target.")
            try:
                low, high = (float(end) if end.strip() else None for end in span.split(":"))
            except ValueError:
                raise InputError(
                    f"Cannot read the bounds {text!r}. Write LOW:HIGH or TARGET=LOW:HIGH, "
                    "as in 0:100 or yield=0:."
                ) from None
            found |= dict.fromkeys(targets, (low, high))
        return found


def gather_settings(
    ctx: click.Context, data: Path, options: dict[str, Any], command: click.Command
) -> StudySettings:
    """The settings for `data`, which is a table, or a study file whose keys are `command`'s options."""
    if data.suffix.lower() != ".toml":
        return StudySettings(data, **options)
    typed = {
        name: value
        for name, value in options.items()
        if ctx.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    if "data" not in (values := read_study(data, ctx, command)):
        raise InputError(f'{data} does not name the table of runs. Add a line such as data = "runs.csv".')
    return StudySettings(**(values | typed))


def read_study(
    path: Path, ctx: click.Context, command: click.Command, planned: bool = False
) -> dict[str, Any]:
    """A study file's values, checked by the options that they stand for. Paths start at its folder.

    The files of a study that is only `planned` need not exist.
    """
    import tomllib

    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is not TOML in UTF-8: {error}. Put text in quotes, and a Windows path in single quotes."
        ) from None
    parameters = {parameter.name: parameter for parameter in command.params}
    # Replacing a study is asked for each time, so a file cannot say it.
    known = [entry.name for entry in fields(StudySettings) if entry.name != "overwrite"]
    values: dict[str, Any] = {"out": path.parent / StudySettings.out}
    for written, value in content.items():
        key = written.replace("-", "_")
        if key not in known:
            advice = did_you_mean(key, known) or f" The keys are {', '.join(known)}."
            raise InputError(f"{path} has an unknown key {written!r}.{advice}")
        # A search space may be a file's name, or a table in the study file itself.
        is_table = key in _TABLES or (key == "space" and isinstance(value, dict))
        try:
            if key in _DESCRIPTION or is_table:
                values[key] = _table(value) if is_table else value
            elif planned and isinstance(parameters[key].type, click.Path):
                values[key] = path.parent / str(value)
            else:
                values[key] = _convert(value, parameters[key], ctx, path.parent)
        except click.BadParameter as error:
            raise InputError(f"In {path}, {written} cannot be {value!r}: {error.message}") from None
    if "descriptors" in values:
        pairs = (text.partition("=") for text in values["descriptors"])
        values["descriptors"] = tuple(f"{name}={path.parent / file}" for name, _, file in pairs)
    aimed = [name for key in ("goal", "limits") if isinstance(values.get(key), dict) for name in values[key]]
    if aimed and "curve" not in values:
        values.setdefault("target", tuple(dict.fromkeys(aimed)))
    return values


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise click.BadParameter("it must be a table with one key for each column.")
    return value


def _convert(value: Any, parameter: click.Parameter, ctx: click.Context, folder: Path) -> Any:
    items = value if isinstance(value, list) and parameter.multiple else [value]
    if any(isinstance(item, bool | list | dict) for item in items):
        raise click.BadParameter(
            f"it takes {'a list of texts' if parameter.multiple else 'one text or number'}."
        )
    kind = parameter.type
    # As text, so that a seed of 1.5 is refused and not rounded.
    texts = [str(folder / str(item)) if isinstance(kind, click.Path) else str(item) for item in items]
    converted = tuple(kind.convert(text, parameter, ctx) for text in texts)
    return converted if parameter.multiple else converted[0]
