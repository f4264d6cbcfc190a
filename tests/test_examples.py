"""The example tables are what their script makes, and their reports can be made again."""

import pandas as pd
import pytest

from examples import make_reports, make_tables

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", make_tables.TABLES)
def test_the_table_is_what_the_script_makes(name):
    kept = pd.read_csv(make_reports.ROOT / "examples" / f"{name}.csv", keep_default_na=False)
    made = make_tables.TABLES[name]().reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, made, check_dtype=False)


@pytest.mark.parametrize(
    ("name", "figure"),
    [
        ("waves", "exceedance"),
        ("co2_storage", "main-effects"),
        ("river", "sobol-indices"),
        ("reactions", "suggestion-map"),
    ],
)
def test_the_report_is_made_and_calls_its_table_synthetic(name, figure, tmp_path):
    make_reports.remake(name, tmp_path, "--preset", "fast", "--jobs", "1")
    page = (tmp_path / f"{name}.html").read_text(encoding="utf-8")
    assert "The table is synthetic" in page
    assert f'id="figure-{figure}"' in page
    assert f"<td>{name}.csv</td>" in page
