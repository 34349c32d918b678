"""Self-consistency: more tokens and nothing else."""

from functools import partial

from cotscope.protocols.problem import Call, Problem, Reading, together
from cotscope.protocols.protocol import Procedure, Protocol
from cotscope.replies import Ask


async def vote(problem: Problem, ask: Ask, samples: int) -> Reading:
    """The commonest answer among samples of `cot`; of two as common, the earlier."""
    readings = [call.reading for call in await sample_solutions(problem, ask, samples)]
    answers = [reading for reading in readings if not reading.failure]
    if not answers:
        return max(readings, key=readings.count)
    return max(answers, key=lambda one: sum(problem.task.is_same_answer(other.value, one.value) for other in answers))


async def sample_solutions(problem: Problem, ask: Ask, samples: int) -> list[Call]:
    return await together(problem.solve(ask, problem.item.start, problem.whole, sample=n + 1) for n in range(samples))


VOTE = Protocol(
    "vote-K",
    lambda condition, _: Procedure(partial(vote, samples=condition.votes), condition.votes),
    words="K chains of thought, of which the commonest answer wins",
)
