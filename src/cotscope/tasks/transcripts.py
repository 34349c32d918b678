"""A recorded conversation in OpenAI's chat format: its checks, its turns, and its text."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cotscope.errors import UserError, unknown
from cotscope.messages import Message, name_and_input, text_of, user

Turn = list[Message]
_INSTRUCTING = ("system", "developer")
_ROLES = (*_INSTRUCTING, "user", "assistant", "tool")
_OPENING = "(The conversation begins.)"
_SHOWN_OF_A_CALL = 200


@dataclass
class Transcript:
    """The messages of a conversation, and a question about it. Its length is its number of turns."""

    messages: list[dict[str, Any]]
    question: str | dict[str, Any]
    """Its text, or its whole message where that has attachments or a speaker's name."""

    def __len__(self) -> int:
        return len(self.turns)

    @cached_property
    def system(self) -> list[Message]:
        """The instructions that it opens with, which every policy keeps."""
        count = next((at for at, one in enumerate(self.messages) if one["role"] not in _INSTRUCTING), None)
        return self.messages[:count]

    @cached_property
    def turns(self) -> list[Turn]:
        """A turn begins where the user speaks, and at each assistant's message that follows a tool result.

        Several messages of the user in a row are one turn. A greeting before the first belongs to the first turn.
        """
        turns: list[Turn] = []
        greeting: Turn = []
        last_role = ""
        for message in self.messages[len(self.system) :]:
            role = message["role"]
            if (role == "user" != last_role) or (role == "assistant" and last_role == "tool"):
                turns.append([message])
            else:
                (turns[-1] if turns else greeting).append(message)
            last_role = last_role if role in _INSTRUCTING else role
        if not turns or any(message["role"] == "tool" for message in greeting):
            return [greeting, *turns] if greeting else turns
        return [greeting + turns[0], *turns[1:]]

    @cached_property
    def requests(self) -> list[Turn]:
        """For each turn in which the assistant goes on by itself, what the user last asked. Empty for the others."""
        requests, last = [], list[Message]()
        for turn in self.turns:
            own = [message for message in turn if message["role"] == "user"]
            requests.append([] if own else last)
            last = own or last
        return requests

    @property
    def question_message(self) -> Message:
        return user(self.question) if isinstance(self.question, str) else self.question


def instructions_in(turn: Turn) -> Turn:
    return [message for message in turn if message["role"] in _INSTRUCTING]


def last_speaker(turn: Turn) -> str | None:
    """The role of its last message that is no instruction."""
    return next((message["role"] for message in reversed(turn) if message["role"] not in _INSTRUCTING), None)


def messages_of(turns: Iterable[Turn]) -> list[Message]:
    return [message for turn in turns for message in turn]


def as_lines(messages: Iterable[Message]) -> str:
    """As a summarising prompt shows them."""
    return "\n".join(f"{message['role']}: {message['content']}" for message in as_texts(messages))


def as_texts(messages: Iterable[Message]) -> Iterator[Message]:
    """Each message as text alone. Its role also says who spoke, and which of several calls a result answers."""
    calls: dict[str, str] = {}
    for message in messages:
        role = message["role"]
        if role == "tool":
            detail = calls.get(message.get("tool_call_id", ""))
        else:
            detail, made = message.get("name"), message.get("tool_calls", [])
            calls = {call["id"]: _result_of(call, number) for number, call in enumerate(made, 1) if len(made) > 1}
        yield {"role": f"{role} ({detail})" if detail else role, "content": text_of(message)}


def _result_of(call: Mapping[str, Any], number: int) -> str:
    name, given = name_and_input(call)
    return f"result of call {number}, {name}({given[:_SHOWN_OF_A_CALL]}{'…' if given[_SHOWN_OF_A_CALL:] else ''})"


def alternating(messages: Iterable[Message]) -> list[Message]:
    """The same messages in the order that strict providers demand: the user speaks first, and no role twice running.

    Messages of one role in a row are joined, word for word.
    """
    ordered: list[Message] = []
    has_begun = False
    for message in messages:
        role = message["role"]
        if role == "assistant" and not has_begun:
            ordered.append(user(_OPENING))
        has_begun = has_begun or role not in _INSTRUCTING
        if ordered and role == ordered[-1]["role"] != "tool":
            ordered[-1] = _joined(ordered[-1], message)
        else:
            ordered.append(message)
    return ordered


def _joined(first: Message, second: Message) -> Message:
    """Two messages as one. Where different people wrote them, each part is headed by its writer's name."""
    is_one_speaker = first.get("name") == second.get("name")
    contents = []
    for message in (first, second):
        contents += [f"{message['name']}:"] if "name" in message and not is_one_speaker else []
        contents += [message["content"]] if message.get("content") else []
    if all(isinstance(content, str) for content in contents):
        content: Any = "\n\n".join(contents)
    else:
        content = [part for one in contents for part in as_parts(one)]
    joined = first | second | {"content": content}
    return {key: value for key, value in joined.items() if key != "name" or is_one_speaker}


def as_parts(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def checked_messages(given: Any) -> list[Message]:
    """The messages as they are sent, without keys that are null. Refuses what providers refuse."""
    if not isinstance(given, list | tuple):
        raise UserError('must be a list of messages, each as {"role": …, "content": …}.')
    messages, awaited, caller = [], set[str](), 0
    for number, one in enumerate(given, 1):
        try:
            message = _checked_message(one)
            if message["role"] == "tool":
                if "tool_call_id" not in message:
                    raise UserError(
                        "is a tool's result, but has no tool_call_id. Give it the id of the call it answers."
                    )
                if message["tool_call_id"] not in awaited:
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
    if role is None and "type" in message:
        raise UserError("is an item of OpenAI's Responses format. Convert the transcript to OpenAI's chat format.")
    if role not in _ROLES:
        raise UserError(unknown("role", role, _ROLES))
    if message.get("function_call"):
        raise UserError("has a function_call, which tool_calls have replaced. Convert it to one.")
    if isinstance(content, list):
        if not all(isinstance(part, dict) and isinstance(part.get("text") or "", str) for part in content):
            raise UserError('each part of its content must be an object such as {"type": "text", "text": "Hello"}.')
        if any(part.get("type") in ("tool_use", "tool_result") for part in content):
            raise UserError("has tool calls in Anthropic's format. Convert the transcript to OpenAI's chat format.")
        if any("text" not in part and "tool" in str(part.get("type", "tool")).lower() for part in content):
            raise UserError("has a part that OpenAI's chat format lacks. Convert the transcript to that format.")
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
