"""The searches gain from a model that is fallible but can judge, and only from that."""

import asyncio
import re
from collections import Counter
from functools import cache
from random import Random

import pytest

from cotscope.protocols.problem import Reading
from cotscope.replies import Reply
from cotscope.tasks import built_in
from cotscope.tasks.prompts.prompter import Prompter
from tests.support.problems import Scripted, play, problem_of, protocol

ITEMS, TRUTH, RIGHT = 1000, 2, 0.7


def fallible(item, judge):
    """Fixed at temperature 0. A whole solution is right 70% of the time, in one call or built up over three."""

    def solution(rng, sound, final=True):
        word = "sound" if sound else "flawed"
        return f"{word} {rng.random()}" + (f" {{Result: {TRUTH if sound else rng.randint(3, 50)}}}" if final else "")

    def reply(body):
        prompt = body["messages"][-1]["content"]
        rng = Random(f"{item} {body['sample']} {prompt}")
        before, *candidates = re.split(r"Candidate \d+:", prompt)
        sound = [index for index, text in enumerate(candidates) if "flawed" not in text]
        if candidates:
            others = [index for index in range(len(candidates)) if index not in sound]
            pool = sound + others if judge is None else (sound if rng.random() < judge else others) or sound + others
            pick = rng.choice(pool)
            return f"{{Result: {pick + 1}}}" if prompt.startswith("Judge") else solution(rng, pick in sound)
        if "An attempt" in prompt:
            flawed = "flawed" in prompt
            doubts = flawed == (rng.random() < judge)
            return solution(rng, rng.random() < RIGHT if doubts else not flawed)
        if "Work so far" in prompt:
            return solution(rng, "flawed" not in before and rng.random() < RIGHT ** (1 / 3), "Finish" in prompt)
        return solution(rng, rng.random() < RIGHT)

    return reply


@cache
def accuracy(condition, judge=0.8):
    prompter = Prompter(built_in("count"))

    async def outcomes():
        problems = (problem_of(prompter, str(item), ["a", "a"]) for item in range(ITEMS))
        return [await protocol(condition)(one, Scripted(fallible(one.item.id, judge))) for one in problems]

    return Counter(reading.outcome(TRUTH) for reading in asyncio.run(outcomes()))["correct"] / ITEMS


@pytest.mark.parametrize("condition", ["tot", "got", "vote-5"])
@pytest.mark.lengthy
def test_search_gains_over_cot(condition):
    assert accuracy("cot") == pytest.approx(RIGHT, abs=0.04)
    assert accuracy(condition) > accuracy("cot") + 0.08


@pytest.mark.lengthy
def test_tot_gains_nothing_with_a_judge_that_guesses():
    assert accuracy("tot", judge=None) == pytest.approx(RIGHT, abs=0.04)


def test_a_vote_counts_values_and_passes_over_non_answers():
    cut = Reply(text="{Result: 9}", finish_reason="length")
    reading, ask = play("count", "a", "vote-7", ["{Result: 3}", cut, cut, cut, "Result: 4.0", "\\boxed{4}", "?"])
    assert reading == Reading(4)
    assert [request["sample"] for request in ask.requests] == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("condition", ["tot", "got", "vote-3"])
def test_a_search_whose_replies_are_all_cut_off_is_truncated(condition):
    reading, _ = play("count", "a", condition, lambda _: Reply(text="{Result: 1}", finish_reason="length"))
    assert reading.outcome(1) == "truncated"
