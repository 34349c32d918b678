import re

import pytest

from cotscope.messages import estimate_prompt_tokens
from cotscope.protocols.problem import Reading
from cotscope.replies import Reply
from tests.support.problems import play
from tests.support.solvers import counting, perfect, problem


def test_a_chunk_sees_only_the_state_that_the_model_reported():
    reading, ask = play("count", "aaabbb", "ssq-2", ["MY WORKING {Result: 9}", "{Result: 10}"])
    _, alone = play("count", "bbb", "cot", ["{Result: 0}"])
    assert reading == Reading(10)
    assert ask.requests[1]["messages"] == [
        {"role": "user", "content": alone.prompts[0].replace("Start count: 0", "Start count: 9")}
    ]


def test_chunks_are_contiguous_and_differ_by_at_most_one():
    _, ask = play("count", "abbaaabbbba", "ssq-4", perfect)
    assert ["".join(problem(request)[2]) for request in ask.requests] == ["abb", "aaa", "bbb", "ba"]


def test_cot_is_ssq_1():
    assert play("cycle", [1, 2], "cot", perfect)[1].requests == play("cycle", [1, 2], "ssq-1", perfect)[1].requests


def test_parity_carries_what_the_model_said_and_the_oracle_the_true_count():
    script = ["{Result: True}", "{Result: False}", "{Result: True}"]
    for condition, starts in (("ssq-3", ["0", "0", "1"]), ("oracle-3", ["0", "3", "6"])):
        _, ask = play("parity", "a" * 9, condition, script)
        assert [problem(request)[1] for request in ask.requests] == starts


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("no idea", "unparsed"),
        ("{Result: 7}", "wrong"),
        (Reply(text="{Result: 1}", finish_reason="length"), "truncated"),
        (Reply(text="{Result: 1}", refusal="No."), "refused"),
        (Reply(finish_reason="too_long"), "too_long"),
    ],
)
def test_a_chain_ends_at_its_first_failure_but_the_oracle_goes_on(reply, outcome):
    reading, ask = play("cycle", [1, 1], "ssq-2", [reply])
    assert (reading.outcome(2), len(ask.requests)) == (outcome, 1)
    assert play("cycle", [1, 1], "oracle-2", [reply, "{Result: 2}"])[0].outcome(2) == "correct"


def test_summary_carries_the_state_that_a_second_call_finds():
    reading, ask = play("count", "aabb", "summary-2", ["I get to five", "{Result: 5}", "{Result: 1}", "{Result: 6}"])
    assert reading == Reading(6)
    assert "I get to five" in ask.prompts[1]
    assert "Start count: 5" in ask.prompts[2]
    assert "five" not in ask.prompts[2]


def test_history_replays_answers_but_never_reasoning():
    first = Reply(text="<think>inline</think>steps {Result: 2}", reasoning="apart")
    _, ask = play("count", "aabb", "history-2", [first, "{Result: 2}"])
    assert [message["content"] for message in ask.requests[1]["messages"][:2]] == [ask.prompts[0], "steps {Result: 2}"]


def test_filler_matches_the_history_in_turns_and_tokens_and_holds_nothing_of_the_task():
    history, filler = (
        play("count", "ab" * 30, condition, lambda body: counting(body, lambda _: False))[1].requests[-1]["messages"]
        for condition in ("history-4", "filler-4")
    )
    assert [message["role"] for message in filler] == [message["role"] for message in history]
    assert filler[-1] == history[-1]
    assert estimate_prompt_tokens(filler) == pytest.approx(estimate_prompt_tokens(history), rel=0.02)
    assert not re.search(r"\d|\b(a|b|count|list|letter|result)\b", " ".join(m["content"] for m in filler[:-1]), re.I)


def test_filler_follows_the_servers_count_of_a_reply():
    def size(tokens):
        _, ask = play("count", "aabb", "filler-2", lambda _: Reply(text="{Result: 2}", completion_tokens=tokens))
        return sum(len(message["content"].split()) for message in ask.requests[1]["messages"])

    assert size(1100) - size(100) == 1000


def test_foreign_shows_the_partners_history_and_carries_its_own_state():
    reading, ask = play("count", "bbbbbb", "foreign-3", perfect, partner="aaaaaa")
    _, theirs = play("count", "aaaaaa", "history-3", perfect)
    assert reading == Reading(0)
    assert [request["item"] for request in ask.requests] == ["other", "other", None, None, None]
    assert ask.requests[-1]["messages"][:-1] == theirs.requests[-1]["messages"][:-1]


def test_foreign_has_as_many_turns_when_the_partner_broke_off():
    _, ask = play("count", "bbbbbb", "foreign-3", lambda body: "?" if body["item"] else perfect(body), "aaaaaa")
    assert len(ask.requests[-1]["messages"]) == 5
