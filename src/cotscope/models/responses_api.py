"""OpenAI's Responses API, as a translation to and from chat completions. Keys and outcomes are then those of chat."""

from collections.abc import Iterator
from typing import Any

from cotscope.messages import Message, content_of, name_and_input

_RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}
_NESTED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}
# The API refuses a lower token limit.
_FEWEST_TOKENS = 16


def as_responses_request(chat: dict[str, Any]) -> dict[str, Any]:
    """By default that API keeps each response on its server, which chat completions do not. So `store` is off."""
    request: dict[str, Any] = {"store": False}
    for name, value in chat.items():
        if name == "messages":
            request["input"] = [item for message in value for item in _items(message)]
        elif name in _RENAMED:
            request[_RENAMED[name]] = max(value, _FEWEST_TOKENS)
        elif name == "tools":
            request[name] = list(map(_flattened, value))
        elif name == "logprobs":
            request["include"] = ["message.output_text.logprobs"] if value else []
        elif name not in _NESTED:
            request[name] = _flattened(value) if name == "tool_choice" else value
    for name in _NESTED.keys() & chat.keys():
        outer, inner = _NESTED[name]
        request[outer] = request.get(outer, {}) | {inner: _flattened(chat[name])}
    return request


def _flattened(value: Any) -> Any:
    """Chat writes {"type": "function", "function": {…}}, where this API has the inner fields beside the type."""
    kind = value.get("type") if isinstance(value, dict) else None
    if not (kind and isinstance(value.get(kind), dict)):
        return value
    # Unlike chat, this API holds a function to its schema unless it is told otherwise.
    defaults = {"strict": False} if "parameters" in value[kind] else {}
    return {"type": kind} | defaults | value[kind]


def _items(message: Message) -> Iterator[dict[str, Any]]:
    role, content = message["role"], message.get("content")
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content_of(message)}
    elif isinstance(content, list) and role != "assistant":
        yield {"type": "message", "role": role, "content": list(map(_part, content))}
    elif content_of(message) or not message.get("tool_calls"):
        yield {"type": "message", "role": role, "content": content_of(message)}
    for call in message.get("tool_calls") or ():
        name, arguments = name_and_input(call)
        yield {"type": "function_call", "call_id": call["id"], "name": name, "arguments": arguments}


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if "text" in part:
        return {"type": "input_text", "text": part["text"]}
    if isinstance(image := part.get("image_url"), dict):
        return {"type": "input_image", "image_url": image.get("url"), "detail": image.get("detail", "auto")}
    return {"type": "input_file", **part["file"]} if "file" in part else part


def as_chat_completion(response: dict[str, Any], token_limit: int | None) -> dict[str, Any]:
    """A response that failed, or has not ended, gets no choices."""
    output = _objects(response.get("output"))
    parts = [part for item in output if item.get("type") == "message" for part in _objects(item.get("content"))]
    thoughts = [
        part
        for item in output
        if item.get("type") == "reasoning"
        for part in _objects(item.get("content") or item.get("summary"))
    ]
    message = {
        "content": "".join(str(part.get("text") or "") for part in parts),
        "refusal": "".join(str(part.get("refusal") or "") for part in parts),
        "reasoning": "\n\n".join(str(part.get("text") or "") for part in thoughts),
        "tool_calls": [{"function": item} for item in output if item.get("type") == "function_call"],
    }
    tokens = [token for part in parts for token in _objects(part.get("logprobs"))]
    usage = response.get("usage")
    counts = {
        name.replace("input_tokens", "prompt_tokens").replace("output_tokens", "completion_tokens"): count
        for name, count in (usage.items() if isinstance(usage, dict) else ())
    }
    finish, written = _finish_reason(response), counts.get("completion_tokens")
    # llama.cpp calls a response completed even where the limit has ended it.
    if finish == "stop" and token_limit and isinstance(written, int) and written >= max(token_limit, _FEWEST_TOKENS):
        finish = "length"
    choice = {"message": message, "finish_reason": finish, "logprobs": tokens and {"content": tokens}}
    about = {name: response.get(name) for name in ("model", "service_tier", "error", "status")}
    return about | {"choices": [choice] if finish else [], "usage": counts}


def _finish_reason(response: dict[str, Any]) -> str | None:
    if response.get("status") == "incomplete":
        details = response.get("incomplete_details")
        is_filtered = isinstance(details, dict) and details.get("reason") == "content_filter"
        return "content_filter" if is_filtered else "length"
    return "stop" if response.get("status") in ("completed", None) else None


def _objects(value: Any) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
