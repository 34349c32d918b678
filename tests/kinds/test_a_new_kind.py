"""A kind of task takes one file, `shouting.py`, and one entry in `KINDS`."""

import json

from typer.testing import CliRunner

from cotscope.cli import app
from cotscope.kinds import KINDS
from tests.kinds.shouting import Shouting, ShoutingKind


def four_at_most(body):
    words = json.loads(body["messages"][-1]["content"].rpartition("Input: ")[2])
    return f"{{Result: {json.dumps([word.upper() for word in words[:4]])}}}"


def test_it_is_loaded_searched_reported_and_shipped(serve, folder, monkeypatch):
    monkeypatch.setitem(KINDS, Shouting, ShoutingKind)
    server = serve(four_at_most)
    study = folder(server.url, tasks=["custom/own.yaml"], lengths=[12], conditions=None, search="fix", target=0.8)
    (study.root / "custom/own.yaml").write_text("name: shouting\ndata: names.csv\ncolumns: {word: name}\n")
    (study.root / "custom/names.csv").write_text("name\nada\nbo\ncy\n")

    (answer,) = json.loads((study.report().root / "reports/answers.json").read_text())
    assert (answer["fix"]["confirmed"], answer["fix"]["chunk_size"]) == (True, 3)
    assert "tokens a list of words" in " ".join((study.root / "reports/answers.txt").read_text().split())

    given, out = study.root / "new.jsonl", study.root / "solved.jsonl"
    given.write_text(json.dumps({"input": ["ada", "bo"] * 15}))
    command = ["solve", study.root / answer["fix"]["recipe"], given, "--out", out]
    assert CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False).exit_code == 0
    assert json.loads(out.read_text())["answer"] == ["ADA", "BO"] * 15
