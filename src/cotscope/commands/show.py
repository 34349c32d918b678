"""`cotscope show`: the page's view of one item, in the terminal."""

import asyncio
import gzip
import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from cotscope.errors import UserError, printable, unknown
from cotscope.kinds import kind_of
from cotscope.messages import text_of
from cotscope.probes.questions import PROBE, Probed, tracer_of
from cotscope.protocols.problem import Problem
from cotscope.scoring.views import ALL_VIEWS, item_view
from cotscope.store.opening import read_store
from cotscope.study import Shard, Study, load_study
from cotscope.study.replay import Replay, Replayed
from cotscope.sweep.live.searches import replayed_searches


def print_item(item_id: str, conditions: list[str], model: str | None, full: bool) -> None:
    if Path(ALL_VIEWS).is_file():
        return _print_recorded(item_id, conditions, model, full)
    study = load_study()
    if model:
        study.check_model(model)
    models = [model] if model else list(study.params.models)
    found = [shard for slug in models for shard in study.locate(slug, item_id)]
    found = found or asyncio.run(_in_searches(study, models, item_id))
    if not found:
        shards = (shard for slug in study.params.models for shard in study.shards(slug))
        example = next((problem.item.id for shard in shards for problem in study.problems(shard)), None)
        if example is None:
            raise UserError(f'this study has no reply to "{item_id}". The traces in reports/index.html give their ids.')
        raise UserError(
            f'no item of this study has the id "{item_id}". Ids are in data/datasets, and look like {example}.'
        )
    known = dict.fromkeys(shard.cell.condition for shard in found)
    strange = [condition for condition in conditions if condition not in known]
    if strange:
        raise UserError(unknown("condition", strange[0], known))
    asyncio.run(_print(study, [shard for shard in found if shard.cell.condition in (conditions or known)], full))
    return None


async def _in_searches(study: Study, models: list[str], item_id: str) -> list[Shard]:
    """A search draws its items as it goes, so only its replay knows them."""
    found = []
    for model in models:
        searchers, _ = await replayed_searches(Replay(study, model, read_store(study.layout, model), look=False))
        for shard in (shard for searcher in searchers for shard in searcher.shards):
            ids = enumerate((problem.item.id for problem in study.problems(shard)), shard.start)
            found += [Shard(shard.cell, index, index + 1) for index, one in ids if one == item_id]
    return list(dict.fromkeys(found))


def _print_recorded(item_id: str, conditions: list[str], model: str | None, full: bool) -> None:
    with gzip.open(ALL_VIEWS) as lines:
        items = [item for item in map(json.loads, lines) if item["item_id"] == item_id]
    found = [
        (item, condition)
        for item in items
        for condition in item["conditions"]
        if model in (None, item["model"]) and condition in (conditions or [condition])
    ]
    if not found:
        raise UserError(f'no reply here is to "{item_id}" with that model and condition. Ids are in items.parquet.')
    for item, condition in found:
        _print_view(f"{item['model']}, {condition}", item, condition, full)


def _say(text: str, style: str = "") -> None:
    Console(soft_wrap=True).print(Text(printable(text), style))


def _print_view(title: str, item: dict[str, Any], condition: str, full: bool) -> None:
    view = item["conditions"][condition]
    _say(f"\n== {title}: {view['outcome']}", "bold")
    _say(f"Input: {item['input']}\nTruth: {item['truth']}\nAnswer: {view['answer'] or 'none'}")
    if view["trace_read"] is False:
        _say("Its steps are unreadable.")
    if "conversation" in view:
        _say(view["conversation"]["text"], "bold yellow")
    for number, call in enumerate(view["calls"]):
        for text, style in _call_lines(call, number, view.get("first_wrong", {}), full):
            _say(text, style)


async def _replayed(study: Study, shards: list[Shard]) -> AsyncIterator[tuple[Shard, Replayed]]:
    models = dict.fromkeys(shard.cell.model for shard in shards)
    replays = {model: Replay(study, model, read_store(study.layout, model), look=False) for model in models}
    for shard in shards:
        async for replayed in replays[shard.cell.model].run(shard):
            yield shard, replayed


async def _print(study: Study, shards: list[Shard], full: bool) -> None:
    async for shard, (problem, reading, *_) in _replayed(study, shards):
        cell = shard.cell
        title = f"{cell.model}, {cell.experiment}, {cell.condition}"
        if not reading:
            _say(f"\n== {title}: has no reply yet", "bold")
        elif cell.condition == PROBE:
            _say(f"\n== {cell.model}, {cell.experiment}, probes", "bold")
            for probed in reading.value:
                _say(*_probe_lines(problem, probed, full))
        else:
            item = item_view({cell.condition: kind_of(problem.task).grade(problem, reading)}, whole=True)
            _print_view(title, item, cell.condition, full)


def _probe_lines(problem: Problem, probed: Probed, full: bool) -> tuple[str, str]:
    question, reply, (read, update, status) = probed
    faults = [part for part, right in (("misread", read), ("wrong update", update)) if right is False]
    verdict = " and ".join(faults) or ("right" if status == "scored" else status.replace("_", " "))
    said = reply.answer.removeprefix(question.options.prefill or "").strip()
    lines = [f"{question.view}, step {question.step.number}: {verdict}"]
    if full:
        lines.append(question.options.prefill or question.messages[-1]["content"])
    lines.append(f"  expected  {tracer_of(problem.prompter).text(question.step)}")
    lines.append(f"  got       {said if full else said.partition(chr(10))[0]}")
    return "\n".join(lines), "bold yellow" if faults else ""


def _call_lines(call: dict[str, Any], number: int, wrong: dict[str, Any], full: bool) -> list[tuple[str, str]]:
    states = [f"{name} {call[name]}" for name in ("given", "read", "true") if call[name] is not None]
    lines = [(" · ".join(filter(None, [f"\n-- call {number + 1} ({call['role']})", *states, call["failure"]])), "cyan")]
    if full:
        lines += [(f"[{message['role']}]\n{text_of(message)}", "dim") for message in call["earlier"]]
    elif call["earlier"]:
        lines.append((f"[{len(call['earlier'])} earlier messages; --full shows them]", "dim"))
    lines.append((f"[user]\n{call['prompt']}", "dim"))
    if full and call["reasoning"]:
        lines.append((f"[reasoning]\n{call['reasoning']}", "dim"))
    lines.append(("[reply]", "dim"))
    here = wrong.get("call") == number
    reply = [(f"   {line.rstrip()}", "") for line in call["reply"].split("\n")]
    if here and wrong["line"] is not None:
        reply[wrong["line"]] = f">> {reply[wrong['line']][0][3:]}", "bold yellow"
    if here and wrong.get("origin") is not None:
        reply[wrong["origin"]] = f" ? {reply[wrong['origin']][0][3:]}", "bold cyan"
    if here and wrong["gap"] is not None:
        reply.insert(wrong["gap"], (">> (a step is missing here)", "bold yellow"))
    return lines + reply + ([(wrong["text"], "bold yellow")] if here else [])
