"""Files as people save them give the clean file's table, or a message that names the cause."""

import csv
import datetime
import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from catsearch.data.audit import Audit, Roles
from catsearch.data.coltypes import read_inputs
from catsearch.data.sheet import read_sheet
from catsearch.errors import InputError

TARGET = "Hs max (m)"
CLEAN = pd.DataFrame(
    {
        "depth (µm)": [1200.5, 980.25, 2450.0, 1875.75, 640.5, 1010.0, 3020.5, 2222.25, 775.0],
        "angle": [-30, 5, 12, -7, 41, 0, 5, 22, -18],
        "track": ["Béjisa", "None", "NA"] * 3,
        "mesh": ["01", "01", "1", "02", "1", "02", "02", "1", "01"],
        TARGET: [0.5, -1.25, 3.125, 2.0, 0.0, 7.5, 1.375, 4.25, 6.0],
    }
)


def rows_of(number=str, label=str):
    body = [
        [label(c) if isinstance(c, str) else number(c) for c in row] for row in CLEAN.astype(object).values
    ]
    return [list(CLEAN.columns), *body]


def as_bytes(rows, separator=",", encoding="utf-8", newline="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=newline, **options).writerows(rows)
    return text.getvalue().encode(encoding)


def as_workbook(sheets, merge=None):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            page = book.add_worksheet(name)
            for i, row in enumerate(rows):
                for j, cell in enumerate(row):
                    if str(cell).startswith("#"):
                        page.write_formula(i, j, "=1/0", None, cell)
                    elif cell != "":
                        page.write(i, j, cell)
            if merge:
                page.merge_range(*merge)
    return content.getvalue()


def french(number):
    return f"{number:,}".replace(",", "\xa0").replace(".", ",")


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


PLAIN, NATIVE = rows_of(), rows_of(number=lambda value: value)
FORMS = {
    "plain": as_bytes(PLAIN),
    "byte-order mark": as_bytes(PLAIN, encoding="utf-8-sig", newline="\r\n"),
    "French Excel": as_bytes([*rows_of(french), [""] * 5, [""] * 5], ";", "cp1252", "\r\n"),
    "thousands points": as_bytes(rows_of(german), ";"),
    "thousands commas": as_bytes(rows_of("{:,}".format)),
    "quoted decimal commas": as_bytes(rows_of(french)),
    "tabs in UTF-16": as_bytes(PLAIN, "\t", "utf-16", "\r\n"),
    "old Mac line ends": as_bytes(PLAIN, newline="\r"),
    "all quoted": as_bytes(PLAIN, quoting=csv.QUOTE_ALL),
    "Fortran exponents": as_bytes(rows_of(lambda value: f"{value:.8E}".replace("E", "D"))),
    "typographic minus": as_bytes(rows_of(lambda value: str(value).replace("-", "−"))),
    "spaces around labels": as_bytes(rows_of(label=" {}\xa0".format)),
    "decomposed accents": as_bytes(rows_of(label=lambda text: unicodedata.normalize("NFD", text))),
    "announced separator": b"sep=;\n" + as_bytes(PLAIN, ";"),
    "title": as_bytes([["Runs of March, second try"], [], *PLAIN], ";"),
    "export details": as_bytes([["Solver", "v2"], ["Runs", "9"], *PLAIN]),
    "group names": as_bytes([["Inputs", "", "", "", "Result"], *PLAIN]),
    "units": as_bytes([PLAIN[0], ["µm", "deg", "", "", "m"], *PLAIN[1:]]),
    "units as dashes": as_bytes([PLAIN[0], ["-", "-", "", "", "-"], *PLAIN[1:]]),
    "empty rows": as_bytes([[], *PLAIN[:4], [], ["  "], *PLAIN[4:], []]),
    "empty column": as_bytes([[*row, ""] for row in PLAIN]),
    "totals": as_bytes([*PLAIN, ["Total", "30", "", "", "23.5"], [], ["Source: a synthetic study"]]),
    "joined files": as_bytes([*PLAIN[:5], PLAIN[0], *PLAIN[5:]]),
    "index column": CLEAN.to_csv().encode(),
    "workbook": as_workbook({"runs": NATIVE}),
    "workbook with a title": as_workbook({"runs": [["", "Runs"], [], *(["", *row] for row in NATIVE)]}),
    "workbook with numbers as text": as_workbook({"runs": rows_of(german)}),
    "workbook with a cover": as_workbook({"about": [["Synthetic runs"]], "runs": NATIVE}),
}


@pytest.fixture
def read(tmp_path):
    def read(content, expected=(), **options):
        path = tmp_path / "runs.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sheet(path, expected, **options)

    return read


def numbers(sheet, name):
    return read_inputs(sheet, [name], {})[name].tolist()


@pytest.mark.parametrize("expected", [[], [TARGET]], ids=["unaided", "target known"])
@pytest.mark.parametrize("form", FORMS)
def test_everyday_forms_give_the_clean_table(read, form, expected):
    audit = Audit(read(FORMS[form], expected), Roles([TARGET]))
    assert audit.problems == []
    runs = audit.runs(TARGET)
    assert runs.X.join(runs.y).to_dict("list") == CLEAN.to_dict("list")


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    sheet = read('Title\n\nx,label,y\n1,"two\nlines",2\n\n3,b,4\n')
    assert sheet.rows.tolist() == [4, 6]
    assert sheet.skipped == ("Skipped row 1 as a title above the header.",)


def test_first_run_is_kept_when_it_failed(read):
    sheet = read("base,solvent,yield\nKOH,THF,failed\nKOH,DMF,3\nDBU,THF,4\nDBU,DMF,0\n")
    assert (sheet.names, len(sheet)) == (("base", "solvent", "yield"), 4)


def test_row_of_minus_signs_is_a_run_of_a_two_level_design(read):
    assert len(read("A,B,y\n-,-,\n-,+,2\n+,-,3\n+,+,5\n")) == 4


def test_level_called_max_is_no_totals_row(read):
    assert len(read("power,x,y\nlow,1,2\nlow,2,3\nhigh,1,5\nhigh,3,4\nmax,2,9\n")) == 5


def test_file_that_splits_evenly_two_ways_can_announce_its_separator(read):
    content = "T, K;p, bar\n1,5;2,5\n3,5;4,5\n"
    with pytest.raises(InputError, match="first line such as sep=;"):
        read(content).require("T, K")
    assert read(f"sep=;\n{content}").names == ("T, K", "p, bar")


def test_columns_are_found_whatever_their_case_and_spacing(read):
    sheet = read("# Depth（m）,t,T\n1,2,3\n")
    assert sheet.require("depth (m)") == "Depth（m）"
    assert (sheet.require("t"), sheet.require("T")) == ("t", "T")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of data"),
        ("# x,y\n# none yet\n", "only comments"),
        ("x,x,y\n1,2,3\n", "Columns A and B .* share the name 'x'"),
        ("x,y\n1,2\n1,5,3\n4,5\n6,7\n", "Row 3 .* has 3 cells"),
        ('x,y\n1,2\n"3,4\n5,6\n', "Row 3 .* quotation mark"),
        (FORMS["tabs in UTF-16"][:-1], "cut short"),
        (b"PK\x03\x04 cut short", "cannot be opened as a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a workbook, nor text"),
        (as_workbook({"May": NATIVE, "June": NATIVE}), "several sheets: 'May' and 'June'.*--sheet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_unusable_files_get_their_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "x;y\n1.234;1\n2.500;2\n",
        'x,y\n"1,234",1\n"2,500",2\n',
        "x;y\n1.234;1,5\n0,75;2,5\n",
        "x\ty\n1.234\t1.5\n601\t2.5\n",
    ],
)
def test_number_with_two_readings_needs_the_decimal_mark(read, content):
    with pytest.raises(InputError, match=r"row 2 holds .* may mean 1.234 or 1234.*--decimal"):
        numbers(read(content), "x")
    assert {numbers(read(content, decimal=mark), "x")[0] for mark in ".,"} == {1.234, 1234}


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("x,y\n1.234,1\n", 1.234),
        ("x;y\n1,234;1\n", 1.234),
        ("x;y\n1.234;0,5\n950;1,5\n", 1234),
        ("x;y\n1.234;0.5\n", 1.234),
        ("x;y\n0.7;1\n0,5;2\n", 0.7),
    ],
)
def test_the_rest_of_the_file_settles_a_number(read, content, value):
    assert numbers(read(content), "x")[0] == value


