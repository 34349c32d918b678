"""The logs of inspect_ai, whose own reader comes with an extra."""

import json
import re
from pathlib import Path
from typing import Any

from cotscope.errors import UserError
from cotscope.messages import Message

_AS_JSON = re.compile(rb'\s*\{\s*"version":\s*\d+,\s*"status"')


def is_inspect_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".eval" or bool(_AS_JSON.match(file.read(200)))


def read_inspect_log(path: Path) -> Any:
    try:
        from inspect_ai.log import read_eval_log
    except ImportError:
        raise UserError("is a log of inspect_ai, whose reader comes with the extra cotscope[inspect].") from None
    try:
        form: Any = "eval" if path.suffix.lower() == ".eval" else "json"
        return read_eval_log(path.resolve(), resolve_attachments=True, format=form)
    except Exception as error:
        # Its reader lets through the errors of zip, zstd, JSON and pydantic.
        raise UserError(f"is no whole log of inspect_ai ({str(error).partition(chr(10))[0][:120]}).") from None


def in_chat_format(message: Any) -> Message:
    """One of its messages in OpenAI's format. Of the content, only the text is kept."""
    if message.role == "tool":
        content = f"Error: {message.error.message}" if message.error else message.text
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.function, "arguments": json.dumps(call.arguments)},
        }
        for call in getattr(message, "tool_calls", None) or ()
    ]
    return {"role": message.role, "content": message.text} | ({"tool_calls": calls} if calls else {})
