"""What each rule is worth under the default preset: `python -m benchmarks.ablation [--tables FOLDER]`."""

import argparse
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.accuracy import EXACT
from benchmarks.cases import Case, cases, scores_of
from benchmarks.pages import REPORTS, markdown
from catsearch import CatSearchRegressor, SearchSpace
from catsearch.ensemble.calibration import Calibration
from catsearch.gp.crossvalidation import Redundancy
from catsearch.heuristics import HOPELESS_GAP
from catsearch.members import Networks, Ridges
from catsearch.procedure.presets import PRESETS
from catsearch.search.journal import fingerprint


class Switch(NamedTuple):
    """Names inside the package with their stand-ins, and keys of the search space."""

    patches: dict[str, Any] = {}  # noqa: RUF012  (never edited)
    space: dict[str, Any] = {}  # noqa: RUF012


# Neither the refits of the shortlist nor the rival forest change any prediction.
_WITHOUT_REFITS = PRESETS["balanced"]._replace(shortlist=0)
_PATIENT_FOLDS = _WITHOUT_REFITS._replace(fold=_WITHOUT_REFITS.fold._replace(hopeless_gap=HOPELESS_GAP))
SWITCHES = {
    "nothing": Switch(),
    "no leave-one-out in the ranking": Switch({"heuristics.LOO_SHARE": 0.0}),
    "leave-one-out in the ranking of noisy runs too": Switch({"heuristics.NEARLY_EXACT": np.inf}),
    "that share never fades": Switch({"heuristics.CROWDED": (8, 9), "heuristics.FEW_RUNS": (0, 1)}),
    "near copies are kept": Switch({"heuristics.NEAR_COPY": 0.0}),
    "the leader alone in the searched part": Switch({"heuristics.TEMPERATURE": 1e-3}),
    "light leaders are kept": Switch({"heuristics.LEAST_LEADER": 0.01}),
    "no committee": Switch({"heuristics.COMMITTEE_SHARE": 0.0}),
    "no discount on the committee": Switch({"heuristics.DISCOUNT_POWER": 0}),
    "a smaller error keeps no share of its own": Switch({"heuristics.SAVING_POWER": 0}),
    "held-out rows change no weight": Switch(
        {"procedure.validation.stacked_weights": lambda prior, _: prior}
    ),
    "no calibration": Switch({"procedure.validation.calibration_from": lambda *_: Calibration(1.0, 1e-3)}),
    "no allowance for optimism": Switch({"heuristics.OPTIMISM": 0.0}),
    "residuals count as independent": Switch({"members.gaussian.redundancy": lambda *_: Redundancy()}),
    "networks and ridges are not narrowed": Switch({"heuristics.DIRECTED_NARROWING": 0.0}),
    "networks and ridges add no tail": Switch({"heuristics.DIRECTED_TAIL": 0.0}),
    "calibration may shrink the noise freely": Switch({"heuristics.NOISE_KEPT": 0.0}),
    "the committee has constant noise": Switch({"ensemble.average.Ensemble._noise_sizes": None}),
    "held-out rows do not calibrate": Switch({"heuristics.HELD_OUT_WEIGHT": 0.0}),
    "NSGA-II's point is never taken": Switch({"procedure.validation.DECISIVE": np.inf}),
    "NSGA-II's point is always taken": Switch({"procedure.validation.DECISIVE": -np.inf}),
    "no gaps": Switch({"ensemble.average.gaps_in": lambda runs: ()}),
    "rare and unseen levels are left to the kernel": Switch(
        {"ensemble.average.Ensemble.level_spread": property(lambda _: False, lambda *_: None)}
    ),
    "no fences": Switch({"ensemble.predictive.Predictive._fences": lambda self: self.limits}),
    "doubt moves the mean too": Switch(
        {"ensemble.average.Ensemble.smeared": property(lambda _: False, lambda *_: None)}
    ),
    "noise is smeared past the results": Switch(
        {"ensemble.average.extremes_of": lambda *_: np.array([-np.inf, np.inf])}
    ),
    "the prior weights count as 30 rows": Switch({"heuristics.PRIOR_ROWS": 30.0}),
    "stacking's corner is sharp": Switch({"procedure.weights._ROUNDED_CORNER": 0.01}),
    "skew clears no suspect": Switch({"procedure.suspects.ORDINARY": 0.0}),
    "transforms go on unstraightened": Switch({"kernels.inputs.REACH": 9.0}),
    "skew leads to no log": Switch({"space.bound.BoundSpace._evened_by_log": lambda *_: False}),
    "no suspects": Switch(
        {"procedure.members.by_value": lambda _: [], "procedure.members.by_result": lambda *_: []}
    ),
    "a transform may stretch piled-up results": Switch(
        {"data.runs.Runs.piled_up": property(lambda runs: np.zeros(len(runs), bool))}
    ),
    "no charge for writing off results": Switch({"heuristics.WRITTEN_OFF": np.inf}),
    "ridges are not charged for their leverage": Switch(
        {"procedure.challengers._second_order": lambda _: 1.0}
    ),
    "the folds give up fits as late as the search": Switch(
        {"procedure.presets.PRESETS": {"balanced": _PATIENT_FOLDS}}
    ),
    "no networks": Switch(space={"networks": False}),
    "no ridges": Switch(space={"ridges": False}),
    "no links": Switch(space={"links": ["identity"]}),
    "constant noise only": Switch(space={"noise": []}),
}


