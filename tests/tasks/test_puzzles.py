"""Puzzles: reading moves, judging them, and solving in chunks with a checker."""

import json
import re
from functools import partial
from itertools import islice
from random import Random

import pandas as pd
import pytest

from cotscope import Solver, UserError
from cotscope.commands.score import score_replies
from cotscope.kinds.loading import load_task
from cotscope.parsing.moves import moves_in
from cotscope.replies import Reply
from cotscope.tasks import built_in
from cotscope.traces.played import judge_moves
from tests.support.server import completion
from tests.support.studies import REPOSITORY, read_csv, sh
from tests.test_docs import ADDRESS, blocks

SWAPS = REPOSITORY / "examples/swaps/swaps.py"
TWO = [[1, 0, 1], [2, 0, 2], [1, 1, 2]]


def shortest(pegs):
    """The moves from any state, by the recursion that everyone knows."""
    place = {disk: peg for peg, disks in enumerate(pegs) for disk in disks}

    def gather(disk, target):
        if disk and place[disk] != target:
            source = place[disk]
            yield from gather(disk - 1, 3 - source - target)
            place[disk] = target
            yield [disk, source, target]
        if disk:
            yield from gather(disk - 1, target)

    return gather(len(place), 2)


def swaps(numbers):
    while pair := next((at for at in range(1, len(numbers)) if numbers[at - 1] > numbers[at]), None):
        yield numbers[pair - 1 : pair + 1]
        numbers[pair - 1 : pair + 1] = numbers[pair], numbers[pair - 1]


