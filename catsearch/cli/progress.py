"""Show how far a search has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from tqdm import tqdm


@contextmanager
def show_progress() -> Iterator[Callable[[str, float], None]]:
    """Yield the estimator's `progress` callback: a bar on a terminal, and a line for each stage in a log."""
    stages: set[str] = set()
    layout = "{percentage:3.0f}% |{bar:25}| {elapsed} {desc}"
    with tqdm(total=1.0, bar_format=layout, leave=False, miniters=0, disable=not sys.stderr.isatty()) as bar:

        def advance(stage: str, fraction: float) -> None:
            if not bar.disable:
                bar.set_description_str(stage, refresh=False)
                bar.update(min(fraction, 1.0) - bar.n)
            elif stage not in stages and fraction < 1:
                stages.add(stage)
                click.echo(f"{fraction:4.0%} {stage}", err=True)

        yield advance
