"""What the page advises, and whether its words, digits and labels agree with what it draws."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import catsearch
from catsearch import CatSearchRegressor
from catsearch.cli import main
from catsearch.model.verdict import coverage_curve, findings
from catsearch.model.wording import format_number
from catsearch.report import figures, write_report
from catsearch.report.heading import heading
from catsearch.report.labels import labels, room
from tests.test_verdict import validated, with_candidates

FIT = ("--target", "y", "--preset", "fast", "--jobs", 1, "--overwrite")
LAWS = 'x = { low = 0, high = 2 }\nsoil = ["a", "b"]'


def table(seed=0):
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame({"x": rng.random(24), "soil": np.resize(list("abc"), 24)})
    return runs.assign(y=np.sin(3 * runs["x"]) + (runs["soil"] == "a") + rng.normal(0, 0.05, 24))


@pytest.fixture(scope="module")
def estimator():
    return CatSearchRegressor("fast").fit(table()[["x", "soil"]], table()["y"])


@pytest.fixture(scope="module")
def model(estimator):
    return estimator.model_


def with_held_out(model, **changes):
    return replace(model, held_out=replace(model.held_out, **changes))


@pytest.mark.parametrize(
    ("scores", "headline", "words"),
    [
        ({}, "Use the model", "passed its checks"),
        (None, "Use the model with these limits", "Validate it"),
        ({"claimed": 0.6}, "Use the model with these limits", "too narrow"),
        ({"error": 0.8}, "Use the model with these limits", "Hold its error"),
        ({"error": 1.0}, "Add runs before you use the model", "--learn"),
    ],
)
def test_the_advice_follows_the_verdict(model, scores, headline, words):
    (advice,) = heading(model if scores is None else validated(model, **scores)).advice
    assert advice.headline == headline and words in " ".join(advice.points)


def test_the_advice_says_where_to_add_runs(model):
    parts = pd.DataFrame({"column": "soil", "part": ["is a", "is b"], "fault": ["", "error"]})
    parts = parts.assign(rows=100, q2=[0.9, 0.1], rmse=1.0, coverage=0.95)
    (advice,) = heading(with_held_out(validated(model), parts=parts)).advice
    assert advice.points[0].startswith("Add runs where soil is b.")


def test_terms_are_explained_in_the_sections_that_use_them(model, tmp_path):
    write_report(validated(model), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    terms = {
        name: re.findall(r"<dfn>(.*?)\.</dfn>", body)
        for name, body in re.findall(r'<section id="(.*?)">(.*?)</section>', page, re.S)
    }
    assert "Q²" in terms["verdict"] and "IAE" not in terms["verdict"]
    assert {"Q²", "Coverage", "IAE", "PVA"} <= set(terms["accuracy"])
    assert {"Leave-one-out (LOO)", "Pareto front"} <= set(terms["search"])


@pytest.mark.parametrize(("bunched", "holds"), [(0.0, True), (0.1, True), (0.3, False)])
def test_intervals_hold_only_if_the_drawn_curve_stays_in_its_band(model, bunched, holds):
    """Levels gather in one place, which leaves the 95% coverage as it was and the IAE small."""
    rows = (model := validated(model)).held_out.rows
    near = (rows["level"] - 0.5).abs() < bunched / 2
    model = with_held_out(model, rows=rows.assign(level=rows["level"].mask(near, 0.5 - bunched / 2)))
    curve = (chart := figures(model)["alpha-pi"]).numbers
    assert curve["share_inside"].between(curve["band_low"], curve["band_high"]).all() == holds
    assert (findings(model)[1].tone == "good") == ("stays in the band" in chart.caption) == holds


def test_true_intervals_seldom_leave_the_band():
    rng = np.random.default_rng(0)
    assert 0 < np.mean([coverage_curve(rng.random(100))["outside"].any() for _ in range(400)]) < 0.06


def test_a_rival_that_is_ahead_by_a_hair_is_not_clearly_better(model):
    rows = (model := validated(model, error=0.36)).held_out.rows
    rows = rows.assign(plain_gp=rows["observed"] + 0.96 * (rows["mean"] - rows["observed"]))
    scores = {**model.held_out.scores, "q2_plain_gp": 1 - 0.96**2 * (1 - model.held_out.scores["q2"])}
    accuracy = findings(with_held_out(model, rows=rows, scores=scores))[0]
    assert "Q² is 0.87" in accuracy.text and "reaches 0.88, which is slightly better" in accuracy.text
    assert accuracy.tone == "good"


def test_a_rejected_hypothesis_gets_only_the_odds_that_reject_it(model):
    row = {"name": "wet", "factor": "soil", "claim": "groups", "verdict": "rejected"}
    row |= {"gain_over_no_structure": 9.0, "lead_over_best_rival": -np.log(50)}
    verdict = " ".join(with_candidates(model, hypotheses=pd.DataFrame([row])).verdict())
    assert "is rejected: it explains the runs 50 times worse than other groupings." in verdict


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (25.01374, 0.03, "25.0137"),
        (25.0, 0.03, "25.0000"),
        (-101_325.31, 40, "-101,325.3"),
        (123.4, 50, "123.4"),
        (25.01374, 80, "25"),
        (25.01374, 0, "25"),
    ],
)
def test_digits_follow_the_spread(value, spread, text):
    assert format_number(value, spread) == text


@pytest.mark.parametrize(
    ("pattern", "parts"),
    [
        ("Acier inoxydable austénitique {} recuit à cœur", ["304", "304L", "316L"]),
        ("Acier inoxydable austénitique 316L {} après laminage à chaud", ["recuit", "trempé"]),
        ("concentration_of_additive_{}_in_the_second_bath", ["A", "B"]),
    ],
)
def test_long_labels_keep_what_tells_them_apart(pattern, parts):
    short = labels(map(pattern.format, parts))
    assert all(part in re.split("[ _…]", text) for part, text in zip(parts, short, strict=True))
    assert room(short) < 2.4


def test_labels_without_words_stay_distinct_and_short_ones_whole():
    short = labels([*(f"{'x' * 40}{k}{'x' * 40}" for k in range(3)), "x", "a b", "東" * 50])
    assert len(set(short)) == 6 and short[3:5] == ["x", "a b"] and room(short) < 2.4


def test_a_notebook_gets_the_figures_one_by_one(estimator):
    found = estimator.figures(effects=catsearch.main_effects(estimator))
    assert ">soil<" in found["main-effects"]._repr_svg_()
    assert sorted(found["responses-soil-2"].numbers["level"]) == ["a", "b", "c"]
    assert "Use the model with these limits" in estimator._repr_mimebundle_()["text/html"]


def test_no_tail_is_drawn_beyond_the_sample(estimator):
    laws = {"x": {"low": 0, "high": 1}, "soil": ["a"]}
    found = catsearch.propagate(estimator, laws, samples=1024, draws=20, limits=[50])
    line = estimator.figures(propagation=found)["exceedance"].draw().axes[0].lines[0]
    assert 1.5 < line.get_xdata().max() < 3


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return re.findall(r"^Note: (.*)", result.output, re.M)


def headings():
    return re.findall(r"<h2>(What .*?)</h2>", Path("study/report.html").read_text("utf-8"))


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table().assign(lot=1).to_csv("runs.csv", index=False)
    Path("laws.toml").write_text(LAWS)
    return run("fit", "runs.csv", *FIT)


@pytest.mark.slow
def test_one_page_gathers_every_analysis_and_warning(study):
    notes = study + run("suggest", "study", "--maximize", "--n", 2) + run("explain", "study")
    notes += run("propagate", "study", "laws.toml", "--limit", 2, "--samples", 1024)
    assert headings() == ["What matters", "What could happen", "What to run next"]
    assert [path.name for path in Path("study").glob("*.html")] == ["report.html"]
    page = Path("study/report.html").read_text("utf-8")
    shown = page.partition('<section id="warnings">')[2].partition("</section>")[0].replace("&#39;", "'")
    assert len(notes) >= 2 and [note for note in notes if note not in shown] == []

    run("report", "study", "--out", "again.html", "--figures", "figures")
    assert Path("again.html").read_text("utf-8") == page
    assert Path("figures/exceedance.csv").exists()


@pytest.mark.slow
def test_an_answer_lasts_as_long_as_its_model_and_replaces_only_its_like(study):
    for name in ("a.csv", "b.csv", "a.csv"):
        run("propagate", "study", "laws.toml", "--samples", 1024, "--out", name, "--overwrite")
    assert headings() == ["What could happen (a.csv)", "What could happen (b.csv)"]
    next(Path("study/.answers").rglob("*.json")).write_text("{")
    assert "is damaged" in run("report", "study")[0] and headings() == ["What could happen"]
    table(1).to_csv("runs.csv", index=False)
    run("fit", "runs.csv", *FIT)
    run("report", "study")
    assert headings() == []
