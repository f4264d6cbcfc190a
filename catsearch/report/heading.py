"""What stands at the top of a page or of a notebook's summary, for any kind of model."""

from typing import NamedTuple

from catsearch.curves.model import Curves
from catsearch.data.text import counted, listed
from catsearch.model.fitted import Model
from catsearch.model.verdict import findings
from catsearch.model.wording import Finding
from catsearch.report.advice import Advice, advice
from catsearch.store.translation import AnyModel


class Heading(NamedTuple):
    target: str
    sizes: list[str]
    findings: list[Finding]
    advice: list[Advice]


def heading(whole: AnyModel) -> Heading:
    model = whole if isinstance(whole, Model) else whole.first
    units = model.provenance.get("units", {})
    columns = [
        counted(len(model.schema.numeric), "numeric input"),
        counted(len(model.schema.factors), "factor"),
    ]

    def with_unit(name: str) -> str:
        return f"{name} ({units[name]})" if name in units else name

    if isinstance(whole, Model):
        found, sizes = findings(whole), [counted(len(whole.runs), "run"), *columns]
        return Heading(with_unit(whole.schema.target), sizes, found, [_advice(whole, found)])
    if isinstance(whole, Curves):
        size = f"{counted(len(whole.curves), 'curve')} of {counted(len(whole.axis.labels), 'point')}"
        found = whole.findings()
        return Heading(whole.axis.target, [size, *columns], found, [advice(found, bool(whole.validation))])
    found, steps = [], []
    for name, part in whole.models.items():
        step = _advice(part, own := findings(part))
        found += [one._replace(text=f"{name}: {one.text}") for one in own]
        steps.append(step._replace(headline=f"{name}: {step.headline}"))
    most = max(len(part.runs) for part in whole.models.values())
    return Heading(listed(map(with_unit, whole.models)), [counted(most, "run"), *columns], found, steps)


def _advice(model: Model, found: list[Finding]) -> Advice:
    parts = None if model.held_out is None else model.held_out.parts
    failing = [] if parts is None else [f"{row.column} {row.part}" for row in parts.itertuples() if row.fault]
    return advice(found, model.held_out is not None, failing)
