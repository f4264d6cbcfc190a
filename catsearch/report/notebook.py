"""What a fitted estimator shows in a notebook."""

from html import escape

from catsearch.report.heading import heading
from catsearch.store.translation import AnyModel

# The two classes stop MathJax 2 and 3 from setting a label such as $x$ as a formula.
_FRAME = """<div class="tex2jax_ignore mathjax_ignore" style="max-width:52em">
<p><strong>Model of {target}</strong> from {runs}</p>
<table>{rows}</table>
<p><code>.report("report.html")</code> writes the page, and <code>.figures()</code> gives its figures.</p>
</div>"""
_ROW = '<tr><th style="{0}">{1}</th><td style="{0}">{2}</td></tr>'


def notebook_summary(model: AnyModel) -> str:
    """The advice, the verdict and the notes as a piece of HTML, with no figure."""
    target, sizes, findings, advice = heading(model)
    lines = [("What to do", " ".join([f"{one.headline}.", *one.points])) for one in advice]
    lines += [(finding.topic, finding.text) for finding in findings]
    lines += [("Note", note) for note in model.notes]
    rows = "".join(_ROW.format("text-align:left;vertical-align:top", *map(escape, line)) for line in lines)
    return _FRAME.format(target=escape(target), runs=sizes[0], rows=rows)
