"""Synthetic runs, written as simulators and labs write them, give the clean table or name the cause."""

import datetime
import io
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from catsearch import CatSearchWarning, InputError, inspect
from catsearch.data.coltypes import read_inputs
from catsearch.data.export import write_beside, write_table
from catsearch.data.sheet import read_sheet

N = 24
rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "T": rng.uniform(300, 500, N).round(1),
        "p": rng.uniform(1, 5, N).round(2),
        "metal": np.resize(["steel", "brass", "nylon"], N),
        "y": rng.uniform(6, 30, N).round(2),
    }
)
NUMBERS = CLEAN.drop(columns="metal")
NAMED = CLEAN.set_axis([f"r{i}" for i in range(N)]).rename_axis("run").reset_index()


def csv(table=CLEAN, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def with_lines(text, lines):
    """The text with further lines, each before the line of the given index."""
    rows = text.splitlines()
    for index in sorted(lines, reverse=True):
        rows.insert(index, lines[index])
    return "\n".join(rows) + "\n"


def savetxt(**options):
    text = io.StringIO()
    np.savetxt(text, NUMBERS, **options)
    return text.getvalue()


def workbook(rows, cells=(), sheets=()):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        page = book.add_worksheet("runs")
        for i, row in enumerate(rows):
            page.write_row(i, 0, row)
        for address, *value in cells:
            page.write(address, *value)
        for name, address in sheets:
            book.add_worksheet(name).write(address, " ")
    return content.getvalue()


def rezipped(content, change):
    changed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
    return changed.getvalue()


ROWS = [list(CLEAN), *CLEAN.values.tolist()]
ALIGNED = CLEAN.to_string(index=False)
SPACED = csv(sep=" ")
FORMS = {
    "aligned": ALIGNED,
    "aligned to the left": "\n".join("".join(f"{cell!s:12}" for cell in row) for row in ROWS),
    "aligned, with its index": CLEAN.to_string(),
    "aligned, with decimal commas": CLEAN.to_string(index=False, decimal=","),
    "aligned, with Windows line ends": ALIGNED.replace("\n", "\r\n").encode("utf-16"),
    "aligned, between drawn lines": with_lines(
        ALIGNED, {0: "=" * 25, 1: "-----  ---- ----- -----", 99: "=" * 25}
    ),
    "aligned, in a log": with_lines(
        ALIGNED, {0: "Results of the solver for March", 99: "Finished in 3 s, all well"}
    ),
    "Dakota": "%"
    + NAMED.assign(run=range(1, N + 1)).rename(columns={"run": "eval_id"}).to_string(index=False),
    "R": '"T" "p" "metal" "y"\n'
    + "".join(f'"{i}" {T} {p} "{m}" {y}\n' for i, (T, p, m, y) in enumerate(ROWS[1:], 1)),
    "R with tabs": CLEAN.set_axis(NAMED.run).to_csv(sep="\t", index_label=False),
    "R with commas": CLEAN.set_axis(range(1, N + 1)).to_csv(index_label=False),
    "commented header": f"# solver v2, mesh 3; fine\n# {SPACED}",
    "commented header and units": with_lines(f"# {SPACED}", {1: "# K bar - m"}),
    "commented header above units": with_lines(f"#{csv()}", {1: "K,bar,-,m"}),
    "commented header below four words": f"! results of my solver\n! {SPACED}",
    "pages of comments": "# a=1, b=2\n" * 500 + csv(sep=";", decimal=","),
    "comments anywhere": with_lines(
        csv(), {0: "# ,T = hot,p = push,y", 1: "#", 9: '# 5" pipe,"new', 99: "// end"}
    ),
    "comments between spaces": with_lines(SPACED, {5: '% the "fine mesh', 9: "  # restart at 3 s"}),
    "comments after runs": SPACED.replace("\n", "  # done again\n", 4).replace("y  # done again", "y"),
    "commented run": with_lines(csv(), {5: "#467.2,2.7,steel,18.9", 7: "# 400,1,brass,7"}),
    "commented run with a name": with_lines(csv(NAMED), {5: "#r77,467.2,2.7,steel,18.9"}),
    "commented run in a workbook": workbook([*ROWS[:5], ["#467.2", 2.7, "steel", 18.9], *ROWS[5:]]),
    "runs called #1, #2": "Runs of March\n" + csv(NAMED.assign(run=[f"#{i}" for i in range(N)])),
    "runs counted under #": CLEAN.to_csv(index_label="#"),
    "units, one of them 1": with_lines(csv(), {1: "K,bar,-,1"}),
    "statistics below named runs": csv(NAMED)
    + "Mean,400.3,2.9,,18.1\nStd. dev.,57.7,1.1,,6.8\nMax,499,5,,30\n",
    "extremes alone": csv(NAMED) + "Min,301,1,,6\nMax,499,5,,30\n",
    "statistics above and between": with_lines(csv(NAMED), {1: "Average,400,3,,18", 12: "Subtotal,9,9,,9"}),
    "percent": csv(CLEAN.assign(y=CLEAN.y.map("{}%".format))),
    "French percent": csv(
        CLEAN.assign(y=CLEAN.y.map(lambda y: f"{y}\xa0%".replace(".", ","))), sep=";", decimal=","
    ),
    "units in cells": csv(CLEAN.assign(T=CLEAN["T"].map("{}K".format), p=CLEAN.p.map("{} bar".format))),
    "currency": csv(CLEAN.assign(y=CLEAN.y.map("${}".format))),
}
NUMERIC_FORMS = {
    "savetxt": savetxt(header="T p y"),
    "savetxt with commas": savetxt(header="T,p,y", delimiter=",", footer="done"),
    "savetxt with tabs and a spaced header": savetxt(header="T p y", delimiter="\t"),
    "statistics of all kinds": csv(NAMED.drop(columns="metal"))
    + "Min,1,1,1\nMax,9,9,9\nMean,5,5,5\nSD,2,2,2\n",
    "runs called SD and N": csv(NAMED.drop(columns="metal").replace({"r3": "SD", "r23": "N"})),
    "Fortran": savetxt(header="solver v2, mesh 3\nT p y", fmt="%14.5E").replace("E", "D"),
    "statistics below named runs": csv(NAMED.drop(columns="metal"))
    + "Mean,400.3,2.9,18.1\nStd,57.7,1.1,6.8\n",
}


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        path = tmp_path / "runs.dat"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved


def table_of(found, target="y"):
    assert found.problems == []
    runs = found.runs(target)
    return runs.X.join(runs.y).to_dict("list")


@pytest.mark.parametrize(
    ("content", "clean"),
    [pytest.param(text, CLEAN, id=name) for name, text in FORMS.items()]
    + [pytest.param(text, NUMBERS, id=name) for name, text in NUMERIC_FORMS.items()],
)
def test_forms_give_the_clean_table(saved, content, clean):
    aided, unaided = inspect(saved(content), "y"), inspect(saved(content))
    assert table_of(aided) == clean.to_dict("list")
    assert (unaided.sheet.names, len(unaided.sheet)) == (aided.sheet.names, N)


def test_skipped_rows_are_named(saved):
    assert read_sheet(saved(FORMS["commented run"])).skipped == ("Skipped rows 6 and 9 as comments.",)
    assert "rows 2 and 14" in read_sheet(saved(FORMS["statistics above and between"])).skipped[0]


@pytest.mark.parametrize(
    "labels", [["#1", "#2", "A"], ["#ff0000", "#00ff00", "#0000ff"], ["min", "mean", "max"]]
)
def test_levels_that_resemble_comments_or_statistics_are_kept(saved, labels):
    table = CLEAN.assign(metal=np.resize(labels, N))[["metal", "T", "p", "y"]]
    assert table_of(inspect(saved(csv(table)), "y")) == table.to_dict("list")


def test_few_new_rows_are_never_taken_for_statistics(saved):
    assert len(read_sheet(saved("grade,x\npoor,1\naverage,2\nmin,3\nmax,4\n"))) == 4


@pytest.mark.parametrize("name", ["% yield", "# of blades"])
def test_name_that_starts_with_a_comments_mark_is_kept(saved, name):
    assert read_sheet(saved(csv(CLEAN.rename(columns={"T": name})))).names[0] == name


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("soil type\nfine sand\nwet clay\n", ["soil type"]),
        ("kind of soil,kind of mesh\nvery fine sand,very coarse grid\n", ["kind of soil", "kind of mesh"]),
        ("T (K)  p [bar]  y\n1 2 3\n4 5 6\n", ["T (K)", "p [bar]", "y"]),
        ("%x y\n1 2\n", ["x", "y"]),
    ],
)
def test_spaces_within_names_part_no_columns(saved, content, names):
    assert list(read_sheet(saved(content), names).names) == names


