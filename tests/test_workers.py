"""Workers are no more than were asked for, and end with the process that started them."""

import os
import subprocess
import sys
import time
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest

from catsearch import CatSearchRegressor
from catsearch.procedure import fitting
from catsearch.procedure.workers import count_workers, in_background

PARENT = """
import time
from catsearch.procedure.workers import in_background

def work():
    print("working", flush=True)
    time.sleep(100)

with in_background([work, work], 2) as results:
    list(results)
"""


def test_workers_end_when_their_parent_is_killed():
    command = [sys.executable, "-c", PARENT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        assert b"working" in parent.stdout.readline()
        parent.kill()
        # The workers share this pipe, so it closes only when the last of them has ended.
        rest, _ = parent.communicate(timeout=60)
    assert rest.count(b"working") <= 1


@pytest.mark.slow
def test_dask_runs_no_more_tasks_at_once_than_n_jobs(tmp_path):
    distributed = pytest.importorskip("distributed")

    def others_at_work(k):
        (tmp_path / str(k)).touch()
        time.sleep(0.1)
        count = len(list(tmp_path.iterdir()))
        (tmp_path / str(k)).unlink()
        return count, joblib.parallel.get_active_backend()[0].uses_threads

    tasks = [partial(others_at_work, k) for k in range(6)]
    cluster = {"processes": False, "n_workers": 1, "threads_per_worker": 4, "dashboard_address": None}
    with distributed.Client(**cluster), joblib.parallel_config(backend="dask"):
        assert [count_workers(n_jobs) for n_jobs in (1, 2, 9, -1)] == [1, 2, 4, 4]
        for workers in (1, 2):
            with in_background(tasks, workers) as results:
                counts, stayed = zip(*results, strict=True)
            assert max(counts) <= workers and all(stayed)


def test_relative_checkpoint_stays_where_the_fit_began(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    search = fitting._search_and_validate

    def as_a_worker_elsewhere(*arguments):
        os.chdir("elsewhere")
        search(*arguments)

    monkeypatch.setattr(fitting, "_search_and_validate", as_a_worker_elsewhere)
    X = pd.DataFrame({"x": np.linspace(0, 1, 12)})
    CatSearchRegressor("fast").fit(X, np.sin(5 * X.x), checkpoint="kept")
    assert any((tmp_path / "kept").iterdir())
    assert not any((tmp_path / "elsewhere").iterdir())
