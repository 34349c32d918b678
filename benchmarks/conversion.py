"""Compare a local engine's converted weights with transformers: token ids, and the probabilities of the first token.

uv run --extra inside --extra openvino python -m benchmarks.conversion HuggingFaceTB/SmolLM2-360M-Instruct embedded
"""

import asyncio
import math
import os
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from cotscope.messages import Message, user
from cotscope.models.chat_templates import pinned
from cotscope.models.embedded.engine import llama_server
from cotscope.models.embedded.weights import gguf_file
from cotscope.models.openvino.convert import NO_TELEMETRY, converted
from cotscope.params.model import Model
from cotscope.params.sections import Span
from cotscope.store.keys import revision_for
from cotscope.tasks import OF_THE_PAPERS, Fold, built_in
from cotscope.tasks.items import draw_item
from cotscope.tasks.prompts.prompter import Prompter

FirstToken = tuple[list[int], dict[int, float]]
"""A prompt's token ids, and the probabilities that an engine tells for the token after them."""


def prompts() -> list[list[Message]]:
    """One for each task; every other one has worked examples."""
    chats = []
    for index, task in enumerate(map(built_in, OF_THE_PAPERS)):
        prompter = Prompter(task, task.templates["correct"], examples=2 * (index % 2))
        given = draw_item(task, 0, Span(min=4, max=4), 0).input
        start, part = (task.start, task.elements(given)) if isinstance(task, Fold) else (None, given)
        chats.append([*prompter.opening(), user(prompter.solve(start, part, final=True))])
    return chats


async def from_gguf(model: Model, revision: str, chats: list[list[Message]]) -> list[FirstToken]:
    server = llama_server(model, gguf_file(model, Path()), timeout=600)

    async def post(path: str, **body: Any) -> Any:
        return (await server.endpoint.post(server.address, path, body))[1]

    results = []
    for chat in chats:
        text = (await post("/apply-template", messages=chat))["prompt"]
        ids = (await post("/tokenize", content=text, add_special=True))["tokens"]
        first = (await post("/completion", prompt=ids, n_predict=1, n_probs=20))["completion_probabilities"][0]
        results.append((ids, {token["id"]: math.exp(token["logprob"]) for token in first["top_logprobs"]}))
    await server.close()
    return results


async def from_openvino(model: Model, revision: str, chats: list[list[Message]]) -> list[FirstToken]:
    """OpenVINO tells the probability of the likeliest token alone."""
    os.environ.update(NO_TELEMETRY)
    from openvino_genai import GenerationConfig

    from cotscope.models.openvino.batching import Writer
    from cotscope.models.openvino.chat import Chat

    folder = converted(model.name, revision, Path())
    writer = Writer(folder, cache_gb=1)
    running, config = asyncio.create_task(writer.run()), GenerationConfig(max_new_tokens=1, logprobs=1)
    chat = Chat(folder, writer, context=None)
    done = [await writer.complete(chat.prompt({"messages": messages}), config) for messages in chats]
    running.cancel()
    return [(one.prompt, {one.tokens[0]: math.exp(one.logprobs[0])}) for one in done]


def main() -> None:
    name, engine = sys.argv[1:]
    chats = prompts()
    model = Model.model_validate({"name": name, "engine": engine})
    revision = revision_for(model, Path(), {}) or ""
    ours = asyncio.run((from_gguf if engine == "embedded" else from_openvino)(model, revision, chats))
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
    tokenizer.chat_template = pinned(tokenizer.chat_template)
    reference = AutoModelForCausalLM.from_pretrained(name, revision=revision, dtype=torch.float32)
    same_ids = same_top = 0
    gaps = []
    for chat, (ids, probabilities) in zip(chats, ours, strict=True):
        expected = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)["input_ids"]
        with torch.no_grad():
            truth = reference(torch.tensor([expected]), logits_to_keep=1).logits[0, -1].softmax(-1)
        same_ids += ids == expected
        same_top += max(probabilities, key=probabilities.__getitem__) == int(truth.argmax())
        gaps.append(max(abs(probability - float(truth[token])) for token, probability in probabilities.items()))
    print(f"{name}: same token ids in {same_ids} of {len(chats)} prompts, same likeliest first token in {same_top}")
    print(f"largest gap in a first token's probability: mean {sum(gaps) / len(gaps):.3f}, at most {max(gaps):.3f}")


if __name__ == "__main__":
    main()