@pytest.mark.parametrize(
    "cell", ["1_000", "10²", "1 2", "nan", "inf", "1e999", "0x10", "1.2.3", "12 m", "--1"]
)
def test_near_numbers_are_bad_cells(read, cell):
    with pytest.raises(InputError, match="row 3 holds"):
        numbers(read(f"x,y\n1,1\n{cell},2\n3,3\n4,4\n"), "x")


def test_workbook_numbers_ignore_the_decimal_option(read):
    sheet = read(as_workbook({"runs": [["x", "y"], [1.234, 1], ["2,500", 2]]}), decimal=",")
    assert numbers(sheet, "x") == [1.234, 2.5]


def test_workbook_error_is_not_a_pending_run(read):
    sheet = read(as_workbook({"runs": [["x", "y"], [1, 2.5], [2, "#DIV/0!"], [3, 1.5]]}))
    assert "row 3 holds '#DIV/0!'" in Audit(sheet, Roles(["y"])).problems[0]


def test_workbook_merged_labels_dates_and_truth_values(read):
    day = datetime.date(2024, 3, 1)
    rows = [["soil", "day", "wet", "y"], ["", day, True, 1], ["", day, False, 2], ["clay", day, True, 4]]
    sheet = read(as_workbook({"runs": rows}, merge=(1, 0, 2, 0, "sand")))
    assert sheet.text("soil") == ["sand", "sand", "clay"]
    assert (sheet.text("day")[0], sheet.text("wet")[:2]) == ("2024-03-01", ["True", "False"])


def test_new_rows_are_typed_by_the_schema(read):
    sheet = read("size;wet;mesh;x;other\n2,50;TRUE;01;3;#REF!\n4;false;1;4;\n5;TRUE;02;5;\n")
    inputs = read_inputs(sheet, ["x"], {"size": (2.5, 4.0), "wet": (True, False), "mesh": ("01", "2")})
    assert inputs.to_dict("list") == {
        "x": [3.0, 4.0, 5.0],
        "size": ["2.5", "4.0", "5"],
        "wet": ["True", "False", "True"],
        "mesh": ["01", "1", "02"],
    }


def test_long_file_is_read_across_chunks_and_can_be_cut_short(read):
    content = "x,y\n" + "".join(f"{i}.5,a\n" for i in range(45_000))
    np.testing.assert_array_equal(numbers(read(content), "x"), np.arange(45_000) + 0.5)
    assert 100 < len(read(content, max_rows=100)) < 45_000
