"""What is still to be paid: an `ask` that notes each miss and stops there."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from statistics import fmean
from typing import NamedTuple

from cotscope.core.params import Price
from cotscope.core.replies import Message, estimate_prompt_tokens, estimate_tokens
from cotscope.errors import UserError, note
from cotscope.models.prices import price_of
from cotscope.protocols import parse_condition
from cotscope.protocols.problem import Problem
from cotscope.store.opening import check_pulled, read_store
from cotscope.study import Shard, Study
from cotscope.study.replay import Replay, Replayed
from cotscope.tasks import Fold
from cotscope.tasks.prompter import Prompter

# How far a tokenizer may lie from our estimate of a prompt.
_FEWER, _MORE = 0.6, 1.6
_BARE_ANSWER_TOKENS = 6
# A model's own trace is wordier than a worked example.
_WORDINESS = 1.5


class Range(NamedTuple):
    """`likely` assumes that every chain runs to its end."""

    low: float = 0
    likely: float = 0
    high: float = 0

    @staticmethod
    def total(ranges: Iterable["Range"]) -> "Range":
        return Range(*map(sum, zip(*ranges, strict=True)))


@dataclass
class Estimate:
    model: str
    experiment: str
    price: Price | None
    stored: int = 0
    calls: Range = field(default_factory=Range)
    prompt_tokens: Range = field(default_factory=Range)
    completion_tokens: Range = field(default_factory=Range)
    sample_prompt: list[Message] | None = None

    @property
    def cost(self) -> Range | None:
        if not self.calls.high or (self.price and not (self.price.input or self.price.output)):
            return Range()
        return Range(*map(self.price.of, self.prompt_tokens, self.completion_tokens)) if self.price else None


def plan(study: Study) -> list[Estimate]:
    """A call that two experiments share is counted for the first."""
    return [estimate for model in study.params.models for estimate in asyncio.run(_plan(study, model))]


async def _plan(study: Study, model: str) -> list[Estimate]:
    replay = Replay(study, model, read_store(study.layout, model))
    price, estimates, seen = price_of(replay.model), dict[str, Estimate](), set[int]()

    def is_new(key: str) -> bool:
        new = (short := int(key[:15], 16)) not in seen
        seen.add(short)
        return new

    for shard in study.shards(model):
        name = shard.cell.experiment
        estimate = estimates.setdefault(name, Estimate(model, name, price))
        items = [replayed async for replayed in replay.run(shard)]
        estimate.stored += sum(is_new(reply.key) for item in items for reply, _ in item.found)
        known = [reply.completion_tokens for item in items for reply, _ in item.found if reply.completion_tokens]
        usual = fmean(known) if known else _guess_completion(study, shard, items[0].problem)
        for item in items:
            if item.missing:
                _add(estimate, replay, shard, item, sum(is_new(request.key) for request in item.missing), usual)
    if any(estimate.calls.high for estimate in estimates.values()):
        try:
            check_pulled(study.layout, model)
        except UserError as error:
            note(f"warning: {error}")
    return list(estimates.values())


def _add(estimate: Estimate, replay: Replay, shard: Shard, item: Replayed, new: int, usual: float) -> None:
    procedure, messages = replay.study.procedure(shard.cell), item.missing[0].body["messages"]
    later = procedure.most_calls - len(item.found) - len(item.missing)
    calls, limit = new + later, replay.model.token_limit or inf
    if not calls:
        return
    usual, prompt = min(usual, limit), estimate_prompt_tokens(messages)
    turn, rereads = estimate_tokens(messages[-1]["content"]), procedure.rereads if later else 0
    likely = calls * prompt + rereads * (turn + usual) * later / max(1, procedure.most_calls - 1)
    most = _MORE * (calls * prompt + rereads * (turn + limit) if rereads else calls * prompt)
    grown = later * _state_tokens(item.problem)
    likely, most = likely + grown / 2, most + _MORE * grown
    estimate.calls = Range.total([estimate.calls, Range(new, calls, calls)])
    estimate.prompt_tokens = Range.total([estimate.prompt_tokens, Range(_FEWER * new * prompt, likely, most)])
    estimate.completion_tokens = Range.total([estimate.completion_tokens, Range(new, calls * usual, calls * limit)])
    estimate.sample_prompt = estimate.sample_prompt or messages


def _state_tokens(problem: Problem) -> int:
    """Later chunks start from a state that may have grown, as a sorted list does."""
    task = problem.prompter.task
    return estimate_tokens(task.show_state(task.fold(task.start, problem.whole.part))) if isinstance(task, Fold) else 0


def _guess_completion(study: Study, shard: Shard, problem: Problem) -> float:
    condition, task = parse_condition(shard.cell.condition), problem.prompter.task
    template = study.designs[shard.cell.experiment].templates[task.name].get("correct")
    worked = Prompter(task, template if condition.protocol.writes_steps else None)
    trace = estimate_tokens(worked.worked(problem.start, problem.whole.part))
    return _BARE_ANSWER_TOKENS + _WORDINESS * trace / condition.chunks
