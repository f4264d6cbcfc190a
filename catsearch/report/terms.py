"""The terms of the trade, so that each section can explain those that it uses."""

import re
from collections.abc import Iterable

from catsearch.report.parts import Section

# Each term, the pattern that finds it, and its meaning.
_TERMS = (
    ("Q²", "Q²", "The share of the results' variance that is predicted: 1 is perfect, and 0 is no better "
     "than their mean."),
    ("Root-mean-square error (RMSE)", "RMSE|root-mean-square error", "The typical size of a miss, in the "
     "result's units."),
    ("95% interval", "95% (intervals?|from)", "A range that should hold the true value 95 times in 100."),
    ("Coverage", "[Cc]overage", "The share of results that fall inside their intervals."),
    ("Sampling noise", "[Ss]ampling noise", "How much a score varies by chance on so few rows."),
    ("Outer fold", "outer folds?|unseen by the search", "A part of the runs that is set aside while the "
     "search is repeated on the rest, and then predicted."),
    ("Leave-one-out (LOO)", "[Ll]eave-one-out|LOO", "Each run is predicted from all the others."),
    ("IAE", "IAE", "The mean gap between the coverage that intervals state and the one that they reach. "
     "0 is best."),
    ("PVA", "PVA", "The log of the ratio of squared misses to predicted variances, without its sign. "
     "0 is best."),
    ("Plain Gaussian process", "[Pp]lain Gaussian process", "The usual smooth model, fitted without a "
     "search, for comparison."),
    ("Random forest", "[Rr]andom forest", "An average of decision trees, for comparison."),
    ("Factor, level", "[Ll]evels of", "A factor is an input whose values are names. Each name is "
     "a level."),
    ("Structure", "structures?", "One candidate model: which inputs act together, how smoothly and on what "
     "scales."),
    ("Weight", "[Ww]eight(?= |,|$)", "A structure's share in the averaged prediction."),
    ("Hyperparameters", "hyperparameters", "The numbers fitted within a structure, such as its "
     "length-scales and noise."),
    ("Length-scale", "[Ll]ength-scale", "How far an input must move for the result to change markedly."),
    ("Likelihood", "likelihood", "How probable the runs are under given hyperparameters."),
    ("Evidence", "[Ee]vidence", "How well a structure explains the runs, after a penalty for its "
     "complexity."),
    ("BIC", "BIC", "Misfit plus a penalty for each parameter. Lower is better."),
    ("Pareto front", "Pareto front", "The choices that no other beats on every criterion at once."),
    ("NSGA-II", "NSGA-II", "A genetic search for the best trade-offs between criteria."),
    ("Sobol index", "Sobol", "The share of the result's variance that is due to an input."),
    ("Quantile", "[Qq]uantiles?", "The value that the result stays under with the stated probability."),
    ("Monte Carlo error", "Monte Carlo error", "The doubt that comes from drawing only so many inputs."),
    ("Order-statistic bound", "[Oo]rder-statistic", "An upper bound on a quantile from the sorted results "
     "alone, without the model."),
)  # fmt: skip


def terms_in(texts: Iterable[object]) -> dict[str, str]:
    """The terms that these texts use, with their meanings."""
    text = " ".join(map(str, texts))
    return {term: meaning for term, pattern, meaning in _TERMS if re.search(rf"\b(?:{pattern})(?!\w)", text)}


def terms_of(sections: Iterable[Section]) -> list[dict[str, str]]:
    """For each section, the terms that have not been explained under the same main heading."""
    found, explained = [], set[str]()
    for section in sections:
        texts: list[object] = [section.title, *section.text]
        for chart in section.charts:
            texts += [chart.title, chart.caption]
        for table in section.tables:
            texts += [table.title, table.caption, *table.header, *table.rows]
        explained = explained if section.minor else set()
        found.append({term: meaning for term, meaning in terms_in(texts).items() if term not in explained})
        explained |= found[-1].keys()
    return found
