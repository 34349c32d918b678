"""A turn of word-copying that takes as many tokens as a turn of the task."""

import re
from functools import lru_cache
from random import Random

from cotscope.protocols.problem import Call
from cotscope.replies import Message, assistant, estimate_tokens, user
from cotscope.tasks.prompter import Prompter
from cotscope.tasks.wording import fill

# Common enough to be one token each in any English vocabulary, so that words can stand for tokens.
_WORDS = """
    river window garden music paper winter silver morning forest bridge village summer castle ocean market
    mountain kitchen yellow gentle quiet bright island valley street chair cloud stone glass field light water house
    green road table door wind rain snow
""".split()  # noqa: SIM905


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
