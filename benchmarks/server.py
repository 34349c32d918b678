"""A loopback server that answers count, parity and cycle with a trace padded to a given size.

It is right, unless it is given a number of wrong values: then 1% of steps go wrong, and a reply onto one of those.
"""

import argparse
import asyncio
import json
import time
from functools import lru_cache
from random import Random

from aiohttp import web

SHIFTS = {"a": 1, "b": 0, "0": 0, "1": 1, "2": -1}


@lru_cache(maxsize=100_000)
def step_line(number: int, element: str, state: int, width: int) -> str:
    return f"{number}. '{element}' -> {state}".ljust(width - 1)


def reply_to(prompt: str, size: int, wrong_values: int, rng: Random) -> str:
    if "RESULT" in prompt:
        # A call for one result for each element, which is that element itself.
        return prompt.rpartition("\n\n")[2]
    *_, start, listed = prompt.rsplit("\n", 2)
    state, elements, lines = int(start.rpartition(" ")[2]), listed[8:-2].split("', '"), []
    ring = "position" in start
    for number, element in enumerate(elements, 1):
        state = (state + SHIFTS[element]) % 5 if ring else state + SHIFTS[element]
        if size:
            lines.append(step_line(number, element, state, size // len(elements)))
    if wrong_values and rng.random() > 0.99 ** len(elements):
        state += rng.randint(1, wrong_values)
    return "\n".join([*lines, f"{{Result: {state % 2 == 0 if 'True' in prompt else state}}}"])


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("port", "size", "latency", "wrong_values"):
        parser.add_argument(name, type=float)
    options, rng = parser.parse_args(), Random(0)
    totals = {"calls": 0.0, "waited": 0.0, "first_at": 0.0, "last_at": 0.0}

    async def chat(request: web.Request) -> web.Response:
        body = json.loads(await request.read())
        totals["calls"] += 1
        if totals["calls"] == 1:
            totals["first_at"] = time.monotonic()
        if options.latency:
            await asyncio.sleep(wait := options.latency * rng.uniform(0.25, 1.75))
            totals["waited"] += wait
        message = {
            "role": "assistant",
            "content": reply_to(body["messages"][-1]["content"], int(options.size), int(options.wrong_values), rng),
        }
        answer = {"id": "0", "object": "chat.completion", "created": 0, "model": body["model"]}
        answer["choices"] = [{"index": 0, "finish_reason": "stop", "message": message}]
        answer["usage"] = {"prompt_tokens": 300, "completion_tokens": 500, "total_tokens": 800}
        totals["last_at"] = time.monotonic()
        return web.json_response(answer)

    async def take_totals(_: web.Request) -> web.Response:
        response = web.json_response(totals)
        totals.update(dict.fromkeys(totals, 0.0))
        return response

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", chat), web.get("/totals", take_totals)])
    web.run_app(app, host="127.0.0.1", port=int(options.port), access_log=None, print=None, backlog=1024)


if __name__ == "__main__":
    main()
