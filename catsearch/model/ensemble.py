"""The weighted average of fitted Gaussian processes, on encoded points."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points
from catsearch.gp.compiled import one_thread
from catsearch.gp.posterior import Posterior
from catsearch.model.calibration import Calibration
from catsearch.model.joint import normal_scores
from catsearch.model.law import Law

_VALUES_PER_CHUNK = 2**14
EXACT_DRAWS = 2000


@dataclass(frozen=True)
class Ensemble:
    members: list[Posterior]
    weights: np.ndarray
    calibration: Calibration = Calibration()  # noqa: RUF009  (immutable)

    @property
    def leader(self) -> Posterior:
        return self.members[int(np.argmax(self.weights))]

    @property
    def limits(self) -> tuple[float, float]:
        return self.members[0].runs.limits

    def law(self, points: Points, noise: bool = True) -> Law:
        """The law of a new run at each point, or of the noise-free function."""
        means, variances = np.array([member.predict(points) for member in self.members]).swapaxes(0, 1)
        if noise:
            variances = variances + [[member.noise_variance] for member in self.members]
        transforms = [member.transform for member in self.members]
        return Law(self.weights, transforms, means, np.sqrt(variances), self.limits, self.calibration)

    def law_of_runs(self, runs: Runs) -> Law:
        """The law of finished runs, each with its own noise where that is known."""
        if runs.noise_std is None:
            return self.law(runs.points)
        law = self.law(runs.points, noise=False)
        slopes = np.array([transform.forward(runs.y)[1] for transform in law.transforms])
        return replace(law, deviations=np.hypot(law.deviations, slopes * runs.noise_std))

    def without_idle(self) -> "Ensemble":
        used = np.flatnonzero(self.weights)
        return Ensemble([self.members[k] for k in used], self.weights[used], self.calibration)

    def map(
        self, read: Callable[[Law], np.ndarray], points: Points, noise: bool, width: int = 1
    ) -> np.ndarray:
        """What `read` takes from the law of each point, in chunks that keep memory flat."""
        size = max(_VALUES_PER_CHUNK // max(width, 4), 16)
        chunks = (points.take(slice(start, start + size)) for start in range(0, max(points.n_rows, 1), size))
        with one_thread():
            return np.concatenate([read(self.law(chunk, noise)) for chunk in chunks])

    def draws(
        self,
        points: Points,
        count: int,
        rng: np.random.Generator,
        noise: bool = True,
        anchors: int = EXACT_DRAWS,
        block: int = 1,
    ) -> np.ndarray:
        """Joint draws of shape (rows, count). Each comes whole from one member, picked by weight.

        They are exact up to `anchors` distinct rows. Past that, each row keeps its exact law, and so
        does each `block` of consecutive rows. Other dependence passes through that many anchor rows.
        """
        drawn = np.empty((count, points.n_rows))
        source = rng.choice(len(self.members), size=count, p=self.weights)
        with one_thread():
            for k in np.unique(source) if points.n_rows else []:
                member, chosen = self.members[k], np.flatnonzero(source == k)
                noise_variance = member.noise_variance if noise else 0.0
                for rows, mean, deviation, normal in normal_scores(
                    member, points, len(chosen), rng, noise_variance, anchors, block
                ):
                    t = mean + deviation * self.calibration.stretch(normal)
                    drawn[np.ix_(chosen, rows)] = member.transform.inverse(t)
        return np.clip(drawn, *self.limits, out=drawn).T
