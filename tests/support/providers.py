"""A faultless model behind a provider's rules. What it sends is first validated by the openai package's own models."""

from dataclasses import dataclass

from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseCompletedEvent, ResponseIncompleteEvent, ResponseTextDeltaEvent

from tests.support.probed import stepper
from tests.support.server import error
from tests.support.solvers import counting

LIMITS = "max_tokens", "max_completion_tokens", "max_output_tokens"
OPENAI_TEMPERATURE = "Unsupported value: 'temperature' does not support 0 with this model."
CLAUDE_TEMPERATURE = "`temperature` is deprecated for this model."
KIMI_TEMPERATURE = "invalid temperature: only 1 is allowed for this model"
OLD_LIMIT = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
UNFINISHED = "Could not finish the message because max_tokens or model output limit was reached."
ONLY_RESPONSES = "This model is only supported in v1/responses and not in v1/chat/completions."
ONLY_STREAMS = "This model only support stream mode, please enable the stream parameter to access the model."


def faultless(body):
    messages = body["messages"]
    if not any("Result" in message["content"] for message in messages):
        return "yes"
    return stepper()(body) if "work so far" in str(messages) else counting(body, lambda index: 0)


@dataclass
class Provider:
    """`thinks` is the tokens of reasoning before each reply. `temperature` is the message that refuses one."""

    thinks: int = 0
    temperature: str | None = None
    renames_the_limit: bool = False
    most_tokens: int = 128_000
    errs_when_cut_off: bool = False
    only_responses: bool = False
    only_streams: bool = False
    answer: object = faultless

    def __call__(self, body):
        is_chat, limit = "messages" in body, next((body[name] for name in LIMITS if name in body), self.most_tokens)
        rules = [
            (is_chat and self.only_responses, ONLY_RESPONSES),
            (self.only_streams and not body.get("stream"), ONLY_STREAMS),
            (self.renames_the_limit and "max_tokens" in body, OLD_LIMIT),
            (self.temperature and "temperature" in body, self.temperature),
            (limit > self.most_tokens, f"Invalid max_tokens value, the valid range is [1, {self.most_tokens}]"),
            (self.errs_when_cut_off and limit <= self.thinks, UNFINISHED),
        ]
        for is_broken, message in rules:
            if is_broken:
                return error(400, message, type="invalid_request_error")
        messages = body.get("messages") or [{"role": one["role"], "content": one["content"]} for one in body["input"]]
        whole, thought = self.answer({"messages": messages}), min(self.thinks, limit)
        text = whole[: 3 * (limit - thought)]
        sent = Sent(text, text != whole, len(str(messages)) // 3, len(text) // 3 + thought, thought)
        if body.get("stream"):
            return streamed(sent.chunks() if is_chat else sent.events())
        return sent.completion() if is_chat else sent.response()


async def streamed(events):
    for event in events:
        yield event


def valid(model, body):
    model.model_validate(body, strict=False)
    return body


def chunk(delta, finish=None, **fields):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}] if delta is not None else []
    body = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "served", "choices": choices}
    return valid(ChatCompletionChunk, body | fields)


@dataclass
class Sent:
    """One reply, in each of the four forms."""

    text: str
    is_cut_off: bool = False
    prompt_tokens: int = 50
    tokens: int = 10
    thought: int = 0

    def completion(self):
        choice = {"index": 0, "finish_reason": self._finish, "message": {"role": "assistant", "content": self.text}}
        about = {"id": "c", "object": "chat.completion", "created": 0, "model": "served"}
        return valid(ChatCompletion, about | {"choices": [choice], "usage": self._usage})

    def chunks(self):
        pieces = [chunk({"content": line}) for line in self.text.splitlines(keepends=True)]
        return [*pieces, chunk({}, self._finish), chunk(None, usage=self._usage), b"data: [DONE]\n\n"]

    def response(self):
        part = {"type": "output_text", "text": self.text, "annotations": []}
        message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]}
        usage = {
            "input_tokens": self.prompt_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": self.tokens,
            "output_tokens_details": {"reasoning_tokens": self.thought},
            "total_tokens": self.prompt_tokens + self.tokens,
        }
        body = {
            "id": "r",
            "object": "response",
            "created_at": 0,
            "model": "served",
            "status": "incomplete" if self.is_cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if self.is_cut_off else None,
            "output": [{"type": "reasoning", "id": "t", "summary": []}, message],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": usage,
        }
        return valid(Response, body)

    def events(self):
        place = {"item_id": "m", "output_index": 1, "content_index": 0, "logprobs": [], "sequence_number": 0}
        delta = valid(ResponseTextDeltaEvent, {"type": "response.output_text.delta", "delta": self.text, **place})
        response = self.response()
        last = {"type": f"response.{response['status']}", "response": response, "sequence_number": 1}
        return [delta, valid(ResponseIncompleteEvent if self.is_cut_off else ResponseCompletedEvent, last)]

    @property
    def _finish(self):
        return "length" if self.is_cut_off else "stop"

    @property
    def _usage(self):
        return {
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": self.tokens,
            "total_tokens": self.prompt_tokens + self.tokens,
            "completion_tokens_details": {"reasoning_tokens": self.thought},
        }
