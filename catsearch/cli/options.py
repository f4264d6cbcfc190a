"""Arguments and options that several commands share."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from catsearch.errors import InputError

MODEL_FILE = "model.catsearch"

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)

Decorator = Callable[[Any], Any]


class Number(click.FloatRange):
    """A range of numbers that, unlike click's own, does not let "nan" through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


def together(*decorators: Decorator) -> Decorator:
    """One decorator that adds several options, in the order given."""

    def add(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add


def _column_option(name: str, text: str) -> Decorator:
    return click.option(name, multiple=True, metavar="COLUMN", help=text)


def _use_model(ctx: click.Context, param: click.Parameter, path: Path) -> Path:
    return ctx.with_resource(_blaming_edits(_find_model(path)))


@contextmanager
def _blaming_edits(model: Path) -> Iterator[Path]:
    """An edit can pass the checks on opening and fail later. With an untouched file, a failure is a bug."""
    try:
        yield model
    except InputError, OSError, MemoryError, click.ClickException, click.Abort, click.exceptions.Exit:
        raise
    except Exception as error:
        from catsearch.store import is_as_written

        if is_as_written(model):
            raise
        raise InputError(
            f"{model} seems to have been edited or damaged since it was saved ({error!r}). "
            "Restore a copy, or fit it again."
        ) from error


def _find_model(path: Path) -> Path:
    if not path.is_dir():
        return path
    found = sorted(path.glob(MODEL_FILE)) or sorted(path.glob(f"*/{MODEL_FILE}"))
    if len(found) != 1:
        choices = ", ".join(map(str, found))
        raise click.BadParameter(
            f"{path} holds several models. Name one of: {choices}"
            if found
            else f"{path} holds no {MODEL_FILE}."
        )
    return found[0]


#: A saved model, or the folder of a study that holds one. The command gets the file's path.
model_argument = click.argument("model", type=click.Path(exists=True, path_type=Path), callback=_use_model)

#: `sheet` and `decimal`, for `read_sheet` (the latter through `decimal_mark`).
file_options = together(
    click.option("--sheet", metavar="NAME", help="The sheet to read, in a workbook that has several."),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, for a file whose numbers leave it open.",
    ),
)

role_options = together(
    _column_option("--target", "A result to model. Repeat it for several outputs."),
    _column_option("--categorical", "Read this column as a factor. Repeatable."),
    _column_option("--numeric", "Read this column as a numeric input, whatever it looks like. Repeatable."),
    _column_option("--ignore", "Leave this column out. Repeatable."),
    _column_option("--noise-std", "The known standard deviation of each result. Once for each target."),
    click.option("--groups", metavar="COLUMN", help="Rows that share a value here stay in one fold."),
)


def decimal_mark(word: str | None) -> str | None:
    """The mark that `--decimal` names."""
    return {"point": ".", "comma": ","}.get(word or "")


def refuse_to_replace(out: Path, *sources: Path) -> None:
    """Stop if writing `out` would destroy a file that the command reads."""
    for source in sources:
        if out.exists() and out.samefile(source):
            raise InputError(
                f"Writing {out} would replace {source}, which is being read. Choose another --out."
            )
