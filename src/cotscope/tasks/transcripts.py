"""A recorded conversation in OpenAI's chat format: its checks, its turns, and its text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cotscope.core.replies import Message, name_and_input, text_of
from cotscope.errors import UserError, unknown

Turn = list[Message]
_INSTRUCTING = ("system", "developer")
_ROLES = (*_INSTRUCTING, "user", "assistant", "tool")


@dataclass
class Transcript:
    """The messages of a conversation, and a question about it. Its length is its number of turns."""

    messages: list[dict[str, Any]]
    question: str

    def __len__(self) -> int:
        return len(self.turns)

    @cached_property
    def system(self) -> list[Message]:
        """The instructions that it opens with, which every policy keeps."""
        count = next((at for at, one in enumerate(self.messages) if one["role"] not in _INSTRUCTING), None)
        return self.messages[:count]

    @cached_property
    def turns(self) -> list[Turn]:
        """A turn begins at each user's message, and at each assistant's message that follows a tool result.

        A greeting before the user's first message belongs to the first turn.
        """
        turns: list[Turn] = []
        greeting: Turn = []
        last_role = ""
        for message in self.messages[len(self.system) :]:
            role = message["role"]
            if role == "user" or (role == "assistant" and last_role == "tool"):
                turns.append([message])
            else:
                (turns[-1] if turns else greeting).append(message)
            last_role = role
        if not turns or any(message["role"] == "tool" for message in greeting):
            return [greeting, *turns] if greeting else turns
        return [greeting + turns[0], *turns[1:]]


def messages_of(turns: Iterable[Turn]) -> list[Message]:
    return [message for turn in turns for message in turn]


def as_lines(messages: Iterable[Message]) -> str:
    """As a summarising prompt shows them."""
    return "\n".join(f"{message['role']}: {text_of(message)}" for message in messages)


def checked_messages(given: Any) -> list[Message]:
    """The messages as they are sent, without keys that are null. Refuses what providers refuse."""
    if not isinstance(given, list | tuple):
        raise UserError('must be a list of messages, each as {"role": …, "content": …}.')
    messages, awaited, caller = [], set[str](), 0
    for number, one in enumerate(given, 1):
        try:
            message = _checked_message(one)
            if message["role"] == "tool":
                if message.get("tool_call_id") not in awaited:
                    raise UserError("is a tool's result, but its tool_call_id is of no call that waits for one.")
                awaited.remove(message["tool_call_id"])
            elif awaited:
                raise UserError(f'comes before the result of the tool call "{min(awaited)}" in message {caller}.')
            elif "tool_calls" in message:
                awaited, caller = _call_ids(message), number
        except UserError as error:
            raise error.within(f"message {number}") from None
        messages.append(message)
    if awaited:
        raise UserError(f'its tool call "{min(awaited)}" has no result.', at=f"message {caller}")
    return messages


def _checked_message(given: Any) -> Message:
    # The openai client gives its replies as objects.
    message = given.model_dump(exclude_none=True) if hasattr(given, "model_dump") else given
    if not isinstance(message, Mapping):
        raise UserError('must be an object such as {"role": "user", "content": "Hello"}.')
    role, content = message.get("role"), message.get("content")
    if role not in _ROLES:
        raise UserError(unknown("role", role, _ROLES))
    if message.get("function_call"):
        raise UserError("has a function_call, which tool_calls have replaced. Convert it to one.")
    if isinstance(content, list):
        if not all(isinstance(part, dict) and isinstance(part.get("text") or "", str) for part in content):
            raise UserError('each part of its content must be an object such as {"type": "text", "text": "Hello"}.')
        if any(part.get("type") in ("tool_use", "tool_result") for part in content):
            raise UserError("has tool calls in Anthropic's format. Convert the transcript to OpenAI's chat format.")
    elif not isinstance(content, str) and not (
        content is None and (message.get("tool_calls") or message.get("refusal"))
    ):
        raise UserError("its content must be text or a list of parts. Only one with tool calls may have none.")
    if not isinstance(message.get("tool_call_id") or "", str):
        raise UserError("its tool_call_id must be text.")
    return {key: value for key, value in message.items() if key == "content" or value not in (None, [])}


def _call_ids(message: Message) -> set[str]:
    calls = message["tool_calls"]
    try:
        texts = [(call["id"], *name_and_input(call)) for call in calls]
    except (KeyError, TypeError):
        texts = [(None, "", "")]
    if message["role"] != "assistant" or not all(isinstance(text, str) for three in texts for text in three):
        raise UserError("a tool call must be an assistant's, with an id, a function's name, and its arguments as text.")
    ids = {call["id"] for call in calls}
    if len(ids) < len(calls):
        raise UserError("two of its tool calls have the same id.")
    return ids
