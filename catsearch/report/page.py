"""Write the page, or its figures as files. Libraries are imported on use, so notebooks need neither."""

from os import PathLike
from pathlib import Path
from urllib.parse import quote

from catsearch.data.atomic import replacing
from catsearch.report.analyses import NO_ANALYSES, Analyses
from catsearch.report.heading import heading
from catsearch.store.translation import AnyModel
from catsearch.version import __version__


def write_report(model: AnyModel, path: str | PathLike[str], analyses: Analyses = NO_ANALYSES) -> None:
    """Write one HTML page that runs no script and needs no network.

    Parameters
    ----------
    model : Model
    path : str or path
    analyses : Analyses, optional
        Further sections.
    """
    import jinja2

    from catsearch.report.contents import sections
    from catsearch.report.drawing import svg

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("catsearch.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        **heading(model)._asdict(),
        notes=model.notes,
        sections=sections(model, analyses),
        version=__version__,
        svg=svg,
        data_address=_data_address,
    )
    _write(path, page.encode())


def export_figures(
    model: AnyModel, folder: str | PathLike[str], analyses: Analyses = NO_ANALYSES
) -> list[Path]:
    """Write each figure as NAME.svg and its numbers as NAME.csv.

    Factors that the page leaves out for room are drawn too.

    Parameters
    ----------
    model, analyses
        As in `write_report`.
    folder : str or path

    Returns
    -------
    list of Path
        The files that were written.
    """
    from catsearch.report.contents import sections
    from catsearch.report.drawing import svg

    files = {
        Path(folder, f"{chart.name}.{suffix}"): content
        for section in sections(model, analyses, every_factor=True)
        for chart in section.charts
        for suffix, content in (("svg", svg(chart).encode()), ("csv", chart.csv()))
    }
    for path, content in files.items():
        _write(path, content)
    return list(files)


def _data_address(content: str | bytes, media_type: str) -> str:
    return f"data:{media_type};charset=utf-8,{quote(content, safe=' /:;=,()+')}"


def _write(path: str | PathLike[str], content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
