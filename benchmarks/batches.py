"""Whether a greedy reply of the engine `openvino` depends on what else is in its batch, as `merge` must know.

uv run --extra inside --extra openvino python -m benchmarks.batches HuggingFaceTB/SmolLM2-360M-Instruct
"""

import asyncio
import json
import sys
from itertools import takewhile

from benchmarks.engines import requests, started, timed
from cotscope.params.model import Model
from cotscope.replies import Reply

CHAINS, REPLY_TOKENS = 32, 64


async def replies(model: Model, at_once: int) -> list[Reply]:
    """From a new server, so that no prompt is cached."""
    engine, asked = started(model), requests(model, CHAINS, REPLY_TOKENS)
    waves = [await timed(engine, asked[start : start + at_once]) for start in range(0, CHAINS, at_once)]
    await engine.close()
    return [reply for wave, _ in waves for reply in wave]


def largest_gap(one: Reply, other: Reply) -> float:
    """In the log-probabilities of the tokens with which both replies begin."""
    pairs = zip(json.loads(one.logprobs or "[]"), json.loads(other.logprobs or "[]"), strict=False)
    same = takewhile(lambda pair: pair[0]["token"] == pair[1]["token"], pairs)
    return max((abs(ours["logprob"] - theirs["logprob"]) for ours, theirs in same), default=0.0)


def main() -> None:
    model = Model(name=sys.argv[1], engine="openvino")
    together, alone = (asyncio.run(replies(model, at_once)) for at_once in (CHAINS, 1))
    same = sum(one.text == other.text for one, other in zip(together, alone, strict=True))
    print(f"{model.name}: {same} of {CHAINS} replies are the same alone as in one batch")
    print(f"largest gap in a token's log-probability: {max(map(largest_gap, together, alone)):.2g}")


if __name__ == "__main__":
    main()
