"""The report, read as a file and opened in a browser."""

import csv
import io
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import catsearch
from catsearch import CatSearchRegressor, GPRegressor
from catsearch.errors import CatSearchWarning
from catsearch.kernels import Ordinal
from catsearch.report import Analyses, export_figures, notebook_summary, write_report
from tests.browsers import chromium

HOSTILE = ["<b>", "$x$", "=A1", "</svg><script>x</script>", 'a&"b"', "_é東"]
FACTOR, INPUT, TARGET = "<i>kind", "$\\depth$", "=<u>$y$"


def runs(labels, n_rows, seed=0):
    """Alternate levels form two groups."""
    rng = np.random.default_rng(seed)
    group = np.resize(np.arange(len(labels)) % 2, n_rows)
    X = pd.DataFrame({INPUT: rng.uniform(1, 9, n_rows), FACTOR: np.resize(labels, n_rows)})
    y = 5 + np.sin(X[INPUT] / 2 + 2 * group) + 3 * group + rng.normal(0, 0.1, n_rows)
    return X, y.rename(TARGET)


def figures_in(page):
    return re.findall(r'<figure id="figure-([^"]+)"', page.read_text(encoding="utf-8"))


def rows_of(path):
    return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


@pytest.fixture(scope="module")
def searched():
    hypothesis = {"name": "<em>pairs", "factor": FACTOR, "groups": [HOSTILE[::2], HOSTILE[1::2]]}
    return CatSearchRegressor(space=catsearch.SearchSpace(hypotheses=[hypothesis], trials=12)).fit(
        *runs(HOSTILE, 60)
    )


@pytest.fixture(scope="module")
def stated():
    return GPRegressor(levels="lvgp", output="log", log_inputs=True).fit(*runs(HOSTILE, 60))


@pytest.fixture(scope="module")
def analysed(searched):
    """The searched model with a failed candidate, and every analysis that a report can draw."""
    model, laws = searched.model_, {INPUT: stats.uniform(1, 8), FACTOR: HOSTILE[:2]}
    indices, batch = catsearch.sensitivity(model), catsearch.suggest(model, 2)
    indices.attrs["notes"].append("<b>Inputs vary together.")
    batch.attrs["level_map"] = {
        "row_factor": FACTOR,
        "column_factor": "other",
        "row": HOSTILE[:2] * 2,
        "column": ["=A1", "=A1", "b", "b"],
        "best": [1, 2, None, 4],
        "tried": [1, 0, 0, 0],
        "proposed": [0, 0, 0, 1],
    }
    propagation = catsearch.propagate(model, laws, samples=2048, limits=[8])
    analyses = Analyses(indices, catsearch.main_effects(model), propagation, batch)
    failed = {
        "structure": "<b>broken",
        "description": "<b>broken",
        "simplest": False,
        "failure": "singular",
        "hypothesis": "",
        "weight": 0.0,
        "pareto": False,
    }
    board = pd.concat([model.leaderboard, pd.DataFrame([failed])], ignore_index=True)
    model = replace(model, candidates=replace(model.candidates, board=board))
    return model.with_notes("Column '<b>' never varies."), analyses


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.mark.parametrize(
    ("which", "expected"),
    [
        (
            "analysed",
            "sobol-indices main-effects exceedance suggestions suggestion-map best-so-far "
            "correlation-i-kind-2 responses-i-kind-2 tree-i-kind-2 stability-i-kind-2 predicted-observed "
            "alpha-pi pareto-front nsga2-front",
        ),
        ("stated", "correlation-i-kind-2 latent-i-kind-2 predicted-observed output-warping input-warping"),
    ],
    ids=["analysed", "stated"],
)
@pytest.mark.slow
def test_the_page_works_offline_in_a_browser(browser, request, tmp_path, which, expected):
    model = request.getfixturevalue(which)
    model, analyses = model if which == "analysed" else (model.model_, Analyses())
    write_report(model, file := tmp_path / "report.html", analyses)
    export_figures(model, tmp_path, analyses)
    page, complaints, requests = browser.new_context(offline=True).new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(file.as_uri())

    shown = page.eval_on_selector_all(
        "figure",
        """all => all.map(figure => {
            const frame = figure.querySelector('svg').getBoundingClientRect();
            const texts = [...figure.querySelectorAll('svg text')];
            const cut = texts.filter(text => {
                const box = text.getBoundingClientRect();
                return box.left < frame.left - 2 || box.right > frame.right + 2
                    || box.top < frame.top - 2 || box.bottom > frame.bottom + 2;
            });
            return {name: figure.id.slice(7), area: frame.width * frame.height,
                    texts: texts.map(text => text.textContent), cut: cut.map(text => text.textContent)};
        })""",
    )
    texts = {figure["name"]: figure["texts"] for figure in shown}
    assert set(expected.split()) <= set(texts) == {path.stem for path in tmp_path.glob("*.svg")}
    assert all(figure["area"] > 20_000 for figure in shown)
    assert [text for figure in shown for text in figure["cut"]] == []
    for name in texts:
        if name.endswith("kind-2"):
            assert set(HOSTILE) <= set(texts[name])
    assert f"Observed {TARGET}" in texts["predicted-observed"]
    assert page.inner_text("h1") == f"Model of {TARGET}"
    assert all(label in page.inner_text("#verdict") for label in HOSTILE)
    assert page.locator("b, i, u, em, script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    for number in range(min(page.locator("#figure-pareto-front svg a:has(text)").count(), 2)):
        label = page.locator("#figure-pareto-front svg a:has(text)").nth(number)
        label.locator("text").click()
        assert label.text_content().split()[1] == page.inner_text("tr:target td")

    for link in page.locator("#figure-correlation-i-kind-2 a").all():
        with page.expect_download() as started:
            link.click()
        download = started.value
        assert download.path().read_bytes() == (tmp_path / download.suggested_filename).read_bytes()
    assert page.locator("figure a[download]").count() == 2 * len(shown)
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]


