"""What is still to be paid: an `ask` that notes each miss and stops there."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import ceil, inf
from statistics import fmean
from typing import NamedTuple

from cotscope.errors import UserError, note
from cotscope.kinds import kind_of
from cotscope.kinds.base import ANSWER_TOKENS, WORDINESS
from cotscope.messages import Message, estimate_prompt_tokens, estimate_tokens, text_of
from cotscope.models.prices import price_of
from cotscope.params.model import Price
from cotscope.probes.questions import PROBE, tracer_of
from cotscope.protocols import Procedure, parse_condition
from cotscope.protocols.problem import Problem
from cotscope.store.keys import Request, key_of
from cotscope.store.opening import check_pulled, inside, read_store
from cotscope.store.weights import recorded_weights
from cotscope.study import Shard, Study
from cotscope.study.grid import Cell
from cotscope.study.replay import Replay, Replayed
from cotscope.study.searches.replay import MissingReplies, Searcher
from cotscope.study.searches.search import searches_of
from cotscope.study.searches.sizes import ReplySize, reply_size_in, size_of
from cotscope.sweep.live.searches import replayed_searches

# How far a tokenizer may lie from our estimate of a prompt.
_FEWER, _MORE = 0.6, 1.6
# The size of a search's replies is taken from this many items of each cell, and this many of its own first shards.
_ITEMS_FOR_SIZES, _SHARDS_FOR_SIZES = 20, 30


class Range(NamedTuple):
    """The least, the likely and the most of an amount.

    `likely` assumes that every chain runs to its end.
    """

    low: float = 0
    likely: float = 0
    high: float = 0

    @staticmethod
    def total(ranges: Iterable["Range"]) -> "Range":
        return Range(*map(sum, zip(*ranges, strict=True)))


@dataclass
class Estimate:
    """What one experiment will still take on one model."""

    model: str
    experiment: str
    price: Price | None
    stored: int = 0
    calls: Range = field(default_factory=Range)
    prompt_tokens: Range = field(default_factory=Range)
    completion_tokens: Range = field(default_factory=Range)
    sample_prompt: list[Message] | None = None
    searches: bool = False
    passes: int = 0
    """Through the weights, still to be measured."""
    resumed: int = 0
    """Items whose first calls are stored, and whose next is not."""

    @property
    def cost(self) -> Range | None:
        if not self.calls.high or (self.price and not (self.price.input or self.price.output)):
            return Range()
        return Range(*map(self.price.of, self.prompt_tokens, self.completion_tokens)) if self.price else None


def plan(study: Study, afresh: bool = False) -> list[Estimate]:
    """A call that two experiments share is counted for the first. With `afresh`, nothing counts as stored."""
    return [estimate for model in study.params.models for estimate in asyncio.run(_plan(study, model, afresh))]


async def _plan(study: Study, model: str, afresh: bool) -> list[Estimate]:
    replay = Replay(study, model, read_store(study.layout, f"{model}/_nothing" if afresh else model))
    price, estimates, seen = price_of(replay.model), dict[str, Estimate](), set[int]()

    def is_new(key: str) -> bool:
        short = int(key[:15], 16)
        new = short not in seen
        seen.add(short)
        return new

    sizes: dict[Cell, list[int]] = defaultdict(list)
    answered: list[Problem] = []
    for shard in study.shards(model):
        name = shard.cell.experiment
        estimate = estimates.setdefault(name, Estimate(model, name, price))
        items = [replayed async for replayed in replay.run(shard)]
        estimate.stored += sum(is_new(reply.key) for item in items for reply, _ in item.found)
        known = sizes[shard.cell]
        known += [reply.completion_tokens for item in items for reply, _ in item.found if reply.completion_tokens]
        answered += [item.problem for item in items[:_ITEMS_FOR_SIZES] if not shard.start]
        usual = fmean(known) if known else _guess_completion(study, shard, items[0].problem)
        procedure = study.procedure(shard.cell)
        for item in items:
            if item.missing:
                estimate.resumed += bool(item.found) and not procedure.all_at_once
                _add(estimate, procedure, item, [request for request in item.missing if is_new(request.key)], usual)
    searchers, waiting = await replayed_searches(replay)
    for search, searcher in zip(searches_of(study, model), searchers, strict=True):
        estimate = estimates.setdefault(search.experiment, Estimate(model, search.experiment, price))
        estimate.stored += searcher.spent.calls
        for needed in (needed for needed in waiting if needed.search == search):
            own = [item.problem for shard in searcher.shards[:_SHARDS_FOR_SIZES] async for item in replay.run(shard)]
            alike = [problem for problem in answered if problem.task.name == search.task]
            reply = reply_size_in([*alike, *own])
            _add_search(estimate, needed, searcher, reply, search.settings.token_limit or inf)
    counted = _counted_for_estimated(answered)
    for estimate in estimates.values():
        low, likely, high = estimate.prompt_tokens
        estimate.prompt_tokens = Range(low, min(max(low, counted * likely), high), high)
    for name, passes in _passes_missing(study, model).items():
        estimates.setdefault(name, Estimate(model, name, price)).passes = passes
    if any(estimate.calls.high for estimate in estimates.values()):
        try:
            check_pulled(study.layout, model)
        except UserError as error:
            note(f"warning: {error}")
    return list(estimates.values())


def _counted_for_estimated(problems: Iterable[Problem]) -> float:
    """How many tokens the server has counted in prompts, for each that we would estimate."""
    calls = [call for problem in problems for call in problem.calls[:1] if call.reply.prompt_tokens]
    estimated = sum(estimate_prompt_tokens(call.messages) for call in calls)
    return sum(call.reply.prompt_tokens or 0 for call in calls) / estimated if estimated else 1


def _add_search(
    estimate: Estimate, needed: MissingReplies, searcher: Searcher, reply: ReplySize | None, token_limit: float
) -> None:
    likely, most, prompt = size_of(needed.search, searcher, reply, token_limit)
    likely = likely.within(needed.room, estimate.price)
    calls = min(most.calls, max(0, needed.room[0]))
    most = most.within(needed.room, estimate.price)
    estimate.calls = Range.total([estimate.calls, Range(min(1, calls), likely.calls, calls)])
    estimate.prompt_tokens = Range.total([estimate.prompt_tokens, Range(0, likely[1], max(likely[1], most[1]))])
    estimate.completion_tokens = Range.total([estimate.completion_tokens, Range(0, likely[2], max(likely[2], most[2]))])
    estimate.sample_prompt = estimate.sample_prompt or prompt
    estimate.searches = True


def resumed_chains(estimates: Iterable[Estimate]) -> str | None:
    items = sum(one.resumed for one in estimates)
    if not items:
        return None
    return (
        f"For {items:,} of the items, stored replies lead on to a call that was never bought. Either a run was "
        "stopped, or this release reads one of those replies differently. No stored reply is bought again."
    )


def unreachable_targets(study: Study) -> Iterator[str]:
    """Where even a faultless cell's interval would not reach the target. A paper's verdicts need none."""
    for name, design in study.designs.items():
        target = design.params.target
        fewest = min(group.size for group in design.groups.values())
        # Wilson's lower bound for n of n is n / (n + z²).
        needed = ceil(1.96**2 * target / (1 - target)) if target < 1 else None
        if design.conditions and not design.params.report and (needed is None or fewest < needed):
            way = f"That takes {needed:,} items a cell or more." if needed else "No number of items can; lower it."
            yield (
                f"{name}: with {fewest:,} items, no condition can be shown to reach the target of {100 * target:g}%. "
                f"{way}"
            )


def _passes_missing(study: Study, slug: str) -> dict[str, int]:
    store, missing = read_store(study.layout, inside(slug)), Counter[str]()
    for model, shards in study.weights_to_measure(slug):
        facts = recorded_weights(model, store.record)
        for shard in shards:
            missing[shard.cell.experiment] += sum(
                not (facts and store.get(key_of(one.identity(facts)))) for one in study.passes(shard)
            )
    return missing


def _add(estimate: Estimate, procedure: Procedure, item: Replayed, new: list[Request], usual: float) -> None:
    """The calls that cannot be made yet are taken to be like the first that can."""
    messages = item.missing[0].body["messages"]
    most_calls = procedure.most_calls + procedure.further_calls(item.problem)
    later = 0 if procedure.all_at_once else max(0, most_calls - len(item.found) - len(item.missing))
    calls, limit = len(new) + later, item.missing[0].token_limit or inf
    if not calls:
        return
    usual, known = min(usual, limit), sum(request.estimate_prompt_tokens() for request in new)
    prompts = known + (later and later * item.missing[0].estimate_prompt_tokens())
    turn, rereads = estimate_tokens(text_of(messages[-1])), procedure.rereads if later else 0
    likely = prompts + rereads * (turn + usual) * later / max(1, most_calls - 1)
    most = _MORE * (prompts + rereads * (turn + limit) if rereads else prompts)
    grown = later * _state_tokens(item.problem)
    likely, most = likely + grown / 2, most + _MORE * grown
    longest = sum(request.token_limit or inf for request in new) + (later and later * limit)
    tries = procedure.most_tries(item.problem)
    most, longest = tries * most, tries * longest
    estimate.calls = Range.total([estimate.calls, Range(len(new), calls, tries * calls)])
    estimate.prompt_tokens = Range.total([estimate.prompt_tokens, Range(_FEWER * known, likely, most)])
    estimate.completion_tokens = Range.total([estimate.completion_tokens, Range(len(new), calls * usual, longest)])
    estimate.sample_prompt = estimate.sample_prompt or messages


def _state_tokens(problem: Problem) -> int:
    """Later chunks start from a state that may have grown, as a sorted list does."""
    task, item = problem.task, problem.item
    length = task.length(item.input)
    last = task.true_states_of(item, [length]).get(length, item.truth)
    return estimate_tokens(task.show_start(last) or "")


def _guess_completion(study: Study, shard: Shard, problem: Problem) -> float:
    if shard.cell.condition == PROBE:
        tracer = tracer_of(problem.prompter)
        return 2 * WORDINESS * estimate_tokens(tracer.text(tracer.samples[-1])) + ANSWER_TOKENS
    condition, task = parse_condition(shard.cell.condition), problem.task
    template = study.designs[shard.cell.experiment].templates[task.name].get("correct")
    whole = kind_of(task).likely_reply_tokens(problem.item, template if condition.protocol.writes_steps else None)
    return ANSWER_TOKENS + whole / condition.chunks