@pytest.mark.parametrize("row", ["400.5 steel 12.5", "400.5 2.5 mild steel 12.5"])
@pytest.mark.parametrize("at", [5, N + 1])
def test_row_between_spaces_is_never_shifted(saved, row, at):
    with pytest.raises(InputError, match=f"Row {at + 1} .* cells, but the header in row 1 has 4.*write NA"):
        read_sheet(saved(with_lines(SPACED, {at: row})))


def test_predictions_beside_spaced_columns_are_written_with_commas(saved, tmp_path):
    write_beside(
        read_sheet(saved("# x m\n1.5  a\n2    b\n")),
        pd.DataFrame({"note": ["", "far out"]}),
        tmp_path / "out.csv",
    )
    assert (tmp_path / "out.csv").read_text() == "x,m,note\n1.5,a,\n2,b,far out\n"


@pytest.mark.parametrize("separator", [",", " "])
def test_columns_without_a_header_are_named_by_position(saved, separator):
    path = saved("# five words of no use\n" + CLEAN.to_csv(header=False, sep=separator))
    found = inspect(path, "5")
    assert list(table_of(found, "column 5").values()) == list(CLEAN.to_dict("list").values())
    assert found.inputs == ["column 2", "column 3", "column 4"]
    with pytest.raises(InputError, match=r"no header. Add a row of column names, or .* from 1 to 5"):
        inspect(saved(CLEAN.to_csv(header=False, sep=separator)), "y")