def test_the_advice_and_the_verdict_come_first_and_the_record_is_whole(analysed, tmp_path):
    model, analyses = analysed
    write_report(model, tmp_path / "report.html", analyses)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'<section id="([a-z]+)"', page)[:3] == ["advice", "verdict", "warnings"]
    for words in (
        "1 failed candidate",
        "singular",
        "hypothesis: &lt;em&gt;pairs",
        "vary together",
        "5 outer folds",
    ):
        assert words in page
    assert model.provenance["data_sha256"] in page


def test_exported_numbers_are_the_models_and_hold_no_formula(searched, tmp_path):
    for path in export_figures(searched.model_, tmp_path / "new"):
        if path.suffix == ".svg":
            assert ElementTree.parse(path).getroot().tag == "{http://www.w3.org/2000/svg}svg"
        else:
            assert not any(cell.startswith("=") for row in rows_of(path) for cell in row)
    header, *rows = rows_of(tmp_path / "new" / "correlation-i-kind-2.csv")
    assert "'=A1" in header
    labels = [label.removeprefix("'") for label in header[1:]]
    assert {frozenset(labels[:3]), frozenset(labels[3:])} == {
        frozenset(HOSTILE[::2]),
        frozenset(HOSTILE[1::2]),
    }
    truth = searched.level_correlation(FACTOR).loc[labels, labels]
    np.testing.assert_allclose(np.array(rows)[:, 1:].astype(float), truth, atol=1e-4)

    points = pd.read_csv(tmp_path / "new" / "predicted-observed.csv")
    q2 = 1 - np.mean((points["observed"] - points["mean"]) ** 2) / points["observed"].var(ddof=0)
    assert q2 == pytest.approx(searched.validation_["q2"])
    curve = pd.read_csv(tmp_path / "new" / "alpha-pi.csv")
    area = np.trapezoid(np.abs(curve["share_inside"] - curve["level"]), curve["level"])
    assert area == pytest.approx(searched.validation_["iae"], abs=0.005)


def test_leave_one_out_figures_are_labelled_and_near_the_results(stated, tmp_path):
    stated.report(tmp_path / "report.html")
    assert "Leave-one-out check (not a validation)" in (tmp_path / "report.html").read_text(encoding="utf-8")
    export_figures(stated.model_, tmp_path)
    points = pd.read_csv(tmp_path / "predicted-observed.csv")
    q2 = 1 - np.mean((points["observed"] - points["mean"]) ** 2) / points["observed"].var(ddof=0)
    # The figures allow for estimating the hyperparameters again, and the leaderboard does not.
    assert 0 < stated.leaderboard_["loo_q2"].iloc[0] - q2 < 0.01


