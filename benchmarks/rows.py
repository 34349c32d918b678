"""Labelling many rows on a local model: the recipe that a search finds, one row a call, and LOTUS.

The search sees only the first file. All three then label the second, through one server that counts their tokens.
"""

import argparse
import asyncio
import csv
import json
import os
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from random import Random
from typing import Any, cast

from aiohttp import web

from benchmarks.harness import free_port
from cotscope.models.engines import start_engine
from cotscope.models.server_process import ServerProcess
from cotscope.params.model import Model
from cotscope.params.sections import Run
from cotscope.statistics import gap_in_groups
from cotscope.store.keys import revision_for

QUESTION = "Which topic is each message about?"
COTSCOPE = [sys.executable, "-m", "cotscope"]


@asynccontextmanager
async def counting_server(name: str, used: Counter[str]) -> AsyncIterator[str]:
    """The local engine behind an address that any tool can ask. Adds each reply's usage to `used`."""
    model = Model(name=name, engine="openvino")
    engine = cast(ServerProcess, start_engine(model, revision_for(model, Path(), {}), Path(), Run(timeout=3600)))

    async def chat(request: web.Request) -> web.Response:
        status, body, _ = await engine.endpoint.post(f"{engine.address}/v1", "/chat/completions", await request.json())
        used.update(calls=1, tokens=sum(body.get("usage", {}).values()))
        return web.json_response(
            {"id": "0", "object": "chat.completion", "created": 0, "model": "m"} | body, status=status
        )

    application = web.Application()
    application.router.add_post("/v1/chat/completions", chat)
    runner, port = web.AppRunner(application), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        await runner.cleanup()
        await engine.close()


async def call(*command: object) -> None:
    variables = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    process = await asyncio.create_subprocess_exec(*map(str, command), env=variables, stdout=sys.stderr)
    if await process.wait():
        sys.exit(f"{command} failed")


def rows_in(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


async def searched_recipe(train: Path, topics: list[str], folder: Path, address: str) -> dict[str, Any]:
    """The confirmed recipe, or else the best."""
    task = {"name": "topics", "data": str(train.resolve()), "columns": {"element": "text", "truth": "category"}}
    each = {"prompt": QUESTION, "kind": "text", "choices": topics}
    (folder / "topics.yaml").write_text(json.dumps(task | {"each": each}))
    server = ["--model", "m", "--base-url", address, "--same-model", "--max-tokens", 1024]
    await call(*COTSCOPE, "diagnose", folder / "study", "--task", folder / "topics.yaml", *server)
    (answer,) = json.loads((folder / "study/reports/answers.json").read_bytes())
    return json.loads((folder / "study" / (answer["fix"] or answer["best"])["recipe"]).read_bytes())


def calls_of(rows: int, size: int) -> list[str]:
    """The call that each row is dealt into, as the solver deals them."""
    call_of = {row: turn // size for turn, row in enumerate(Random(0).sample(range(rows), rows))}
    return [str(call_of[row]) for row in range(rows)]


async def compare(options: argparse.Namespace) -> None:
    folder, used, rights = options.folder, Counter[str](), []
    topics, test = sorted({row["category"] for row in rows_in(options.train)}), rows_in(options.test)
    folder.mkdir(exist_ok=True)
    async with counting_server(options.model, used) as address:
        recipe = await searched_recipe(options.train, topics, folder, address)
        solve = [*COTSCOPE, "solve", "--base-url", address]
        tools = {
            f"cotscope, {recipe['chunk_size']} rows a call": (solve, recipe),
            "cotscope, one row a call": (solve, recipe | {"chunk_size": 1}),
            "LOTUS": ([options.lotus / "bin/python", Path(__file__).with_name("lotus_rows.py"), address], recipe),
        }
        print("| tool | right | tokens a row | calls | rows with no label |\n|---|---|---|---|---|")
        for number, (name, (command, its_recipe)) in enumerate(tools.items()):
            # A new folder, so that no stored reply goes uncounted.
            out = folder / f"run-{os.getpid()}-{number}/answers.jsonl"
            out.parent.mkdir()
            out.with_name("recipe.json").write_text(json.dumps(its_recipe))
            used.clear()
            await call(*command, out.with_name("recipe.json"), options.test, "--out", out)
            labels = [json.loads(line)["answer"] for line in out.read_text("utf-8").splitlines()]
            rights.append([label == row["category"] for label, row in zip(labels, test, strict=True)])
            figures = f"{sum(rights[-1]) / len(test):.1%} | {used['tokens'] / len(test):.1f} | {used['calls']}"
            print(f"| {name} | {figures} | {labels.count(None)} |", flush=True)
    gap = gap_in_groups(rights[0], rights[1], calls_of(len(test), recipe["chunk_size"]))
    print(f"Against one row a call: {100 * gap.value:+.1f} points ({100 * gap.low:+.1f} to {100 * gap.high:+.1f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="a CSV file with the columns text and category")
    parser.add_argument("test", type=Path, help="another")
    parser.add_argument("lotus", type=Path, help="an environment with lotus-ai")
    parser.add_argument("folder", type=Path, help="where the study is kept")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    asyncio.run(compare(parser.parse_args()))


if __name__ == "__main__":
    main()
