"""Which sections a model's report has, and in what order."""

from dataclasses import replace

from catsearch.analysis.along import CurvePropagation
from catsearch.curves.model import Curves
from catsearch.model.fitted import Model
from catsearch.report.accuracy import accuracy_sections, suspect_sections
from catsearch.report.along import along_sections
from catsearch.report.analyses import NO_ANALYSES, Analyses
from catsearch.report.curves import curve_sections
from catsearch.report.levels import level_sections
from catsearch.report.parts import Section
from catsearch.report.propagation import propagation_sections
from catsearch.report.record import provenance_section, search_section
from catsearch.report.sensitivity import sensitivity_sections
from catsearch.report.study import study_sections
from catsearch.report.suggestions import suggestion_sections
from catsearch.report.warps import warp_sections
from catsearch.store.translation import AnyModel


def sections(whole: AnyModel, analyses: Analyses, every_factor: bool = False) -> list[Section]:
    if isinstance(whole, Model):
        return _of_one(whole, analyses, every_factor)
    if isinstance(whole, Curves):
        return [*along_sections(whole, analyses), *curve_sections(whole), provenance_section(whole.first)]
    found = _answers(whole.first, analyses)
    for number, (name, model) in enumerate(whole.models.items(), 1):
        found.append(Section(f"output-{number}", name))
        found += [
            _filed_under(f"output-{number}", one) for one in _of_one(model, NO_ANALYSES, every_factor)[:-1]
        ]
    return [*found, provenance_section(whole.first)]


def _filed_under(prefix: str, section: Section) -> Section:
    """The section with names and links that no other output's has."""
    return replace(
        section,
        name=f"{prefix}-{section.name}",
        charts=[
            replace(chart, name=f"{prefix}-{chart.name}", links=f"{prefix}-") for chart in section.charts
        ],
        tables=[
            table._replace(anchors=[f"{prefix}-{one}" for one in table.anchors]) for table in section.tables
        ],
        minor=True,
    )


def _answers(model: Model, analyses: Analyses) -> list[Section]:
    assert not isinstance(analyses.propagation, CurvePropagation)
    return [
        *sensitivity_sections(model, analyses.sensitivity, analyses.effects),
        *propagation_sections(model, analyses.propagation),
        *suggestion_sections(model, analyses.suggestions),
        *study_sections(model),
    ]


def _of_one(model: Model, analyses: Analyses, every_factor: bool) -> list[Section]:
    """Answers to the user's own questions come first, when there are any."""
    return [
        *_answers(model, analyses),
        *suspect_sections(model),
        *level_sections(model, every_factor),
        *accuracy_sections(model),
        *warp_sections(model),
        search_section(model),
        provenance_section(model),
    ]
