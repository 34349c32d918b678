"""Reply tokens a second: the embedded engine beside a bare llama-server, with the same file, slots and prompts."""

import asyncio
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.harness import free_port, running
from cotscope.files import Layout
from cotscope.messages import user
from cotscope.models.embedded.engine import SLOTS, Embedded, llama_server
from cotscope.models.embedded.weights import gguf_file
from cotscope.models.endpoint import Endpoint, Engine, Timeout
from cotscope.models.responses import Responses
from cotscope.params.fields import validate
from cotscope.params.sections import Params
from cotscope.store.keys import Request, Requests
from cotscope.study import Study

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
    study = Study(validate(Params, {"models": {"m": MODEL}, "experiments": {"e": DESIGN}}), Layout(Path()))
    model = study.params.models["m"]
    file, requests = gguf_file(model, Path()), []
    for problem in study.problems(study.shards("m")[0]):
        messages = [
            *problem.prompter.opening(),
            user(problem.prompter.solve(problem.item.start, problem.item.input, final=True)),
        ]
        requests.append(Requests(model).make(messages, 0, problem.item.id))
    runs = defaultdict(list)
    for _ in range(3):
        for name, engine in (("embedded", Embedded), ("the same build, bare", llama_server)):
            runs[name].append(await rates(engine(model, file, timeout=600), requests))
        address = f"http://127.0.0.1:{(port := free_port())}"
        command = ["llama-server", "-m", file, "--port", port, "-np", SLOTS, "-c", SLOTS * model.context]
        with running(command, f"{address}/health"):
            endpoint = Endpoint([f"{address}/v1"], Responses(model.name), "", Timeout(600))
            runs["`llama-server`"].append(await rates(endpoint, requests))
    print("| engine | first wave | second wave |\n|---|---|---|")
    for name, waves in runs.items():
        print(f"| {name} | {' | '.join(f'{median(wave):.1f}' for wave in zip(*waves, strict=True))} |")


if __name__ == "__main__":
    asyncio.run(compare())
