"""Which sections a model's report has, and in what order."""

from catsearch.model.fitted import Model
from catsearch.report.accuracy import accuracy_sections, suspect_sections
from catsearch.report.analyses import Analyses
from catsearch.report.levels import level_sections
from catsearch.report.parts import Section
from catsearch.report.propagation import propagation_sections
from catsearch.report.record import provenance_section, search_section
from catsearch.report.sensitivity import sensitivity_sections
from catsearch.report.suggestions import suggestion_sections
from catsearch.report.warps import warp_sections


def sections(model: Model, analyses: Analyses, every_factor: bool = False) -> list[Section]:
    """Answers to the user's own questions come first, when there are any."""
    return [
        *sensitivity_sections(model, analyses.sensitivity, analyses.effects),
        *propagation_sections(model, analyses.propagation),
        *suggestion_sections(model, analyses.suggestions),
        *suspect_sections(model),
        *level_sections(model, every_factor),
        *accuracy_sections(model),
        *warp_sections(model),
        search_section(model),
        provenance_section(model),
    ]
