"""Make a protocol of a policy: write its summaries, and then ask the question."""

from functools import cache, partial
from itertools import chain
from typing import Any

from cotscope.params.sections import Experiment
from cotscope.protocols.loop import Chain
from cotscope.protocols.policies.bills import bill_of
from cotscope.protocols.policies.policy import TRIES, NoSummary, Policy
from cotscope.protocols.problem import Problem
from cotscope.protocols.protocol import Condition, Procedure, Protocol
from cotscope.replies import Ask, Reading


def policy_protocol(spelling: str, policy: type[Policy], **facts: Any) -> Protocol:
    """The protocol that runs the loop on the turns to summarise, and then on the question."""

    def procedure(condition: Condition, _: Experiment) -> Procedure:
        async def run(problem: Problem, ask: Ask) -> Reading:
            memory = policy(problem, condition)
            problem.memory, problem.upkeep = memory, cache(partial(bill_of, memory))
            try:
                return await Chain(memory, chain(memory.to_summarise(), [problem.whole])).run(ask)
            except NoSummary as failed:
                return failed.call.reading

        def summaries(problem: Problem) -> int:
            if condition.function:
                # Nothing tells how often it asks.
                return 1
            return sum(1 for _ in policy(Problem(problem.prompter, problem.item), condition).to_summarise())

        return Procedure(run, 1, further_calls=summaries, most_tries=lambda problem: TRIES if summaries(problem) else 1)

    return Protocol(spelling, procedure, policy=policy, no_template="a conversation has no steps", **facts)
