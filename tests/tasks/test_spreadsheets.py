"""Rows as spreadsheets of any locale save them."""

from decimal import Decimal

import pytest

from cotscope import UserError
from cotscope.kinds import kind_of
from cotscope.kinds.loading import described_task, load_task
from cotscope.parsing import rows


@pytest.fixture
def load(tmp_path):
    def loaded(text, kind="decimal", more=""):
        (tmp_path / "rows.csv").write_text(text)
        columns = "columns: {input: events, truth: closing, start: opening}"
        prompt = "prompt: 'From {{ start }}: {{ list }}'"
        (tmp_path / "t.yaml").write_text(f"name: t\ndata: rows.csv\nkind: {kind}\n{columns}\n{prompt}\n{more}")
        return load_task(tmp_path / "t.yaml")

    return loaded


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("775,25", "", "775.25"),
        ("775.25", "", "775.25"),
        ("0,250", "", "0.25"),
        ("-1.250,5", "", "-1250.5"),
        ("1,250.5", "", "1250.5"),
        ("1.250.000", "", "1250000"),
        ("1.250", "comma", "1250"),
        ("1,250", "comma", "1.25"),
        ("1.250", "point", "1.25"),
        ("1,250", "point", "1250"),
    ],
)
def test_a_number_between_semicolons(load, cell, mark, value):
    task = load(f"opening;events;closing\n{cell};a;{cell}", more=mark and f"decimal_mark: {mark}")
    (item,) = task.items_from_data
    assert item.start == item.truth == Decimal(value)
    assert described_task(kind_of(task).description()).decimal_mark == (mark or None)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("1.250;a;1", r"1\.250 could be 1\.25 or 1250.*decimal_mark"),
        ("1;a;1,250", r"1,250 could be 1\.25 or 1250"),
        ("1;[We pay $1,200.00 for stock., We pay $2.00.];1", "a comma could part elements or digits"),
        ("1.23457E+15;a;1", "how a spreadsheet shortens"),
        ("1;a;1,23457E+15", "how a spreadsheet shortens"),
        ("1;[1, NaN];1", "element 2 is NaN"),
    ],
)
def test_what_is_ambiguous_or_lost_is_refused_with_its_cause(load, row, words):
    with pytest.raises(UserError, match=words):
        load(f"opening;events;closing\n{row}")


def test_lines_that_begin_and_end_with_brackets_are_elements(load):
    lines = ["[09:00] We pay $1.00. [ok]", "[09:05] We pay $2.00. [ok]"]
    assert load('opening,events,closing\n10,"{}\n{}",7'.format(*lines)).items_from_data[0].input == lines


def test_rows_that_ask_the_same(load, capsys):
    items = load("opening,events,closing\n1,a,2\n5,a,6").items_from_data
    assert ([(item.start, item.truth) for item in items], capsys.readouterr().err) == ([(1, 2), (5, 6)], "")
    assert len(load("opening,events,closing\n1,a,2\n1,a,2.0").items_from_data) == 1
    assert "2 rows count as 1" in capsys.readouterr().err
    with pytest.raises(UserError, match="line 2 and line 3 ask the same, but have different truths"):
        load("opening,events,closing\n1,a,2\n1,a,3")


def test_yes_and_no_are_truths(load):
    items = load("opening,events,closing\nNo,a,YES", "bool").items_from_data
    assert (items[0].start, items[0].truth) == (False, True)


def test_a_record_whose_keys_vary_by_row(load):
    task = load('opening;events;closing\n{};a;{"nut": 1}\n{};b;{"bolt": 2, "cog": 3}', "record")
    assert [item.truth for item in task.items_from_data] == [{"nut": 1}, {"bolt": 2, "cog": 3}]
    shipped = described_task(kind_of(task).description())
    assert shipped.result_in('Result: {"cog": 3, "bolt": 2}', shipped.kind) == task.items_from_data[1].truth


@pytest.mark.parametrize(("head", "line"), [("input\n", "a\n"), ("", '{"input": 1}\n')])
def test_too_many_rows_are_refused_before_one_is_made(tmp_path, monkeypatch, head, line):
    (tmp_path / "rows").write_text(head + line * 1_000_001)
    monkeypatch.delattr(rows, "_row")
    with pytest.raises(UserError, match="over 1,000,000 rows"):
        rows.read_rows(tmp_path / "rows", ["input"])
