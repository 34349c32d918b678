"""Graph of thought: our reconstruction, since the paper gives no procedure."""

from functools import partial

from cotscope.params.sections import Experiment, Graph
from cotscope.protocols.problem import Call, Problem, Reading, numbered, together
from cotscope.protocols.protocol import Condition, Procedure, Protocol
from cotscope.protocols.vote import sample_solutions
from cotscope.replies import Ask


async def graph_of_thought(problem: Problem, ask: Ask, shape: Graph) -> Reading:
    """Sample solutions, have the model revisit the steps of each, then have it merge them."""

    async def revisit(solution: Call, sample: int) -> Call:
        for lap in range(shape.rounds):
            again = await problem.prompt(ask, "got_revisit", lap * shape.width + sample, work=solution.reply.answer)
            solution = solution if again.reading.failure else again
        return solution

    drawn = await sample_solutions(problem, ask, shape.width)
    finished = [call for call in drawn if not call.reply.failure]
    if not finished:
        return drawn[0].reading
    solutions = await together(revisit(call, sample) for sample, call in enumerate(finished, 1))
    return (await problem.prompt(ask, "got_merge", candidates=numbered(c.reply.answer for c in solutions))).reading


def _procedure(_: Condition, experiment: Experiment) -> Procedure:
    shape = experiment.got
    nodes = shape.width * (1 + shape.rounds)
    return Procedure(partial(graph_of_thought, shape=shape), nodes + 1, nodes)


GOT = Protocol(
    "got",
    _procedure,
    no_template="it must find its own steps",
    own_prompts=True,
    reconstructed=True,
    against_votes=True,
    words="a graph of thoughts: the model writes several solutions, revisits them and merges them",
)
