"""Scripted models for the conversation `orders`, and a server that refuses what providers refuse."""

import json
import re
from itertools import pairwise
from random import Random

from tests.support.server import completion, error


def fault_in(messages):
    """As OpenAI's API checks a request, and as the chat templates of Gemma and others do."""
    waiting = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "messages with role 'tool' must be a response to a preceding message with 'tool_calls'"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = {call["id"] for call in message.get("tool_calls", [])}
        if message.get("content") is None and not message.get("tool_calls"):
            return "content is null"
    if waiting:
        return "an assistant message with 'tool_calls' must be followed by tool messages"
    roles = [message["role"] for message in messages if message["role"] not in ("system", "developer")]
    if roles[:1] != ["user"] or any(one == other != "tool" for one, other in pairwise(roles)):
        return "conversation roles must alternate, and begin with the user"
    return None


def strict(behave):
    return lambda body: error(400, fault) if (fault := fault_in(body["messages"])) else behave(body)


def clerk(body, fault=None):
    """Its `fault` is `forgets` (in summaries), `stale` (it prefers an older value) or `fades` (with length)."""
    messages, rng = body["messages"], Random(json.dumps(body["messages"]))
    text = "\n".join(message["content"] or "" for message in messages)
    said = re.findall(r"(\d{4}) (bolts|hinges|washers|brackets)", text)
    asked = re.search(r"^How many (\w+)", messages[-1]["content"], re.MULTILINE)
    if not asked:
        latest = {product: quantity for quantity, product in said}
        kept = [product for product in latest if fault != "forgets" or rng.random() < 0.6]
        reply = "The order holds " + ", ".join(f"{latest[product]} {product}" for product in kept)
    else:
        values = [quantity for quantity, product in said if product == asked[1]] or ["0"]
        reply = f"{{Result: {values[-1]}}}"
        if fault == "stale" and len(values) > 1 and rng.random() < 0.8:
            reply = f"{{Result: {rng.choice(values[:-1])}}}"
        if fault == "fades" and rng.random() < (len(text) - 900) / 1500:
            reply = f"{{Result: {rng.randrange(1000, 10000)}}}"
    return completion(reply, usage=(len(json.dumps(messages)) // 3, len(reply) // 3))
