"""The statements of a verdict on the levels of the factors, and on the user's hypotheses about them."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from catsearch.data.text import counted, listed
from catsearch.levels.relations import ALL_DIFFERENT, GROUPS, NO_EFFECT
from catsearch.model.result import Result
from catsearch.model.wording import Finding, format_number

_MOST_FACTORS = 8  # that get a statement of their own


def factor_names(model: Result) -> list[str]:
    """The factors that have levels to compare, in the user's order."""
    return [name for name in model.schema.columns if len(model.schema.factors.get(name, ())) > 1]


def level_findings(model: Result) -> Iterator[Finding]:
    """Factors with groups or an order come first."""
    names = factor_names(model)
    names.sort(key=lambda name: (model.relations(name).finding != GROUPS, model.order(name) is None))
    for name in names[:_MOST_FACTORS]:
        yield _grouping(model, name)
        if order := model.order(name):
            text = f"The levels of {name} line up in this order, or its reverse: {_joined(order, 16)}."
            if len(order) > 3:
                text += " Close neighbours may be the other way round."
            yield Finding("Levels", text)
    if rest := names[_MOST_FACTORS:]:
        outcomes = listed((f"{name} ({model.relations(name).finding})" for name in rest), 20)
        yield Finding("Levels", f"The other factors are {outcomes}.")


def _joined(labels: Iterable[Any], most: int) -> str:
    words = [str(label) for label in labels]
    return ", ".join(words) if len(words) <= most else listed(words, most - 1)


def _braced(groups: list[list[Any]]) -> str:
    named = sorted(sorted(map(str, group)) for group in groups)
    return listed((f"{{{_joined(group, 8)}}}" for group in named), 8)


def _percent(probability: float) -> str:
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def _grouping(model: Result, name: str) -> Finding:
    found, pairs, target = model.grouping(name), model.differences(name), model.schema.target
    groups, chance = found["groups"], _percent(found["probability"])
    (first, second), widest = max(pairs.iterrows(), key=lambda pair: abs(pair[1]["gap"]))
    high, low = (first, second) if widest["gap"] > 0 else (second, first)
    ends = sorted(widest[["lower", "upper"]] * math.copysign(1, widest["gap"]))
    gap = (
        f"On average {target} is {format_number(abs(widest['gap']))} higher with {high} than with {low} "
        f"(95% interval {format_number(ends[0])} to {format_number(ends[1])})."
    )
    if found["finding"] == NO_EFFECT:
        bound = format_number(pairs[["lower", "upper"]].abs().to_numpy().max())
        text = f"{name} has no effect that the runs can show (probability {chance}). "
        return Finding(
            "Levels", f"{text}Between any two of its levels, the mean {target} differs by under {bound}."
        )
    if found["finding"] == ALL_DIFFERENT:
        subject = "The two levels" if len(groups) == 2 else f"All {len(groups)} levels"
        text = f"{subject} of {name} differ from each other (probability {chance})."
    elif found["finding"] == GROUPS:
        text = (
            f"The levels of {name} fall into {len(groups)} groups that give like results: {_braced(groups)}."
        )
        if not math.isnan(found["probability"]):
            text += f" The probability of exactly these groups is {chance}."
    elif len(pairs) == 1:
        text = f"There are too few runs to say whether the two levels of {name} differ."
        if widest["differ"]:
            text = f"The two levels of {name} seem to differ, but there are too few runs to be sure."
    else:
        text = f"There are too few runs to say how the levels of {name} group."
        if 1 < len(groups) < len(model.schema.factors[name]):
            text += f" The best guess is {_braced(groups)}, with a probability of {chance}."
        if count := int(pairs["differ"].sum()):
            text += (
                f" Of {counted(len(pairs), 'pair')}, {count} clearly {'differs' if count == 1 else 'differ'}."
            )
    if widest["differ"] or len(pairs) == 1:
        text += f" {gap}"
    if found["finer"]:
        text += f" Within them lie finer groups: {_braced(found['finer'])}."
    if found["coarser"]:
        text += f" The groups gather in families: {_braced(found['coarser'])}."
    if contexts := found["depends_on"]:
        cases = "; ".join(f"with {one['level']}, {_braced(one['groups'])}" for one in contexts)
        text += f" The groups depend on {contexts[0]['factor']}: {cases}."
    return Finding("Levels", text)


def descriptor_findings(model: Result) -> Iterator[Finding]:
    for f, described in model.ensemble.runs.descriptors.items():
        if not described.bridge:
            continue
        name = list(model.schema.factors)[f]
        explained = 1 - sum(guess.weight * guess.own_share for guess in described.bridge)
        likely = model.descriptor_relevance(name)["probability"].loc[lambda chance: chance >= 0.5]
        text = f"No single descriptor of {name} stands out from the others."
        if explained < 0.6:
            text = f"The descriptors of {name} explain little of how its levels differ."
        elif len(likely):
            named = listed(f"{column} ({_percent(chance)})" for column, chance in likely.items())
            text = f"The descriptors of {name} that most likely matter are {named}."
        yield Finding("Descriptors", text)


def _times(log_odds: float) -> str:
    odds = math.exp(min(abs(log_odds), 8))
    ratio = "over 1,000" if odds > 1000 else f"{float(f'{odds:.2g}'):,g}"
    return "as well as" if ratio == "1" else f"{ratio} times {'better' if log_odds > 0 else 'worse'} than"


def hypothesis_findings(model: Result) -> Iterator[Finding]:
    """The comparison that decides the verdict comes first."""
    tested = model.candidates.hypotheses
    for row in () if tested is None else tested.itertuples():
        rival = "other groupings" if row.claim == "groups" else "other orders"
        gaps = {"levels with no structure": row.gain_over_no_structure, rival: row.lead_over_best_rival}
        odds = sorted((gap, other) for other, gap in gaps.items() if not pd.isna(gap))
        outcome = row.verdict.replace("indistinguishable", "indistinguishable from its alternatives")
        text = f'The hypothesis "{row.name}" on {row.factor} is {outcome}'
        shown = odds[:1] if row.verdict == "rejected" else odds
        if shown:
            text += (
                f": it explains the runs {', and '.join(f'{_times(gap)} {other}' for gap, other in shown)}"
            )
        yield Finding("Hypothesis", f"{text}.", "good" if row.verdict == "supported" else "plain")
