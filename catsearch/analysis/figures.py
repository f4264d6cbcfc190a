"""An estimate with its interval, and a probability put into words."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

_MOSTLY_UNSUPPORTED = 0.2
_WIDE = 3  # the ratio of an interval's ends, past which only the order of magnitude is known


@dataclass(frozen=True)
class Figure:
    """Unpacks as estimate, lower, upper. The interval holds both errors, given as standard deviations."""

    estimate: float
    lower: float
    upper: float
    model_error: float
    monte_carlo_error: float

    def __iter__(self) -> Iterator[float]:
        return iter((self.estimate, self.lower, self.upper))

    def __len__(self) -> int:
        return 3

    def __getitem__(self, key: Any) -> Any:
        return asdict(self)[key] if isinstance(key, str) else tuple(self)[key]


@dataclass(frozen=True)
class Risk(Figure):
    """A probability. It prints as its `sentence`, which says how far to trust it."""

    sentence: str

    def __str__(self) -> str:
        return self.sentence


def in_words(
    event: str, figure: Figure, level: float, unsupported: tuple[float, str], freak: float = 0.0
) -> Risk:
    """`unsupported` is the share of the event that lies well outside the runs, and in which inputs.

    `freak` is the share that takes more noise than so many runs are likely to have shown.
    """
    estimate, lower, upper = figure
    start, sure = f"The probability that {event} is", f"with {100 * level:g}% confidence"
    if lower == upper:
        return Risk(**asdict(figure), sentence=f"{start} {estimate:g}, by the bounds of the output.")
    if estimate == 0:
        sentences = [f"{start} too small to estimate. It is under {_number(upper)}, {sure}."]
    else:
        # Enough digits to tell the three numbers apart.
        digits = next((d for d in (2, 3) if len({_number(p, d) for p in figure}) == 3), 3)
        odds = f" (1 in {float(f'{1 / estimate:.2g}'):,.0f})" if estimate < 0.1 else ""
        sentences = [
            f"{start} about {_number(estimate, digits)}{odds}, and between {_number(lower, digits)} and "
            f"{_number(upper, digits)} {sure}."
        ]
        if upper > _WIDE * lower:
            sentences.append("That is a wide interval, so quote its upper end.")
        sentences.append(
            "Most of the doubt is the model's, which runs suggested to refine this limit would reduce."
            if figure.model_error > figure.monte_carlo_error
            else "Most of the doubt comes from sampling, which more samples would reduce."
        )
    if unsupported[0] >= _MOSTLY_UNSUPPORTED:
        sentences.append(
            f"Of these cases, {unsupported[0]:.0%} lie well outside the runs, in {unsupported[1]}, where the "
            "model extrapolates and the interval was not checked."
        )
    if freak >= _MOSTLY_UNSUPPORTED:
        sentences.append("It rests on the far tail of the noise, whose shape the runs cannot confirm.")
    return Risk(**asdict(figure), sentence=" ".join(sentences))


def _number(probability: float, digits: int = 2) -> str:
    """With so many digits of the probability or of its complement, whichever is smaller."""
    if probability > 0.9:
        return f"{1 - float(f'{1 - probability:.{digits}g}'):.12g}"
    return f"{probability:.{digits}g}"
