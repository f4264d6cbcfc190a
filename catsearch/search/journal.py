"""Finished fits on disk, so that a stopped search can be played again at once and go on."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from catsearch.data.runs import Runs
from catsearch.estimation.fit import Fit, OptimiserOptions, fit
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.gp.links import Sites
from catsearch.kernels import Structure

_ENTRY_FORMAT = 2


def fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Runs):
            part = fingerprint(
                *part.points,
                part.y,
                part.noise_std,
                part.bounds,
                part.blocks,
                *(one.values for one in part.descriptors.values()),
            )
        digest.update(
            np.ascontiguousarray(part).tobytes() if isinstance(part, np.ndarray) else repr(part).encode()
        )
    return digest.hexdigest()


class Journal:
    """One small file for each fit. Its name holds the rows and settings, so a stale one is never read."""

    def __init__(self, folder: Path | None = None, *context: object) -> None:
        self.folder, self.context = folder, fingerprint(_ENTRY_FORMAT, *context) if folder else ""

    def within(self, *context: object) -> Journal:
        return Journal(self.folder, self.context, *context)

    def _path(self, structure: Structure) -> Path:
        assert self.folder
        return self.folder / f"{fingerprint(self.context, structure.to_json())[:32]}.json"

    def recall(self, objective: PenalisedLikelihood) -> Fit | None:
        if self.folder is None:
            return None
        try:
            entry = json.loads(self._path(objective.likelihood.structure).read_bytes())
        except OSError, ValueError:  # not fitted yet, or killed while writing
            return None
        objective.likelihood.use(entry["sites"] and Sites(*np.array(entry["sites"])))
        again = fit(objective, [np.array(entry["theta"])], OptimiserOptions(iterations=0))
        return replace(again, steps=entry["steps"], seconds=entry["seconds"], status=entry["status"])

    def record(self, result: Fit) -> Fit:
        if self.folder is not None and result.status != "out of time":
            entry = {
                "theta": result.theta.tolist(),
                "steps": result.steps,
                "seconds": result.seconds,
                "status": result.status,
                "sites": result.sites and np.array(result.sites).tolist(),
            }
            with suppress(OSError):  # a full disk costs the means to resume, not the search
                self.folder.mkdir(parents=True, exist_ok=True)
                self._path(result.structure).write_text(json.dumps(entry), encoding="utf-8")
        return result