def test_numbered_header_of_an_array_is_no_run(saved):
    found = inspect(saved(csv(NUMBERS.set_axis(range(3), axis=1))), "2")
    assert table_of(found, "2")["2"] == CLEAN.y.tolist()


@pytest.mark.parametrize(
    ("foot", "statistic"),
    [
        ("\n" + csv(NUMBERS[:-2].agg(["mean", "std"]).round(1), header=False), "means"),
        (csv(NUMBERS.agg(["mean", "std"]).round(2), header=False), "means"),
        (csv(NUMBERS.agg(["std"]).round(2), header=False), "standard deviations"),
    ],
)
def test_summary_without_a_label_is_questioned(saved, foot, statistic):
    assert f"holds the {statistic} of the rows above" in inspect(saved(csv(NUMBERS) + foot), "y").problems[0]


def test_later_runs_and_centre_points_are_no_summary(saved):
    assert table_of(inspect(saved(with_lines(csv(NUMBERS), {N - 2: ""})), "y")) == NUMBERS.to_dict("list")
    gappy = NUMBERS.assign(y=NUMBERS.y.mask(NUMBERS.index > N - 4), z=NUMBERS.y % 1)
    assert inspect(saved(csv(gappy)), ["y", "z"]).problems == []
    design = pd.DataFrame([*np.ndindex(2, 2, 2), (0.5, 0.5, 0.5)], columns=["a", "b", "c"])
    assert inspect(saved(csv(design.assign(y=design @ [1, 2, 3]))), "y").problems == []


