"""Rows in an xlsx file, and under one key of a JSON file."""

import json
from decimal import Decimal

import pytest
from openpyxl import Workbook

from cotscope import UserError
from cotscope.kinds.loading import load_task

HEADER = ["Opening", "Events", "Closing"]


def load(folder, data):
    columns = "columns: {input: events, truth: closing, start: opening}"
    prompt = "prompt: '{{ start }} {{ list }}'"
    (folder / "t.yaml").write_text(f"name: t\ndata: {data}\nkind: decimal\n{columns}\n{prompt}")
    return [(item.start, item.input, item.truth) for item in load_task(folder / "t.yaml").items_from_data]


def from_sheets(folder, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "rows.xlsx")
    return load(folder, "rows.xlsx")


def test_a_title_empty_rows_and_other_sheets_make_no_difference(tmp_path):
    rows = [["Ledger, March"], [], [None, *HEADER], [None, 10, "pay 1\npay 2", 0.1 + 0.2], [], [None, -2.5, "x", 7]]
    assert from_sheets(tmp_path, Notes=[["See the next sheet."]], March=rows) == [
        (10, ["pay 1", "pay 2"], Decimal("0.3")),
        (Decimal("-2.5"), ["x"], 7),
    ]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ([1, "x", "#DIV/0!"], "row 3.*closing"),
        ([1, "x", "=A3+1"], "row 3.*closing"),
        ([1, "x", 12345678901234567890], "row 3.*shortens"),
        (["Total", None, 7], "row 3.*totals"),
    ],
)
def test_a_cell_that_holds_no_exact_value_is_refused_with_its_row(tmp_path, row, words):
    with pytest.raises(UserError, match=words):
        from_sheets(tmp_path, March=[HEADER, [1, "a", 7], row])


def test_two_sheets_of_rows_and_a_damaged_workbook_are_refused(tmp_path):
    with pytest.raises(UserError, match="March and April each have"):
        from_sheets(tmp_path, March=[HEADER, [1, "a", 2]], April=[HEADER, [1, "b", 2]])
    (tmp_path / "rows.xlsx").write_bytes((tmp_path / "rows.xlsx").read_bytes()[:300])
    with pytest.raises(UserError, match="cannot be read as a workbook"):
        load(tmp_path, "rows.xlsx")


def test_rows_under_one_key(tmp_path):
    rows = [{"opening": 1, "events": ["a"], "closing": 2}]
    (tmp_path / "rows.json").write_text(json.dumps({"about": "mine", "examples": rows}, indent=1))
    assert load(tmp_path, "rows.json") == [(1, ["a"], 2)]
    (tmp_path / "rows.json").write_text(json.dumps({"train": rows, "test": rows}))
    with pytest.raises(UserError, match="under train and test"):
        load(tmp_path, "rows.json")


def test_a_cell_that_is_nested_without_end_is_refused(tmp_path):
    (tmp_path / "rows.jsonl").write_text(f'{{"opening": 1, "events": {"[" * 900}{"]" * 900}, "closing": 2}}')
    with pytest.raises(UserError, match=r"line 1.*nested"):
        load(tmp_path, "rows.jsonl")
