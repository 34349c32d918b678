"""One result for each element, in production."""

import asyncio
import json
import re
from random import Random

import pytest

from cotscope import Solver
from cotscope.errors import UserError
from tests.support.elements import LEDGER, change, elements_in, events, ledger, messages, reader, saved, topic
from tests.support.server import Server, completion, error


@pytest.fixture
def solver(tmp_path):
    opened = []

    def make(task, behave, delay=0.0, **options):
        server = Server(behave, delay)
        made = Solver(task, {"name": "scripted", "base_url": server.url}, folder=tmp_path, **options)
        opened.append((made, server))
        return made, server

    yield make
    for made, server in opened:
        made.close()
        server.stop()


def renumbered(lines):
    return [re.sub(r"^\d+", str(number), line) for number, line in enumerate(lines, 1)]


def damaged(lines, rng):
    """One fault that the reply shows."""
    at = rng.randrange(len(lines) - 1)
    before, line, following, rest = lines[:at], lines[at], lines[at + 1], lines[at + 2 :]
    faults = [
        [*before, following, *rest],
        renumbered([*before, following, *rest]),
        renumbered([*before, f"{line}, {following.partition(' ')[2]}", *rest]),
        [*before, f"{line} {following}", *rest],
        [*before, line, line, following, *rest],
        renumbered([*before, line, line, following, *rest]),
        [re.sub(r"^\d+", str(number), one) for number, one in enumerate(lines, 2)],
        [*before, f"{line.rpartition(' ')[0]} unclear", following, *rest],
        completion("\n".join(lines)[: rng.randrange(len("\n".join(lines)))], finish="length"),
        "I can't help with that.",
        "",
    ]
    if "->" in line:
        # Only an echo shows these, since the number of lines is right.
        faults += [renumbered([*before, following, line, *rest]), renumbered([*before, following, *rest, following])]
    return rng.choice(faults)


@pytest.mark.parametrize("votes", [1, 2])
@pytest.mark.parametrize("echo", [False, True])
def test_lines_that_are_skipped_merged_repeated_or_shifted_never_give_a_wrong_answer(solver, tmp_path, echo, votes):
    def sometimes(lines):
        rng = Random(str(lines))
        return damaged(lines, rng) if rng.random() < 0.7 else lines

    task = ledger(tmp_path, rows=1)
    made, server = solver(task, reader(damage=sometimes), chunk_size=16, echo=echo, votes=votes, store=False)
    for seed in range(25):
        listed = events(Random(seed), 40)
        solution = made.solve(listed, 7)
        assert (solution.answer, solution.failure) == (7 + sum(map(change, listed)), None)
    assert len(server.requests) > 2 * 25 * 3 * votes


def test_only_the_elements_in_doubt_are_asked_again(solver, tmp_path):
    listed = events(Random(0), 12)
    made, server = solver(ledger(tmp_path, rows=1), reader(damage=lambda lines: lines[:4] + lines[6:]), chunk_size=12)
    assert made.solve(listed, 0).answer == sum(map(change, listed))
    assert list(map(elements_in, server.requests)) == [listed, listed[4:6]]


def test_an_element_that_never_settles_is_named_and_a_later_run_asks_it_anew(solver, tmp_path):
    listed, mood = events(Random(0), 30), {"is_stuck": True}
    behave = reader(lambda one, _: "?" if one == listed[16] and mood["is_stuck"] else change(one))
    made, server = solver(ledger(tmp_path, rows=1), behave)
    solution = made.solve(listed, 0)
    assert solution.answer is None
    assert solution.failure == f"element 17 ({listed[16]!r}) did not settle: no reply had a result that could be read"
    mood["is_stuck"], before = False, len(server.requests)
    assert made.solve(listed, 0).answer == sum(map(change, listed))
    assert list(map(elements_in, server.requests[before:])) == [[listed[16]]]