def test_settings_with_a_unit_are_amounts_unless_claimed(saved):
    path = saved(csv(CLEAN.assign(T=np.resize(["20C", "40C", "0", "100C"], N))))
    found = inspect(path, "y")
    assert table_of(found)["T"][:4] == [20, 40, 0, 100]
    assert found.runs("y").source.units == {"T": "C"} and "--categorical T" in found.notices[0]
    assert inspect(path, "y", categorical="T").role["T"] == "factor"


@pytest.mark.parametrize(
    ("labels", "kind", "steps"),
    [
        (["0:00", "0:15", "1:30:00"], "durations", [0.25, 1.25]),
        (["2024-02-28", "2024-03-01", "2024-03-01 12:00"], "dates", [2, 0.5]),
        (["304L", "316L", "317L"], "amounts in 'L'", [12, 1]),
    ],
)
def test_labels_that_may_be_amounts_are_questioned(saved, labels, kind, steps):
    path = saved(csv(CLEAN.assign(T=np.resize(labels, N))))
    found = inspect(path, "y")
    assert found.role["T"] == "factor" and f"look like {kind}" in found.notices[0]
    assert np.diff(table_of(inspect(path, "y", numeric="T"))["T"][:3]).tolist() == steps


def test_workbook_durations_of_over_a_day_are_hours():
    spans = [datetime.timedelta(hours=hours) for hours in (0.5, 12, 36.25)]
    table = CLEAN.assign(T=pd.Series(np.resize(np.array(spans, object), N), dtype=object))
    assert table_of(inspect(table, "y", numeric="T"))["T"][:3] == [0.5, 12, 36.25]


@pytest.mark.parametrize("odd", ["0.26", "26 g"])
def test_column_in_two_units_is_refused(saved, odd):
    cells = CLEAN.y.map("{}%".format).mask(CLEAN.index == 3, odd)
    assert (
        f"row 5 holds {odd!r}. Write the whole column in one unit"
        in inspect(saved(csv(CLEAN.assign(y=cells))), "y").problems[0]
    )


def test_noise_in_percent_is_not_taken_for_an_amount(saved):
    assert "target's own unit" in inspect(saved(csv(CLEAN.assign(sd="5%"))), "y", noise_std="sd").problems[0]


def test_new_rows_must_have_the_models_unit(saved):
    sheet = read_sheet(saved("dose,y\n5 mg,1\n"))
    assert read_inputs(sheet, ["dose"], {}, units={"dose": "mg"})["dose"].tolist() == [5]
    with pytest.raises(InputError, match="in 'mg', but the model's runs are in 'g'"):
        read_inputs(sheet, ["dose"], {}, units={"dose": "g"})
    with pytest.warns(CatSearchWarning, match="is in 'mg'"):
        read_inputs(sheet, ["dose"], {})


@pytest.mark.parametrize(("low", "high", "unit"), [("<10", ">25", ""), ("< 10%", "≥25%", "%")])
def test_results_past_a_detection_limit_are_censored_there(saved, low, high, unit):
    cells = (CLEAN.y.astype(str) + unit).mask(CLEAN.y < 10, low).mask(CLEAN.y > 25, high)
    found = inspect(saved(csv(CLEAN.assign(y=cells))), "y")
    assert table_of(found)["y"] == CLEAN.y.clip(10, 25).tolist()
    runs = found.runs("y")
    assert runs.bounds() == runs.bounds((0, 100)) == (10, 25)
    assert "below the detection limit 10" in runs.notes[0]
    assert inspect(found.sheet.path).problems == []


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["trace"], "holds 'trace' or the like in row 2. For a result below the detection limit, write that"),
        (["<LOD", "n.d."], "rows 2 and 3. For a result below the detection limit"),
        (["<2", "<5"], "limit <5 in row 3, but a result or another limit below it in row 2."),
        (["<5", "4"], "so write '<5' there too"),
    ],
)
def test_unclear_detection_limits_are_questioned(saved, cells, message):
    (problem,) = inspect(saved(csv(CLEAN.assign(y=[*cells, *CLEAN.y[len(cells) :]]))), "y").problems
    assert message in problem


