"""The control that keeps the context's length and takes the old states out."""

import re
from functools import lru_cache
from math import comb
from random import Random

from cotscope.messages import Message, assistant, estimate_tokens, user
from cotscope.protocols.memories import chain_protocol
from cotscope.protocols.memories.history import History
from cotscope.protocols.problem import Call
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.wording import fill

# Common enough to be one token each in any English vocabulary, so that words can stand for tokens.
UNRELATED_WORDS = """
    river window garden music paper winter silver morning forest bridge village summer castle ocean market
    mountain kitchen yellow gentle quiet bright island valley street chair cloud stone glass field light water house
    green road table door wind rain snow
""".split()  # noqa: SIM905


class Filler(History):
    """A call sees unrelated exercises, as many tokens long as the history would be."""

    def turn_for(self, call: Call) -> list[Message]:
        prompter, reply = self.problem.prompter, call.reply
        # The server's own count of the reply is used, unless it includes reasoning.
        counted = None if reply.reasoning_size else reply.completion_tokens
        tokens = estimate_tokens(call.messages[-1]["content"]) + (counted or estimate_tokens(reply.said))
        instruction = prompter.prompts["filler"]
        size = max(1, (tokens - estimate_tokens(fill(instruction, lambda name: ""))) // 2)
        words = " ".join(Random(call.chunk.number).choices(_unrelated(prompter), k=size))
        return [user(fill(instruction, lambda name: words)), assistant(words)]


FILLER = chain_protocol(
    "filler-N",
    Filler,
    rereads=lambda chunks: comb(chunks, 2),
    advisable=False,
    words="the input in N chunks, with unrelated text as long as the earlier turns in their place",
)


@lru_cache(maxsize=256)
def _unrelated(prompter: Prompter) -> list[str]:
    """The words that occur neither in the task's prompt nor among its elements."""
    task = prompter.task
    used = f"{prompter.question} {task.asks} {task.inline(task.instance(Random(0), 200))}".lower()
    return sorted(set(UNRELATED_WORDS) - set(re.findall(r"[a-z]+", used))) or UNRELATED_WORDS
