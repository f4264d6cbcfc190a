"""The roles that columns are given, and the problems and notices that go with them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from catsearch.data.audit import Audit, Roles
from catsearch.data.sheet import read_sheet
from catsearch.data.unfinished import _chance_of_so_many, _rank_shift, where_failures_cluster
from catsearch.errors import InputError

N = 40
rng = np.random.default_rng(0)
BASE = pd.DataFrame({"x": rng.uniform(size=N).round(4), "soil": np.resize(["sand", "clay", "rock"], N)})
BASE["y"] = (np.sin(7 * BASE.x) + rng.normal(3, 0.5, N)).round(4)


def changed(column, cells):
    """A column of BASE with other cells in the given spreadsheet rows."""
    values = BASE[column].astype(object)
    values[[row - 2 for row in cells]] = list(cells.values())
    return values


@pytest.fixture
def audit(tmp_path):
    def audit(columns=(), table=BASE, targets=("y",), **roles):
        table.assign(**dict(columns)).to_csv(tmp_path / "runs.csv", index=False)
        return Audit(read_sheet(tmp_path / "runs.csv"), Roles(targets, **roles))

    return audit


def test_clean_table_raises_no_remark(audit):
    found = audit()
    assert found.role == {"y": "target", "x": "numeric", "soil": "factor"}
    assert found.problems == found.notices == found.runs("y").notes == []


@pytest.mark.parametrize("cell", ["n/d", "#DIV/0!", "NA", "inf", "0,5 approx"])
def test_bad_cell_names_its_row_and_makes_no_factor(audit, cell):
    found = audit({"x": changed("x", {14: cell})})
    assert found.role["x"] == "numeric"
    with pytest.raises(InputError, match=f"'x' is numeric, but row 14 holds {cell!r}.*--categorical x"):
        found.raise_problems()


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1"] * 19 + ["O", "l"],
        ["<LOD"] * 25 + [f"0.{i}" for i in range(15)],
        ["5 mg", "10 mg", "20 mg", "1 g"] * 10,
    ],
    ids=["typos among two values", "mostly below detection", "two units"],
)
def test_spoilt_numeric_column_makes_no_factor(audit, cells):
    assert "'dose' is numeric, but row" in audit({"dose": cells}).problems[0]


@pytest.mark.parametrize(
    "labels", [["None", "NA", "null"], ["1a", "2a", "3b"], ["2D", "3D"], ["304", "316L", "A36"], ["01", "1"]]
)
def test_labels_that_resemble_numbers_or_gaps_are_levels(audit, labels):
    found = audit({"kind": np.resize(labels, N)})
    assert found.problems == []
    assert set(found.runs("y").X["kind"]) == set(labels)


def test_truth_values_are_two_levels_in_any_case(audit):
    found = audit({"stirred": np.resize(["TRUE", "false", "True", "FALSE"], N)})
    assert set(found.runs("y").X["stirred"]) == {"True", "False"}


@pytest.mark.parametrize("slip", ["Sand", "sand.", "sànd"])
def test_near_identical_labels_stop_the_fit_and_are_never_merged(audit, slip):
    column = {"soil": changed("soil", {5: slip})}
    assert f"{slip!r} (row 5) differ only in case" in audit(column).problems[0]
    confirmed = audit(column, categorical=["soil"])
    assert confirmed.problems == []
    assert confirmed.runs("y").X["soil"].nunique() == 4


def test_likely_typo_is_pointed_out(audit):
    assert (
        "only row 5 has 'sandd'. Is 'sand' meant?"
        in audit({"soil": changed("soil", {5: "sandd"})}).notices[0]
    )


def test_empty_label_is_a_problem(audit):
    assert "'soil' is empty in row 9" in audit({"soil": changed("soil", {9: ""})}).problems[0]


def test_integers_stay_numeric_with_a_notice_when_they_look_like_codes(audit):
    columns = {"track": np.resize(range(1, 8), N), "rpm": np.resize([100, 200, 400, 800], N)}
    found = audit(columns)
    assert (found.role["track"], found.role["rpm"]) == ("numeric", "numeric")
    assert len(found.notices) == 1 and "--categorical track" in found.notices[0]
    assert set(audit(columns, categorical=["track"]).runs("y").X["track"]) == set("1234567")


@pytest.mark.parametrize(
    ("name", "cells", "option"),
    [
        ("label", [f"sim-{i}" for i in range(N)], "categorical"),
        ("Run", range(1, N + 1), "numeric"),
        ("sample_id", rng.permutation(900)[:N], "numeric"),
        ("outcome", BASE.y, "numeric"),
        ("y (mm)", 1000 * BASE.y, "numeric"),
        ("log_y", np.log(BASE.y), "numeric"),
    ],
)
def test_identifiers_and_copies_are_left_out_unless_claimed(audit, name, cells, option):
    found = audit({name: cells})
    assert found.inputs == ["x", "soil"]
    assert f"{name!r} is left out" in found.notices[0] and f"--{option}" in found.notices[0]
    assert name in audit({name: cells}, **{option: [name]}).inputs


def test_swept_integer_is_kept(audit):
    found = audit({"blades": range(1, N + 1)})
    assert "blades" in found.inputs and "--ignore blades" in found.notices[0]


def test_target_in_other_units_needs_a_decision(audit):
    assert "--ignore feet if it is a copy" in audit({"feet": (3.281 * BASE.y).round(4)}).problems[0]


def test_other_targets_and_earlier_predictions_are_no_inputs(audit):
    added = {name: rng.normal(size=N) for name in ("z", "mean", "std", "lower", "upper")}
    found = audit(added | {"note": "", "reason": ["explores"] + [""] * (N - 1)}, targets=("y", "z"))
    assert (found.inputs, found.problems) == (["x", "soil"], [])
    assert "mean" in audit({"mean": added["mean"]}).inputs


def test_blank_is_pending_failed_is_no_measurement_and_zero_is_one(audit):
    columns = {
        "y": changed("y", {3: "", 4: "failed", 5: "NA", 6: 0}),
        "soil": changed("soil", {3: "peat"}),
        "x": changed("x", {4: "lost"}),
    }
    found = audit(columns)
    runs = found.runs("y")
    assert found.problems == []
    assert (runs.pending.index.tolist(), runs.failed.index.tolist()) == ([3], [4, 5])
    assert (len(runs.y), runs.y[6]) == (N - 3, 0)
    assert "rows 4 and 5" in runs.notes[0] and "row 3" in runs.notes[1]
    assert "peat" in runs.X["soil"].cat.categories


def test_strong_cause_with_a_kindred_name_is_not_dropped_unasked(audit):
    inlet = BASE.y + np.random.default_rng(2).normal(0, 0.02, N)
    assert "--numeric y_inlet if it is a true input" in audit({"y_inlet": inlet}).problems[0]


def test_rows_are_dropped_for_each_target_alone(audit):
    found = audit({"y": changed("y", {3: ""}), "z": rng.normal(size=N)}, targets=("y", "z"))
    assert [len(found.runs(target).y) for target in "yz"] == [N - 1, N]


def test_noise_and_groups_travel_with_their_rows(audit):
    columns = {"y": changed("y", {3: ""}), "sd": np.arange(N) / 100, "batch": np.arange(N) // 4}
    runs = audit(columns, noise_std=["sd"], groups="batch").runs("y")
    assert list(runs.X) == ["x", "soil"]
    assert (runs.noise_std[9], runs.groups[9]) == (0.07, "1")
    assert runs.noise_std.index.equals(runs.y.index)


def test_unlabelled_totals_row_is_a_problem(audit):
    table = BASE[["x", "y"]]
    assert (
        f"Row {N + 2} holds the sum" in audit(table=pd.concat([table, table.sum().to_frame().T])).problems[0]
    )


def test_factors_that_vary_together_are_pointed_out(audit):
    assert "'soil' and 'site' always vary together" in audit({"site": np.resize(list("CAB"), N)}).notices[0]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"targets": ["soill"]}, "no column 'soill'.*Did you mean 'soil'"),
        ({"targets": ["soil"]}, "holds text"),
        ({"ignore": ["y"]}, "both --target and --ignore"),
        ({"ignore": ["x", "soil"]}, "No input column"),
        ({"noise_std": ["x", "soil"]}, "once for each --target"),
    ],
)
def test_impossible_roles_are_refused(audit, roles, message):
    with pytest.raises(InputError, match=message):
        audit(**roles).raise_problems()


def test_failures_in_one_region_are_reported(audit):
    hot = audit({"y": BASE.y.where(BASE.x < BASE.x.quantile(0.85), "crashed")})
    assert "cluster at high values of 'x'" in hot.runs("y").notes[-1]
    rocky = audit({"y": BASE.y.where((BASE.soil != "rock") | (BASE.index > 20))})
    assert "cluster where 'soil' is 'rock'" in rocky.runs("y").notes[-1]


def test_failures_at_random_seldom_raise_the_alarm():
    draws = np.random.default_rng(1)
    failures = (pd.Series(draws.permutation(N) < 8) for _ in range(200))
    assert sum(bool(where_failures_cluster(BASE[["x", "soil"]], failed)) for failed in failures) <= 16


def test_cluster_tests_agree_with_scipy():
    values, hit = BASE.x.round(1), BASE.y > 3.5
    expected = stats.mannwhitneyu(values[hit], values[~hit], use_continuity=False, method="asymptotic").pvalue
    assert 2 * stats.norm.sf(abs(_rank_shift(values, hit))) == pytest.approx(expected)
    assert _chance_of_so_many(5, 13, 8, 40) == pytest.approx(stats.hypergeom.sf(4, 40, 8, 13))
