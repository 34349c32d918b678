"""A local model's chat template, made to give the same text on every day and to leave nothing out."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from cotscope.messages import Message, attachments_in, content_of, name_and_input, text_of

_TODAY = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
_PINNED_DAY = date(2026, 1, 1)
_OPEN_THOUGHT = re.compile(r"<think>\s*\Z")


def pinned(template: str, thinking: bool = False) -> str:
    """Thinking is off unless asked for, since steps taken there can be neither probed nor kept in a history."""
    template = _TODAY.sub(lambda call: f'"{_PINNED_DAY.strftime(call[2])}"', template)
    switch = f"{{%- set enable_thinking = {json.dumps(thinking)} -%}}"
    return switch + template if "enable_thinking" in template else template


def opens_a_thought(prompt: str) -> bool:
    """Some templates end every prompt with the tag that opens the reasoning."""
    return bool(_OPEN_THOUGHT.search(prompt[-20:]))


def past_the_thought(prompt: str) -> str:
    """The prompt, such that what follows it is no reasoning."""
    return f"{prompt}\n</think>\n\n" if opens_a_thought(prompt) else prompt


def rendered(tokenizer: Any, template: str, messages: list[Message]) -> str:
    """The prompt for these messages. Raises ValueError where the template cannot show them whole.

    Tool calls are shown in the template's own form if it has one, and otherwise as text.
    """
    # Jinja comes with the extras that have a tokenizer.
    from jinja2 import TemplateError

    if any(map(attachments_in, messages)):
        raise ValueError("a message has an image or a file, which a local engine cannot show to its model")
    has_tools = "tool_calls" in template and any(message.get("tool_calls") for message in messages)
    why = "it leaves out a message"
    for form in (_with_parsed_calls, _as_text) if has_tools else (_as_text,):
        try:
            prompt: str = tokenizer.apply_chat_template(
                list(map(form, messages)), chat_template=template, add_generation_prompt=True, tokenize=False
            )
        except (TemplateError, TypeError) as error:
            why = str(error)
            continue
        if all(text in prompt for message in messages for text in _must_be_shown(message)):
            return prompt
    raise ValueError(f"the model's chat template cannot show these messages whole: {why}")


def _with_parsed_calls(message: Message) -> Message:
    calls = [
        {"id": call["id"], "type": "function", "function": {"name": name, "arguments": _parsed(arguments)}}
        for call in message.get("tool_calls") or ()
        for name, arguments in [name_and_input(call)]
    ]
    return message | {"role": _role(message), "content": content_of(message)} | ({"tool_calls": calls} if calls else {})


def _as_text(message: Message) -> Message:
    if message["role"] == "tool":
        return {"role": "user", "content": f"The tool's result: {content_of(message)}"}
    return {"role": _role(message), "content": text_of(message)}


def _role(message: Message) -> str:
    return "system" if message["role"] == "developer" else message["role"]


def _parsed(arguments: str) -> Any:
    with suppress(ValueError):
        return json.loads(arguments)
    return arguments


def _must_be_shown(message: Message) -> Iterator[str]:
    """The last words of its text, since a template may trim it, or drop old reasoning and switches such as /think."""
    words = re.findall(r"(?<![\w/<])[A-Za-z0-9]+", content_of(message).rpartition("</think>")[2][-200:])
    yield from words[-3:]
    yield from (name_and_input(call)[0] for call in message.get("tool_calls") or ())
