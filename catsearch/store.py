"""The saved model: one zip of `model.json` and `arrays.npz`, with no pickle. See docs/saved-models.md."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from catsearch import __version__
from catsearch.data import limits
from catsearch.data.atomic import replacing
from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.errors import InputError
from catsearch.gp.compiled import one_thread
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.kernels import Structure
from catsearch.model.calibration import Calibration
from catsearch.model.ensemble import Ensemble
from catsearch.model.fitted import Estimate, Model

FORMAT = 1
_LARGEST_PART = 2**29  # bytes, unpacked
_RECORD = ("member_rows", "validation", "fold_groups", "provenance", "notes")


def write_model(model: Model, path: str | PathLike[str]) -> None:
    runs, ensemble = model.runs, model.ensemble
    arrays = {"x": runs.points.x, "z": runs.points.z, "y": runs.y, "blocks": runs.blocks}
    arrays |= {} if runs.noise_std is None else {"noise_std": runs.noise_std}
    arrays |= {"weights": ensemble.weights, "check": _check_prediction(ensemble)}
    arrays |= {"thetas": np.concatenate([estimate.theta for estimate in model.estimates.values()])}
    arrays |= {f"member_{k}": member.theta for k, member in enumerate(ensemble.members)}
    description = {
        "format": FORMAT,
        "written_by": __version__,
        "schema": asdict(model.schema),
        "bounds": runs.bounds,
        "group_blocks": runs.group_blocks,
        "calibration": ensemble.calibration._asdict(),
        "restricted": ensemble.leader.likelihood.restricted,
        "drifts": any(member.drifts for member in ensemble.members),
        "estimates": [[row, e.structure.to_json(), len(e.theta)] for row, e in model.estimates.items()],
        "leaderboard": model.leaderboard.to_dict("list"),
        "tables": {name: table.to_dict("list") for name, table in model.tables.items()},
    } | {name: getattr(model, name) for name in _RECORD}
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    with replacing(Path(path)) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(description, default=lambda number: number.item()))
        archive.writestr("arrays.npz", packed.getvalue())


def read_model(path: str | PathLike[str]) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            description = json.loads(_unpacked(archive, "model.json"))
            if description["format"] > FORMAT:
                raise InputError(
                    f"{path} was written by catsearch {description['written_by']} in format "
                    f"{description['format']}, newer than this version's {FORMAT}. Upgrade catsearch."
                )
            with zipfile.ZipFile(io.BytesIO(_unpacked(archive, "arrays.npz"))) as packed:
                arrays = {
                    name.removesuffix(".npy"): np.load(
                        io.BytesIO(_unpacked(packed, name)), allow_pickle=False
                    )
                    for name in packed.namelist()
                }
        with one_thread():
            return _model(description, arrays)
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(
            f"Cannot open the model {path}: {error.strerror}. Give the .catsearch file."
        ) from error
    except (
        zipfile.BadZipFile, zlib.error, ArithmeticError, AttributeError, EOFError, LookupError, OSError,
        RuntimeError, TypeError, ValueError,
    ) as error:  # fmt: skip
        raise InputError(
            f"{path} is damaged, or is not a catsearch model ({error}). Restore a copy, or fit it again."
        ) from error


def _unpacked(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > _LARGEST_PART:
        raise ValueError(f"{name} is larger than any model's")
    return archive.read(name)


def _check_prediction(ensemble: Ensemble) -> np.ndarray:
    """Mean and deviation midway between a few runs, which a loaded model must repeat."""
    points = ensemble.leader.runs.points.take(slice(5))
    with one_thread():
        return np.array(ensemble.law(Points((points.x + points.x[::-1]) / 2, points.z)).moments())


def _model(saved: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    described = saved["schema"]
    by_factor = {
        part: {name: tuple(labels) for name, labels in described[part].items()}
        for part in ("factors", "untried", "ordered")
    }
    schema = Schema(
        tuple(described["columns"]), tuple(described["numeric"]), target=described["target"], **by_factor
    )
    x, z, y = arrays["x"], arrays["z"].astype(np.intp), arrays["y"]
    limits.check_size(len(y), len(schema.columns))
    # The compiled loops do not check their indices.
    shapes = (len(y), len(schema.numeric)), (len(y), len(schema.factors))
    if (x.shape, z.shape) != shapes or np.any((z < 0) | (z >= schema.n_levels)):
        raise ValueError("its runs do not match its columns")
    runs = Runs(
        Points(x, z),
        y,
        schema.n_levels,
        low=x.min(axis=0),
        high=x.max(axis=0),
        blocks=arrays["blocks"],
        noise_std=arrays.get("noise_std"),
        bounds=(saved["bounds"][0], saved["bounds"][1]),
        group_blocks=saved["group_blocks"],
    )
    thetas = np.split(arrays["thetas"], np.cumsum([size for *_, size in saved["estimates"]]))
    estimates = {
        row: Estimate(Structure.from_json(structure), theta)
        for (row, structure, _), theta in zip(saved["estimates"], thetas, strict=False)
    }
    levels = [
        pair for estimate in estimates.values() for term in estimate.structure.terms for pair in term.levels
    ]
    if any(kernel.n_levels != schema.n_levels[f] for f, kernel in levels):
        raise ValueError("its kernels do not match its factors")
    members = [
        Posterior(
            Likelihood(estimates[row].structure, runs, saved["restricted"]),
            arrays[f"member_{k}"],
            saved["drifts"],
        )
        for k, row in enumerate(saved["member_rows"])
    ]
    ensemble = Ensemble(members, arrays["weights"], Calibration(**saved["calibration"]))
    # Loose, since on exact runs another machine's round-off can move the deviations a good deal.
    mean, std = stored = arrays["check"]
    slack = std + np.array([[1e-4], [1e-2]]) * y.std() + 1e-12 * np.abs(mean)
    if not np.all(np.abs(_check_prediction(ensemble) - stored) <= slack):
        raise ValueError("it does not repeat the predictions stored in it")
    return Model(
        schema=schema,
        runs=runs,
        ensemble=ensemble,
        leaderboard=pd.DataFrame(saved["leaderboard"]).rename_axis("candidate"),
        estimates=estimates,
        tables={name: pd.DataFrame(table) for name, table in saved["tables"].items()},
        **{name: saved[name] for name in _RECORD},
    )
