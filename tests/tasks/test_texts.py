import json

import pytest

from cotscope.errors import UserError
from cotscope.kinds.loading import load_task
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.texts import joined, pieces_of
from tests.support.elements import saved

PROSE = " ".join(f"Dr. Lee puts {n}.5 kg on shelf {n}." for n in range(20))
DOCUMENT = "def f():\n    return 1\n\n\nIt gives 1.  It takes\nnothing."


def task_with(folder, text, **keys):
    path = saved(folder, {"name": "t", "data": "d.jsonl", "kind": "int", "prompt": "<{{ list }}>"} | keys)
    (folder / "d.jsonl").write_text(json.dumps({"input": text, "truth": 1}))
    return load_task(path)


@pytest.mark.parametrize(
    ("text", "keys", "length"),
    [
        (PROSE, {}, 20),
        (PROSE, {"split": "lines"}, 1),
        ("One. Two.", {}, 1),
        (DOCUMENT, {}, 4),
        (DOCUMENT, {"split": "paragraphs"}, 2),
        (DOCUMENT, {"split": "sentences"}, 3),
    ],
)
def test_a_text_is_cut_and_goes_whole_as_it_was_written(tmp_path, text, keys, length):
    task = task_with(tmp_path, text, **keys)
    (row,) = task.items_from_data
    assert len(row.input) == length
    assert Prompter(task).solve(None, task.in_working_order(row.input), final=True) == f"<{text}>"


def test_a_chunk_keeps_its_indentation():
    assert joined(pieces_of(DOCUMENT, "lines")[1:3]) == "    return 1\n\n\nIt gives 1.  It takes"


def test_a_long_text_that_cannot_be_cut_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"input: is one text of 1,999 characters.*`split: lines`"):
        task_with(tmp_path, "word " * 400)