def _no_forest(runs, new, seed) -> np.ndarray:
    return np.zeros(new.n_rows)


def _remembering(fit: Callable) -> Callable:
    """The same fit of networks or ridges, done once for the same runs and scales."""
    found = {}

    def remembered(runs, seed, transform, logged):
        key = fingerprint(runs, seed, transform and (transform.output.name, transform.theta.tolist()), logged)
        if key not in found:
            found[key] = fit(runs, seed, transform, logged)
        return found[key]

    return remembered


def measure(suite: str, case: Case, names: list[str]) -> list[dict[str, object]]:
    """The switches share one checkpoint, so a structure that two of them try is fitted once."""
    rows, fits = [], {kind: _remembering(kind.fit) for kind in (Networks, Ridges)}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for name in names:
            with ExitStack() as stack:
                stack.enter_context(mock.patch.dict(PRESETS, balanced=_WITHOUT_REFITS))
                stack.enter_context(mock.patch("catsearch.procedure.folds.forest_predictions", _no_forest))
                for kind, fit in fits.items():
                    stack.enter_context(mock.patch.object(kind, "fit", fit))
                for target, value in SWITCHES[name].patches.items():
                    stack.enter_context(mock.patch(f"catsearch.{target}", value))
                model = CatSearchRegressor(space=SearchSpace(**SWITCHES[name].space), n_jobs=1)
                model.fit(case.train.drop(columns="y"), case.train["y"], checkpoint=folder)
                labels = {"suite": suite, "problem": case.problem, "seed": case.seed, "change": name}
                rows.append(labels | scores_of(model, case))
    return rows


def stored_cases(folder: Path) -> Iterator[tuple[str, Case]]:
    """From files SUITE/PROBLEM.SEED.parquet, whose column `training` marks the rows to fit."""
    for path in sorted(folder.glob("*/*.parquet")):
        table, (problem, seed) = pd.read_parquet(path), path.stem.rsplit(".", 1)
        training = table.pop("training")
        yield path.parent.name, Case(problem, int(seed), table[training], table[~training], False)


def page(results: pd.DataFrame) -> list[str]:
    def by_suite(values: pd.Series) -> pd.DataFrame:
        return values.groupby([results["change"], results["suite"]], sort=False).mean().unstack(sort=False)

    counts = results[results["change"] == "nothing"].groupby("suite", sort=False).size()
    blocks = [
        "# Ablation",
        f"Made by `python -m benchmarks.ablation`, with the default preset on seeds "
        f"{sorted(set(results['seed']))}. The cases number "
        + ", ".join(f"{count} in `{suite}`" for suite, count in counts.items())
        + ". Each row turns one rule off or changes it. Ratios are to the unchanged search, as geometric "
        "means over the cases, so above 1 the change does harm.",
        "On a nearly exact function, any change can send the search down another path, and one such case can "
        "move its suite's ratio by half. The gaps, the fences, the straightened transforms, the suspects "
        "and the rules for rare levels and varying noise guard against faults that clean cases seldom have. "
        "The tests show what they gain, and this page shows what they cost.",
    ]
    for title, score in (("Ratio of held-out errors", "rrmse"), ("Ratio of CRPS", "crps")):
        logs = by_suite(np.log(results[score].clip(lower=EXACT)))
        blocks += [f"## {title}", markdown(np.exp(logs - logs.iloc[0]).iloc[1:], "{:.3f}")]
    for title, score in (("Mean IAE", "iae"), ("Mean coverage of the 95% intervals", "cover95")):
        blocks += [f"## {title}", markdown(by_suite(results[score]), "{:.3f}")]
    return blocks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[13])
    parser.add_argument("--tables", type=Path, help="the folder of the real tables")
    parser.add_argument("--stored", type=Path, help="a folder of stored cases, in place of the suites")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    suites = ["published", "development"] + ["real"] * bool(options.tables)
    listed = (
        stored_cases(options.stored)
        if options.stored
        else ((suite, case) for suite in suites for case in cases(suite, options.seeds, options.tables))
    )
    found = Parallel(options.jobs, verbose=5)(delayed(measure)(*one, list(SWITCHES)) for one in listed)
    results = pd.DataFrame([row for rows in found for row in rows])
    results.to_csv(REPORTS / "ablation.csv", index=False, float_format="%.4g")
    (REPORTS / "ablation.md").write_text("\n\n".join(page(results)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