def player(body, rng, error=0.0):
    prompt = body["messages"][-1]["content"]
    state, asked = json.loads(re.search(r"State: (.*)", prompt)[1]), re.search(r"next (\d* ?)move", prompt)
    moves = islice((shortest if "Hanoi" in prompt else swaps)(state), int(asked[1] or 1) if asked else None)
    text = json.dumps([[move[0] + 1000, *move[1:]] if rng.random() < error else move for move in moves])
    return completion(f"{{Result: {text}}}", usage=(len(prompt) // 3, len(text)))


@pytest.mark.parametrize(
    "text",
    [
        "moves = [[1, 0, 1], [2, 0, 2], [1, 1, 2]]",
        "```csv\ndisk,from,to\r\n1,0,1\r\n2, 0, 2\r\n1,1,2\r\n```",
        "moves = [\n  [1, 0, 1],  # not [1, 0, 2]\n  // the big one\n  (2, 0, 2),\n  [1, 1, 2],\n]",
        "A draft: moves = [[1, 0, 2], [2, 0, 1]]. No.\n{Result: [[1, 0, 1], [2, 0, 2], [1, 1, 2]]}",
        "moves = [[1, 0, 1], [2, 0, 2], [1, 1, 2]]\nTo check, take [[1, 0, 2], [1, 2, 0]].",
        "1. Move disk 1: `[1, 0, 1]`\n- Peg 0: [3, 2, 1]\n2. Move disk 2: `[2, 0, 2]`\n3. Move disk 1: `[1, 1, 2]`",
        "[[1, 0, 1], [2, 0, 2], [1, 1, 2]]\nThe state is then [[], [], [3, 2, 1]].",
        "The first and the last few moves:\n```\nmoves = [[1, 0, 1], [2, 0, 2], [1, 1, 2]]\n```\n- Peg 2: [3, 2, 1]",
        "First: [[1, 0, 1], [2, 0, 2], [1, 1, 2]]\n**Last 2 moves**:\n```\n[[2, 1, 2], [1, 0, 2]]\n```",
    ],
)
def test_moves_as_models_write_them(text):
    assert [move.values for move in moves_in(text, (1, 0, 2))] == TWO


@pytest.mark.parametrize("text", ['Result: ["go on", "+", "up"]', "[['go on'], ['+'], [up]]\nDone"])
def test_a_move_of_one_part_needs_no_brackets(text):
    assert [move.values for move in moves_in(text, ("up",))] == [["go on"], ["+"], ["up"]]


def test_a_move_may_have_words():
    assert [move.values for move in moves_in('[["add", 1], (times, -2)]', ("add", 1))] == [["add", 1], ["times", -2]]


@pytest.mark.parametrize(
    ("text", "finish", "failure", "legal"),
    [
        (str(TWO), "stop", None, 3),
        (str([[1, 0, 2], [1, 2, 1], *TWO[1:]]), "stop", None, 4),
        (f"[[1, 0, 2], [2, 0, 2]] Sorry: {TWO}", "stop", None, 3),
        (f"{TWO} Sorry: [[1, 0, 2], [2, 0, 2]]", "stop", "illegal_move", 1),
        ("[[1, 0, 1], [1, 1, 7]]", "stop", "illegal_move", 1),
        ('[[1, 0, 1], [2, "A", "C"], [1, 1, 2], [1, 2, 0]]', "stop", "illegal_move", 1),
        ("[[1, 0, 1], ..., [1, 0, 2]]", "stop", "stopped_early", 1),
        ("[[1, 0, 1],\n# and so on\n[1, 0, 2]]", "stop", "stopped_early", 1),
        (str(TWO[:2]), "stop", "stopped_early", 2),
        ('[[1, "A"], [1, 0, 1], [2, 0, 2], [1, 1, 2]]', "stop", "illegal_move", 0),
        ("[[1, 0, 1], [2, 0, 2], [1, 1, 2], [1, 2]]", "stop", "illegal_move", 3),
        (f"A draft: {TWO}\n{{Result: impossible}}", "stop", "illegal_move", 0),
        ("Phase 1: [[1, 0, 1]]\nPhase 2: [[2, 0, 2]]\nPhase 3: [[1, 1, 2]]", "stop", None, 3),
        ("def hanoi(n): pass", "stop", "stopped_early", 0),
        ("It ends with\n- Peg 2: [3, 2, 1]", "stop", "format", 0),
        ("It cannot be done.", "stop", "format", 0),
        ("[[1, 0, 1], [2, 0, 2], [1,", "length", "cut_off", 2),
        ("[[1, 0, 1], [2, 0, 1], [1,", "length", "illegal_move", 1),
    ],
)
def test_the_first_thing_that_goes_wrong(text, finish, failure, legal):
    verdict = judge_moves(built_in("hanoi"), [[2, 1], [], []], Reply(text=text, finish_reason=finish), 2, 0)
    assert (verdict.failure, verdict.legal) == (failure, legal)


def test_an_instance_that_is_solved_already_takes_no_moves(serve):
    server = serve()
    with Solver(SWAPS, {"name": "m", "base_url": server.url}, store=False) as solver:
        assert (solver.solve([1, 2, 3]).answer, server.requests) == ([], [])


def test_a_model_that_errs_once_in_200_moves_solves_12_disks(serve):
    server = serve(partial(player, rng=Random(0), error=1 / 200))
    with Solver("hanoi", {"name": "m", "base_url": server.url}, chunk_size=50, store=False) as solver:
        solution = solver.solve(12)
    assert solution.answer == list(shortest([list(range(12, 0, -1)), [], []]))
    assert (solution.states[-1][2], solution.calls > 82) == (list(range(12, 0, -1)), True)


@pytest.mark.parametrize(
    ("reply", "calls", "reason"),
    [("[[1, 0, 1], [1, 1, 0]]", 3, "round in circles"), ("[[2, 0, 1]]", 12, "no reply was legal")],
)
def test_a_chain_that_gets_nowhere_ends(serve, reply, calls, reason):
    with Solver("hanoi", {"name": "m", "base_url": serve(lambda _: reply).url}, store=False) as solver:
        solution = solver.solve(3)
    assert (solution.answer, solution.calls, reason in solution.failure) == (None, calls, True)


@pytest.mark.lengthy
@pytest.mark.parametrize(("task", "length"), [("hanoi", 7), (SWAPS, 18)])
def test_diagnose_gives_a_horizon_in_moves_and_a_fix_that_needs_the_checker(serve, tmp_path, task, length):
    server = serve(partial(player, rng=Random(0), error=1 / 50))
    command = blocks("guides/puzzles.md", "sh")[0].replace(ADDRESS, server.url).replace("hanoi-study", "study")
    command = command.replace("hanoi --length 5", f"{task} --length {length} --target 0.8 --details")
    output = sh(tmp_path, "sh", "-ec", command)
    said = " ".join(output.split())
    (answer,) = json.loads((tmp_path / "study/reports/answers.json").read_text())
    # 0.98 ** 34 is one half.
    assert 25 <= answer["horizon"]["length"] <= 45
    assert (answer["failures"][0]["kind"], answer["fix"]["memory"], answer["fix"]["confirmed"]) == (
        "illegal_move",
        "state",
        True,
    )
    assert (" moves (" in said, "needs that checker" in said, "samples of one item" in said) == (
        True,
        True,
        task == "hanoi",
    )
    assert ("fresh attempts" in said) == (task == "hanoi")
    assert ("The checker helps" in said, '" lacks ' in said) == (True, False)
    assert {body["temperature"] for body in server.requests[:4]} == {0.7 if task == "hanoi" else 0}
    (tmp_path / "inputs.jsonl").write_text(json.dumps({"input": 2 if task == "hanoi" else [3, 1, 2]}))
    sh(tmp_path, "sh", "-ec", re.search("cotscope solve .*", output)[0])
    solved = json.loads((tmp_path / "answers.jsonl").read_text())
    assert solved["answer"] == (TWO if task == "hanoi" else [[3, 1], [3, 2]])


@pytest.mark.lengthy
def test_score_places_illegal_moves_and_sets_models_side_by_side(tmp_path, capsys):
    rows = [
        {
            "model": model,
            "input": disks,
            "response": str([*moves[:limit], *[[9, 0, 1]] * (model == "errs" and len(moves) > limit)]),
        }
        for model, limit in (("errs", 20), ("stops", 40))
        for disks in (3, 4, 5, 6, 7) * 3
        for moves in [list(shortest([list(range(disks, 0, -1)), [], []]))]
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    score_replies(tmp_path / "log.jsonl", tmp_path / "out", ["hanoi"], details=True)
    failed = pd.read_parquet(tmp_path / "out/items.parquet").query("outcome != 'correct' and model == 'errs'")
    assert set(zip(failed["error_kind"], failed["first_wrong_step"], strict=True)) == {("illegal_move", 21)}
    assert {row["n"] for row in read_csv(tmp_path / "out/cells.csv")} == {"1"}
    said = capsys.readouterr().out
    assert re.search(r"model +horizon, in moves +failed +stopped early +illegal move\n", said)
    assert re.search(r"\n +errs +2\d \(.*\) +9 +0% +100%\n", said)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("raise ValueError(", "raise KeyError(", r"line 26: KeyError.*for the move \[31, 12\].*raise ValueError"),
        ("raise ValueError(", "return None and (", "`move` gave None"),
        ("return numbers == sorted(numbers)", "return Random().random() < 0.5", "not deterministic: the move"),
        ("example_move = (31, 12)", "example_move = 'swap'", "needs an `example_move`"),
        ("example_move = (31, 12)", "example_move = ('#', 1)", "cannot be read back"),
        ("range(10 * length), length)", "range(10 * length), 2)", r"define `length\(instance\)`"),
    ],
)
def test_a_faulty_checker_is_refused_before_any_call(tmp_path, old, new, message):
    source = SWAPS.read_text()
    assert (len(source.splitlines()) < 40, old in source) == (True, True)
    (tmp_path / "puzzle.py").write_text(source.replace(old, new))
    with pytest.raises(UserError, match=message):
        load_task(tmp_path / "puzzle.py", checked=False)
