"""A model of one result as the plain data of the current format, and back."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from catsearch.data import limits
from catsearch.data.cells import Dialect
from catsearch.data.columns import as_label
from catsearch.data.conditions import Condition
from catsearch.data.dataset import Dataset
from catsearch.data.descriptors import Descriptors, Guess
from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.data.source import Source
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.calibration import Calibration
from catsearch.ensemble.gaps import Gap
from catsearch.errors import InputError
from catsearch.gp.estimate import Estimate, estimate_from_json, estimate_to_json
from catsearch.levels.relations import Context, Relations
from catsearch.members import MEMBER_KINDS, Member
from catsearch.model.description import in_words
from catsearch.model.fitted import Model
from catsearch.model.records import Candidates, Origin, SearchRecord, Suspect, Validation
from catsearch.version import __version__

FORMAT = 3
Plain = dict[str, Any]
Arrays = dict[str, np.ndarray]
_CHECKED_SCORES = np.array([1.0, 2.0])
_LEVEL_LISTS = ("factors", "untried", "ordered", "joined")


def plain_model(model: Model) -> tuple[Plain, Arrays]:
    """The contents of `model.json` and of `arrays.npz`."""
    dataset, schema, runs = model.dataset, model.schema, model.runs
    arrays = {"x": runs.points.x, "z": runs.points.z, "blocks": runs.blocks}
    description = {
        "format": FORMAT,
        "written_by": __version__,
        "inputs": {
            name: getattr(schema, name)
            for name in ("columns", "numeric", "given_order", "conditions", *_LEVEL_LISTS)
        },
        "descriptors": filed(
            [{"factor": f, "names": one.names, "values": one.values} for f, one in runs.descriptors.items()],
            arrays,
            "descriptors",
        ),
        "study": dataset.study,
        "finest": runs.finest,
        "index": [as_label(label) for label in dataset.index],
        "named_columns": dataset.named_columns,
        "group_blocks": runs.group_blocks,
        "source": None if dataset.source is None else asdict(dataset.source),
        "outputs": [_output(model, arrays, "0")],
    }
    return description, arrays


def _output(model: Model, arrays: Arrays, prefix: str) -> Plain:
    """All that belongs to one output. Its arrays are filed under `prefix`."""
    schema, runs, ensemble, candidates = model.schema, model.runs, model.ensemble, model.candidates
    members = zip(ensemble.members, ensemble.weights, candidates.member_rows, strict=True)
    described = {
        "target": schema.target,
        "y": runs.y,
        "noise_std": runs.noise_std,
        "bounds": runs.bounds,
        "noise_column": schema.noise_column,
        "suspects": [suspect._asdict() for suspect in model.left_out],
        "limits": ensemble.limits,
        "bridges": [{"factor": f, "guesses": one.bridge} for f, one in ensemble.runs.descriptors.items()],
        "gaps": [gap._asdict() for gap in ensemble.gaps],
        "usual_noise": ensemble.usual_noise,
        "fence": ensemble.fence,
        "smeared": ensemble.smeared,
        "level_spread": ensemble.level_spread,
        "calibration": ensemble.calibration._asdict(),
        "members": [
            {"kind": member.kind, "weight": weight, "row": row, "state": member.to_state(schema)}
            for member, weight, row in members
        ],
        "estimates": [
            {"row": row} | estimate_to_json(estimate, schema, ensemble.runs)
            for row, estimate in candidates.estimates.items()
        ],
        "relations": [{"factor": name} | model.relations(name)._asdict() for name in schema.factors],
        "check": {
            "moments": _check_moments(ensemble),
            "calibrated": ensemble.calibration.stretch(_CHECKED_SCORES),
        },
    }
    return filed(described, arrays, prefix) | {
        "leaderboard": candidates.board.to_dict("list"),
        "front_criteria": candidates.front_criteria,
        "tables": {name: table.to_dict("list") for name, table in model.tables.items()},
        "validation": model.validation,
        "origin": asdict(model.origin),
        "table_notes": model.dataset.notes,
        "remarks": model.remarks,
    }


def filed(value: Any, arrays: Arrays, name: str) -> Any:
    """The value with each array in it moved to `arrays`, and replaced by its name there."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, dict):
        return {key: filed(item, arrays, f"{name}.{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [filed(item, arrays, f"{name}.{k}") for k, item in enumerate(value)]
    return value


def fetched(value: Any, arrays: Arrays) -> Any:
    """Undo `filed`."""
    if isinstance(value, dict):
        if list(value) == ["array"] and isinstance(value["array"], str):
            return arrays[value["array"]]
        return {key: fetched(item, arrays) for key, item in value.items()}
    return [fetched(item, arrays) for item in value] if isinstance(value, list) else value


def single_model(description: Plain, arrays: Arrays) -> Model:
    """Undo `plain_model`. Damage shows as ValueError, LookupError and their like."""
    (saved,) = description["outputs"]
    dataset = _dataset(description, saved, arrays)
    suspects = tuple(Suspect(**suspect) for suspect in saved["suspects"])
    schema, ends = dataset.schema, (saved["limits"][0], saved["limits"][1])
    believed = dataset.runs.without(np.array([suspect.row for suspect in suspects], dtype=int))
    bridged = {
        entry["factor"]: replace(
            believed.descriptors[entry["factor"]],
            bridge=tuple(Guess(weight, tuple(columns), *rest) for weight, columns, *rest in entry["guesses"]),
        )
        for entry in saved["bridges"]
    }
    runs = replace(believed, saved_limits=ends, descriptors=bridged)
    ensemble = Ensemble(
        [
            _member(member["kind"], fetched(member["state"], arrays), schema, runs)
            for member in saved["members"]
        ],
        np.array([member["weight"] for member in saved["members"]]),
        Calibration(**saved["calibration"]),
        ends,
        tuple(Gap(**gap) for gap in saved["gaps"]),
        saved["usual_noise"],
        saved["fence"],
        saved.get("smeared", False),
        saved.get("level_spread", False),
    )
    _verify(ensemble, fetched(saved["check"], arrays))
    tables = {name: pd.DataFrame(table) for name, table in saved["tables"].items()}
    estimates = {
        entry["row"]: estimate_from_json(fetched(entry, arrays), schema, runs) for entry in saved["estimates"]
    }
    candidates = Candidates(
        board=_completed(pd.DataFrame(saved["leaderboard"]).rename_axis("candidate"), estimates, schema),
        member_rows=tuple(member["row"] for member in saved["members"]),
        estimates=estimates,
        front_criteria=tuple(saved["front_criteria"]),
        nsga2_front=tables.get("nsga2_front"),
        hypotheses=tables.get("hypotheses"),
    )
    search = saved["origin"]["search"]
    return Model(
        dataset=dataset,
        ensemble=ensemble,
        candidates=candidates,
        origin=Origin(**saved["origin"] | {"search": search and SearchRecord(**search)}),
        held_out=saved["validation"]
        and Validation(saved["validation"], tables["held_out"], tables.get("by_part")),
        left_out=suspects,
        remarks=tuple(saved["remarks"]),
        known_relations={entry["factor"]: _relations(fetched(entry, arrays)) for entry in saved["relations"]},
    )


def _completed(board: pd.DataFrame, estimates: dict[int, Estimate], schema: Schema) -> pd.DataFrame:
    """Older files have no descriptions, which follow from their structures."""
    if "description" in board:
        return board
    words = {row: in_words(estimate.structure, schema) for row, estimate in estimates.items()}
    return board.assign(description=pd.Series(words).reindex(board.index).fillna(board["structure"]))


def _dataset(description: Plain, saved: Plain, arrays: Arrays) -> Dataset:
    inputs, source = description["inputs"], description["source"]
    by_factor = {
        part: {name: tuple(labels) for name, labels in inputs[part].items()} for part in _LEVEL_LISTS
    }
    schema = Schema(
        tuple(inputs["columns"]),
        tuple(inputs["numeric"]),
        target=saved["target"],
        noise_column=saved["noise_column"],
        given_order=tuple(inputs["given_order"]),
        conditions={
            name: Condition(factor, tuple(idle), rest)
            for name, (factor, idle, rest) in inputs["conditions"].items()
        },
        **by_factor,
    )
    x, z, y = arrays["x"], arrays["z"].astype(np.intp), fetched(saved["y"], arrays)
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
        noise_std=fetched(saved["noise_std"], arrays),
        bounds=(saved["bounds"][0], saved["bounds"][1]),
        group_blocks=description["group_blocks"],
        finest=description["finest"] and tuple(description["finest"]),
        descriptors={
            entry["factor"]: Descriptors(
                tuple(entry["names"]), entry["values"], schema.n_levels[entry["factor"]]
            )
            for entry in fetched(description["descriptors"], arrays)
        },
    )
    if source is not None:
        typed = {
            "columns": tuple(source["columns"]),
            "dialect": Dialect(**source["dialect"]),
            "notes": tuple(source["notes"]),
        }
        source = Source(**source | typed)
    unfinished = {
        state: pd.DataFrame(saved["tables"][state])
        for state in ("pending", "failed")
        if state in saved["tables"]
    }
    return Dataset(
        schema,
        runs,
        pd.Index(description["index"]),
        tuple(saved["table_notes"]),
        unfinished,
        source,
        description["named_columns"],
        study=description["study"],
    )


def _member(kind: str, state: Plain, schema: Schema, runs: Runs) -> Member:
    if kind not in MEMBER_KINDS:
        raise InputError(f"This model has a member of the kind {kind!r}. Import the code that registers it.")
    return MEMBER_KINDS[kind].from_state(state, schema, runs)


def _relations(saved: Plain) -> Relations:
    def nested(value: Any) -> Any:
        return tuple(map(nested, value)) if isinstance(value, list) else value

    found = Relations(**{name: nested(value) for name, value in saved.items() if name != "factor"})
    return found._replace(contexts=tuple(Context(*context) for context in found.contexts))


def _check_moments(ensemble: Ensemble) -> np.ndarray:
    """Mean and deviation midway between a few runs, which a loaded model must repeat."""
    points = ensemble.runs.points.take(slice(5))
    return np.array(ensemble.predictive(Points((points.x + points.x[::-1]) / 2, points.z)).moments())


def _verify(ensemble: Ensemble, check: Plain) -> None:
    (mean, std), (new_mean, new_std) = check["moments"], _check_moments(ensemble)
    # On exact runs, deviations this small are round-off, which differs between machines.
    round_off = 1e-4 * ensemble.runs.y.std() + 1e-12 * np.abs(mean)
    same_means = np.abs(new_mean - mean) <= std + round_off
    same_deviations = np.abs(new_std - std) <= np.minimum(std, new_std) / 2 + round_off
    if not (same_means.all() and same_deviations.all()):
        raise ValueError("it does not repeat the predictions stored in it")
    calibrated = ensemble.calibration.stretch(_CHECKED_SCORES)
    if check["calibrated"] is not None and not np.allclose(
        calibrated, check["calibrated"], rtol=1e-6, atol=0
    ):
        raise ValueError("its calibration is not the one that was saved")
