"""Many replies written side by side, a token at a time, on OpenVINO's pipeline."""

import asyncio
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import openvino_genai

PROPERTIES = {
    # Where the processor has VNNI, activations are rounded to 8 bits, which is faster than bfloat16.
    "INFERENCE_PRECISION_HINT": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128,
    # As fast as the default of 8 bits, and nearer to the model.
    "KV_CACHE_PRECISION": "f16",
}
# OpenVINO caches a prompt in blocks of this many tokens.
_BLOCK = 32
_PREFIXES_REMEMBERED = 100_000


@dataclass
class Completion:
    """One reply while it is written. `done` is set when it has ended."""

    prompt: list[int]
    config: Any
    done: asyncio.Future[None]
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    cut_off: bool = False
    handle: Any = None

    @cached_property
    def prefixes(self) -> list[int]:
        """A hash of the prompt up to the end of each whole block."""
        return [hash(tuple(self.prompt[:end])) for end in range(_BLOCK, len(self.prompt), _BLOCK)]


class Writer:
    """The replies that are being written, and those that wait to join them."""

    def __init__(self, folder: Path, cache_gb: int) -> None:
        scheduler = openvino_genai.SchedulerConfig()
        scheduler.enable_prefix_caching = True
        scheduler.cache_size = cache_gb
        self._pipeline = openvino_genai.ContinuousBatchingPipeline(folder, scheduler, "CPU", PROPERTIES)
        self._waiting: list[Completion] = []
        self._running: list[Completion] = []
        self._read: set[int] = set()
        self._numbers = count()
        self._asked = asyncio.Event()
        self.stop_tokens: set[int] = set(self._pipeline.get_config().stop_token_ids)
        """Those that the model's own settings name."""

    async def complete(self, prompt: list[int], config: Any) -> Completion:
        completion = Completion(prompt, config, asyncio.get_running_loop().create_future())
        self._waiting.append(completion)
        self._asked.set()
        await completion.done
        return completion

    async def run(self) -> None:
        """Write replies for as long as the server lives."""
        while True:
            await self._asked.wait()
            self._asked.clear()
            while self._waiting or self._running:
                self._admit()
                await asyncio.to_thread(self._pipeline.step)
                self._running = [completion for completion in self._running if self._goes_on(completion)]

    def _admit(self) -> None:
        """Let in each waiting prompt, unless the part of it that is to be read first is being read for another.

        OpenVINO looks for a cached prefix only when a prompt is added. Prompts that were added together would each
        read their common worked examples.
        """
        if len(self._read) > _PREFIXES_REMEMBERED:
            self._read.clear()
        being_read = {prefix for one in self._running if not one.tokens for prefix in one.prefixes}
        waiting, self._waiting = self._waiting, []
        for completion in waiting:
            unread = [prefix for prefix in completion.prefixes if prefix not in self._read]
            if unread and unread[0] in being_read:
                self._waiting.append(completion)
                continue
            being_read.update(unread)
            prompt = openvino.Tensor(np.array([completion.prompt], dtype=np.int64))
            completion.handle = self._pipeline.add_request(next(self._numbers), prompt, completion.config)
            self._running.append(completion)

    def _goes_on(self, completion: Completion) -> bool:
        """Take a reply's new tokens, and tell its caller if it has ended."""
        handle = completion.handle
        if completion.done.cancelled():
            handle.cancel()
            return False
        while handle.can_read():
            if not completion.tokens:
                self._read.update(completion.prefixes)
            for output in handle.read().values():
                completion.tokens += output.generated_ids
                completion.logprobs += output.generated_log_probs
                completion.cut_off |= output.finish_reason == openvino_genai.GenerationFinishReason.LENGTH
        status = handle.get_status()
        if status == openvino_genai.GenerationStatus.IGNORED:
            # That depends on the machine, so it must not be stored as the model's overflow.
            size = len(completion.prompt)
            completion.done.set_exception(ValueError(f"the free memory has no room for a prompt of {size:,} tokens"))
            return False
        if status == openvino_genai.GenerationStatus.RUNNING:
            return True
        completion.done.set_result(None)
        return False
