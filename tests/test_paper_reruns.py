import numpy as np
import pandas as pd
import pytest

from benchmarks import carpintero, carpintero_page, rohmer
from catsearch.estimation.fit import OptimiserOptions
from catsearch.estimation.stated import EstimationSettings

pytestmark = pytest.mark.slow


def test_profile_areas_by_hand():
    largest = carpintero_page.LARGEST_RATIO
    costs = pd.DataFrame({"best": [1, 2], "halfway": [largest**0.5, 2], "failed": [np.inf, 2]})
    assert carpintero_page.areas(costs).tolist() == pytest.approx([1, 0.75, 0.5])


@pytest.mark.filterwarnings("ignore:.*well outside the runs")
def test_the_comparison_has_the_papers_size_and_writes_its_page(tmp_path, monkeypatch):
    assert len(carpintero.DATA_SETS) == 42
    monkeypatch.setitem(carpintero.EFFORTS, "long", OptimiserOptions(20, 0.1))
    results = carpintero.measure([("f2", 30), ("goldstein", 27)], 1, "fast", priors=True)
    assert results[results["effort"] == "long"].groupby("problem").size().to_dict() == {
        "f2": 23,
        "goldstein": 19,
    }
    carpintero_page.write_results(results, "fast", tmp_path)
    assert "Nested_He_He_MSD" in (tmp_path / "carpintero.md").read_text(encoding="utf-8")
    assert len(list(tmp_path.glob("*.svg"))) == 2


def test_gaussian_processes_beat_trees_on_branin():
    scores = rohmer.held_out("sliced", 25, 0, "fast", EstimationSettings(n_starts=2))
    assert min(scores["catsearch, no expert"], scores["O"]) > 0.98 > scores["Random forest"]
    assert scores["Random forest"] > scores["Decision tree"]


def test_bic_prefers_the_right_experts():
    criteria, matrices = rohmer.four_criteria(30, 0, 1, EstimationSettings(n_starts=2))
    assert criteria.loc["E", "ΔBIC"] < criteria.loc["EW", "ΔBIC"]
    assert criteria.loc["O", "ΔBIC"] < criteria.loc["OW", "ΔBIC"]
    assert matrices["E"][0, 1] > matrices["E"][0, 4]
