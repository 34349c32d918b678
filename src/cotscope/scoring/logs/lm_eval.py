"""The replies in lm-eval's samples. It writes each document once for each of its filters."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from statistics import fmean
from typing import Any

from cotscope.errors import UserError, note
from cotscope.messages import Message, user
from cotscope.parsing.rows import Row, column_name
from cotscope.scoring.logs.logged import Logged
from cotscope.tasks.loading.inputs import as_text, read_value

_NO_MATCH = "[invalid]"


def lm_eval_replies(path: Path, rows: list[Row]) -> Iterator[Logged]:
    """Those under the first filter. The model's name and the filter's steps stand in the results beside it."""
    name = re.match(r"samples_(.*)_(\d{4}-.*?)\.jsonl", path.name)
    suite, date = name.groups() if name else (None, None)
    model, first_step = path.resolve().parent.name, {}
    with suppress(OSError, ValueError, LookupError):
        results = json.loads(path.with_name(f"results_{date}.json").read_bytes())
        model = results["model_name"]
        first_step = results["configs"][suite]["filter_list"][0]["filter"][0]
    note("lm-eval keeps no finish reason, so a reply that was cut off counts as unparsed or wrong.")

    by_filter: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_filter[str(row.values.get("filter"))].append(row)
    first, *others = by_filter
    are_repeated, has_aliases = False, _has_aliases(by_filter[first])
    for row in by_filter[first]:
        messages, replies, doc = _sample_in(row)
        are_repeated |= len(replies) > 1
        target = row.values.get("target")
        aliases = _aliases_in(target) if has_aliases else []
        for reply in replies:
            values = {"response": reply, "truth": next(iter(aliases), target), "model": model, "suite": suite}
            one = Logged(row.place, values, row.values | doc, messages, targets=aliases)
            if len(replies) == 1:
                yield one._replace(extracted=_filtered(row), their_score=_score(row))
            else:
                # Of several replies, it keeps only what its filter made of them all, such as their vote.
                yield one._replace(extracted=_found_by(first_step, reply))

    if are_repeated:
        _say_score(first, by_filter[first], "That is of a document's replies together; ours is of each by itself.")
        if first_step.get("function") != "regex":
            note("warning: its filter cannot be applied to single replies. If few can be read, add --answer REGEX.")
    for other in others:
        _say_score(other, by_filter[other], f'We follow "{first}", unless --answer REGEX is given.')


def _sample_in(row: Row) -> tuple[list[Message], list[str], dict[str, Any]]:
    """Its prompt, its replies and its document."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        (replies,), (asked,) = row.values["resps"], row.values["arguments"].values()
        prompt = asked["arg_0"]
        messages = [user(prompt)] if isinstance(prompt, str) else json.loads(prompt[0])
        if isinstance(asked["arg_1"], dict) and all(isinstance(reply, str) for reply in replies):
            return messages, replies, dict(row.values["doc"])
    raise UserError(f"{row.place}: is no generate_until sample of lm-eval, so it holds no reply.")


def _filtered(row: Row) -> str | None:
    filtered = next(iter(row.values.get("filtered_resps") or ()), None)
    return filtered if isinstance(filtered, str) and filtered != _NO_MATCH else None


def _score(row: Row) -> float | None:
    """That of its first metric. RULER has one metric for each length, and gives -1 under all but the sample's own."""
    scores = (row.values.get(column_name(metric)) for metric in row.values.get("metrics") or ["exact_match"])
    return next((float(score) for score in scores if isinstance(score, int | float | Decimal) and score >= 0), None)


def _has_aliases(rows: list[Row]) -> bool:
    """lm-eval takes a list of targets as alternatives, but writes it as it does a target that is a list.

    The first holds unless some reply that it scored right is itself a list, or holds several of the entries.
    """
    for row in rows:
        entries, said = _aliases_in(row.values.get("target")), _filtered(row) or ""
        is_one_entry = said.strip().casefold() in (entry.strip().casefold() for entry in entries)
        if len(entries) > 1 and _score(row) and not is_one_entry and all(entry in said for entry in entries):
            return False
    return not any((_filtered(row) or "").lstrip().startswith("[") for row in rows)


def _aliases_in(target: Any) -> list[str]:
    with suppress(UserError):
        if isinstance(target, list) or str(target).startswith("["):
            return list(map(as_text, read_value(target, list)))
    return []


def _found_by(step: dict[str, Any], reply: str) -> str | None:
    """What a filter's `regex` step takes from one reply: of the chosen match, the first group that holds anything."""
    with suppress(LookupError, re.error):
        match = list(re.finditer(step["regex_pattern"], reply))[step.get("group_select", 0)]
        return next(filter(None, match.groups() or [match[0]]), None)
    return None


def _say_score(name: str, rows: list[Row], why_ours_differs: str) -> None:
    scores = [score for score in map(_score, rows) if score is not None]
    if scores:
        note(f'Under its filter "{name}", the log\'s own score is {fmean(scores):.1%}. {why_ours_differs}')