def test_calls_run_at_once_and_an_input_is_read_only_as_it_is_needed(solver, tmp_path):
    made, server = solver(ledger(tmp_path, rows=1), reader(), delay=0.02, concurrency=4, chunk_size=2)
    ahead = []

    def stream():
        for number in range(200):
            ahead.append(number // 2 - len(server.requests))
            yield "We get $1."

    solution = asyncio.run(made.asolve(stream(), 0))
    assert (solution.answer, solution.calls, solution.states[0], server.peak) == (200, 100, [1, 1], 4)
    assert max(ahead) <= 4 * 4 + 1


def test_a_cap_holds_and_the_next_run_goes_on(solver, tmp_path):
    task, listed = ledger(tmp_path, rows=1), events(Random(0), 100)
    made, server = solver(task, reader(), chunk_size=5, max_calls=8)
    with pytest.raises(UserError, match="max_calls"):
        made.solve(listed, 0)
    made.close()
    assert len(server.requests) == 8
    with Solver(task, {"name": "scripted", "base_url": server.url}, folder=tmp_path, chunk_size=5) as again:
        assert again.solve(listed, 0).answer == sum(map(change, listed))
    assert len(server.requests) == 20


def test_a_finishing_prompt_gets_the_total_and_the_fields(solver, tmp_path):
    keys = LEDGER | {"columns": LEDGER["columns"] | {"fields": ["shop"]}}
    keys["each"] = LEDGER["each"] | {"prompt": "For {{ shop }}?", "finish": "Double {{ state }} for {{ shop }}."}
    made, server = solver(saved(tmp_path, keys), reader(otherwise="Result: 8"))
    assert made.solve(["We get $5.", "We pay $2."], 1, fields={"shop": "{{ state }}"}).answer == 8
    assert server.requests[0]["messages"][0]["content"].startswith("For {{ state }}?")
    assert server.requests[1]["messages"] == [{"role": "user", "content": "Double 4 for {{ state }}."}]


def test_a_tie_is_a_failure(solver, tmp_path):
    each = {"prompt": "Who?", "kind": "record", "combine": {"count": None, "by": "who"}, "pick": "max"}
    task = saved(tmp_path, {"name": "t", "data": "d.jsonl", "kind": "text", "prompt": "{{ list }}", "each": each})
    (tmp_path / "d.jsonl").write_text('{"input": ["a"], "truth": "a"}')
    made, _ = solver(task, reader(lambda one, _: json.dumps({"who": one})))
    assert made.solve(["a", "b", "b"]).answer == "b"
    assert made.solve(["a", "b"]).failure == 'the answer did not settle: "a" and "b" tie, at 1'


def test_rows_are_mixed_and_come_back_in_order_and_one_that_is_rejected_fails_alone(solver, tmp_path):
    texts = [f"my {word} {n}" for word in ("parcel", "money", "code") for n in range(20)]
    labels = reader(lambda one, _: topic(one))

    def behave(body):
        return error(400, "This is not allowed.") if texts[25] in elements_in(body) else labels(body)

    made, server = solver(messages(tmp_path, rows=3), behave)
    # A server that rejects the very first request is taken to reject them all.
    assert made.solve(texts[:2]).answer == ["delivery", "delivery"]
    solution = made.solve(texts)
    assert solution.answer == [None if text == texts[25] else topic(text) for text in texts]
    assert solution.failures == {25: "the model refused"}
    assert solution.failure.startswith("element 26 ('my money 5')")
    assert len(set(map(topic, elements_in(server.requests[1])))) > 1


def test_rows_stop_being_asked_if_the_first_all_fail(solver, tmp_path):
    made, server = solver(messages(tmp_path, rows=3), reader(lambda *_: "weather"), chunk_size=5)
    solution = made.solve(f"my code {n}" for n in range(500))
    assert solution.answer == [None] * 500 and len(solution.failures) == 500
    assert len(server.requests) == 1 + 5 * 4
