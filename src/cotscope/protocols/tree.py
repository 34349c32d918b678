"""Tree of thought: our reconstruction, since the paper gives no procedure."""

from functools import partial

from cotscope.params.sections import Experiment, Tree
from cotscope.protocols.problem import Problem, Reading, numbered, together
from cotscope.protocols.protocol import Condition, Procedure, Protocol
from cotscope.replies import Ask
from cotscope.scores import TreeRound


async def tree_of_thought(problem: Problem, ask: Ask, shape: Tree) -> Reading:
    """In each round, sample continuations, let the model vote, and keep the best. The last round answers."""
    path: list[str] = []
    for number in range(1, shape.rounds + 1):
        last, work = number == shape.rounds, "\n".join(path) or "(none yet)"
        calls = await together(
            problem.prompt(
                ask, "tot_finish" if last else "tot_step", n + 1, work=work, round=number, rounds=shape.rounds
            )
            for n in range(shape.width)
        )
        sound = [call for call in calls if not (call.reading.failure if last else call.reply.failure)]
        if not sound:
            return calls[0].reading
        texts = [call.reply.answer for call in sound]
        votes = await _poll(problem, ask, work, texts, shape.votes) if len(set(texts)) > 1 else [0] * len(texts)
        kept = votes.index(max(votes))
        problem.rounds.append(TreeRound(candidates=texts, votes=votes, kept=kept))
        path.append(texts[kept])
    return sound[kept].reading


async def _poll(problem: Problem, ask: Ask, work: str, texts: list[str], voters: int) -> list[int]:
    ballots = await together(
        problem.prompt(ask, "tot_vote", n + 1, kind=int, work=work, candidates=numbered(texts)) for n in range(voters)
    )
    choices = [ballot.reading.value for ballot in ballots]
    return [choices.count(index + 1) for index in range(len(texts))]


def _procedure(_: Condition, experiment: Experiment) -> Procedure:
    shape = experiment.tot
    breadth = shape.width + shape.votes
    rereads = sum(depth * breadth + shape.votes * shape.width for depth in range(shape.rounds))
    return Procedure(partial(tree_of_thought, shape=shape), shape.rounds * breadth, rereads)


TOT = Protocol(
    "tot",
    _procedure,
    no_template="it must find its own steps",
    own_prompts=True,
    reconstructed=True,
    against_votes=True,
    words="a tree of thoughts: the model writes several continuations, and votes on them",
)
