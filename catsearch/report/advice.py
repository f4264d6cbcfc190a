"""What to do with a model, as it follows from the verdict."""

from collections.abc import Sequence
from typing import NamedTuple

from catsearch.data.text import listed
from catsearch.model.wording import Finding


class Advice(NamedTuple):
    headline: str
    points: list[str]
    tone: str


# By the topic and tone of a finding. Any other caution is repeated in its own words.
_LIMITS = {
    ("Accuracy", "caution"): "Hold its error against what your decision allows: the verdict has doubts.",
    ("Intervals", "bad"): "Do not rely on its intervals, which are too narrow.",
    ("Intervals", "caution"): "Take its intervals as approximate.",
    ("Suspect runs", "caution"): "Check the suspect runs, which the model leaves out.",
    ("Design", "plain"): "Keep to the settings that were run, or add runs between them.",
    ("Design", "caution"): "Keep to the pairings that were run, or add runs at other pairings.",
    ("Untried levels", "plain"): "Expect larger errors at levels that no run has had.",
}
_UNCHECKED = "Validate it before a decision rests on it: its accuracy on unseen runs is unknown."
_INSIDE = "Keep within the ranges and levels of the runs."


def advice(findings: Sequence[Finding], validated: bool, failing: Sequence[str] = ()) -> Advice:
    """`failing` names the parts of the inputs in which the held-out scores fail."""
    there = f"where {listed(failing, 4)}" if failing else ""
    if any(one.topic == "Accuracy" and one.tone == "bad" for one in findings):
        points = [
            f"Add runs {there or 'over the whole range of the inputs'}: “catsearch suggest MODEL --learn” "
            "chooses them.",
            "Check that the table holds every input that moves the result.",
        ]
        return Advice("Add runs before you use the model", points, "bad")
    limits = []
    for one in findings:
        if one.topic == "Accuracy" and not validated:
            limits.append(_UNCHECKED)
        elif one.topic == "Where it fails" and there:
            limits.append(f"Add runs {there}. Until then, do not rely on the model there.")
        elif (one.topic, one.tone) in _LIMITS or one.tone in ("caution", "bad"):
            limits.append(_LIMITS.get((one.topic, one.tone), one.text))
    if limits:
        return Advice("Use the model with these limits", [*dict.fromkeys(limits), _INSIDE], "caution")
    return Advice("Use the model", [f"It passed its checks on runs that it had not seen. {_INSIDE}"], "good")
