"""``catsearch report``: draw a saved model's report again."""

from pathlib import Path

import click

from catsearch.cli.console import say
from catsearch.cli.options import MODEL_FILE, NEW_FILE, NEW_FOLDER, model_argument, refuse_to_replace
from catsearch.cli.study import REPORT_FILE
from catsearch.errors import InputError


def page_of(model: Path) -> Path:
    """The model's one page. Another model's must not take the place of the study's own."""
    return model.with_name(REPORT_FILE if model.name == MODEL_FILE else f"{model.stem}-{REPORT_FILE}")


@click.command()
@model_argument
@click.option("--out", type=NEW_FILE, help=f"The page to write.  [default: {REPORT_FILE} beside MODEL]")
@click.option("--figures", type=NEW_FOLDER, help="Also save each figure here as SVG, and its numbers as CSV.")
def report(model: Path, out: Path | None, figures: Path | None) -> None:
    """Draw the report again from a saved model, with every analysis that was made of it.

    MODEL is a saved model or its study's folder.
    """
    from catsearch.report import export_figures, write_report
    from catsearch.report.kept import Kept
    from catsearch.store import read_model

    out = out or page_of(model)
    refuse_to_replace(out, model)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so end {out} in .html. A browser can print it to PDF.")
    fitted, analyses = read_model(model), Kept(model).read()
    write_report(fitted, out, *analyses)
    say(f"Wrote {out}")
    if figures is not None:
        export_figures(fitted, figures, *analyses)
        say(f"Wrote the figures and their numbers to {figures}")
