"""Run tasks on no more workers than were asked for, which end when this process does."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing import Pipe
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config


def count_workers(n_jobs: int | None) -> int:
    """The workers that `n_jobs` stands for. Dask's backend answers with its whole cluster, whatever it is."""
    offered = effective_n_jobs(n_jobs)
    return min(offered, n_jobs) if n_jobs is not None and n_jobs > 0 else offered


@contextmanager
def in_background[Result](tasks: Sequence[Callable[[], Result]], workers: int) -> Iterator[Iterator[Result]]:
    """Results in order. Workers start at once, and are stopped if the block is left early."""
    pool = Parallel(
        workers,
        backend=None if tasks and workers > 1 else "sequential",
        return_as="generator",
        # Dask runs all that it is handed, so it is handed one task for each worker.
        pre_dispatch=workers,
        batch_size=1,
        initializer=_end_with_parent,
        initargs=(_lifeline()[0],),
    )
    results = pool(delayed(_run)(task) for task in tasks)
    try:
        with _staying_here():
            yield results
    except BaseException:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
            results.close()
        raise
    for _ in results:  # lets joblib end its call
        pass


def _staying_here() -> parallel_config:
    """A search's own threads must not become further tasks for a cluster."""
    return parallel_config(backend="threading")


def _run[Result](task: Callable[[], Result]) -> Result:
    with _staying_here():
        return task()


@cache
def _lifeline() -> tuple[Any, Any]:
    """A pipe that nobody writes to. The system closes it when this process ends, even by `kill -9`."""
    return Pipe(duplex=False)


def _end_with_parent(lifeline: Any) -> None:
    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
