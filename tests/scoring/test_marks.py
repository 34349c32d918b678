"""A mark and its sentence agree."""

import json

import pytest

from cotscope.scoring.logs.grading import score_file
from cotscope.trace_sample import read_traces

STEPS = ["1. a -> count 1", "2. b -> count 1", "3. a -> count 2", "4. a -> count 3", "5. b -> count 3"]


@pytest.mark.parametrize(
    ("lines", "line", "gap", "words"),
    [
        ([*STEPS[:4], "5. b -> count 4", "{Result: 4}"], 4, None, "First wrong step: 5 (wrong update)"),
        ([*STEPS[:4], "{Result: 3}"], None, 4, "5, which is left out"),
        ([STEPS[0], *STEPS[2:], "{Result: 3}"], None, 1, "2, which is left out"),
        ([*STEPS, "6. a -> count 4", "{Result: 4}"], 5, None, "ends with step 5, but the trace goes on"),
        ([*STEPS, "{Result: 2}", "Done."], 5, None, "it says 2, where the steps lead to 3"),
        (["Hm."] * 4000 + [*STEPS[:4], "5. b -> count 4", "{Result: 4}"], 4004, None, "First wrong step: 5"),
    ],
)
def test_the_mark_is_on_what_the_sentence_blames(tmp_path, lines, line, gap, words):
    row = {"task": "count", "input": list("abaab"), "response": "\n".join(lines)}
    (tmp_path / "one.jsonl").write_text(json.dumps(row))
    score_file(tmp_path / "one.jsonl", tmp_path, {})
    view = read_traces(tmp_path)[0]["conditions"]["cot"]
    assert (view["first_wrong"]["line"], view["first_wrong"]["gap"]) == (line, gap)
    assert words in view["first_wrong"]["text"]
    assert view["calls"][0]["reply"] == row["response"]
