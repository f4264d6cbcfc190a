"""The saved model: one zip of `model.json` and `arrays.npz`, with no pickle. See docs/saved-models.md."""

import hashlib
import io
import json
import zipfile
import zlib
from os import PathLike
from pathlib import Path

import numpy as np

from catsearch.data.atomic import replacing
from catsearch.data.swelling import HARMLESS_BYTES, swells
from catsearch.errors import InputError
from catsearch.gp.threads import one_thread
from catsearch.store import format_1, format_2
from catsearch.store.translation import FORMAT, AnyModel, model_from, translated

__all__ = ["FORMAT", "is_as_written", "read_model", "write_model"]

_LARGEST_ARRAYS = 2**29  # bytes in all: four times the largest table of descriptors
_MIGRATIONS = {1: format_1.migrated, 2: format_2.migrated}  # each turns its format into the next


def write_model(model: AnyModel, path: str | PathLike[str]) -> None:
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
        archive.getinfo("model.json").comment = _seal(archive)


def is_as_written(path: str | PathLike[str]) -> bool:
    """Whether a model's file still bears the seal that `write_model` gave it. Older files have none."""
    with zipfile.ZipFile(path) as archive:
        return archive.getinfo("model.json").comment == _seal(archive)


def _seal(archive: zipfile.ZipFile) -> bytes:
    parts = [(part.filename, part.CRC) for part in archive.infolist()]
    return hashlib.sha256(ascii(parts).encode()).hexdigest().encode()


def read_model(path: str | PathLike[str]) -> AnyModel:
    """Open a saved model of any released format, without importing scikit-learn, optuna or pymoo.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Model, Outputs or Curves

    Raises
    ------
    InputError
        If the file is missing, damaged or of a newer format.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if swells([archive.getinfo("model.json")]):
                raise ValueError("model.json is larger than any model's")
            description = json.loads(archive.read("model.json"))
            if description["format"] > FORMAT:
                raise InputError(
                    f"{path} was written by catsearch {description['written_by']} in format "
                    f"{description['format']}, newer than this version's {FORMAT}. Upgrade catsearch."
                )
            arrays = _arrays(archive)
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


def _arrays(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    """Every size is checked before memory is taken for it."""
    if archive.getinfo("arrays.npz").file_size > _LARGEST_ARRAYS:
        raise ValueError("arrays.npz is larger than any model's")
    content = archive.read("arrays.npz")
    with zipfile.ZipFile(io.BytesIO(content)) as packed:
        # They are saved without a compression of their own, so they cannot outgrow what holds them.
        if sum(part.file_size for part in packed.infolist()) > max(len(content), HARMLESS_BYTES):
            raise ValueError("its arrays are larger than any model's")
        try:
            return {
                name.removesuffix(".npy"): np.load(io.BytesIO(packed.read(name)), allow_pickle=False)
                for name in packed.namelist()
            }
        except MemoryError:
            raise ValueError("an array claims a shape that is larger than any model's") from None
