"""Which setting a server's error blames, and the edit that mends it. Only the error's words count, never a name."""

import re
from typing import Any

from cotscope.errors import MODEL, REMOVED, Edit, UserError
from cotscope.store.keys import Request

_NEEDS_RESPONSES = re.compile(
    r"v1/responses|(?:use|only \w+ (?:in|on|through|via)) the responses api"
    r"|not a chat model|chatCompletion operation does not work",
    re.IGNORECASE,
)
_NEEDS_A_STREAM = re.compile(
    r"only supports? stream|stream(?:ing)? is required|(?:have|set|with) `?stream`? ?(?:=|to|:) ?true|non-streaming"
    r"|stream\W{0,2} must be (?:set to )?true",
    re.IGNORECASE,
)
_TAKES_NO_STREAM = re.compile(r"verified to stream|stream\w*\W{1,3}(?:is|does) not support", re.IGNORECASE)
_TOKEN_LIMIT = re.compile(r"max[_ ]?(?:completion[_ ]?|output[_ ]?)?tokens", re.IGNORECASE)
_TOO_HIGH = re.compile(r"too large|at most|exceed|less than|greater than|range|maximum|above|between|[<>]", re.I)
_UNKNOWN = re.compile(r"unsupported|not supported|instead|unrecognized|unknown|not permitted|unexpected", re.I)
_NO_PREFILL = re.compile(
    r"prefill|continue_final_message|add_generation_prompt|end with a user|with a model turn|with prefix true", re.I
)
# A smaller number in an error is a status, or the lower end of a range.
_LEAST_LIMIT = 1000
_OURS = ("model", "messages", "temperature", "max_tokens", "max_completion_tokens")


class RefusedSetting(UserError):
    """The server refuses a setting. `edit` is the change to the model's settings that may mend that."""

    @property
    def edit(self) -> dict[str, Any]:
        return next(part for part in self.args if isinstance(part, Edit)).settings


def refused(why: str, edit: dict[str, Any], quote: str) -> RefusedSetting:
    return RefusedSetting(f"{why} ", Edit(edit), f". {quote}", at=MODEL)


def refused_setting(message: str, request: Request) -> tuple[str, dict[str, Any]] | None:
    """Why the request was refused and what to change, if the message tells."""
    if _NEEDS_RESPONSES.search(message):
        return "this request needs the Responses API.", {"api": "responses"}
    if _NEEDS_A_STREAM.search(message):
        return "the server answers this request only as a stream.", {"stream": True}
    if _TAKES_NO_STREAM.search(message):
        return "the server does not stream this model.", {"stream": False}
    if _TOKEN_LIMIT.search(message):
        return _token_limit(message, request)
    if _NO_PREFILL.search(message):
        return "the server does not continue an assistant's message.", {"prefill": False}
    if "temperature" in message.lower():
        return "the server refuses a temperature.", {"temperature": None, "sample_temperature": None}
    for name in request.body.keys() - {*_OURS}:
        if name in message.replace("reasoning.effort", "reasoning_effort") and _UNKNOWN.search(message):
            return f"the server refuses {name}, or its value.", {f"extra_body.{name}": REMOVED}
    return None


def lower_limit(request: Request, most: int) -> dict[str, Any]:
    return {_limit_name(request): most}


def _token_limit(message: str, request: Request) -> tuple[str, dict[str, Any]] | None:
    limit, name = request.token_limit, _limit_name(request)
    if limit is None:
        return None
    if _UNKNOWN.search(message) and not _TOO_HIGH.search(message):
        other = "max_tokens" if name == "max_completion_tokens" else "max_completion_tokens"
        return "the model takes its token limit under another name.", {other: limit, name: REMOVED}
    named = [int(number) for number in re.findall(r"(?<![\w.-])\d{4,7}(?![\w-])", message)]
    most = max((number for number in named if _LEAST_LIMIT <= number < limit), default=limit // 2)
    # Gemini names the first number that is too high.
    return "the token limit is more than the server allows.", {name: most - ("exclusive" in message)}


def _limit_name(request: Request) -> str:
    return "max_completion_tokens" if "max_completion_tokens" in request.body else "max_tokens"
