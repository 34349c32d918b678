"""Reply tokens a second: the embedded engine beside a bare llama-server, with the same file, slots and prompts."""

import asyncio
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import free_port, running
from cotscope.files import Layout
from cotscope.models.embedded.engine import SLOTS, Embedded
from cotscope.models.embedded.weights import gguf_file
from cotscope.models.endpoint import Endpoint, Engine
from cotscope.models.requests import Request, Requests
from cotscope.models.responses import Responses
from cotscope.replies import user
from cotscope.study import Study
from cotscope.study.params_file import validate

MODEL = {"name": "HuggingFaceTB/SmolLM2-360M-Instruct", "engine": "embedded", "examples": 6, "max_tokens": 96}
DESIGN = {"tasks": ["count"], "lengths": [6], "items": 2 * SLOTS, "conditions": ["cot+correct"]}


async def rates(engine: Engine, requests: list[Request]) -> list[float]:
    """With no prefix in any slot, and then with it in every one."""
    found = []
    for wave in (requests[:SLOTS], requests[SLOTS:]):
        began = time.monotonic()
        replies = await asyncio.gather(*map(engine.complete, wave))
        found.append(sum(reply.completion_tokens or 0 for reply in replies) / (time.monotonic() - began))
    await engine.close()
    return found


async def compare() -> None:
    study = Study(validate({"models": {"m": MODEL}, "experiments": {"e": DESIGN}}), Layout(Path()))
    model = study.params.models["m"]
    file, requests = gguf_file("m", model, Path()), []
    for item, problem in study.problems(study.shards("m")[0]):
        messages = [*problem.prompter.opening(), user(problem.prompter.solve(problem.start, item.input, final=True))]
        requests.append(Requests(model).make(messages, 0, None, item.id))
    ours, bare = [], []
    for _ in range(3):
        ours.append(await rates(Embedded("m", model, file, timeout=600), requests))
        address = f"http://127.0.0.1:{(port := free_port())}"
        command = ["llama-server", "-m", file, "--port", port, "-np", SLOTS, "-c", SLOTS * model.context]
        with running(command, f"{address}/health"):
            bare.append(await rates(Endpoint([f"{address}/v1"], Responses("m", model.name), "", 600), requests))
    print("| engine | first wave | second wave |\n|---|---|---|")
    for name, runs in (("embedded", ours), ("llama-server", bare)):
        print(f"| {name} | {' | '.join(f'{median(wave):.1f}' for wave in zip(*runs, strict=True))} |")


if __name__ == "__main__":
    asyncio.run(compare())
