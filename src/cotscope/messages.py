"""The messages of a prompt: their text, and about how many tokens they take."""

import re
from collections.abc import Mapping
from typing import Any
from zlib import crc32

Message = dict[str, Any]
"""In OpenAI's chat format. Ours have a role and a text; a recorded one may have parts, tool calls or no content."""

_PIECE = re.compile(r"[A-Za-z]{1,9}|\d| (?=\d)|[^\sA-Za-z\d]{1,2}|\n")
_TOKENS_PER_MESSAGE = 5
_REASONING_KEYS = ("reasoning", "reasoning_content")


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}


def content_of(message: Message) -> str:
    """The text of a message's content, which may be null or a list of parts."""
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or part.get("refusal") or _named(part) for part in content)


def attachments_in(message: Message) -> list[dict[str, Any]]:
    """The parts of its content that are no text, such as images and files."""
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    return [part for part in parts if not part.keys() & {"text", "refusal"}]


def _named(part: Mapping[str, Any]) -> str:
    """An attachment by its name or address. One that has neither gets a checksum, which tells it from others."""
    kind = str(part.get("type"))
    about = part.get(kind)
    names = [about.get(key) for key in ("filename", "file_id", "url")] if isinstance(about, dict) else [about]
    name = next((name for name in names if isinstance(name, str) and not name.startswith("data:")), None)
    if "text" in part or "refusal" in part:
        return ""
    return f"[{kind}: {name}]" if name else f"[{kind} #{crc32(ascii(part).encode()):08x}]"


def text_of(message: Message) -> str:
    """A message's content, and after it a line for each tool call."""
    if not message.get("tool_calls"):
        return content_of(message)
    lines = ["{}({})".format(*name_and_input(call)) for call in message["tool_calls"]]
    return "\n".join(filter(None, [content_of(message), *lines]))


def name_and_input(call: Mapping[str, Any]) -> tuple[str, str]:
    """Of a tool call in a message: a function's, or a custom tool's."""
    if "custom" in call:
        return call["custom"]["name"], call["custom"]["input"]
    return call["function"]["name"], call["function"]["arguments"]


def is_count_of_characters(tokens: int, messages: list[Message]) -> bool:
    """Whether this is a token for every four characters, as a server without a tokenizer counts the whole prompt."""
    beyond = tokens - sum(len(text_of(message)) for message in messages) / 4
    return -len(messages) <= beyond <= _TOKENS_PER_MESSAGE * len(messages)


def estimate_tokens(text: str) -> int:
    """Tokens as common byte-pair tokenizers would cut the text: by word, by digit and by one or two signs."""
    return len(_PIECE.findall(text))


def estimate_prompt_tokens(messages: list[Message]) -> int:
    return sum(estimate_tokens(text_of(message)) + _TOKENS_PER_MESSAGE for message in messages)


def estimate_reasoning_tokens(messages: list[Message]) -> int:
    """Of the reasoning that is sent back in a history. Servers that keep it bill it as part of the prompt."""
    thoughts = (next(filter(None, map(message.get, _REASONING_KEYS)), "") for message in messages)
    return sum(estimate_tokens(str(thought)) for thought in thoughts if thought)
