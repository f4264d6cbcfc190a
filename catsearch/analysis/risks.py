"""The probability of an event on one output or several, however rare."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from catsearch.analysis.figures import Figure
from catsearch.analysis.inputs import Laws, unsupported
from catsearch.analysis.panel import Panel
from catsearch.analysis.rare import RAREST, Event, Sample, event_sample, occurs
from catsearch.analysis.rows import REPLICATES
from catsearch.analysis.surface import interval, replicate_error, sampling_reach
from catsearch.data.schema import Points

_FEWEST_PER_LEVEL, _MOST_PER_LEVEL = 1024, 2**16
_FEW_RUNS = 50  # with fewer, even noise that plays no part would often pass the largest that they showed


@dataclass(frozen=True)
class Setting:
    """What `propagate` was asked for. `given` holds the laws, or the rows of a table of samples."""

    panel: Panel
    given: Laws | Points
    samples: int
    draws: int
    noise: bool
    seed: int


class Estimate:
    """The probability of one event under each draw of the models, in each replicate."""

    def __init__(self, setting: Setting, event: Event) -> None:
        panel, rng = setting.panel, np.random.default_rng([setting.seed, 1])
        size = int(np.clip(setting.samples // REPLICATES, _FEWEST_PER_LEVEL, _MOST_PER_LEVEL))
        self.sample: Sample = event_sample(panel, setting.given, event, setting.noise, size, rng)
        inside, weights = (
            occurs(panel, event, self.sample, setting.draws, setting.noise, rng),
            self.sample.weights,
        )
        own = self.sample.replicate == np.arange(REPLICATES)[:, None]
        self.shares = np.minimum(REPLICATES * (own * weights) @ inside, 1)
        # Each draw counts alike, or the few in which the event is common would say where it lies.
        cases = weights * (inside @ (1 / np.maximum(self.shares.mean(axis=0), RAREST)))
        self.unsupported = unsupported(panel.lead, self.sample.points, cases)
        beyond = np.abs(self.sample.noise).max(axis=1) > stats.norm.isf(
            0.5 / max(len(panel.lead.runs), _FEW_RUNS)
        )
        self.freak = float(cases @ beyond / (cases.sum() or 1.0))

    def figure(self, level: float) -> Figure:
        """The median over the draws, since in a far tail their mean belongs to the few wildest."""
        drawn = self.shares.mean(axis=0)
        estimate, size, tail = np.median(drawn), self.sample.size, 0.5 - level / 2
        if self.sample.deep:
            middle = np.argsort(drawn)[len(drawn) * 2 // 5 : len(drawn) * 3 // 5]
            error = float(replicate_error(self.shares[:, middle].mean(axis=1)))
            down = up = np.maximum(sampling_reach(np.array(error), level), RAREST)
        else:
            error, (down, up) = (
                np.sqrt(estimate * (1 - estimate) / size),
                binomial_reach(estimate, size, tail),
            )
        lower, upper = np.clip(interval(estimate, drawn, down, up, level), 0, 1)
        return Figure(*map(float, (estimate, lower, upper, drawn.std(), error)))


def binomial_reach(estimate: np.ndarray, count: int, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's interval, which does not shrink to nothing when no sample passes the limit."""
    past = estimate * count
    down = estimate - np.nan_to_num(stats.beta.ppf(tail, past, count - past + 1), nan=0.0)
    return down, np.nan_to_num(stats.beta.isf(tail, past + 1, count - past), nan=1.0) - estimate
