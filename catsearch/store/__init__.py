"""The saved model: one zip of `model.json` and `arrays.npz`, with no pickle. See docs/saved-models.md."""

import io
import json
import zipfile
import zlib
from os import PathLike
from pathlib import Path

import numpy as np

from catsearch.data.atomic import replacing
from catsearch.errors import InputError
from catsearch.gp.threads import one_thread
from catsearch.model.fitted import Model
from catsearch.store import format_1, format_2
from catsearch.store.translation import FORMAT, model_from, translated

__all__ = ["FORMAT", "read_model", "write_model"]

_LARGEST_PART = 2**29  # bytes, unpacked
_MIGRATIONS = {1: format_1.migrated, 2: format_2.migrated}  # each turns its format into the next


def write_model(model: Model, path: str | PathLike[str]) -> None:
    """Save a model. An earlier file at that path stays whole if this fails.

    Parameters
    ----------
    model : Model
    path : str or path
    """
    with one_thread():
        description, arrays = translated(model)
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    with replacing(Path(path)) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(description, default=lambda number: number.item()))
        archive.writestr("arrays.npz", packed.getvalue())


def read_model(path: str | PathLike[str]) -> Model:
    """Open a saved model of any released format, without importing scikit-learn, optuna or pymoo.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If the file is missing, damaged or of a newer format.
    """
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
        while description["format"] < FORMAT:
            description, arrays = _MIGRATIONS[description["format"]](description, arrays)
        with one_thread():
            return model_from(description, arrays)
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
