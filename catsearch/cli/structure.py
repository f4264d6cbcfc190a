"""``catsearch structure``: print a candidate's structure, to paste into a search-space file."""

from pathlib import Path

import click

from catsearch.cli.console import say
from catsearch.cli.options import model_argument
from catsearch.cli.predict import one_candidate


@click.command()
@model_argument
@click.option("--candidate", type=int, metavar="N", help="A row of the leaderboard.  [default: the first]")
def structure(model: Path, candidate: int | None) -> None:
    """Print a candidate's structure as search-space TOML.

    MODEL is a saved model or its study's folder.
    """
    from catsearch.estimators import GPRegressor
    from catsearch.store import read_model

    stated = GPRegressor.from_model(one_candidate(read_model(model), candidate or 0))
    for line in stated.structure_toml().splitlines():
        say(line)
