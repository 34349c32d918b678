import asyncio

import pytest

from cotscope.kinds import kind_of
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.replies import Reply
from cotscope.tasks import built_in
from cotscope.tasks.prompts.prompter import Prompter
from tests.support.problems import Scripted, problem_of
from tests.support.solvers import perfect, problem


def followed(letters, size, votes, script):
    ask, recipe = Scripted(script), Recipe(Wording(None, "flat"), size, votes)
    return asyncio.run(
        kind_of(built_in("count"))
        .recipe_procedure(recipe, len(letters))
        .run(problem_of(Prompter(built_in("count")), "item", list(letters)), ask)
    ), ask


def test_chunks_are_of_one_size_but_for_the_last():
    reading, ask = followed("aabaaab", 3, 1, perfect)
    assert (reading.value, [problem(body)[1:] for body in ask.requests]) == (
        5,
        [("0", [*"aab"]), ("2", [*"aaa"]), ("5", ["b"])],
    )


@pytest.mark.parametrize(
    ("votes", "replies", "reading"),
    [
        (2, [1, 1], (1, None)),
        (2, [1, 2, 2, 3, 2], (2, None)),
        (3, [1, 1, 2, 1, 1], (1, None)),
        (1, ["no result", Reply(text="{Result: 5}", finish_reason="length"), -1, 2], (2, None)),
        (1, ["no result"] * 4, (None, "unparsed")),
        (2, [1, 2] * 8, (None, "unsettled")),
        (1, [Reply(finish_reason="too_long")], (None, "too_long")),
    ],
)
def test_a_chunk_is_sampled_until_one_value_leads_and_never_guessed(votes, replies, reading):
    found, ask = followed("ab", 2, votes, [f"{{Result: {one}}}" if isinstance(one, int) else one for one in replies])
    assert (found, [body["sample"] for body in ask.requests]) == (reading, list(range(len(replies))))
