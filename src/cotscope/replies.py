"""What passes between a protocol and a model."""

import json
import re
from collections.abc import Callable, Mapping
from operator import eq
from typing import Any, NamedTuple, Protocol

from cotscope.messages import (
    Message,
    estimate_prompt_tokens,
    is_count_of_characters,
    text_of,
)
from cotscope.parsing.thoughts import answer_text, split_thought
from cotscope.parsing.values import to_json

OUTCOMES = ("correct", "wrong", "unparsed", "truncated", "refused", "too_long")
ERROR_KINDS = ("misread", "wrong_update", "skipped", "repeated", "wrong_result", "unclear")
"""Those of a fold. A puzzle has one more, `illegal_move`."""
FAILURE_KINDS = (
    "misread",
    "wrong_update",
    "stopped_early",
    "ran_on",
    "cut_off",
    "wrong_result",
    "format",
    "refused",
    "illegal_move",
    "dropped",
    "overlooked",
    "wrong_answer",
    "empty",
    "broke_off",
    "cannot_tell",
    "missing",
    "extra",
    "shifted",
    "misjudged",
)
"""The first thing that went wrong in a failed chain."""
FAILURE_OF_FINISH = {
    "length": "truncated",
    "max_tokens": "truncated",
    "model_length": "truncated",
    "max_output_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    # Ours, for a reply that the server ended because it looped, and for one that it gave no reason for.
    "repeat_limit": "truncated",
    "unfinished": "truncated",
    **dict.fromkeys(["safety", "recitation", "prohibited_content", "blocklist", "spii"], "refused"),
    "content_filter": "refused",
    "refusal": "refused",
    "too_long": "too_long",
}
# An answer, without its reasoning, that is longer than this is a loop. It is stored whole, but never read.
MAX_ANSWER_CHARACTERS = 1_000_000
OVERSIZE_WARNING = f"longer than the limit of {MAX_ANSWER_CHARACTERS:,} characters, and counted as truncated unread."
CUT_PROMPT_WARNING = (
    "the server counts fewer prompt tokens than were sent, so it may be cutting prompts. Raise its context size."
)
_CONTEXT_SIZES, _BESIDE_THE_SIZE = [2**power for power in range(11, 21)], 8
# Release 0.3.0 and earlier ones stored the text beside a quoted tag as reasoning, so such a reply is not whole.
_SPLIT_AT_A_QUOTE = re.compile(r"""\A<think>[`'"]|[`'"]</think>\Z""")


class Reply(NamedTuple):
    """One reply as the server sent it. Token counts are None where the server gave none.

    A new field needs a default, which older files are read with, and a column in the record.
    """

    key: str = ""
    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    finish_reason: str = "stop"
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    served_model: str = ""
    time: float = 0.0
    retries: int = 0
    logprobs: str | None = None
    """Where they were asked for and given: JSON, with a `token`, its `logprob` and its `top_logprobs` in each entry."""
    reasoning_tokens: int | None = None
    """Those of `completion_tokens` that are not in the answer."""
    cached_tokens: int | None = None
    """Those of `prompt_tokens` that were read from the server's cache."""
    cache_write_tokens: int | None = None
    cost: float | None = None
    """In dollars: what the server says it billed, or else at the price that was known when it was bought."""
    tool_calls: str | None = None
    """Where it made any: JSON, with a `name` and the text of its `arguments` in each entry."""
    service_tier: str | None = None
    """Where the server names a dearer one than the usual."""

    @property
    def failure(self) -> str | None:
        """The outcome that this reply has whatever its text holds."""
        if self.refusal:
            return "refused"
        return FAILURE_OF_FINISH.get(plain_finish(self.finish_reason)) or ("truncated" if self.oversize else None)

    @property
    def oversize(self) -> bool:
        return len(self.text) > MAX_ANSWER_CHARACTERS and len(self.answer) > MAX_ANSWER_CHARACTERS

    @property
    def answer(self) -> str:
        return answer_text(self.text).strip()

    @property
    def prose(self) -> str:
        """Its whole text, for a reply that is used as it stands. A tag of reasoning that it only quotes stays."""
        return "" if _SPLIT_AT_A_QUOTE.search(self.reasoning) else split_thought(self.text)[1].strip()

    @property
    def said(self) -> str:
        """The answer, and after it a line for each tool call."""
        if not self.tool_calls:
            return self.answer
        lines = [f"{call['name']}({call['arguments']})" for call in json.loads(self.tool_calls)]
        return "\n".join(filter(None, [self.answer, *lines]))

    def arguments_for(self, tool: str) -> str | None:
        """Those of its last call of this tool."""
        calls = json.loads(self.tool_calls or "[]")
        return next((call["arguments"] for call in reversed(calls) if call["name"] == tool), None)

    @property
    def reasoned(self) -> bool:
        """Whether the model thought out of sight. Empty tags are no thought."""
        thought = self.reasoning or split_thought(self.text)[0]
        return bool(self.reasoning_tokens or re.sub(r"</?think>|\s", "", thought[:200]))

    @property
    def thought_tokens(self) -> int:
        """The tokens of its reasoning: as the server counts them, or else by their share of the characters."""
        if self.reasoning_tokens or not self.reasoned:
            return self.reasoning_tokens or 0
        return round((self.completion_tokens or 0) * self.reasoning_size / (len(self.reasoning) + len(self.text)))

    @property
    def reasoning_size(self) -> int:
        """Characters of reasoning, in its own field or inline."""
        return len(self.reasoning) + len(self.text) - len(answer_text(self.text))


