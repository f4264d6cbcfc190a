"""The weighted average of members, on encoded points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points
from catsearch.ensemble.calibration import Calibration
from catsearch.ensemble.draws import normal_scores
from catsearch.ensemble.predictive import Predictive
from catsearch.gp.threads import one_thread
from catsearch.members import Member

_VALUES_PER_CHUNK = 2**14
EXACT_DRAWS = 2000


@dataclass(frozen=True)
class Ensemble:
    """Members that were fitted to the same runs, with their weights.

    `limits` are what no result can pass: by default, those that the runs imply.
    """

    members: Sequence[Member]
    weights: np.ndarray
    calibration: Calibration = Calibration()  # noqa: RUF009  (immutable)
    limits: tuple[float, float] = (np.nan, np.nan)

    def __post_init__(self) -> None:
        object.__setattr__(self, "members", tuple(self.members))
        object.__setattr__(self, "weights", np.array(self.weights, dtype=float))
        self.weights.flags.writeable = False
        if np.isnan(self.limits[0]):
            object.__setattr__(self, "limits", self.runs.limits)

    @property
    def runs(self) -> Runs:
        return self.members[0].runs

    @property
    def leader(self) -> Member:
        return self.members[int(np.argmax(self.weights))]

    def predictive(
        self, points: Points, noise: bool = True, noise_std: np.ndarray | None = None
    ) -> Predictive:
        """The distribution of a new run at each point, or of the noise-free function.

        `noise_std`, in the units of y, takes the place of the members' own noise.
        """
        means, variances = np.array([member.predict(points) for member in self.members]).swapaxes(0, 1)
        transforms = [member.transform for member in self.members]
        for k, member in enumerate(self.members if noise else ()):
            if noise_std is None:
                variances[k] += member.noise_variance(points)
            else:  # by the delta method, at the predicted median
                variances[k] += (
                    noise_std * member.transform.forward(member.transform.inverse(means[k]))[1]
                ) ** 2
        return Predictive(self.weights, transforms, means, np.sqrt(variances), self.limits, self.calibration)

    def left_out(self) -> Predictive:
        """The distribution of each run without it. The members were chosen with all runs in sight."""
        means, variances, _ = np.array([member.left_out for member in self.members]).swapaxes(0, 1)
        transforms = [member.transform for member in self.members]
        return Predictive(self.weights, transforms, means, np.sqrt(variances), self.limits, self.calibration)

    def without_idle(self) -> "Ensemble":
        used = np.flatnonzero(self.weights).tolist()
        return replace(self, members=[self.members[k] for k in used], weights=self.weights[used])

    def map(
        self, read: Callable[[Predictive], np.ndarray], points: Points, noise: bool, width: int = 1
    ) -> np.ndarray:
        """What `read` takes from the distribution of each point, in chunks that keep memory flat."""
        size = max(_VALUES_PER_CHUNK // max(width, 4), 16)
        chunks = (points.take(slice(start, start + size)) for start in range(0, max(points.n_rows, 1), size))
        with one_thread():
            return np.concatenate([read(self.predictive(chunk, noise)) for chunk in chunks])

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

        They are exact up to `anchors` distinct rows. Past that, each row keeps its exact distribution, and so
        does each `block` of consecutive rows. Other dependence passes through that many anchor rows.
        """
        drawn = np.empty((count, points.n_rows))
        source = rng.choice(len(self.members), size=count, p=self.weights)
        with one_thread():
            for k in np.unique(source) if points.n_rows else []:
                member, chosen = self.members[k], np.flatnonzero(source == k)
                noise_variance = member.noise_variance(points) if noise else np.zeros(points.n_rows)
                for rows, mean, deviation, normal in normal_scores(
                    member, points, len(chosen), rng, noise_variance, anchors, block
                ):
                    t = mean + deviation * self.calibration.stretch(normal)
                    drawn[np.ix_(chosen, rows)] = member.transform.inverse(t)
        return np.clip(drawn, *self.limits, out=drawn).T
