"""What is sent for a call, and the key that its reply is stored under.

Released keys are frozen by a golden test: a change here makes every user buy every reply again.
"""

import json
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, NamedTuple

from cotscope.core.params import PINNED, Model
from cotscope.core.replies import NO_OPTIONS, Message, Options, assistant
from cotscope.errors import Key, UserError

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class Request(NamedTuple):
    key: str
    body: dict[str, Any]

    @property
    def token_limit(self) -> int | None:
        return self.body.get("max_tokens") or self.body.get("max_completion_tokens")


class Requests:
    """`weights` tells an embedded model's weights apart, in place of its name."""

    def __init__(self, model: Model, weights: str | None = None) -> None:
        self.weights = weights
        self._model = model
        self._limit_name = "max_completion_tokens" if model.max_completion_tokens else "max_tokens"
        self._settings: dict[str, Any] = dict(model.extra_body)
        if model.token_limit:
            self._settings[self._limit_name] = model.token_limit
        self._identity = {"name": weights or model.name, "revision": model.revision}
        if weights:
            self._identity["context"] = str(model.context)

    def make(
        self, messages: list[Message], sample: int, temperature: float | None, item: str, options: Options = NO_OPTIONS
    ) -> Request:
        model = self._model
        if temperature is None:
            temperature = model.sample_temperature if sample else model.temperature
        settings = self._settings if temperature is None else {**self._settings, "temperature": float(temperature)}
        if options != NO_OPTIONS:
            settings = settings | self._settings_for(options)
            messages = [*messages, assistant(options.prefill)] if options.prefill else messages
        # Samples are meant to differ, so even a deterministic model's are kept apart by item.
        owner = None if model.merge and not (sample or temperature) else item
        return Request(
            key_of([self._identity, settings, messages, owner, sample]),
            {"model": model.name, "messages": messages, **settings},
        )

    def _settings_for(self, options: Options) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        if options.prefill:
            settings |= {"continue_final_message": True, "add_generation_prompt": False}
        if options.max_tokens:
            settings[self._limit_name] = min(options.max_tokens, self._model.token_limit or options.max_tokens)
        if options.logprobs is not None:
            settings |= {"logprobs": True} | ({"top_logprobs": options.logprobs} if options.logprobs else {})
        return settings


def key_of(parts: list[Any]) -> str:
    return sha256(_canonical(parts).encode()).hexdigest()[:32]


def identify(model: Model, root: Path, recorded: str | None, look: bool = True) -> str | None:
    """What stands for the weights in keys. A user's file is hashed; where it is absent, the record's hash serves."""
    if model.engine != "embedded":
        return None
    if not model.is_file:
        return f"{model.name}@{PINNED[model.name]}:Q8_0"
    if recorded and not (look and (root / Path(model.name).expanduser()).is_file()):
        return recorded
    path = users_file(model, root)
    return f"sha256:{_digest(path, path.stat().st_ctime_ns)}"


def users_file(model: Model, root: Path) -> Path:
    if not (path := root / Path(model.name).expanduser()).is_file():
        raise UserError(f"there is no file {path}. Correct the path.", at=Key("model", "name"))
    return path


@lru_cache(maxsize=8)
def _digest(path: Path, changed_at: int) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
