"""What stands at the top of a page or of a notebook's summary, for any kind of model."""

from typing import NamedTuple

from catsearch.curves.model import Curves
from catsearch.data.text import counted, listed
from catsearch.model.fitted import Model
from catsearch.model.verdict import findings
from catsearch.model.wording import Finding
from catsearch.store.translation import AnyModel


class Heading(NamedTuple):
    target: str
    sizes: list[str]
    findings: list[Finding]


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
        return Heading(
            with_unit(whole.schema.target), [counted(len(whole.runs), "run"), *columns], findings(whole)
        )
    if isinstance(whole, Curves):
        size = f"{counted(len(whole.curves), 'curve')} of {counted(len(whole.axis.labels), 'point')}"
        return Heading(whole.axis.target, [size, *columns], whole.findings())
    found = [
        one._replace(text=f"{name}: {one.text}")
        for name, part in whole.models.items()
        for one in findings(part)
    ]
    most = max(len(part.runs) for part in whole.models.values())
    return Heading(listed(map(with_unit, whole.models)), [counted(most, "run"), *columns], found)