@pytest.mark.parametrize("saved_value", [b"<v>0</v>", b"<v/>", b""])
@pytest.mark.parametrize("column", ["A", "D"])
def test_formulas_without_saved_values_are_named(saved, column, saved_value):
    content = workbook(ROWS, [(f"{column}{row}", "=B2*2") for row in (N, N + 1)])
    path = saved(rezipped(content, lambda part: part.replace(b"</f><v>0</v>", b"</f>" + saved_value)))
    (problem,) = inspect(path, "y").problems
    assert f"never calculated and saved, in rows {N} and {N + 1}" in problem


def test_calculated_formulas_may_be_zero_and_unused_ones_do_no_harm(saved):
    content = workbook(ROWS, [("D2", "=B2-B2", None, 0), ("D3", "=2+5", None, 7)])
    assert table_of(inspect(saved(content), "y"))["y"][:2] == [0, 7]
    content = workbook(ROWS, [("E1", "twice"), *((f"E{row + 2}", "=B2*2") for row in range(N))])
    assert table_of(inspect(saved(content), "y", ignore="twice")) == CLEAN.to_dict("list")


def open_document(rows):
    space = "urn:oasis:names:tc:opendocument:xmlns"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr(
            "META-INF/manifest.xml", f'<manifest:manifest xmlns:manifest="{space}:manifest:1.0"/>'
        )
        archive.writestr(
            "content.xml",
            f'<office:document-content xmlns:office="{space}:office:1.0" xmlns:table="{space}:table:1.0">'
            '<office:body><office:spreadsheet><table:table table:name="runs">'
            + "".join(
                f'<table:table-row table:number-rows-repeated="{down}"><table:table-cell '
                f'table:number-columns-repeated="{across}" {cell}/></table:table-row>'
                for down, across, cell in rows
            )
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return content.getvalue()


def binary_workbook(cells):
    """The records of an xlsb sheet with a number at each row and column, counted from 0."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/workbook.bin", b"")
        records = [struct.pack("<BBI13xBBI4xd", 0, 17, row, 5, 16, column, 1.0) for row, column in cells]
        archive.writestr("xl/worksheets/sheet1.bin", b"\x91\x01\x00" + b"".join(records))
    return content.getvalue()


ONE = 'office:value-type="float" office:value="1"'
SWOLLEN = {
    "stray cell": (lambda: workbook(ROWS, [("Z1048576", " ")]), "row 1,048,576 and column Z"),
    "stray binary cell": (lambda: binary_workbook([(0, 0), (1_048_575, 25)]), "row 1,048,576 and column Z"),
    "repeated cell": (lambda: open_document([(1_000_000, 1000, ONE)]), "row 1,000,000"),
    "padding": (
        lambda: rezipped(workbook(ROWS), lambda part: part + b" " * 4_000_000),
        "unpacks to far more",
    ),
    "wide header": (lambda: "x,y" + "," * 50_000 + "\n" + "1,2\n" * 50_000, "50,002 cells"),
    "wide header, long table": (lambda: "x,y" + "," * 5_000 + "\n" + "1,2\n" * 50_000, "5,002 cells"),
}


@pytest.mark.parametrize("case", SWOLLEN)
def test_small_file_that_would_fill_the_memory_is_refused(saved, case):
    make, message = SWOLLEN[case]
    with pytest.raises(InputError, match=message):
        read_sheet(saved(make()))


def test_empty_expanses_and_other_sheets_are_no_reason_to_refuse(saved):
    assert len(read_sheet(saved(open_document([(3, 2, ONE), (1_000_000, 1000, "")])))) == 3
    assert len(read_sheet(saved(workbook(ROWS, sheets=[("other", "Z1048576")])), worksheet="runs")) == N


def test_label_that_looks_like_a_workbooks_own_markup_stays_text(tmp_path):
    labels = ["<r>bold</r>", "<r><t>x</t></r>", "plain"]
    write_table(pd.DataFrame({"label": labels, "y": [1, 2, 3]}), tmp_path / "out.xlsx")
    assert read_sheet(tmp_path / "out.xlsx").text("label") == labels
