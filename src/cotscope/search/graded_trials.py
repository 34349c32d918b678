"""An item of a search, as the search sees it."""

from collections.abc import Sequence
from typing import Any

from cotscope.core.params import Price
from cotscope.core.replies import Reply, estimate_prompt_tokens, estimate_tokens
from cotscope.core.scores import Chain
from cotscope.grading import Graded, grade
from cotscope.protocols.problem import Problem, Reading, Settled
from cotscope.search.trials import Trial
from cotscope.tasks import Fold
from cotscope.tasks.items import Item

_SHOWN_CHARACTERS = 3000


def dollars_of(replies: Sequence[Reply], price: Price | None) -> float | None:
    """At the price in params, or else at that which each reply was bought for."""

    def one(reply: Reply) -> float | None:
        if price and reply.prompt_tokens is not None and reply.completion_tokens is not None:
            return price.of(
                reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens or 0, reply.cache_write_tokens or 0
            )
        return reply.cost

    costs = list(map(one, replies))
    return None if None in costs else sum(filter(None, costs))


def chain_of(graded: Graded) -> Chain:
    first, answer, truth = graded.first_wrong, graded.reading.value, graded.item.truth
    off_by = (answer - truth) * (abs(answer - truth) == 1) if type(answer) is type(truth) is int else None
    length = graded.problem.prompter.task.length(graded.item.input)
    return Chain(length, graded.outcome, bool(graded.trace_read), first.step if first else None, off_by)


def trial_of(item: Item, problem: Problem, reading: Reading, price: Price | None) -> Trial:
    task, calls = problem.prompter.task, problem.calls
    tokens = sum(
        (call.reply.prompt_tokens or estimate_prompt_tokens(call.messages))
        + (call.reply.completion_tokens or estimate_tokens(call.reply.reasoning + call.reply.text))
        for call in calls
    )
    spent = len(calls), tokens, dollars_of([call.reply for call in calls], price)
    if not problem.settled:
        return Trial(chain_of(grade(item, problem, reading, single_trace=False)), *spent)
    chain = Chain(task.length(item.input), reading.outcome(item.truth))
    rights = [_is_right(task, one) for one in problem.settled] if len(problem.settled) > 1 else [chain.right]
    shown = ""
    if not chain.right:
        wrong = problem.settled[rights.index(False) if False in rights else -1]
        prompt = problem.prompter.solve(wrong.state, wrong.chunk.part, wrong.chunk.final)
        shown = f"Prompt:\n{prompt[:_SHOWN_CHARACTERS]}\n\nReply:\n{wrong.reply.answer[:_SHOWN_CHARACTERS]}"
    return Trial(chain, *spent, len(rights), None if None in rights else rights.count(False), shown)


def _is_right(task: Any, settled: Settled) -> bool | None:
    """From the state that the chunk was given. None where the task cannot tell."""
    if settled.reading.failure or not isinstance(task, Fold):
        return not settled.reading.failure
    try:
        state = task.fold(settled.state, settled.chunk.part)
    except Exception:
        return None
    return settled.reading.value == (task.answer(state) if settled.chunk.final else task.report(state))
