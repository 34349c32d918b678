"""What is sent for a call, and the key that its reply is stored under.

Released keys are frozen by a golden test: a change here makes every user buy every reply again.
"""

import json
from hashlib import sha256
from typing import Any, NamedTuple

from cotscope.params import Model
from cotscope.replies import Message

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class Request(NamedTuple):
    key: str
    body: dict[str, Any]


class Requests:
    """`weights` tells an embedded model's weights apart, in place of its name."""

    def __init__(self, model: Model, weights: str | None = None) -> None:
        self._model = model
        self._settings: dict[str, Any] = dict(model.extra_body)
        if model.token_limit:
            self._settings["max_completion_tokens" if model.max_completion_tokens else "max_tokens"] = model.token_limit
        self._identity = {"name": weights or model.name, "revision": model.revision}
        if weights:
            self._identity["context"] = str(model.context)

    def make(self, messages: list[Message], sample: int, temperature: float | None, item: str) -> Request:
        model = self._model
        if temperature is None:
            temperature = model.sample_temperature if sample else model.temperature
        settings = self._settings if temperature is None else {**self._settings, "temperature": float(temperature)}
        # Samples are meant to differ, so even a deterministic model's are kept apart by item.
        owner = None if model.merge and not (sample or temperature) else item
        key = sha256(_canonical([self._identity, settings, messages, owner, sample]).encode()).hexdigest()[:32]
        return Request(key, {"model": model.name, "messages": messages, **settings})
