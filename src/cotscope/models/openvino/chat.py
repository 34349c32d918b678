"""OpenAI's chat completions: from messages to tokens, and from tokens to a response."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import openvino_genai
from transformers import AutoTokenizer

from cotscope.models.chat_templates import opens_a_thought, past_the_thought, pinned, rendered
from cotscope.models.openvino.batching import Completion, Writer
from cotscope.params.model import OPENVINO_SETTINGS

# OpenVINO's names for the settings that it calls otherwise.
_NAMES = {"seed": "rng_seed"}


class Chat:
    """A converted model that answers requests. Without a `context`, the model's own is the limit."""

    def __init__(self, folder: Path, writer: Writer, context: int | None) -> None:
        self._writer = writer
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._decode = partial(self._tokenizer.decode, clean_up_tokenization_spaces=False)
        self._template = self._tokenizer.get_chat_template()
        self._stop_tokens = (writer.stop_tokens | {self._tokenizer.eos_token_id}) - {None}
        config = json.loads((folder / "config.json").read_bytes())
        self._context = context or config.get("max_position_embeddings") or self._tokenizer.model_max_length

    def prompt(self, body: dict[str, Any]) -> list[int]:
        """The tokens that the model is to go on from. A prefill follows the opening of the assistant's turn."""
        messages, prefill = body["messages"], ""
        if body.get("continue_final_message"):
            messages, prefill = messages[:-1], messages[-1]["content"]
        thinking = body.get("chat_template_kwargs", {}).get("enable_thinking", False)
        text = rendered(self._tokenizer, pinned(self._template, thinking), messages)
        return self._tokenizer.encode(past_the_thought(text) + prefill if prefill else text, add_special_tokens=False)

    async def answer(self, body: dict[str, Any]) -> dict[str, Any]:
        """The response to a request. Raises ValueError for one that the model cannot take."""
        prompt = self.prompt(body)
        room = self._context - len(prompt)
        if room < 1:
            raise ValueError(f"the prompt of {len(prompt)} tokens exceeds the context size of {self._context}")
        completion = await self._writer.complete(prompt, self._config(body, room))
        stopped = not completion.cut_off or completion.tokens[-1] in self._stop_tokens
        choice: dict[str, Any] = {
            "message": {"role": "assistant", "content": self._text(completion)},
            "finish_reason": "stop" if stopped else "length",
        }
        if body.get("logprobs"):
            # OpenVINO gives those of the chosen tokens, and no alternatives.
            pairs = zip(completion.tokens, completion.logprobs, strict=True)
            choice["logprobs"] = {"content": [{"token": self._decode([token]), "logprob": log} for token, log in pairs]}
        usage = {"prompt_tokens": len(prompt), "completion_tokens": len(completion.tokens)}
        return {"choices": [choice], "usage": usage}

    def _config(self, body: dict[str, Any], room: int) -> Any:
        """Only what the request says applies: the sampling that a model's own files suggest does not."""
        config = openvino_genai.GenerationConfig()
        config.max_new_tokens = min(room, body.get("max_tokens") or body.get("max_completion_tokens") or room)
        config.stop_token_ids = self._stop_tokens
        config.logprobs = int(bool(body.get("logprobs")))
        temperature = body.get("temperature", 1.0)
        if temperature:
            config.do_sample = True
            config.temperature = temperature
        try:
            for name in OPENVINO_SETTINGS & body.keys():
                setattr(config, _NAMES.get(name, name), body[name])
            config.validate()
        except (TypeError, RuntimeError) as error:
            raise ValueError(f"a setting is out of range: {str(error).strip().splitlines()[-1]}") from None
        return config

    def _text(self, completion: Completion) -> str:
        """Some tokenizers drop the space that a text begins with, so a reply is decoded after its prompt's end."""
        tail = completion.prompt[-4:]
        reply = [token for token in completion.tokens if token not in self._stop_tokens]
        opening = self._decode(tail)
        # Without its tag, reasoning that is cut off would pass for the reply.
        return ("<think>" if opens_a_thought(opening) else "") + self._decode(tail + reply)[len(opening) :]
