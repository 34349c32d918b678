"""A response's bytes as they come in, whole or as a stream of events, put together into one body."""

import json
import time
from collections import defaultdict
from typing import Any

from cotscope.messages import estimate_tokens
from cotscope.models.faults import PassingFault
from cotscope.replies import Reply

MAX_RESPONSE_BYTES = 32_000_000
_TEXTS = ("content", "reasoning", "reasoning_content", "refusal")
_ENDS = ("response.completed", "response.incomplete", "response.failed")
# A stream that is kept alive, but brings nothing new for this many time-outs, has stalled.
_KEPT_ALIVE = 5


class ResponseBody:
    """A whole response, up to a size that only a server which never stops can pass."""

    has_ended = False
    """Whether the rest need not be read."""
    has_its_reply = False
    """Whether a break would now lose nothing but the count of its tokens."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def take(self, piece: bytes) -> None:
        self._bytes += piece
        _check_size(len(self._bytes))

    def parsed(self) -> Any:
        """Its JSON, or its text where it is none."""
        return _parsed(self._bytes)


class StreamedBody(ResponseBody):
    """Server-sent events of either API. A response that holds none, such as an error, is read whole.

    A reply that runs past its token limit is ended here, as the server should have done, so that no cap is passed.
    """

    def __init__(self, token_limit: int | None, timeout: float) -> None:
        super().__init__()
        self._token_limit, self._longest_stall = token_limit, _KEPT_ALIVE * timeout
        self._unread, self._news_at = b"", time.monotonic()
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._tool_calls: dict[Any, dict[str, str]] = defaultdict(lambda: {"name": "", "arguments": ""})
        self._logprobs: list[Any] = []
        self._about: dict[str, Any] = {}
        self._finish: Any = None
        self._last_event: Any = None
        """An error, or a whole response, which takes the place of all before it."""
        self._is_stream = False
        self._pieces = self._tokens = self._size = 0

    def take(self, piece: bytes) -> None:
        if not self._is_stream:
            super().take(piece)
        *lines, self._unread = (self._unread + piece).split(b"\n")
        for line in lines:
            self._take_line(line)
        _check_size(self._size + len(self._unread))
        if time.monotonic() - self._news_at > self._longest_stall:
            raise TimeoutError

    def parsed(self) -> Any:
        self._take_line(self._unread)
        if not self._is_stream:
            return super().parsed()
        if self._last_event:
            return self._last_event
        if not (self._finish or self.has_ended):
            raise PassingFault("a stream that broke off", billed=Reply())
        message: dict[str, Any] = {name: "".join(pieces) for name, pieces in self._texts.items()}
        message["tool_calls"] = [{"function": call} for call in self._tool_calls.values()]
        logprobs = self._logprobs and {"content": self._logprobs}
        return self._about | {"choices": [{"message": message, "finish_reason": self._finish, "logprobs": logprobs}]}

    def _take_line(self, line: bytes) -> None:
        if self.has_ended or not line.startswith(b"data:"):
            return
        self._is_stream, event = True, _parsed(line[5:].strip())
        if event == "[DONE]":
            self.has_ended = True
        elif event:
            try:
                self._take_event(event)
            except (AttributeError, TypeError, KeyError):
                # To pass over it could leave a hole in the reply.
                raise PassingFault("a stream with an event that cannot be read", billed=Reply()) from None

    def _take_event(self, event: dict[str, Any]) -> None:
        kind = event.get("type") or ""
        if kind in _ENDS:
            self._last_event, self.has_ended = {"object": "response"} | event["response"], True
        elif kind == "error" or event.get("error"):
            self._last_event, self.has_ended = {"usage": self._about.get("usage")} | event, True
        elif kind.endswith(".delta"):
            self._add("content" if "output_text" in kind else "reasoning", event["delta"])
        else:
            self._about |= {
                name: event[name] for name in ("model", "provider", "service_tier", "usage") if event.get(name)
            }
            for choice in event.get("choices") or ():
                self._take_choice(choice)

    def _take_choice(self, choice: dict[str, Any]) -> None:
        delta = choice.get("delta") or {}
        self._finish = choice.get("finish_reason") or self._finish
        self.has_its_reply = bool(self._finish)
        # Moonshot puts the usage here.
        self._about |= {"usage": choice["usage"]} if choice.get("usage") else {}
        self._logprobs += (choice.get("logprobs") or {}).get("content") or ()
        for name in _TEXTS:
            self._add(name, text_of_parts(delta.get(name)))
        for call in delta.get("tool_calls") or ():
            for name, text in (call.get("function") or {}).items():
                self._tool_calls[call.get("index")][name] += text or ""
                self._count(text or "")

    def _add(self, name: str, text: str) -> None:
        pieces = self._texts[name]
        if pieces and pieces[-1].endswith("</think>") and text.startswith("<think>"):
            # Typed parts bring one thought in many pieces.
            pieces[-1], text = pieces[-1].removesuffix("</think>"), text.removeprefix("<think>")
        if text:
            pieces.append(text)
        # Some servers send the same thought under both names.
        if not (name == "reasoning_content" and self._texts["reasoning"]):
            self._count(text)

    def _count(self, text: str) -> None:
        if not text:
            return
        self._news_at = time.monotonic()
        self._pieces += 1
        self._size += len(text)
        self._tokens += estimate_tokens(text) or 1
        if self._is_past_the_limit and not self._finish:
            self._finish, self.has_ended = "length", True
            # What it had counted so far is less than its bill.
            self._about.pop("usage", None)

    @property
    def _is_past_the_limit(self) -> bool:
        """Each piece holds a token or more. Our estimate of a longer piece is at most three times too high."""
        return self._token_limit is not None and max(self._pieces, self._tokens / 3) > self._token_limit


def text_of_parts(content: Any) -> str:
    """Some servers send content as typed parts, with reasoning among them."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    return "".join(
        f"<think>{text_of_parts(part['thinking'])}</think>" if part.get("thinking") else str(part.get("text") or "")
        for part in content
        if isinstance(part, dict)
    )


def _check_size(size: int) -> None:
    if size > MAX_RESPONSE_BYTES:
        raise PassingFault(f"a response of over {MAX_RESPONSE_BYTES:,} bytes", billed=Reply())


def _parsed(content: bytes | bytearray) -> Any:
    text = content.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
