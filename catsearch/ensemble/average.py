"""The weighted average of members, on encoded points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from catsearch.data.descriptors import Descriptors
from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.ensemble.calibration import Calibration
from catsearch.ensemble.draws import normal_scores
from catsearch.ensemble.gaps import Gap, gaps_in
from catsearch.ensemble.means import Means
from catsearch.ensemble.predictive import FENCE, Predictive
from catsearch.ensemble.scarce import ScarceLevels
from catsearch.ensemble.smearing import Smearing, extremes_of
from catsearch.gp.threads import one_thread
from catsearch.kernels.outputs import Transform
from catsearch.members import Member

_VALUES_PER_CHUNK = 2**14
EXACT_DRAWS = 2000


@dataclass(frozen=True)
class Ensemble:
    """Members that were fitted to the same runs, with their weights.

    `limits` are what no result can pass: by default, those that the runs imply. `gaps` widen the
    predictions between few settings. `usual_noise` is the known noise of a new run that states none.
    Unless `smeared`, the mean result is that of the whole distribution, as in models of earlier versions.
    Those also lack `level_spread`, and so leave the variance at rare and unseen levels to each member.
    """

    members: Sequence[Member]
    weights: np.ndarray
    calibration: Calibration = Calibration()  # noqa: RUF009  (immutable)
    limits: tuple[float, float] = (np.nan, np.nan)
    gaps: tuple[Gap, ...] = ()
    usual_noise: float | None = None
    fence: float = FENCE
    smeared: bool = True
    level_spread: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "members", tuple(self.members))
        object.__setattr__(self, "weights", np.array(self.weights, dtype=float))
        self.weights.flags.writeable = False
        if np.isnan(self.limits[0]):
            object.__setattr__(self, "limits", self.runs.limits)

    @classmethod
    def guarded(cls, members: Sequence[Member], weights: np.ndarray) -> Ensemble:
        """The average with all that their runs call for."""
        runs = members[0].runs
        usual_noise = None if runs.noise_std is None else float(np.sqrt(np.mean(runs.noise_std**2)))
        return cls(members, weights, gaps=gaps_in(runs), usual_noise=usual_noise)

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
        unscaled = np.zeros_like(variances)
        if self.level_spread and len(rows := self._scarce.rows(points)):
            found = self._scarce.variances(self.members, points.take(rows), variances[:, rows])
            variances[:, rows], unscaled[:, rows] = found
            unscaled /= self.calibration.scale**2
        if self.gaps:
            unscaled += np.outer(self.gap_scales**2, np.sum(self.gap_loadings(points) ** 2, axis=1))
        predictive = self._observed(points, means, variances + unscaled, noise, noise_std)
        return (
            replace(predictive, unscaled=unscaled / predictive.deviations**2)
            if unscaled.any()
            else predictive
        )

    @cached_property
    def _scarce(self) -> ScarceLevels:
        return ScarceLevels(self.runs)

    def _widening(self, member: Member, points: Points) -> np.ndarray:
        """The variance that `predictive` takes for the function, less the gaps, over the member's own."""
        ratios = np.ones(points.n_rows)
        if self.level_spread and len(rows := self._scarce.rows(points)):

            def part(scarce: Points, _: np.ndarray | None) -> np.ndarray:
                own = member.predict(scarce)[1]
                scaled, unscaled = self._scarce.variances([member], scarce, own[None])[:, 0]
                return (scaled + unscaled / self.calibration.scale**2) / own

            ratios[rows] = _in_chunks(part, points.take(rows), None)
        return ratios

    def mean(self, points: Points, noise: bool = True, noise_std: np.ndarray | None = None) -> np.ndarray:
        """The mean of `predictive`, without the work that its variances take."""
        if not self.smeared:
            return self.map(Predictive.mean, points, noise, noise_std=noise_std)

        def part(rows: Points, known: np.ndarray | None) -> np.ndarray:
            return self._observed(rows, self._means(rows), 0.0, noise, known).mean()

        return _in_chunks(part, points, noise_std)

    @cached_property
    def _means(self) -> Means:
        return Means(self.members)

    def _observed(
        self,
        points: Points,
        means: np.ndarray,
        variances: np.ndarray | float,
        noise: bool,
        noise_std: np.ndarray | None,
    ) -> Predictive:
        """From the members' moments of the noise-free function."""
        shifts, added = self._noise(points, noise_std, means) if noise else np.zeros((2, *means.shape))
        return self.mixture(means + shifts, variances + added, added)

    def mixture(self, means: np.ndarray, variances: np.ndarray, noise: np.ndarray) -> Predictive:
        """`noise` is the part of the variances that a new run's noise makes."""
        smearing = Smearing(np.sqrt(noise), self._extremes) if self.smeared else None
        terms = self.limits, self.calibration, self.fence, smearing
        return Predictive(self.weights, self._transforms, means, np.sqrt(variances), *terms)

    @cached_property
    def _transforms(self) -> list[Transform]:
        return [member.transform for member in self.members]

    @cached_property
    def _extremes(self) -> np.ndarray:
        return extremes_of(self.runs.y, self.limits, self._transforms)

    def gap_loadings(self, points: Points) -> np.ndarray:
        """(rows, bumps), over the deviation of the transformed results."""
        return np.hstack([np.empty((points.n_rows, 0)), *(gap.loadings(points) for gap in self.gaps)])

    @cached_property
    def gap_scales(self) -> np.ndarray:
        """For each member. Calibration has seen only the runs' settings, so it must not scale the gaps."""
        deviations = [member.transform.forward(self.runs.y)[0].std() for member in self.members]
        return np.array(deviations) / self.calibration.scale

    def _noise(
        self, points: Points, noise_std: np.ndarray | None, means: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(members, rows): the shifts and the variances that a new run's noise brings on their scales."""
        if noise_std is None and self.usual_noise is None:
            variances = self._fitted_noise(points)
            return np.zeros_like(variances), variances
        known = np.full(points.n_rows, self.usual_noise) if noise_std is None else noise_std
        if means is None:
            means = np.array([member.mean(points) for member in self.members])
        carried = [_carried(member.transform, means[k], known) for k, member in enumerate(self.members)]
        shifts, variances = np.array(carried).swapaxes(0, 1)
        return shifts, variances

    def _fitted_noise(self, points: Points) -> np.ndarray:
        """Where the first member's noise varies, the others' follows it, each at its own mean size.

        The committee holds most of the weight, and its constant noise would level out the intervals.
        """
        if self._noise_sizes is None:
            return self._own_noise(points)
        return np.outer(self._noise_sizes, self.members[0].noise_variance(points))

    def _own_noise(self, points: Points) -> np.ndarray:
        variances = np.empty((len(self.members), points.n_rows))
        for k, (member, constant) in enumerate(zip(self.members, self._constant_noise, strict=True)):
            variances[k] = member.noise_variance(points) if constant is None else constant
        return variances

    @cached_property
    def _constant_noise(self) -> list[float | None]:
        """Each member's noise variance, or None if it varies."""
        at_runs = (member.noise_variance(self.runs.points) for member in self.members)
        return [None if np.ptp(own) > 1e-9 * own.max() else float(own[0]) for own in at_runs]

    @cached_property
    def _noise_sizes(self) -> np.ndarray | None:
        """Each member's mean noise variance over the first one's, or None if that one's is constant."""
        if self._constant_noise[0] is not None:
            return None
        sizes = self._own_noise(self.runs.points).mean(axis=1)
        return sizes / sizes[0]

    def left_out(self) -> Predictive:
        """The distribution of each run without it. The members were chosen with all runs in sight."""
        means, variances, _ = np.array([member.left_out for member in self.members]).swapaxes(0, 1)
        noise = self._fitted_noise(self.runs.points)
        if self._noise_sizes is not None:
            variances = np.maximum(variances - self._own_noise(self.runs.points), 0) + noise
        return self.mixture(means, variances, np.minimum(noise, variances))

    def describing(self, descriptors: Mapping[int, Descriptors], schema: Schema) -> Ensemble:
        """The same, knowing further levels of some factors by these descriptors."""
        if not descriptors:
            return self
        own = self.runs.descriptors
        grown = {f: replace(more, bridge=own[f].bridge) for f, more in descriptors.items()}
        runs = replace(self.runs, descriptors={**own, **grown})
        with one_thread():
            members = [
                type(member).from_state(member.to_state(schema), schema, runs) for member in self.members
            ]
        return replace(self, members=members)

    def without_idle(self) -> Ensemble:
        used = np.flatnonzero(self.weights).tolist()
        return replace(self, members=[self.members[k] for k in used], weights=self.weights[used])

    def map(
        self,
        read: Callable[[Predictive], np.ndarray],
        points: Points,
        noise: bool,
        width: int = 1,
        noise_std: np.ndarray | None = None,
    ) -> np.ndarray:
        """What `read` takes from the distribution of each point."""
        return _in_chunks(
            lambda rows, known: read(self.predictive(rows, noise, known)), points, noise_std, width
        )

    def draws(
        self,
        points: Points,
        count: int,
        rng: np.random.Generator,
        noise: bool = True,
        anchors: int = EXACT_DRAWS,
        block: int = 1,
        noise_std: np.ndarray | None = None,
    ) -> np.ndarray:
        """Joint draws of shape (rows, count). Each comes whole from one member, picked by weight.

        They are exact up to `anchors` distinct rows. Past that, each row keeps its exact distribution, and so
        does each `block` of consecutive rows. Other dependence passes through that many anchor rows.
        """
        drawn = np.empty((count, points.n_rows))
        source = rng.choice(len(self.members), size=count, p=self.weights)
        with one_thread():
            shifts, variances = np.zeros((2, len(self.members), points.n_rows))
            if noise and points.n_rows:
                shifts, variances = self._noise(points, noise_std)
            n_bumps = self.gap_loadings(points.take(slice(1))).shape[1]
            for k in np.unique(source) if points.n_rows else []:
                member, chosen = self.members[k], np.flatnonzero(source == k)
                bumps = rng.standard_normal((len(chosen), n_bumps))
                widening = self._widening(member, points)
                for rows, mean, deviation, normal in normal_scores(
                    member, points, len(chosen), rng, variances[k] / widening, anchors, block
                ):
                    deviation = deviation * np.sqrt(widening[rows])
                    if self.gaps:
                        loadings = self.gap_scales[k] * self.gap_loadings(points.take(rows))
                        wider = np.sqrt(deviation**2 + np.sum(loadings**2, axis=1))
                        deviation, normal = wider, (deviation * normal + bumps @ loadings.T) / wider
                    t = mean + shifts[k, rows] + deviation * self.calibration.stretch(normal)
                    drawn[np.ix_(chosen, rows)] = member.transform.inverse(t)
        return np.clip(drawn, *self.limits, out=drawn).T


def _in_chunks(
    work: Callable[[Points, np.ndarray | None], np.ndarray],
    points: Points,
    noise_std: np.ndarray | None,
    width: int = 1,
) -> np.ndarray:
    """The work on the points and their known noise, in chunks that keep memory flat."""
    size = max(_VALUES_PER_CHUNK // max(width, 4), 16)
    chunks = (slice(start, start + size) for start in range(0, max(points.n_rows, 1), size))
    with one_thread():
        return np.concatenate(
            [work(points.take(rows), None if noise_std is None else noise_std[rows]) for rows in chunks]
        )


def _carried(transform: Transform, mean: np.ndarray, noise_std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Noise in the units of y, as a shift and a variance on the transformed scale.

    The deviation is the step that one deviation of y makes from the median, which stays modest under a log
    of a small result. The shift keeps the mean where it was, to second order.
    """
    step = transform.forward(transform.inverse(mean) + noise_std)[0] - mean
    below, centre, above = (transform.inverse(mean + side * step) for side in (-1, 0, 1))
    bend = (above - 2 * centre + below) / np.maximum(above - below, 1e-300)
    return -step * np.clip(bend, -1, 1), step**2
