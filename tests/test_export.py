"""Written tables keep the user's dialect, and their text stays text."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from catsearch.data.cells import Dialect
from catsearch.data.export import write_beside, write_table
from catsearch.data.sheet import read_sheet
from catsearch.errors import InputError

LABELS = ["=A1", "+SUM(A1)", "-2+3", "@x", "'=A1", "'quoted", "<b>", "$x$", "http://x", "01", "-", "a;b,c"]
TABLE = pd.DataFrame({"=label": LABELS, "value": np.linspace(-1.5, 4, len(LABELS))})


def cells_of(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("dialect", [Dialect(), Dialect(";", ",", "cp1252", "\r\n")], ids=["plain", "French"])
def test_labels_survive_the_round_trip(tmp_path, name, dialect):
    write_table(TABLE, tmp_path / name, dialect)
    sheet = read_sheet(tmp_path / name)
    assert sheet.text("=label") == LABELS
    assert sheet.numbers(sheet.text("value")).values.tolist() == TABLE["value"].tolist()


def test_csv_guards_formulas_but_not_numbers(tmp_path):
    write_table(TABLE.head(4), tmp_path / "out.csv")
    assert (
        tmp_path / "out.csv"
    ).read_text() == "'=label,value\n'=A1,-1.5\n'+SUM(A1),-1.0\n'-2+3,-0.5\n'@x,0.0\n"


def test_workbook_has_text_cells_and_no_formula_or_link(tmp_path):
    write_table(TABLE, tmp_path / "out.xlsx")
    assert cells_of(tmp_path / "out.xlsx") == [list(TABLE), *TABLE.values.tolist()]
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        page = book.read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in page and b"hyperlink" not in page


def test_missing_values_are_empty_cells(tmp_path):
    write_table(pd.DataFrame({"n": [1, 2], "y": [0.5, np.nan], "why": ["best", None]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "n,y,why\n1,0.5,best\n2,,\n"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_added_columns_leave_the_input_as_it_was(tmp_path, encoding):
    lines = ["durée ;sol;id", "1\xa0200,50;grès ;007", "-0,10;'=A1;1E5", "3;=B2;-"]
    (tmp_path / "in.csv").write_bytes("".join(f"{line}\r\n" for line in lines).encode(encoding))
    write_beside(
        read_sheet(tmp_path / "in.csv"), pd.DataFrame({"mean": [0.25, -1.5, 2.0]}), tmp_path / "out.csv"
    )
    expected = "durée ;sol;id;mean\r\n1\xa0200,50;grès ;007;0,25\r\n-0,10;'=A1;1E5;-1,5\r\n3;'=B2;-;2,0\r\n"
    assert (tmp_path / "out.csv").read_bytes() == expected.encode(encoding)


def test_text_file_becomes_a_workbook_with_numbers_as_numbers(tmp_path):
    (tmp_path / "in.csv").write_text("x;mesh\n1,5;01\n2;'=A1\n")
    write_beside(read_sheet(tmp_path / "in.csv"), pd.DataFrame({"mean": [0.25, 1.0]}), tmp_path / "out.xlsx")
    assert cells_of(tmp_path / "out.xlsx") == [["x", "mesh", "mean"], [1.5, "01", 0.25], [2, "=A1", 1]]


def test_other_workbook_formats_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.xlsx or \.csv"):
        write_table(TABLE, tmp_path / "out.ods")
