import gzip
import json

import numpy as np
import pandas as pd
import pytest

from cotscope import UserError
from cotscope.parsing import rows
from cotscope.tasks import built_in
from cotscope.tasks.loading.inputs import read_items


def gzipped(data):
    """Without the time, which would make a test's id differ between workers."""
    return gzip.compress(data, mtime=0)


CLEAN = 'input,truth\n"[""a"", ""b""]",1\n"[""a"", ""a"", ""b""]",2\n'
INPUTS = [["a", "b"], ["a", "a", "b"]]


def read(tmp_path, content, name="items.csv", task="count"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [item.input for item in read_items(tmp_path / name, built_in(task))]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("input,truth", " Input , TRUTH"),
        CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        "My inputs, as of May\n\n" + CLEAN,
        CLEAN.replace('",1', '",1.0'),
        "sep=;\ninput;truth\n[a, b];1\n['a', 'a', 'b'];\n",
        "note\tinput\nx\ta, b\ny\ta,a,b",
        '{"Input": ["a", "b"]}\r\n\r\n{"input": "[\\"a\\", \\"a\\", \\"b\\"]", "truth": 2}',
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    assert read(tmp_path, content) == INPUTS


def test_parquet(tmp_path):
    assert read(tmp_path, pd.DataFrame({"Input": INPUTS}).to_parquet(), "items.parquet") == INPUTS


def test_big_operands_stay_exact(tmp_path):
    assert read(tmp_path, f'input\n"[{10**30 + 1}, 7]"', task="addition") == [[10**30 + 1, 7]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + '"[""c""]",0', 'line 4: input: does not fit count: "c" is not one of "a", "b"'),
        (CLEAN + '"[""a""]",5', "line 4: truth: is 5, but count gives 1"),
        (CLEAN + ",3", "line 4: input: is empty"),
        (CLEAN + "[],0", "line 4: input: has length 0"),
        (CLEAN + "[a, b, a],2", "line 4: has more cells than the header"),
        (CLEAN + '"[a, b],1\n', "line 4: a quotation mark"),
        (CLEAN + "__import__('os').getcwd(),1", "line 4: input"),
        (CLEAN.encode() + b"\xe9,1", "line 4: is not UTF-8"),
        ("input,Input\n[a],[b]", 'has "input" twice'),
        ("letters\n[a]", "header that names input"),
        ("input\n", "has no rows"),
        ('{"input": ["a"]}\n{"input": [', "line 2: is not JSON"),
        ('{"input": ["a"]}\n{"inptu": ["a"]}', 'line 2: has no "input"'),
        (b"PAR1 and no more", "cannot be read as parquet"),
        (f'input\n"{["a"] * 2001}"', "must have 1 to 2,000"),
    ],
)
def test_a_bad_row_is_named(tmp_path, content, words):
    with pytest.raises(UserError) as caught:
        read(tmp_path, content)
    assert words in str(caught.value)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(rows.MAX_BYTES + 1)
    with pytest.raises(UserError, match="split it"):
        read_items(tmp_path / "huge.csv", built_in("count"))


def test_a_new_row_asks_only_for_itself_and_twins_count_once(serve, folder):
    server = serve()
    study = folder(server.url, inputs={"count": "custom/items.csv"}, items=None)
    (study.root / "custom/items.csv").write_text("input\n[a]\n[b]\n[a]\n")
    assert len(study.outcomes()) == len(server.requests) == 2
    (study.root / "custom/items.csv").write_text('input\n"[a, a]"\n[a]\n[b]\n[a]\n')
    assert [row[2] for row in study.outcomes()] == ["2", "1", "0"]
    assert len(server.requests) == 3
    study.experiment["items"] = 2
    with pytest.raises(UserError, match="none is dropped"):
        study.load()


ROWS = [{"input": one} for one in INPUTS]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("items.json", json.dumps(ROWS, indent=2)),
        ("items.json", "\ufeff" + json.dumps(ROWS, indent="\t").replace("\n", "\r\n")),
        ("items.json", json.dumps(ROWS)),
        ("items.json", LINES),
        ("items.jsonl", "\n".join(json.dumps(row, indent=2) for row in ROWS)),
        ("items.jsonl.gz", gzipped(LINES.encode())),
        ("ITEMS.JSON.GZ", gzipped(json.dumps(ROWS, indent=2).encode())),
        ("items.csv.gz", gzipped(CLEAN.encode())),
        ("items.csv", pd.DataFrame({"input": list(map(np.array, INPUTS))}).to_csv()),
    ],
)
def test_other_ordinary_formats(tmp_path, name, content):
    assert read(tmp_path, content, name) == INPUTS


@pytest.mark.parametrize(
    ("task", "given"),
    [("count", ["a", "b"] * 40), ("sort", [1, -20, 300] * 20), ("stack", ["push pear", "pop"]), ("sort", [1, 500])],
)
def test_an_array_as_pandas_writes_it(tmp_path, task, given):
    assert read(tmp_path, pd.DataFrame({"input": [np.array(given)]}).to_csv(), task=task) == [given]


@pytest.mark.parametrize(
    ("task", "cell", "meant"),
    [
        ("reverse", "onion corn bean", "has no commas"),
        ("reverse", "[onion corn bean]", "has no commas"),
        ("stack", "push pear push plum", "has no commas"),
        ("stack", "push pear", ["push pear"]),
        ("reverse", "[1,000, 2,000]", "a comma could part numbers or digits"),
        ("sort", "[1,000, 2,000]", "a comma could part numbers or digits"),
        ("sort", "[1,500, 2,500]", "a comma could part numbers or digits"),
        ("sort", "(1,000)", "a comma could part numbers or digits"),
        ("sort", "[1.000, 2.000]", "a point could mark thousands"),
        ("sort", "[1 500]", "a space could part numbers or digits"),
        ("sort", "[1,500,2]", [1, 500, 2]),
        ("sort", "[1.0, 2.0]", [1, 2]),
        ("sort", "['1,000', '2,000']", [1000, 2000]),
        ("sort", "[1e99999999999999999999999,2]", "too large or too small"),
        ("sort", "[1e-999999999,2]", "is not a whole number"),
    ],
)
def test_a_list_gives_what_was_meant_or_a_message(tmp_path, task, cell, meant):
    if isinstance(meant, list):
        assert read(tmp_path, f'input\n"{cell}"', task=task) == [meant]
    else:
        with pytest.raises(UserError, match=f"line 2: input: .*{meant}"):
            read(tmp_path, f'input\n"{cell}"', task=task)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("items.jsonl", '{"input": [1e99999999999999999999999,2]}', "line 1: holds a number that is too large"),
        ("items.json", '[\n {"input": [1]},\n {"input": [1 2]}\n]', "line 3: is not JSON"),
        ("items.json", '[\n {"input": [1]},\n {"input": []}\n]', "row 2: input: has length 0"),
        ("items.jsonl.gz", gzipped(LINES.encode())[:-9], "cannot be read as gzip"),
    ],
)
def test_a_fault_in_json_is_located(tmp_path, name, content, words):
    with pytest.raises(UserError, match=words):
        read(tmp_path, content, name, "sort")
