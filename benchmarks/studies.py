"""What the reruns of the papers and the study of levels share: stated fits and options."""

import argparse
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from benchmarks.pages import REPORTS
from catsearch import CatSearchRegressor
from catsearch.data.runs import Runs
from catsearch.data.schema import Schema
from catsearch.kernels import Factor, LevelKernel, Structure, Term


def options(description: str, seeds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--seeds", type=int, default=seeds, help="designs for each table (default: %(default)s)"
    )
    parser.add_argument("--preset", default="balanced", help="of the search (default: %(default)s)")
    parser.add_argument("--out", type=Path, default=REPORTS, help="folder for the results")
    return parser


def search(table: pd.DataFrame, preset: str, **settings) -> CatSearchRegressor:
    return CatSearchRegressor(preset, n_jobs=1, **settings).fit(table.drop(columns="y"), table["y"])


def product_structure(schema: Schema, runs: Runs, kernels: Mapping[str, LevelKernel]) -> Structure:
    """The papers' model: Matérn 5/2 times one level kernel for each factor."""
    levels = [
        (schema.factor_index(f), kernel.bind(Factor(f, schema.factors[f]))) for f, kernel in kernels.items()
    ]
    return Structure((Term("matern52", runs.varying_inputs, tuple(levels)),))
