"""Tokens a second of both local engines on one model, beside the limit that the processor sets.

uv run --extra inside --extra openvino python -m benchmarks.engines HuggingFaceTB/SmolLM3-3B
"""

import asyncio
import sys
import time
from collections.abc import Callable
from pathlib import Path
from timeit import repeat

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from cotscope.messages import user
from cotscope.models.endpoint import Engine
from cotscope.models.engines import limits_for, start_engine
from cotscope.params.model import Model
from cotscope.params.sections import Run, Span
from cotscope.replies import Options, Reply
from cotscope.store.keys import Request, Requests, revision_for
from cotscope.tasks import built_in
from cotscope.tasks.items import draw_item
from cotscope.tasks.prompts.prompter import Prompter

LENGTH, REPLY_TOKENS = 20, 64
BATCHES = (64, 8)
# Rows of the matrix product. More make it no faster.
ROWS = 512


def requests(model: Model, count: int, tokens: int) -> list[Request]:
    """Chains of `count` on flat lists, which all begin with the same two worked examples."""
    task = built_in("count")
    prompter = Prompter(task, task.templates["correct"], examples=2, layout="flat", cover_steps=True)
    items = [draw_item(task, 0, Span(min=LENGTH, max=LENGTH), index) for index in range(count)]
    options = Options(max_tokens=tokens, logprobs=0 if model.engine == "openvino" else None)
    return [Requests(model).make(prompter.chat(0, item.input), 0, item.id, options) for item in items]


def started(model: Model) -> Engine:
    return start_engine(model, revision_for(model, Path(), {}), Path(), Run(timeout=3600))


async def timed(engine: Engine, asked: list[Request]) -> tuple[list[Reply], float]:
    began = time.monotonic()
    replies = await asyncio.gather(*map(engine.complete, asked))
    return replies, time.monotonic() - began


async def print_rates(model: Model) -> None:
    """Reading is timed on one prompt that nothing has seen, and writing on batches whose prompts are read."""
    engine, most = started(model), limits_for(model, Run()).concurrency
    # The first call also lays the weights out.
    await engine.complete(Requests(model).make([user("Hi")], 0, "", Options(max_tokens=1)))
    (first,), seconds = await timed(engine, requests(model, 1, tokens=1))
    reading = (first.prompt_tokens or 0) / seconds
    await timed(engine, requests(model, most, tokens=1))
    for batch in [size for size in BATCHES if size <= most]:
        replies, seconds = await timed(engine, requests(model, batch, REPLY_TOKENS))
        writing = sum(reply.completion_tokens or 0 for reply in replies) / seconds
        print(f"| `{model.engine}` | {batch} | {reading:.1f} | {writing:.1f} |", flush=True)
    await engine.close()


def limits(name: str) -> dict[str, float]:
    """Tokens a second if a token took nothing but one multiplication and addition for each weight."""
    config = AutoConfig.from_pretrained(name)
    with torch.device("meta"):
        weights = AutoModelForCausalLM.from_config(config).num_parameters()
    shapes = (ROWS, config.hidden_size), (config.intermediate_size, config.hidden_size)
    left, right = (torch.randint(-100, 100, shape, dtype=torch.int8) for shape in shapes)
    floats = left.numpy().astype(np.float32), right.numpy().astype(np.float32)
    products: dict[str, Callable[[], object]] = {
        "torch's int8": lambda: torch._int_mm(left, right.T),
        "NumPy's float32": lambda: floats[0] @ floats[1].T,
    }
    work = ROWS * config.hidden_size * config.intermediate_size
    return {label: work / min(repeat(product, number=1, repeat=3)) / weights for label, product in products.items()}


def main() -> None:
    name = sys.argv[1]
    print("| engine | calls at once | prompt tokens a second | reply tokens a second |\n|---|---|---|---|")
    for engine in ("embedded", "openvino"):
        asyncio.run(print_rates(Model(name=name, engine=engine)))
    label, limit = max(limits(name).items(), key=lambda pair: pair[1])
    print(f"| the limit: {label} matrix product alone | | {limit:.1f} | {limit:.1f} |")


if __name__ == "__main__":
    main()
