"""Pages of awkward synthetic studies, at desktop width, on a phone and on paper."""

import itertools
import re
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest

import catsearch
from catsearch import CatSearchRegressor, GPRegressor
from catsearch.report import page as writer
from tests.browsers import VIEWS, chromium, measured

pytestmark = pytest.mark.slow

STEELS = [
    f"Acier inoxydable austénitique {grade} {treatment} selon la norme européenne"
    for grade, treatment in itertools.product(
        ["304", "304L", "316", "316L", "316Ti", "321"],
        ["recuit à cœur", "recuit en surface", "trempé à cœur", "écroui à froid", "laminé à chaud"],
    )
]
INPUTS = [f"concentration_of_additive_{letter}_in_the_bath" for letter in "ABCDEFGHIJKL"]


def steels(rng, n):
    X = pd.DataFrame({"avance": rng.uniform(1, 2, n), "nuance": np.resize(STEELS, n)})
    y = 25 + 0.01 * X["avance"] ** 2 / 4 + 0.01 * (np.arange(n) % 3) + rng.normal(0, 0.0004, n)
    return X, y.rename("diamètre")


def thirty_levels(rng, path):
    model = CatSearchRegressor("fast").fit(*steels(rng, 90), validation=steels(rng, 60))
    laws = {"avance": {"low": 1, "high": 4}, "nuance": STEELS}
    model.report(
        path,
        sensitivity=catsearch.sensitivity(model),
        effects=catsearch.main_effects(model),
        propagation=catsearch.propagate(model, laws, samples=1024, draws=20, limits=[25.03]),
    )


def latent_map(rng, path):
    GPRegressor(levels="lvgp", n_starts=1, log_inputs=True).fit(*steels(rng, 60)).report(path)


def two_levels(rng, path):
    X = pd.DataFrame(rng.random((30, 12)), columns=INPUTS).assign(stirred=np.resize(["yes", "no"], 30), lot=1)
    y = 101_325 + 0.3 * X[INPUTS[0]] + 0.1 * (X["stirred"] == "yes") + rng.normal(0, 0.005, 30)
    model = GPRegressor(n_starts=1).fit(X, y.rename("pressure"))
    model.report(
        path, suggestions=catsearch.suggest(model, 2, "maximize"), effects=catsearch.main_effects(model)
    )


def outputs(rng, path):
    X = pd.DataFrame({"x": rng.random(24), "metal": np.resize(["Pd", "Ni", "Cu"], 24)})
    Y = pd.DataFrame({"yield": np.sqrt(X["x"]) + (X["metal"] == "Pd"), "cost": X["x"] ** 2})
    model = CatSearchRegressor("fast").fit(X, Y + rng.normal(0, 0.02, Y.shape))
    model.report(path, suggestions=catsearch.suggest(model, 2, {"yield": "maximize", "cost": "minimize"}))


def curves(rng, path):
    def draw(n):
        X, time = pd.DataFrame({"dose": rng.uniform(1, 2, n)}), np.linspace(0, 3, 20)
        values = np.outer(X["dose"], time * np.exp(-time)) + rng.normal(0, 0.003, (n, 20))
        return X, pd.DataFrame(values, columns=[f"level_{k}" for k in range(20)])

    model = CatSearchRegressor("fast", catsearch.SearchSpace(trials=4), curve=True, cv=2).fit(*draw(20))
    found = catsearch.propagate(model, {"dose": {"low": 1, "high": 2}}, samples=256, draws=20, limits=[0.6])
    model.report(path, propagation=found)


STUDIES = {study.__name__: study for study in (thirty_levels, latent_map, two_levels, outputs, curves)}


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """By study: its page, and the warnings that it gave."""
    folder, pages, given = tmp_path_factory.mktemp("pages"), {}, {}
    for name, study in STUDIES.items():
        pages[name] = folder / f"{name}.html"
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", catsearch.errors.CatSearchWarning)
            study(np.random.default_rng(0), pages[name])
        given[name] = {str(warning.message) for warning in caught}
    return pages, given


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def seen(request, studies, tmp_path_factory):
    return measured(request.param, studies[0], tmp_path_factory.mktemp(request.param))


def of_figures(seen, measure):
    return {(page, name): one[measure] for page in seen for name, one in seen[page]["figures"].items()}


def test_tables_keep_every_column(seen):
    assert len(seen) == len(STUDIES) * len(VIEWS) and all(page["cells"] > 5 for page in seen.values())
    assert {name: page["lost_cells"] for name, page in seen.items() if page["lost_cells"]} == {}
    assert {name: page["overflow"] for name, page in seen.items() if page["overflow"] > 0} == {}


def test_figure_text_has_eight_pixels(seen):
    sizes = of_figures(seen, "smallest")
    assert ("curves phone", "held-out-curves") in sizes
    assert {figure: size for figure, size in sizes.items() if size < 8} == {}


@pytest.mark.parametrize("fault", ["cut", "overlapping"])
def test_figure_text_is_whole(seen, fault):
    assert {figure: texts for figure, texts in of_figures(seen, fault).items() if texts} == {}


def test_long_labels_are_distinct(seen):
    drawn = {figure: texts for figure, texts in of_figures(seen, "texts").items() if "nuance" in figure[1]}
    assert {name.split("-")[0] for _, name in drawn} >= {"responses", "tree", "correlation", "latent"}
    for texts in drawn.values():
        names = [re.sub(r"  \d+$", "", text) for text in texts if "…" in text]
        assert len(names) == len(set(names)) == 30


def test_each_warning_is_on_the_page(seen, studies):
    given = studies[1]
    assert any("outside the runs" in warning for warning in given["thirty_levels"])
    for name, view in itertools.product(STUDIES, VIEWS):
        assert given[name] <= set(seen[f"{name} {view}"]["warnings"])


def test_digits_follow_the_spread(studies):
    page = studies[0]["thirty_levels"].read_text(encoding="utf-8")
    quantiles = re.findall(r'data-name="Estimate"[^>]*>(25[\d.]*)<', page)
    assert len(set(quantiles)) == 4
    assert len(set(re.findall(r'data-name="Median"[^>]*>(25\.\d+)<', page))) >= 3
    page = studies[0]["two_levels"].read_text(encoding="utf-8")
    assert re.search(r'data-name="Expected"[^>]*>101,325\.\d{3}', page) and "so far (101,325.3" in page


def test_a_printed_bench_sheet_has_every_input(studies, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("no pdftotext on PATH")
    with chromium() as browser:
        page = browser.new_context(offline=True).new_page()
        page.goto(studies[0]["two_levels"].as_uri())
        cells = page.locator("#suggestions td").all_text_contents()
        page.pdf(path=tmp_path / "page.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "page.pdf", "-"], text=True)
    text = "".join(text.split())
    assert len(cells) > 30
    assert [cell for cell in [*INPUTS, *cells, "Inonegroup"] if "".join(cell.split()) not in text] == []


def test_pages_stay_under_three_megabytes(studies):
    assert max(path.stat().st_size for path in studies[0].values()) < 3e6


def test_a_page_that_is_too_large_says_what_it_leaves_out(studies, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MOST_BYTES", most := studies[0]["outputs"].stat().st_size // 4)
    outputs(np.random.default_rng(0), path := tmp_path / "page.html")
    page = path.read_text(encoding="utf-8")
    assert path.stat().st_size <= most
    assert "Left out to keep the page small" in page and "cost: Use the model" in page
    assert 'id="figure-result-front-1-2"' in page
