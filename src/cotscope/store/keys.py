"""What is sent for a call, and the key that its reply is stored under.

Released keys are frozen by a golden test: a change here makes every user buy every reply again.
"""

import json
from collections.abc import Mapping
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from cotscope.errors import Key, UserError, at
from cotscope.files import digest_of
from cotscope.messages import Message, assistant, estimate_prompt_tokens, estimate_reasoning_tokens, estimate_tokens
from cotscope.params.model import OPENVINO_PRECISION, OPENVINO_SETTINGS, Model
from cotscope.replies import NO_OPTIONS, Options
from cotscope.store.weights import HASHED, revision_of

THINKING = {"chat_template_kwargs": {"enable_thinking": True}}
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class Request(NamedTuple):
    """The body that is sent, and the key that its reply is stored under."""

    key: str
    body: dict[str, Any]

    @property
    def token_limit(self) -> int | None:
        return self.body.get("max_tokens") or self.body.get("max_completion_tokens")

    def estimate_prompt_tokens(self) -> int:
        """Tools and schemas are billed as part of the prompt."""
        schemas = [json.dumps(self.body[name]) for name in ("tools", "response_format") if name in self.body]
        messages = self.body["messages"]
        return (
            estimate_prompt_tokens(messages) + estimate_reasoning_tokens(messages) + sum(map(estimate_tokens, schemas))
        )


class Requests:
    """The requests to one model. `revision` is that of a local model's weights, and `weights` is their full name."""

    def __init__(self, model: Model, revision: str | None = None) -> None:
        self.weights = _weights_name(model, revision)
        self._model = model
        self._limit_name = "max_completion_tokens" if model.max_completion_tokens else "max_tokens"
        self._settings: dict[str, Any] = dict(model.extra_body)
        if model.token_limit:
            self._settings[self._limit_name] = model.token_limit
        # A branch and its commit are the same weights, and their name holds the commit.
        label = None if model.engine == "openvino" else model.revision
        self._identity = {"name": self.weights or model.name, "revision": label}
        if self.weights:
            self._identity["context"] = str(model.context_limit)
        if model.thinking:
            self._settings |= THINKING

    def make(self, messages: list[Message], sample: int, item: str, options: Options = NO_OPTIONS) -> Request:
        model = self._model
        temperature = model.sample_temperature if sample else model.temperature
        settings = self._settings if temperature is None else {**self._settings, "temperature": float(temperature)}
        if options != NO_OPTIONS:
            settings = settings | self._settings_for(options)
            if options.prefill and model.thinking:
                # A prefill stands where the reasoning would begin.
                settings = {name: value for name, value in settings.items() if name not in THINKING}
            messages = [*messages, assistant(options.prefill)] if options.prefill else messages
        # Samples are meant to differ, so even a deterministic model's are kept apart by item.
        owner = None if model.merge and not (sample or temperature) else options.owner or item
        parts = [self._identity, settings, messages, owner, sample]
        if model.engine == "openvino" and not all(map(_is_plain_text, messages)):
            # Up to release 0.3.0 a chat template could drop such a message, so those replies must not serve.
            parts.append("shown whole")
        return Request(key_of(parts), {"model": model.name, "messages": messages, **settings})

    def _settings_for(self, options: Options) -> dict[str, Any]:
        settings = dict(options.request or {})
        if self._model.engine == "openvino" and (strange := sorted(settings.keys() - OPENVINO_SETTINGS)):
            raise UserError(
                f'engine: openvino cannot send "{strange[0]}", which the task\'s `request` sets. '
                "Remove that, or serve the model with a server that can."
            )
        if options.prefill:
            settings |= {"continue_final_message": True, "add_generation_prompt": False}
        limits = [limit for limit in (options.max_tokens, options.token_limit or self._model.token_limit) if limit]
        if limits:
            settings[self._limit_name] = options.more_room * min(limits)
        if options.logprobs is not None:
            settings |= {"logprobs": True} | ({"top_logprobs": options.logprobs} if options.logprobs else {})
        return settings


def _is_plain_text(message: Message) -> bool:
    return isinstance(message.get("content"), str) and not message.get("tool_calls")


def key_of(parts: list[Any]) -> str:
    return sha256(_canonical(parts).encode()).hexdigest()[:32]


def revision_for(model: Model, root: Path, recorded: Mapping[str, Any], look: bool = True) -> str | None:
    """Which weights a local model has: a commit on the hub, or the hash of the user's own files.

    `recorded` is what `revision_record` left in the store. It serves where those files are absent, or without `look`.
    """
    if model.engine == "openvino":
        known = recorded.get("revisions", {}).get(model.hub_name)
        if known and not look:
            return known
        with at(Key("model", "name")):
            return revision_of(model.name, model.hub_revision, root, known)
    if not model.is_file:
        return model.hub_revision
    known = recorded.get("weights")
    if known and not (look and (root / Path(model.name).expanduser()).is_file()):
        return known
    path = users_file(model, root)
    return f"sha256:{_digest(path, path.stat().st_ctime_ns)}"


def revision_record(model: Model, revision: str | None, recorded: Mapping[str, Any]) -> dict[str, Any]:
    """What the store must remember, so that a clone finds the replies with neither the weights nor the hub."""
    if model.engine == "openvino":
        return {"revisions": recorded.get("revisions", {}) | {model.hub_name: revision}}
    return {"weights": revision} if model.is_file else {}


def _weights_name(model: Model, revision: str | None) -> str | None:
    """What stands for a local model in keys. The user's own files go by their hash alone, so they may be moved."""
    if revision is None or model.is_file:
        return revision
    name = revision if revision.startswith(HASHED) else f"{model.name}@{revision}"
    return f"{name}:openvino-{OPENVINO_PRECISION}" if model.engine == "openvino" else f"{name}:Q8_0"


def users_file(model: Model, root: Path) -> Path:
    path = root / Path(model.name).expanduser()
    if not path.is_file():
        raise UserError(f"there is no file {path}. Correct the path.", at=Key("model", "name"))
    return path


@lru_cache(maxsize=8)
def _digest(path: Path, changed_at: int) -> str:
    return digest_of(path)