class Options(NamedTuple):
    """What one call may set. An option enters the reply's key only when it is set."""

    prefill: str | None = None
    """The beginning of the reply, which the model is to continue."""
    max_tokens: int | None = None
    """A token limit below the model's own."""
    logprobs: int | None = None
    """Asks for log-probabilities, with this many alternatives for each token."""
    request: Mapping[str, Any] | None = None
    """More fields of the request, such as a task's tools."""
    token_limit: int | None = None
    """Takes the place of the model's own limit, and may be higher. `max_tokens` can still lower it."""
    more_room: int = 1
    """Multiplies whichever limit holds, for a reply that was cut off."""
    owner: str | None = None
    """The id of another item, on whose behalf the call is made."""


NO_OPTIONS = Options()


class Reading(NamedTuple):
    """What σ_φ read from a reply. `failure` is the outcome that ends the chain, if one does."""

    value: Any = None
    failure: str | None = None

    def outcome(self, truth: Any, counts_as: Callable[[Any, Any], bool] = eq) -> str:
        return self.failure or ("correct" if counts_as(self.value, truth) else "wrong")


class Ask(Protocol):
    """A protocol's only door to the world.

    Sample 0 is asked at the model's `temperature`, and the others at its `sample_temperature`.
    """

    async def __call__(self, messages: list[Message], sample: int = 0, options: Options = NO_OPTIONS) -> Reply: ...


def adjusted(ask: Ask, first_sample: int = 0, **changes: Any) -> Ask:
    """The same `ask`, with its samples counted from `first_sample`, and these `Options` set on every call."""

    async def ask_so(messages: list[Message], sample: int = 0, options: Options = NO_OPTIONS) -> Reply:
        return await ask(messages, first_sample + sample, options._replace(**changes))

    return ask_so


def plain_finish(reason: str) -> str:
    """Gemini writes `MAX_TOKENS` and `content_filter: PROHIBITED_CONTENT`."""
    return reason.partition(":")[0].strip().lower()


def stored_tool_calls(given: Any) -> str | None:
    """The `tool_calls` of a message as a reply keeps them. Some servers send the arguments as an object."""
    calls = []
    for call in given if isinstance(given, list) else ():
        function = call.get("function") if isinstance(call, dict) else None
        if isinstance(function, dict):
            arguments = function.get("arguments")
            text = arguments if isinstance(arguments, str) else to_json(arguments)
            calls.append({"name": function.get("name"), "arguments": text.encode(errors="replace").decode()})
    return json.dumps(calls) if calls else None


def looks_cut(messages: list[Message], reply: Reply) -> bool:
    """Ollama drops what exceeds its context without an error; only the token count shows it."""
    counted, characters = reply.prompt_tokens, sum(len(text_of(message)) for message in messages)
    # Estimating is slow, and hardly any text has more than a token to two characters.
    if not counted or characters < 1000 or counted > characters * 0.3:
        return False
    return counted < 0.6 * estimate_prompt_tokens(messages) and not is_count_of_characters(counted, messages)


def is_cut_to_the_context(messages: list[Message], reply: Reply) -> bool:
    """Whether a prompt that looks cut was also counted at the very size that contexts have, which is no chance."""
    counted = reply.prompt_tokens or 0
    return any(abs(counted - size) <= _BESIDE_THE_SIZE for size in _CONTEXT_SIZES) and looks_cut(messages, reply)
