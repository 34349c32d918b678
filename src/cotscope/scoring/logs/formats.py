"""The replies in a file: a plain table, or a log of inspect_ai, lm-eval or a batch."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from cotscope.errors import UserError, at, note
from cotscope.inspect_logs import in_chat_format, is_inspect_log, read_inspect_log
from cotscope.parsing.rows import Row, column_name, read_rows
from cotscope.scoring.logs.lm_eval import lm_eval_replies
from cotscope.scoring.logs.logged import Logged

_INSPECT_FINISH = {"max_tokens": "length", "model_length": "length", "unknown": "stop", "tool_calls": "stop"}


def read_log(path: Path, columns: Mapping[str, str], requests: Path | None = None) -> list[Logged]:
    """`columns` gives, for a column of a plain table, the dotted path at which this file holds it."""
    found = list(_entries(path, columns, requests))
    if not found:
        raise UserError("holds no reply.")
    for one in found:
        with at(one.place):
            one.values.update({name: _follow(one.source, name, dotted) for name, dotted in columns.items()})
    return found


def _entries(path: Path, columns: Mapping[str, str], requests: Path | None) -> Iterator[Logged]:
    if not path.is_file():
        raise UserError("there is no such file.")
    if is_inspect_log(path):
        return _inspect(path)
    rows = _rows(path, columns.get("response", "response"))
    if "resps" in rows[0].values:
        return lm_eval_replies(path, rows)
    if "custom_id" in rows[0].values and not isinstance(rows[0].values.get("response"), str):
        return _batch(rows, requests)
    return (Logged(row.place, dict(row.values), row.values, has_semicolons=row.has_semicolons) for row in rows)


def _rows(path: Path, response: str) -> list[Row]:
    """A dot in `response` may be part of a column's name, or lead into that column."""
    whole, first = column_name(response), column_name(response.partition(".")[0])
    others = "resps", "custom_id", "tool_calls"
    if whole != first:
        with suppress(UserError):
            return read_rows(path, [whole], prose=whole)
    return read_rows(path, [first], prose=first, unless=others)


def _follow(source: Any, name: str, dotted: str) -> Any:
    value = source
    is_one_name = dotted in source or column_name(dotted) in source
    for key in [dotted] if is_one_name else dotted.split("."):
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, Mapping) and (key in value or column_name(key) in value):
            value = value[key if key in value else column_name(key)]
        else:
            there = f" There are {', '.join(value)}." if isinstance(value, Mapping) and value else ""
            raise UserError(f'--column {name}={dotted}: there is no "{key}".{there}')
    return value


def _inspect(path: Path) -> Iterator[Logged]:
    log = read_inspect_log(path)
    samples = log.samples or []
    answered = [one for one in samples if not one.error and (one.output.choices or one.limit)]
    _say_failed(len(samples) - len(answered))
    units: dict[Any, str] = {}
    for sample in answered:
        one = _inspect_sample(sample)
        one.values.update(model=log.eval.model, suite=log.eval.task)
        opening = takewhile(lambda turn: turn.role != "assistant" or turn.source == "input", sample.messages)
        yield one._replace(unit=units.setdefault(sample.id, "\n\n".join(turn.text for turn in opening)))


def _inspect_sample(sample: Any) -> Logged:
    from inspect_ai.scorer import value_to_float

    output, usage = sample.output, sample.output.usage
    turns = sample.messages[:-1] if sample.messages and sample.messages[-1].role == "assistant" else sample.messages
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    if sample.choices and len(targets) > 1:
        # Among choices, several targets are one answer, of which every letter is needed.
        targets = [",".join(targets)]
    values = {
        "response": output.completion,
        "tool_calls": in_chat_format(output.message).get("tool_calls") if output.choices else None,
        "truth": targets[0] if targets else None,
        # A limit on a sample's tokens, messages or time cuts it off, whatever its last reply says.
        "finish_reason": "length" if sample.limit else _INSPECT_FINISH.get(output.stop_reason, output.stop_reason),
    }
    counts = None, None
    if usage:
        # Its `input_tokens` leaves out those that were read from the cache or written to it.
        cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        counts = usage.input_tokens + cached, usage.output_tokens
    parts = output.message.content if output.choices and not isinstance(output.message.content, str) else []
    score = next(iter((sample.scores or {}).values()), None)
    return Logged(
        f"sample {sample.id}, epoch {sample.epoch}",
        values,
        sample.model_dump(mode="json", include={"id", "epoch", "input", "target", "choices", "metadata"}),
        [{"role": turn.role, "content": turn.text} for turn in turns],
        counts,
        "".join(part.reasoning for part in parts if part.type == "reasoning"),
        targets=targets if len(targets) > 1 else (),
        their_score=value_to_float()(score.value) if score and not isinstance(score.value, list | dict) else None,
    )


def _batch(rows: list[Row], requests: Path | None) -> Iterator[Logged]:
    if "body" in rows[0].values:
        raise UserError("is a batch's input. Name its output, and this file with --requests.")
    if requests is None:
        raise UserError("is a batch's output, which lacks the prompts. Name its input file with --requests.")
    with at(str(requests)):
        asked = {row.values["custom_id"]: row.values for row in read_rows(requests, ["custom_id", "body"])}
    answered = set()
    for row in rows:
        name = row.values.get("custom_id")
        if name not in asked:
            raise UserError(f'{row.place}: {requests} has no request "{name}".')
        try:
            response = row.values.get("response") or {}
            if response.get("status_code") != 200:
                continue
            body, request = response["body"], asked[name]["body"]
            usage = body.get("usage") or {}
            counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
            messages = [{"role": turn["role"], "content": _text(turn.get("content"))} for turn in request["messages"]]
            for choice in body["choices"]:
                said = choice["message"]
                finish = "content_filter" if said.get("refusal") else choice["finish_reason"]
                values = {"response": said.get("content") or "", "model": request["model"], "finish_reason": finish}
                values["tool_calls"] = said.get("tool_calls")
                yield Logged(row.place, values, row.values | asked[name], messages, counts)
                answered.add(name)
        except (KeyError, TypeError, AttributeError):
            raise UserError(f"{row.place}: is no chat completion of a batch.") from None
    _say_failed(len(asked) - len(answered))


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def _say_failed(count: int) -> None:
    if count:
        note(f"warning: {count:,} of its calls failed or are missing. They are left out, and never scored.")
