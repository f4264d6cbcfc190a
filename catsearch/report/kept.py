"""The analyses of a saved model, kept beside it as JSON so that each command can draw them all."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from catsearch.errors import warn_user
from catsearch.report.analyses import Analyses, Tails
from catsearch.version import __version__

_FOLDER = ".answers"
_TABLES = ("sensitivity", "effects", "suggestions")


class Kept:
    """Each answer bears the stamp of the model that gave it, so a page never shows an earlier model's."""

    def __init__(self, model: Path, folder: Path | None = None) -> None:
        self._folder = (folder or model.parent) / _FOLDER / model.stem  # unlike a model's name
        self.stamp = f"{__version__} {hashlib.sha256(model.read_bytes()).hexdigest()}"

    def path(self, key: str) -> Path:
        """Where the answer goes. It takes the place of an earlier one with the same key."""
        return self._folder / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:16]}.json"

    def write(self, analyses: Analyses, draft: Path) -> None:
        tails = analyses.tails()
        record = {
            "stamp": self.stamp,
            "name": analyses.name,
            "warnings": analyses.all_warnings(),
            "tails": tails and tails._asdict(),
            **{name: getattr(analyses, name) for name in _TABLES},
        }
        draft.write_text(json.dumps(record, default=_plain), "ascii")

    def read(self, but: Path | None = None) -> list[Analyses]:
        found = []
        for path in sorted(set(self._folder.glob("[!.]*.json")) - {but}):
            try:
                record = json.loads(path.read_bytes())
                if record["stamp"] == self.stamp:
                    found.append(_analyses(record))
            except ValueError, LookupError, TypeError:
                warn_user(f"{path} is damaged, so the report lacks that analysis. Delete the file.")
        return found


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return {"cells": value.to_dict("tight"), "attrs": value.attrs}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _frame(record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    table = pd.DataFrame.from_dict(record["cells"], "tight")
    table.attrs = record["attrs"]
    return table


def _analyses(record: dict[str, Any]) -> Analyses:
    tails = record["tails"] and Tails(**{name: _frame(part) for name, part in record["tails"].items()})
    tables = {name: _frame(record[name]) for name in _TABLES}
    return Analyses(**tables, propagation=tails, name=record["name"], warnings=tuple(record["warnings"]))
