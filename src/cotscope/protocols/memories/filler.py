"""The control that keeps the context's length and takes the old states out."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from random import Random

from cotscope.core.replies import Ask, Message, assistant, estimate_tokens, user
from cotscope.protocols.loop import chain_after, turn_pairs
from cotscope.protocols.problem import Call, Problem, Reading
from cotscope.protocols.protocol import Procedure, Protocol
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.wording import fill

# Common enough to be one token each in any English vocabulary, so that words can stand for tokens.
_WORDS = """
    river window garden music paper winter silver morning forest bridge village summer castle ocean market
    mountain kitchen yellow gentle quiet bright island valley street chair cloud stone glass field light water house
    green road table door wind rain snow
""".split()  # noqa: SIM905


async def filler(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """Each call sees an unrelated exercise, as many tokens long as the history would be."""

    def turns(calls: Sequence[Call]) -> list[Message]:
        return [message for call in calls for message in filler_turn(problem.prompter, call)]

    return await chain_after(problem, ask, problem.chunks(chunks), turns)


FILLER = Protocol(
    "filler-N",
    lambda condition, _: Procedure(partial(filler, chunks=(n := condition.chunks)), n, turn_pairs(n)),
    advisable=False,
    words="the input in N chunks, with unrelated text as long as the earlier turns in their place",
)


def filler_turn(prompter: Prompter, call: Call) -> list[Message]:
    """Stands in for this call's prompt and reply. The server's own count of the reply is used where it applies."""
    reply = call.reply
    counted = reply.completion_tokens if not reply.reasoning_size else None
    tokens = estimate_tokens(call.messages[-1]["content"]) + (counted or estimate_tokens(reply.answer))
    instruction = prompter.prompts["filler"]
    size = max(1, (tokens - estimate_tokens(fill(instruction, lambda name: ""))) // 2)
    words = " ".join(Random(call.chunk.number).choices(_unrelated(prompter), k=size))
    return [user(fill(instruction, lambda name: words)), assistant(words)]


@lru_cache(maxsize=256)
def _unrelated(prompter: Prompter) -> list[str]:
    task = prompter.task
    used = f"{prompter.question} {task.asks} {task.inline(task.instance(Random(0), 200))}".lower()
    return sorted(set(_WORDS) - set(re.findall(r"[a-z]+", used))) or _WORDS
