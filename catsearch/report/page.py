"""Write the page, or give its figures. Libraries are imported on use, so notebooks need neither."""

from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

from catsearch.data.atomic import replacing
from catsearch.report.analyses import Analyses
from catsearch.report.heading import heading
from catsearch.report.parts import Chart, Section
from catsearch.report.terms import terms_in, terms_of
from catsearch.store.translation import AnyModel
from catsearch.version import __version__

MOST_BYTES = 3_000_000
_LEFT_OUT = (
    "Left out to keep the page small. “catsearch report MODEL --figures FOLDER” draws every figure, and the "
    "report of a single output has its tables."
)


def write_report(model: AnyModel, path: str | PathLike[str], *analyses: Analyses) -> None:
    """Write one HTML page that runs no script and needs no network.

    Parameters
    ----------
    model : Model
    path : str or path
    *analyses : Analyses
        Further sections.
    """
    import jinja2

    from catsearch.report.contents import sections

    template = jinja2.Environment(
        loader=jinja2.PackageLoader("catsearch.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("page.html")
    top, parts = heading(model), sections(model, analyses)
    notes = [*model.notes, *(note for one in analyses for note in one.all_warnings())]
    fixed: dict[str, Any] = top._asdict() | {
        "notes": list(dict.fromkeys(notes)),
        "verdict_terms": terms_in(finding.text for finding in top.findings),
        "version": __version__,
        "svg": cache(Chart.svg),
        "data_address": _data_address,
    }

    def render(downloads: bool) -> bytes:
        widths = sorted({table.least_width for part in parts for table in part.tables})
        return template.render(
            fixed, sections=parts, terms=terms_of(parts), widths=widths, downloads=downloads
        ).encode()

    # A page that is too large first loses the copies of its figures, then its last minor sections.
    page = render(downloads=True)
    if len(page) > MOST_BYTES:
        page = render(downloads=False)
    spare = [k for k, part in enumerate(parts) if part.minor and (part.charts or part.tables)]
    while len(page) > MOST_BYTES and spare:
        k = spare.pop()
        parts[k] = Section(parts[k].name, parts[k].title, [_LEFT_OUT], minor=True)
        page = render(downloads=False)
    _write(path, page)


def figures(model: AnyModel, *analyses: Analyses) -> dict[str, Chart]:
    """Give each figure by its name. A notebook shows one as a picture.

    Factors that the page leaves out for room are drawn too.

    Parameters
    ----------
    model, *analyses
        As in `write_report`.

    Returns
    -------
    dict
        Each figure has a `title`, a `caption`, its `numbers` as a DataFrame, and `svg()`.
    """
    from catsearch.report.contents import sections

    return {
        chart.name: chart for part in sections(model, analyses, every_factor=True) for chart in part.charts
    }


def export_figures(model: AnyModel, folder: str | PathLike[str], *analyses: Analyses) -> list[Path]:
    """Write each of the `figures` as NAME.svg and its numbers as NAME.csv.

    Parameters
    ----------
    model, *analyses
        As in `write_report`.
    folder : str or path

    Returns
    -------
    list of Path
        The files that were written.
    """
    files = {
        Path(folder, f"{name}.{suffix}"): content
        for name, chart in figures(model, *analyses).items()
        for suffix, content in (("svg", chart.svg().encode()), ("csv", chart.csv()))
    }
    for path, content in files.items():
        _write(path, content)
    return list(files)


def _data_address(content: str | bytes, media_type: str) -> str:
    return f"data:{media_type};charset=utf-8,{quote(content, safe=' /:;=,()+')}"


def _write(path: str | PathLike[str], content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
