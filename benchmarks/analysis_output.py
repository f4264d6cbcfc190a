"""What the analysis benchmarks share: timing, input laws, and the page that each one writes."""

import time
import warnings

import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.pages import REPORTS, markdown
from benchmarks.problems import PROBLEMS
from catsearch import CatSearchWarning


def timed(function, *arguments, **options):
    """The result, and the CPU seconds that it took on one thread."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", CatSearchWarning)
        start = time.process_time()
        return function(*arguments, **options), time.process_time() - start


def laws_of(name: str, table: pd.DataFrame) -> dict[str, object]:
    """Uniform on a published problem's ranges, and on the levels in its table."""
    ranges = PROBLEMS[name].ranges
    laws = {column: stats.uniform(low, high - low) for column, (low, high) in ranges.items()}
    return laws | {column: sorted(set(table[column])) for column in table if column not in (*ranges, "y")}


def publish(name: str, title: str, command: str, *parts: pd.DataFrame | str) -> None:
    """Print the page, and write it to reports/NAME.md."""
    blocks = [part if isinstance(part, str) else markdown(part, "{:.3g}", index=False) for part in parts]
    page = "\n\n".join([f"# {title}", f"Made by `{command}`. Times are CPU seconds on one thread.", *blocks])
    REPORTS.mkdir(exist_ok=True)
    (REPORTS / f"{name}.md").write_text(page + "\n", encoding="utf-8")
    print(page)
