"""A log's lengths in their own unit, several files as one log, and the example that converts public logs."""

import json
import sys
from random import Random

import pandas as pd

from cotscope.commands.score import score_replies
from tests.support.studies import REPOSITORY, read_csv, sh

EXAMPLE = REPOSITORY / "examples/recorded"


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_lengths_keep_their_unit_may_be_0_and_are_shown_in_ranges(tmp_path, capsys):
    rng = Random(0)
    rows = [
        {
            "input": f"question {size}",
            "truth": 1,
            "response": str(int(rng.random() < 0.5 ** (size / 9000))),
            "prompt_tokens": size,
        }
        for size in range(0, 40_000, 100)
    ]
    score_replies(write(tmp_path / "log.jsonl", rows), tmp_path / "out", [], ["length=prompt_tokens"])
    (answer,) = json.loads((tmp_path / "out/answers.json").read_text())
    assert answer["horizon"]["low"] < 9000 < answer["horizon"]["high"]
    assert f"about {answer['horizon']['length']:,} tokens" in " ".join(capsys.readouterr().out.split())
    cells = read_csv(tmp_path / "out/cells.csv")
    assert [(cell["length"], cell["n"]) for cell in cells][:2] == [("0-7900", "80"), ("8000-15900", "80")]


def test_several_files_are_one_log_and_a_message_names_its_file(tmp_path):
    row = {"task": "count", "input": ["a"], "response": "{Result: 1}"}
    write(tmp_path / "one.jsonl", [row | {"model": "x"}])
    (tmp_path / "two.csv").write_text("task,input,response,model\ncount,a,{Result: 2},y\n")
    sh(tmp_path, "cotscope", "score", "one.jsonl", "two.csv", "--out", "out")
    assert {cell["model"]: float(cell["accuracy"]) for cell in read_csv(tmp_path / "out/cells.csv")} == {"x": 1, "y": 0}
    write(tmp_path / "bad.jsonl", [row | {"input": ["z"]}])
    assert "bad.jsonl, line 1" in sh(tmp_path, "cotscope", "score", "one.jsonl", "bad.jsonl", "--out", "o", fails=True)


def test_the_example_turns_a_clone_into_a_log_whose_stale_value_is_found(tmp_path):
    program = "a0=1; a1=5; a2=0; a3=0; a4=2\na1 += a4\na2 = a2\na3 = a4\na0 += a1\na4 -= a0"
    steps = [
        "a1 += a4 gives a1 = 5 + 2 = 7",
        "a2 = a2",
        "a3 = a4, so a3 is now 2",
        "a0 += a1: a0 = 1 + 5 = 6",
        "a4 -= a0: a4 = -4",
    ]
    reply = "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
    (tmp_path / "clone/logs/gpt4").mkdir(parents=True)
    (tmp_path / "clone/logs/gpt4/code-exec-cot-nological.txt").write_text(
        f"<prompt>\n{program}\n\nThink.\n</prompt>\n<response>\n{reply}\n<result>6</result>\n</response>\n"
        "<ground-truth>\na0=8\n</ground-truth>\n"
    )
    (tmp_path / "log.jsonl").write_text(sh(tmp_path, sys.executable, EXAMPLE / "to_log.py", "clone"))
    score_replies(tmp_path / "log.jsonl", tmp_path / "out", [EXAMPLE / "variables.py"])
    (item,) = pd.read_parquet(tmp_path / "out/items.parquet").itertuples()
    assert (item.model, item.answer, item.first_wrong_step, item.error_kind) == ("gpt-4", "6", 4, "wrong_update")
    _, _, error, fits, *_ = json.loads(item.slip).values()
    assert error in fits["stale_state"]
