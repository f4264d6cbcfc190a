"""Which sections a model's report has, and in what order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from catsearch.curves.model import Curves
from catsearch.model.fitted import Model
from catsearch.report.accuracy import accuracy_sections, suspect_sections
from catsearch.report.along import propagation_along, sensitivity_along
from catsearch.report.analyses import Analyses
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

_ORDER = ("sensitivity", "propagation", "suggestions")


def sections(whole: AnyModel, analyses: Sequence[Analyses], every_factor: bool = False) -> list[Section]:
    """Answers to the user's own questions come first, when there are any."""
    first = whole if isinstance(whole, Model) else whole.first
    found = _answers(whole, analyses)
    if isinstance(whole, Model):
        found += _of_one(whole, every_factor)
    elif isinstance(whole, Curves):
        found += curve_sections(whole)
    else:
        for number, (name, model) in enumerate(whole.models.items(), 1):
            found.append(Section(prefix := f"output-{number}", name))
            found += [replace(_filed_under(prefix, one), minor=True) for one in _of_one(model, every_factor)]
    return [*found, *study_sections(first), provenance_section(whole)]


def _filed_under(prefix: str, section: Section) -> Section:
    """The section with names and links that no other of its kind has."""
    return replace(
        section,
        name=f"{prefix}-{section.name}",
        charts=[
            replace(chart, name=f"{prefix}-{chart.name}", links=f"{prefix}-") for chart in section.charts
        ],
        tables=[
            table._replace(anchors=[f"{prefix}-{one}" for one in table.anchors]) for table in section.tables
        ],
    )


def _answers(whole: AnyModel, analyses: Sequence[Analyses]) -> list[Section]:
    """The warnings among their notes are left to the top of the page."""
    named = sorted(analyses, key=lambda one: one.name)
    answers = [(one, own) for one in named for own in _by_kind(whole, one) if own]
    answers.sort(key=lambda answer: _ORDER.index(answer[1][0].name))
    counts, found = Counter(own[0].name for _, own in answers), []
    for number, (one, own) in enumerate(answers, 1):
        first, warnings = own[0], one.all_warnings()
        first.text = [text for text in first.text if text not in warnings]
        if one.name and (counts[first.name] > 1 or not isinstance(whole, Model)):
            first.title += f" ({one.name})"
        found += [_filed_under(f"answer-{number}", part) for part in own] if counts[first.name] > 1 else own
    return found


def _by_kind(whole: AnyModel, analyses: Analyses) -> Iterator[list[Section]]:
    """Curves have answers along their length, and answers about one of their points."""
    indices, tails = analyses.sensitivity, analyses.tails()
    if isinstance(whole, Curves) and indices is not None and "position" in indices:
        yield [sensitivity_along(whole, indices)]
        indices = None
    if isinstance(whole, Curves) and tails is not None and "position" in tails.quantiles:
        yield [propagation_along(whole, tails)]
        tails = None
    yield sensitivity_sections(indices, analyses.effects)
    yield propagation_sections(tails)
    yield suggestion_sections(analyses.suggestions)


def _of_one(model: Model, every_factor: bool) -> list[Section]:
    return [
        *suspect_sections(model),
        *level_sections(model, every_factor),
        *accuracy_sections(model),
        *warp_sections(model),
        search_section(model),
    ]
