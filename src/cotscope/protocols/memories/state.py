"""Sequential state quarantining, the first paper's method: a call sees only the state that the last one reported."""

from dataclasses import replace
from math import ceil

from cotscope.core.params import Experiment
from cotscope.core.replies import Ask, Reading
from cotscope.protocols.loop import Memory
from cotscope.protocols.memories import chain_protocol
from cotscope.protocols.memories.checked import TRIES, puzzle_chain
from cotscope.protocols.problem import Problem
from cotscope.protocols.protocol import Condition, Procedure

_ON_LISTS = chain_protocol(
    "ssq-N",
    Memory,
    control_for="history",
    against_votes=True,
    ships=True,
    takes_puzzles=True,
    words="the input in N chunks, each in a call of its own that is handed only the state so far",
)


def _procedure(condition: Condition, experiment: Experiment) -> Procedure:
    """Of a puzzle, each call is asked for an Nth of the moves that it needs."""
    on_lists = condition._replace(protocol=_ON_LISTS).procedure(experiment)

    async def run(problem: Problem, ask: Ask) -> Reading:
        task, given = problem.task, problem.item.input
        if not task.has_checker:
            return await on_lists.run(problem, ask)
        moves = ceil((task.steps_needed(given) or task.length(given)) / condition.chunks)
        return await puzzle_chain(problem, moves).run(ask)

    return on_lists._replace(run=run, most_tries=lambda problem: TRIES if problem.task.has_checker else 1)


SSQ = replace(_ON_LISTS, procedure=_procedure)
