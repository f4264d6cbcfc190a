"""A candidate in plain words, and its parameters in the user's units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from catsearch.data.schema import Schema
from catsearch.data.text import listed
from catsearch.gp.layout import Key
from catsearch.gp.posterior import Posterior
from catsearch.kernels import Independent, NoEffect, Only, Structure, Term
from catsearch.kernels.factorised import correlation_of
from catsearch.kernels.inputs import spans

_TEXTURES = {
    "gaussian": "very smooth",
    "matern52": "smooth",
    "matern32": "fairly smooth",
    "matern12": "rough",
}
_SCALES = {
    "power": "On a fitted power scale, ",
    "bounded": "On a scale that is stretched near its limits, ",
    "asinh": "On a scale that draws in both tails, ",
}
_LINKS = {
    "censored": "Results on a limit are taken to lie past it.",
    "softplus": "Results flatten out at the low end.",
    "logistic": "Results flatten out at both ends.",
}
_NOISE = {
    "inputs": "the inputs",
    "levels": "the levels",
    "size": "the size of the result",
    "batches": "the batch",
}
_NAMED = 8


def _inputs(positions: tuple[int, ...], schema: Schema) -> str:
    if len(positions) == len(schema.numeric) > 3:
        return f"all {len(positions)} numeric inputs"
    return listed(sorted((schema.numeric[j] for j in positions), key=schema.columns.index), _NAMED)


def _factors(positions: tuple[int, ...], schema: Schema) -> str:
    return listed(sorted((list(schema.factors)[f] for f in positions), key=schema.columns.index), _NAMED)


def _part(term: Term, schema: Schema, multiplied: bool = False, each_alone: bool = False) -> str:
    for f, kernel in term.levels:
        if isinstance(kernel, Only):
            name, labels = list(schema.factors.items())[f]
            rest = _part(term.with_levels({f: NoEffect(n_levels=kernel.n_levels)}), schema, multiplied)
            return f"{rest}, only where {name} is {listed(labels[code] for code in kernel.levels)}"
    if not term.inputs:
        amount = "a factor" if multiplied else "an offset"
        pairing = "combination of " * (len(term.factors) > 1)
        return (
            f"{amount} for each {pairing}{_factors(term.factors, schema)}" if term.factors else "a constant"
        )
    joint, each = ("", "each of ") if each_alone else ("joint ", "")
    effect = f"{joint}effect of {each}" if len(term.inputs) > 1 else "effect of "
    text = f"a {_TEXTURES[term.kernel]} {effect}{_inputs(term.inputs, schema)}"
    return f"{text} that depends on {_factors(term.factors, schema)}" if term.factors else text


def _parts(structure: Structure, schema: Schema) -> Iterator[str]:
    """Terms of one pattern are told together, as in "an effect of each of a, b and c"."""
    multiplied, others = structure.output == "log", structure.terms[1:]
    yield _part(structure.core, schema, multiplied)
    by_input: dict[tuple[str, tuple[int, ...]], Term] = {}
    for term in others:
        if any(isinstance(kernel, Only) for _, kernel in term.levels):
            yield _part(term, schema, multiplied)
        elif len(term.inputs) == 1:
            earlier = by_input.get(key := (term.kernel, term.factors), replace(term, inputs=()))
            by_input[key] = replace(term, inputs=earlier.inputs + term.inputs)
        elif term.inputs or len(term.factors) > 1:
            yield _part(term, schema, multiplied)
    yield from (_part(term, schema, each_alone=True) for term in by_input.values())
    if offsets := tuple(term.factors[0] for term in others if not term.inputs and len(term.factors) == 1):
        yield f"{'a factor' if multiplied else 'an offset'} for each {_factors(offsets, schema)}"
    if structure.trend != "constant":
        yield f"a {structure.trend} trend"


def in_words(structure: Structure, schema: Schema) -> str:
    """A few sentences that hold all that tells one structure from another, but for small options."""
    parts, factors = list(_parts(structure, schema)), list(schema.factors.items())
    if len(parts) > 1:
        whole = "the product of" if structure.output == "log" else "the sum of"
        text = f"{schema.target} is {whole} {len(parts)} parts: {'; '.join(parts[:-1])}; and {parts[-1]}."
    else:
        text = f"{'On a log scale, ' * (structure.output == 'log')}{schema.target} is {parts[0]}."
    sentences, alike = [_SCALES.get(structure.output, "") + text], dict[str, tuple[int, ...]]()
    for f, kernel in structure.core.levels:
        if not isinstance(kernel, Independent) or structure.core.inputs:
            said = kernel.in_words(factors[f][1]) + ", and vary by different amounts" * kernel._scaled
            alike[said] = (*alike.get(said, ()), f)
    sentences += [f"The levels of {_factors(own, schema)} {said}." for said, own in alike.items()]
    if structure.core.pooled:
        sentences.append(f"One length-scale serves {_inputs(structure.core.pooled, schema)}.")
    scales = [
        f"{said} {_inputs(inputs, schema)}"
        for said, inputs in (("takes the log of", structure.logged), ("bends the scale of", structure.warped))
        if inputs
    ]
    sentences += [f"It {', and '.join(scales)}."] if scales else []
    unused = [name for j, name in enumerate(schema.numeric) if j not in structure.inputs]
    unused += [name for f, name in enumerate(schema.factors) if f not in structure.factors]
    sentences += [f"It ignores {listed(sorted(unused, key=schema.columns.index), _NAMED)}."] if unused else []
    sentences += [_LINKS[structure.link]] if structure.link in _LINKS else []
    if structure.noise:
        sentences.append(f"The noise varies with {listed(_NOISE[source] for source in structure.noise)}.")
    return " ".join(sentences)


def parameters_of(posterior: Posterior, schema: Schema) -> pd.DataFrame:
    """A row for each parameter that means something to a user. Deviations are taken at the median result."""
    structure, layout, runs, state = posterior.structure, posterior.layout, posterior.runs, posterior.state
    slope = float(posterior.transform.forward(np.median(runs.y)[None])[1][0])
    in_y, ranges, rows = f"units of {schema.target}", spans(runs, structure.logged), []
    for t, term in enumerate(structure.terms):
        part = _part(term, schema, structure.output == "log")
        slots = [(slot, T) for slot, T in zip(layout.slots, state.matrices, strict=True) if slot.term == t]
        variance = state.variance * state.variances[t] * np.prod([T.diagonal().mean() for _, T in slots])
        rows.append((part, "size", "", np.sqrt(variance) / slope, in_y))
        for j, position in zip(term.inputs, layout.lengths[slice(*layout.terms[t, 1:3])], strict=True):
            name, logged, offset = schema.numeric[j], j in structure.logged, runs.log_offsets[j]
            unit = (
                f"units of ln({name} + {offset:g})"
                if logged and offset
                else f"units of {'ln ' * logged}{name}"
            )
            rows.append((part, "length-scale", name, ranges[j] * np.exp(posterior.theta[position]), unit))
        for slot, T in slots:
            if slot.kernel.size:
                mean = (correlation_of(T).sum() - len(T)) / max(len(T) * (len(T) - 1), 1)
                rows.append((part, "mean correlation", list(schema.factors)[slot.factor], mean, ""))
    for j in structure.warped:
        rate = posterior.theta[layout.blocks[Key("warp", None, j)]][0]
        rows.append(
            ("scales", "stretch of the top over the bottom", schema.numeric[j], np.exp(rate), "times")
        )
    if structure.output == "power":
        rows.append(("scales", "power", schema.target, posterior.theta[layout.output][0], ""))
    rows.append(
        ("noise", "deviation", "", np.sqrt(posterior.noise_variance(runs.points).mean()) / slope, in_y)
    )
    return pd.DataFrame(rows, columns=["part", "parameter", "column", "value", "unit"])
