"""What `explain`, `propagate` and `suggest` share: where their files go, and how they are written."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from catsearch.cli.console import say, say_table
from catsearch.cli.options import (
    MODEL_FILE,
    NEW_FILE,
    Decorator,
    Number,
    decimal_mark,
    refuse_to_replace,
    together,
)
from catsearch.cli.report import page_of
from catsearch.data.atomic import replacing_together
from catsearch.data.text import listed
from catsearch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from catsearch.curves.model import Curves
    from catsearch.model.fitted import Model
    from catsearch.report import Analyses
    from catsearch.store.translation import AnyModel

_NO_MODELS = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".xlsm", ".ods", ".toml")

level_option = click.option(
    "--level",
    type=Number(0, 1, min_open=True, max_open=True),
    default=0.9,
    show_default=True,
    help="The probability of each interval.",
)
output_option = click.option(
    "--output", metavar="TARGET", help="The output to take, if the model has several."
)
at_option = click.option(
    "--at",
    metavar="POINT",
    help="For curves: ask about 'peak', a point's name or a position. It takes a search.",
)


def open_model(path: Path, at: str | None = None) -> Any:
    """The saved model, of one output or several, or that of one number from each of its curves."""
    from catsearch.store import read_model

    if path.suffix.lower() in _NO_MODELS:
        raise InputError(
            f"{path} is a table or a study file, and not a model. Fit it first with `catsearch fit`, and "
            "then give the study's folder. For first runs, use `catsearch design`."
        )
    if at is None:
        return read_model(path)
    from catsearch.estimators import CatSearchRegressor

    return CatSearchRegressor.from_model(read_model(path)).at(at).model_


def given_inputs(path: Path | None, model: Model, sheet: str | None, decimal: str | None) -> Any:
    """A TOML file as it is, or the rows of a table of samples."""
    from catsearch.analysis.rows import read_rows

    if path is None or path.suffix.lower() == ".toml":
        return path
    return read_rows(path, model.schema, sheet, decimal_mark(decimal), model.dataset.source)


def answer_options(name: str) -> Decorator:
    """`out`, `overwrite` and `seed`."""
    return together(
        click.option(
            "--out",
            type=NEW_FILE,
            help=f"A CSV or xlsx file.  [default: {name}.csv beside MODEL]",
        ),
        click.option("--overwrite", is_flag=True, help="Replace files of those names."),
        click.option("--seed", type=click.IntRange(0), metavar="N", default=0, help="The random seed."),
    )


class Answer:
    """The files of one answer: a table, and further ones named with `extras`. They are checked up front.

    The answer also joins the others on the model's one page.
    """

    def __init__(
        self,
        model: Path,
        name: str,
        out: Path | None,
        overwrite: bool,
        sources: list[Path | None],
        *extras: str,
    ) -> None:
        from catsearch.report.kept import Kept

        out = out or model.with_name(
            f"{name}.csv" if model.name == MODEL_FILE else f"{model.stem}-{name}.csv"
        )
        if out.suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx"):
            raise InputError(f"--out names the table, so end {out} in .csv or .xlsx.")
        self.tables = [out, *(out.with_stem(f"{out.stem}-{extra}") for extra in extras)]
        # Where the model's folder cannot be written, the page goes with the table.
        home = model.parent if os.access(model.parent, os.W_OK) else out.parent
        self.model, self.page, self.kept = model, page_of(home / model.name), Kept(model, home)
        for path in self.tables:
            refuse_to_replace(path, model, *filter(None, sources))
            if path.exists() and not overwrite:
                raise InputError(
                    f"{path} exists already. Choose another --out, or pass --overwrite to replace it."
                )

    def write(self, model: Model | Curves, tables: list[pd.DataFrame], **analyses: Any) -> None:
        """Write the tables as the user's own file was written, and add these analyses to the page."""
        from catsearch.data.cells import Dialect
        from catsearch.data.export import write_table
        from catsearch.report import write_report
        from catsearch.report.kept import Kept
        from catsearch.store.translation import parts_of

        if Kept(self.model).stamp != self.kept.stamp:
            raise InputError(f"{self.model} was replaced while this command ran. Run the command again.")
        whole = open_model(self.model)
        answer = _named(whole, model, self.tables[0].name, analyses)
        own = self.kept.path(answer.name)
        source = parts_of(model)[0].dataset.source
        dialect = source.dialect if source else Dialect()
        paths = self.tables[: len(tables)]
        with replacing_together([*paths, own, self.page]) as (*drafts, record, page):
            for table, path, draft in zip(tables, paths, drafts, strict=True):
                form = replace(dialect, separator="\t") if path.suffix.lower() == ".tsv" else dialect
                write_table(table, draft, form)
            self.kept.write(answer, record)
            write_report(whole, page, answer, *self.kept.read(but=own))
        say(f"Wrote {listed([*paths, self.page])}")


def _named(whole: AnyModel, asked: Model | Curves, file: str, analyses: dict[str, Any]) -> Analyses:
    """The analyses under the name of their table, and of their output if the page has others."""
    from catsearch.model.fitted import Model
    from catsearch.model.several import Outputs
    from catsearch.model.verdict import findings
    from catsearch.report import Analyses

    # One batch serves all outputs, while the other answers are each about one.
    is_batch = isinstance(whole, Outputs) and "suggestions" in analyses
    if isinstance(whole, Model) or not isinstance(asked, Model) or is_batch:
        return Analyses(**analyses, name=file)
    target, doubts = asked.schema.target, []
    if not isinstance(whole, Outputs):
        # A point of a curve has a model of its own, which the page's verdict does not cover.
        doubts = [*asked.notes, *(one.text for one in findings(asked) if one.tone in ("caution", "bad"))]
    warnings = tuple(f"{target}: {doubt}" for doubt in doubts)
    return Analyses(**analyses, name=f"{target}, {file}", warnings=warnings)


def say_frame(table: pd.DataFrame, digits: int) -> None:
    def text(cell: object) -> str:
        return ("" if cell != cell else f"{cell:.{digits}g}") if isinstance(cell, float) else str(cell)

    say_table([list(table.columns), *([text(cell) for cell in row] for row in table.itertuples(index=False))])
    say()


def say_remarks(table_notes: list[str]) -> None:
    """Print the notes that were not already shown as warnings."""
    from catsearch.analysis.question import Caution

    for note in table_notes:
        if not isinstance(note, Caution):
            say(note)