def test_an_ordinal_kernel_gets_its_warping(tmp_path):
    order = [*HOSTILE[::2], *HOSTILE[1::2]]
    export_figures(
        GPRegressor(levels={FACTOR: Ordinal(tuple(order))}).fit(*runs(HOSTILE, 60)).model_, tmp_path
    )
    steps = np.diff(pd.read_csv(tmp_path / "warping-i-kind-2.csv")["position"])
    assert np.argmax(steps) == 2


def test_a_loaded_model_gives_the_same_page_whatever_the_users_plot_settings(searched, tmp_path):
    searched.report(tmp_path / "first.html")
    searched.save(tmp_path / "model.catsearch")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "svg.fonttype": "path"}):
        catsearch.load(tmp_path / "model.catsearch").report(tmp_path / "second.html")
        assert matplotlib.rcParams["font.size"] == 30
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("labels", "columns", "n_rows", "maps"),
    [
        (["a", "b"], [INPUT], 20, 0),
        (["a", "b"], [INPUT, FACTOR], 20, 1),
        ([True, False], [INPUT, FACTOR], 20, 1),
        (["a", "b", "c", "d"], [FACTOR], 20, 1),
        (["a\x07", "b\n", "c" * 500], [INPUT, FACTOR], 21, 1),
        ([f"level {k}" for k in range(80)], [INPUT, FACTOR], 240, 1),
    ],
    ids=["no factor", "two levels", "booleans", "only factors", "unprintable", "80 levels"],
)
def test_any_shape_of_table_is_drawn(tmp_path, labels, columns, n_rows, maps):
    X, y = runs(labels, n_rows)
    model = GPRegressor(n_starts=1).fit(X[columns], y if FACTOR in columns else np.sin(X[INPUT]))
    model.report(tmp_path / "report.html")
    names = figures_in(tmp_path / "report.html")
    assert "alpha-pi" in names
    assert sum(name.startswith("correlation") for name in names) == maps
    assert (tmp_path / "report.html").stat().st_size < 3e6
    for picture in re.findall(r"<svg.*?</svg>", (tmp_path / "report.html").read_text(encoding="utf-8"), re.S):
        ElementTree.fromstring(picture)


def test_factors_left_off_the_page_are_named_and_exported(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("ab"), (50, 6)), columns=["f", "F", "f?", "../f", "名", "前"])
    model = GPRegressor().fit(X, (X == "a") @ np.arange(1, 7) + rng.normal(0, 0.1, 50))
    model.report(tmp_path / "report.html")
    assert sum(name.startswith("correlation") for name in figures_in(tmp_path / "report.html")) == 4
    assert "Not drawn here: 名 and 前" in (tmp_path / "report.html").read_text(encoding="utf-8")
    export_figures(model.model_, tmp_path / "figures")
    assert len(list((tmp_path / "figures").glob("correlation-*.svg"))) == 6


def test_a_large_validation_table_keeps_the_page_small(tmp_path):
    model = CatSearchRegressor(preset="fast").fit(
        *runs(HOSTILE, 36), validation=runs(HOSTILE, 30_000, seed=1)
    )
    model.report(tmp_path / "report.html")
    assert "1,000 of the 30,000 rows" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "report.html").stat().st_size < 3e6


@pytest.mark.parametrize("estimator", [CatSearchRegressor, GPRegressor])
def test_a_constant_result_gets_a_report(tmp_path, estimator):
    with pytest.warns(CatSearchWarning):
        estimator().fit(runs(HOSTILE, 24)[0], np.full(24, 3.0)).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Q² is undefined" in page
    assert not re.search(r">\s*-?(nan|inf)\s*<", page)


def test_the_notebook_summary_escapes_labels_and_needs_no_plotting_library(searched, tmp_path):
    html = notebook_summary(searched.model_)
    assert "&lt;b&gt;" in html and "<b>" not in html and "Q² is" in html
    searched.save(tmp_path / "model.catsearch")
    code = (
        "import sys, catsearch; catsearch.load(sys.argv[1])._repr_mimebundle_(); "
        "sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "model.catsearch"], check=True)
